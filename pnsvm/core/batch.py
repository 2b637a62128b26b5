"""Problems on the same data, stored as arrays with one leading axis, so that each step runs once for all of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnsvm.core.arrays import Array, Floats, Indices, to_host
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.problem import INACTIVE_UPPER_BOUND, Problem, replace_labels, select_rows
from pnsvm.core.solution import PrimalDualPair

HARD_MARGIN = 0.0  # the entry of `ProblemBatch.nu` that stands for nu="hard"
LANE_COUNT = 16  # problems per vector in vectorized coordinate descent: one cache line of float32 values
MIN_C_SVM_NORM = 1e-7  # times Σα, added to the ‖w‖² that a C-SVM's gap is relative to, since w = 0 can be optimal


class BatchSolution(NamedTuple):
    """The iterates of a batch, one row per problem. A warm start needs only `w`.

    `thresholds` has the thresholds of the positive and the negative class, at the scale of `w`.
    """

    w: Array
    alpha: Array = None
    thresholds: Array = None
    iteration_counts: NDArray[np.intp] | None = None
    multipliers: Floats | None = None  # of the linear constraints, which only a batch of one problem can have

    @classmethod
    def from_pair(cls, pair: PrimalDualPair) -> BatchSolution:
        return cls(pair.w[None], None if pair.alpha is None else pair.alpha[None], multipliers=pair.multipliers)

    def get_pair(self, index: int) -> PrimalDualPair:
        return PrimalDualPair(self.alpha[index], self.w[index], multipliers=self.multipliers)


@dataclass(frozen=True, eq=False)
class ProblemBatch:
    """Problems that take their rows, p and `fit_intercept` from `base`, each with its labels and weights.

    Without `row_indices`, every problem has all rows of `base`, as in one-vs-rest. With it, problem k has the rows
    `row_indices[k]`, copied to `stacked_rows[k]`, as in one-vs-one. Shorter problems end in padding, where y is 0.

    With a kernel nothing is copied, and each problem's w and v have one coefficient for each of its rows.

    If `C` is set, the problems are C-SVMs (p = 2), whose upper bounds on α are C times the weights. Otherwise each
    has its entry of `nu`.
    """

    base: Problem
    y: Array
    weights: Array | None
    nu: Floats
    C: float | None = None
    row_indices: Indices | None = None
    stacked_rows: Floats | None = None
    wraps_base: bool = False  # the only problem has the labels and weights of `base`
    is_partial: bool = False  # other batches of the same fit follow, so this one's size does not measure the work

    @classmethod
    def from_problem(cls, problem: Problem) -> ProblemBatch:
        weights = None if problem.weights is None else problem.weights[None]
        nu = np.array([HARD_MARGIN if problem.nu == "hard" else problem.nu])
        return cls(problem, problem.y[None], weights, nu, wraps_base=True)

    def __len__(self) -> int:
        return len(self.nu)

    @property
    def shape(self) -> tuple[int, int]:
        """The row count of each problem, padding included, and the column count."""
        return self.y.shape[1], self.base.shape[1]

    @property
    def nnz(self) -> int:
        """The stored entries of one problem."""
        return self.base.matrix.nnz if self.stacked_rows is None else self.stacked_rows[0].size

    @property
    def is_sparse(self) -> bool:
        return self.stacked_rows is None and self.base.matrix.sparse

    @property
    def group_count(self) -> int:
        return 2 if self.base.fit_intercept else 1

    @cached_property
    def row_weights(self) -> Array:
        """The weight of each row, which is 0 for padding."""
        return abs(self.y) if self.weights is None else self.weights

    @cached_property
    def group_masks(self) -> list[Array]:
        """For each group, 1.0 for its rows and 0.0 for the others."""
        if not self.base.fit_intercept:
            return [abs(self.y)]
        positive_mask = (abs(self.y) + self.y) / 2
        return [positive_mask, positive_mask - self.y]

    @cached_property
    def group_weights(self) -> Floats:
        """The total weight of each group, with shape (problems, groups)."""
        return self.sum_by_group(self.row_weights)

    @cached_property
    def total_weight(self) -> Floats:
        return np.asarray(self.group_weights.sum(axis=1))

    @cached_property
    def nu_max(self) -> Floats:
        return np.asarray(self.group_count * self.group_weights.min(axis=1) / self.total_weight)

    @cached_property
    def upper_bounds(self) -> Array:
        """The upper bounds on α, as `Problem.caps` defines them."""
        if self.C is not None:
            return self.C * self.row_weights
        # A hard margin is the limit of a small ν, at which every bound is inactive.
        factors = 1 / np.maximum(self.nu * self.total_weight, 1e-150 * self.total_weight)
        upper_bounds = self.row_weights * factors[:, None]
        return np.minimum(upper_bounds, INACTIVE_UPPER_BOUND)

    @cached_property
    def column_scale(self) -> Floats:
        """The root mean square of each column, with shape (problems, columns), or (1, columns) if they share rows."""
        if self.stacked_rows is None:
            return self.base.column_scale[None]
        squares = np.einsum("bnm,bnm->bm", self.stacked_rows, self.stacked_rows)
        return np.asarray(np.sqrt(squares / self.shape[0]))

    def sum_by_group(self, values: Array) -> Floats:
        """Return the sum of `values` over each group, with shape (problems, groups)."""
        return np.stack([np.vecdot(mask, values) for mask in self.group_masks], axis=1)

    def matmat(self, w: Array) -> Array:
        """Return x'w for each row of each problem, given one row of `w` per problem."""
        if self.row_indices is not None and isinstance(self.base.matrix, KernelMatrix):
            return self.base.matrix.multiply_blocks(self.row_indices, w)
        if self.stacked_rows is not None:
            return np.matvec(self.stacked_rows, w)
        return self.base.matrix.matmat(w)

    def rmatmat(self, coefficients: Array) -> Array:
        """Return Σ coefficient · x for each problem."""
        if self.base.kernel is not None:
            return coefficients
        if self.stacked_rows is not None:
            return np.vecmat(coefficients, self.stacked_rows)
        return self.base.matrix.rmatmat(coefficients)

    def load_dense_rows(self) -> Array:
        """Return the rows with shape (problems, rows, columns), or (1, rows, columns) if the problems share them."""
        if self.stacked_rows is not None:
            return self.stacked_rows
        rows = self.base.matrix.load()
        if self.is_sparse:
            return rows.toarray()[None]
        return to_host(rows)[None]

    def replace_parameters(self, p: float, nu: Floats | None = None, C: float | None = None) -> ProblemBatch:
        """Return the batch with this p, and with `nu` or `C`."""
        batch = replace(self, base=self.base.replace(p=p), nu=self.nu if nu is None else nu, C=C)
        for name in ("row_weights", "group_masks", "group_weights", "total_weight", "nu_max", "column_scale"):
            if name in vars(self):
                vars(batch)[name] = vars(self)[name]
        return batch

    def replace_weights(self, weights: Array) -> ProblemBatch:
        return replace(self, weights=weights, wraps_base=False)

    def count_rows(self) -> list[int]:
        """Return each problem's row count, without padding."""
        if self.row_indices is None:
            return [self.shape[0]] * len(self)
        return np.count_nonzero(self.y, axis=1).tolist()  # type: ignore[no-any-return]

    def get_problem(self, index: int, nu: float | None = None) -> Problem:
        """Return one problem as a `Problem`, with its entry of `self.nu` unless `nu` is given."""
        nu = float(self.nu[index]) if nu is None else nu
        problem = self.base
        if not self.wraps_base:
            y = self.y[index]
            row_count = np.count_nonzero(y)
            if self.row_indices is not None:
                problem = select_rows(problem, self.row_indices[index, :row_count], y[:row_count])
            weights = None if self.weights is None else self.weights[index, :row_count]
            problem = replace_labels(problem, y[:row_count], weights)
        if problem.nu == nu:
            return problem
        return problem.replace(nu="hard" if nu == HARD_MARGIN else min(nu, problem.nu_max))
