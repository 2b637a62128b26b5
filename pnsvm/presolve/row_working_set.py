"""A working set of rows: those near a threshold are free, and one aggregate row per group replaces the rest."""

import math

import numpy as np
from numpy.typing import NDArray

from pnsvm.core.arrays import Floats, Indices, append, select_smallest
from pnsvm.core.certificate import compute_reduced_costs, make_feasible, margin_of
from pnsvm.core.norms import norm, unit
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_rows
from pnsvm.core.solution import PrimalDualPair
from pnsvm.presolve.base import Reduction

INSIDE, FREE, OUTSIDE = -1, 0, 1  # a row's status: the sign of its reduced cost, or FREE in the working set
FLOAT32_RANGE = 1e-30, 1e30  # distances only rank rows, so they are clipped and stored as float32
MAX_GATHER_FRACTION = 0.1  # gathering a larger fraction of the rows costs more than a full pass
MAX_GATHER_ENTRIES = 1 << 24  # gathered rows are copied into memory
ROWS_ADDED_PER_VIOLATOR = 3  # adding a row changes the solution, which makes nearby rows violate next
GROWTH_FRACTION = 1 / 8  # of the initial size, added in every iteration to limit the iteration count
RECENTERING_STEPS = (0.03, 0.06, 0.12, 0.25, 0.5, 0.75)  # a geometric grid for the line search


class RowWorkingSet:
    """About `size` free rows, and for each other row whether it is inside or outside the margin.

    If `estimate` has an α, with exact zeros and upper bounds, that determines the statuses, and rows strictly between
    their bounds are free. Otherwise its w does. `w` is the estimate normalized, and `margin` is its margin.
    """

    def __init__(self, full_problem: Problem, estimate: PrimalDualPair, size: int) -> None:
        self.full_problem = full_problem
        self.size = size
        self.w = unit(full_problem.project(estimate.w), full_problem.q)
        self.multipliers = estimate.multipliers
        # α must be feasible, or the remaining rows might be unable to satisfy the sum constraints.
        self.alpha = None if estimate.alpha is None else make_feasible(full_problem, estimate.alpha)
        scores = full_problem.scores(self.w)
        self.margin, thresholds = margin_of(full_problem, scores)
        distances = self._compute_reduced_costs(scores, thresholds)
        del scores  # limits peak memory on out-of-core data
        outside = distances > 0 if self.alpha is None else self.alpha <= 0
        row_status = 2 * outside.view(np.int8) - 1
        distances *= row_status
        if self.alpha is not None:
            distances[(self.alpha > 0) & (self.alpha < full_problem.caps)] = -np.inf
        row_status[select_smallest(distances, size)] = FREE
        self.distances = np.abs(distances, out=distances).clip(*FLOAT32_RANGE).astype(np.float32)
        del distances
        self.row_status = np.full(full_problem.shape[0], OUTSIDE, dtype=np.int8)
        # For each group, the sum of upper_bound · y · x over its rows inside the margin.
        self.inside_sums = np.zeros((len(full_problem.groups), full_problem.shape[1]))
        self._update_status(row_status)

    def create_reduction(self) -> Reduction:
        return AggregateRows(self) if self.row_status.any() else Reduction(self.full_problem)

    def grow(self, scores: Floats, thresholds: Floats) -> bool:
        """Add the rows that violate the KKT conditions, and those closest to it. Return whether any violate.

        The solution on too few rows overshoots, and most other rows then violate. So rows are added in the order in
        which they cross the threshold on the segment from the estimate to that solution.
        """
        slack = self._compute_reduced_costs(scores, thresholds)
        slack *= self.row_status
        violator_count = int(np.count_nonzero(slack < 0))
        if not violator_count:
            return False
        free = np.flatnonzero(self.row_status == FREE)
        slack /= self.distances
        slack[free] = np.inf
        added_count = min(ROWS_ADDED_PER_VIOLATOR * violator_count + int(GROWTH_FRACTION * self.size), len(free))
        row_status = self.row_status.copy()
        row_status[select_smallest(slack, added_count)] = FREE
        self._update_status(row_status)
        return True

    def recenter(self, w: Floats, scores: Floats) -> RowWorkingSet:
        """Return a new set of the same size, at the point with the best margin on the segment from `self.w` to `w`."""
        full_problem = self.full_problem
        current_scores = full_problem.scores(self.w)

        def compute_margin(step: float) -> float:
            w_norm = norm(self.w + step * (w - self.w), full_problem.q)
            if not w_norm:
                return -math.inf
            return margin_of(full_problem, current_scores + step * (scores - current_scores))[0] / w_norm

        step = max(RECENTERING_STEPS, key=compute_margin)
        return RowWorkingSet(full_problem, PrimalDualPair(None, self.w + step * (w - self.w)), self.size)

    def _compute_reduced_costs(self, scores: Floats, thresholds: Floats) -> Floats:
        """Return each row's score minus its group's threshold, or infinity for rows of weight zero."""
        reduced_costs = compute_reduced_costs(self.full_problem, scores, thresholds)
        if not self.full_problem.has_uniform_caps:
            reduced_costs[self.full_problem.caps == 0] = np.inf
        return reduced_costs

    def _update_status(self, row_status: NDArray[np.int8]) -> None:
        """Set the row statuses and update `inside_sums`. If few rows change, only those are read."""
        full_problem = self.full_problem
        membership_change = (row_status == INSIDE).view(np.int8) - (self.row_status == INSIDE).view(np.int8)
        self.row_status = row_status
        changed = np.flatnonzero(membership_change)
        if not len(changed):
            return
        changed_fraction = len(changed) / len(row_status)
        matrix = full_problem.matrix
        rows: Indices | slice = slice(None)
        if changed_fraction < MAX_GATHER_FRACTION and changed_fraction * matrix.nnz < MAX_GATHER_ENTRIES:
            matrix = InMemoryMatrix(matrix.take(changed))
            rows = changed
        signs = full_problem.y[rows]
        changes = membership_change[rows]
        for sign, sums in zip((1, -1), self.inside_sums, strict=False):
            coefficients = changes * (signs == sign) * sign if full_problem.fit_intercept else changes * signs
            sums += matrix.rmatvec(coefficients * full_problem.caps[rows])


class AggregateRows(Reduction):
    """The free rows, then per group the mean of the rows inside the margin, with the sum of their upper bounds.

    Rows outside the margin are dropped. Any α of this problem expands to an α of the full problem with the same v.
    """

    def __init__(self, working_set: RowWorkingSet) -> None:
        self.full_problem = full_problem = working_set.full_problem
        self.free = np.flatnonzero(working_set.row_status == FREE)
        inside = np.flatnonzero(working_set.row_status == INSIDE)
        positive = full_problem.y[inside] > 0
        by_group = [inside[positive], inside[~positive]] if full_problem.fit_intercept else [inside]
        totals = np.array([full_problem.caps[indices].sum() for indices in by_group])
        nonempty_groups = np.flatnonzero(totals)
        self.inside: list[Indices] = [by_group[group] for group in nonempty_groups]
        signs = np.array([1.0, -1.0])[nonempty_groups]
        means = working_set.inside_sums[nonempty_groups] * (signs / totals[nonempty_groups])[:, None]
        matrix = InMemoryMatrix(append(full_problem.matrix.take(self.free), means))
        y = np.concatenate([full_problem.y[self.free], signs])
        upper_bounds = np.concatenate([full_problem.caps[self.free], totals[nonempty_groups]])
        super().__init__(replace_rows(full_problem, matrix, y, upper_bounds))

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        if pair.alpha is None:
            return pair
        return PrimalDualPair(np.append(pair.alpha[self.free], self.problem.caps[len(self.free) :]), pair.w)

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        free_count = len(self.free)
        alpha = np.zeros(self.full_problem.shape[0])
        alpha[self.free] = pair.alpha[:free_count]
        scaled_alphas = pair.alpha[free_count:] / self.problem.caps[free_count:]
        for rows, scaled_alpha in zip(self.inside, scaled_alphas, strict=True):
            alpha[rows] = self.full_problem.caps[rows] * scaled_alpha
        return PrimalDualPair(alpha, pair.w)
