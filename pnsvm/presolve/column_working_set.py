"""Column generation for the linear programs: at p = ∞ most weights are 0, and at p = 1 most are ±1."""

import math

import numpy as np

from pnsvm.core.arrays import Floats, Indices, Mask, append, select_smallest, take
from pnsvm.core.constraints import append_column, select_columns
from pnsvm.core.norms import norm
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_constraints, replace_matrix
from pnsvm.core.solution import PrimalDualPair
from pnsvm.presolve.base import Reduction

# The set grows more slowly than a row working set, because an extra iteration costs less.
COLUMNS_ADDED_PER_VIOLATOR = 2  # each KKT violator, and one column that is close to violating
GROWTH_FRACTION = 1 / 16  # of the set's size, added in every iteration
MAX_GROWTH_OFFSET = 10  # an iteration adds at most the set's size plus this


def get_free_column_mask(problem: Problem, w: Floats) -> Mask:
    """Return a mask of the columns whose weight is nonzero at p = ∞, or strictly inside ±1 at p = 1."""
    if problem.p == math.inf:
        return np.asarray(w != 0)
    is_free = np.abs(w) < 1
    if problem.constraints is not None:
        is_free &= (w > problem.constraints.lower) & (w < problem.constraints.upper)
    return is_free


class ColumnWorkingSet:
    """About `size` free columns. The other weights are fixed at their values in `estimate`."""

    def __init__(self, full_problem: Problem, estimate: PrimalDualPair, size: int) -> None:
        self.full_problem = full_problem
        self.fixed_w = estimate.w
        v = full_problem.point(estimate.alpha, estimate.multipliers)
        if full_problem.p == math.inf:
            slack = norm(v, math.inf) - np.abs(v)
        else:
            slack = np.maximum(v * estimate.w, 0) / full_problem.column_units
            slack[(v == 0) & (estimate.w == 0)] = np.inf  # an empty column, or one at its sign constraint
        slack[get_free_column_mask(full_problem, estimate.w)] = -1
        self.free = np.zeros(len(v), dtype=bool)
        self.free[select_smallest(slack, size)] = True

    def create_reduction(self, problem: Problem) -> Reduction:
        """Return the column reduction of `problem`: the full problem, or a working set of its rows."""
        kept = self.free
        has_linear_rows = problem.constraints is not None and problem.constraints.row_count > 0
        if problem.matrix.sparse and not has_linear_rows:  # an empty column would have zero curvature
            kept = kept & (np.bincount(problem.X.indices, minlength=len(kept)) > 0)
        return FixColumns(problem, np.flatnonzero(kept), self.fixed_w)

    def grow(self, v: Floats) -> bool:
        """Add the columns that violate the KKT conditions at v, and those closest to it. Return whether any violate."""
        if self.full_problem.p == math.inf:
            slack = np.abs(v[self.free]).max(initial=0) - np.abs(v)
        else:
            slack = np.where(np.abs(self.fixed_w) < 1, -np.abs(v), v * self.fixed_w)
            slack[v == 0] = np.inf
        slack[self.free] = np.inf
        violator_count = int(np.count_nonzero(slack < 0))
        size = int(np.count_nonzero(self.free))
        added_count = min(
            COLUMNS_ADDED_PER_VIOLATOR * violator_count + int(GROWTH_FRACTION * size), size + MAX_GROWTH_OFFSET
        )
        self.free[select_smallest(slack, added_count)] = True
        return violator_count > 0


class FixColumns(Reduction):
    """The `kept` columns. At p = 1, or if none is kept, one extra column sums the others at their fixed weights."""

    def __init__(self, full_problem: Problem, kept: Indices, fixed_w: Floats) -> None:
        self.kept = kept
        self.merged_w = fixed_w.copy()
        self.merged_w[kept] = 0
        X = take(full_problem.X, kept, axis=1)
        scale = full_problem.column_scale[kept]
        full_constraints = full_problem.constraints
        constraints = full_constraints and select_columns(full_constraints, kept)
        if full_problem.p == 1 or not len(kept):
            merged = full_problem.matrix.matvec(self.merged_w)
            X = append(X, merged[:, None], axis=1)
            scale = np.append(scale, np.abs(merged).mean())
            if full_constraints is not None and constraints is not None:
                constraints = append_column(constraints, full_constraints.matrix @ self.merged_w, lower=0.0)
        super().__init__(replace_constraints(replace_matrix(full_problem, InMemoryMatrix(X), scale), constraints))

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        merged_weight = np.ones(self.problem.shape[1] - len(self.kept))
        return PrimalDualPair(pair.alpha, np.append(pair.w[self.kept], merged_weight))

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        kept_count = len(self.kept)
        w = self.merged_w * pair.w[kept_count:].sum()
        w[self.kept] = pair.w[:kept_count]
        return PrimalDualPair(pair.alpha, w)
