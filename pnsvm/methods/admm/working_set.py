"""The working set of ADMM on an LP: a compact copy of the free rows and columns."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Indices, select_smallest
from pnsvm.core.certificate import compute_reduced_costs
from pnsvm.methods.admm.initialization import create_row_statistics
from pnsvm.methods.admm.iterate import Admm, IterateProducts
from pnsvm.methods.compiled.compact import (
    copy_sparse_rows,
    fill_offset_column,
    mark_used_columns,
    run_epochs_and_accumulate,
)
from pnsvm.methods.compiled.coordinate_descent import DescentState, RowStatistics
from pnsvm.methods.compiled.projection import ProjectionState
from pnsvm.methods.compiled.rows import NO_INDICES, Rows, as_readonly_contiguous
from pnsvm.presolve.column_working_set import get_free_column_mask

# The set also includes the fixed variables closest to becoming free. Their count is
# (EXTRA_FRACTION + GAP_SCALE · √gap) · free_count + EXTRA_COUNT.
EXTRA_FRACTION = 0.1
GAP_SCALE = 2
EXTRA_COUNT = 20
SHUFFLE_BLOCK_COUNT = 64  # with far fewer blocks of rows, the order is too regular and ADMM can diverge
ROW_OVERHEAD_ENTRIES = 10  # visiting a row costs as much as reading this many entries
ZERO_TOL = 1e-12  # relative to the column scale: a smaller entry of v is rounding error


class Variables(NamedTuple):
    alpha: Floats
    w: Floats
    beta: Floats


class WorkingSet:
    """The free rows and columns at the current iterate, plus an offset column for the fixed columns' contribution."""

    def __init__(self, admm: Admm, products: IterateProducts) -> None:
        self.admm = admm
        extra_fraction = EXTRA_FRACTION + GAP_SCALE * math.sqrt(np.clip(admm.tracker.gap, 0, 1))
        selected_rows = _select_free_and_nearest(_compute_row_slack(admm, products.Xw), extra_fraction)
        self.rows = np.random.default_rng(admm.epoch_count).permutation(selected_rows)
        column_slack = _compute_column_slack(admm, products.v, self.rows)
        self.columns = np.sort(_select_free_and_nearest(column_slack, extra_fraction))
        self.matrix, self.statistics = self._copy_rows(products.Xw)
        self.state, self.projection = self._copy_variables(products.v)

    def _copy_rows(self, Xw: Floats) -> tuple[Rows, RowStatistics]:
        """Copy the rows. The offset column is not centered, and its preconditioner of 0 keeps its weight at 1."""
        full_statistics = self.admm.statistics
        columns = self.columns
        w = self.admm.projection.w[columns]
        preconditioner = np.append(full_statistics.preconditioner[columns], 0.0)
        center = full_statistics.center
        shift = 0.0
        if len(center):
            shift = float(center[columns] @ w)  # centering subtracts this from each product, so the offset adds it
            center = np.append(center[columns], 0.0)
        copy = _copy_submatrix(self.admm, self.rows, columns)
        fill_offset_column(copy, np.append(w, 0.0), Xw[self.rows] + shift)
        matrix = Rows(*map(as_readonly_contiguous, copy))
        return matrix, create_row_statistics(matrix, preconditioner, center)

    def _copy_variables(self, v: Floats) -> tuple[DescentState, ProjectionState]:
        """Copy the variables. β, the equality residual and the multiplier alias ADMM's arrays, and change in place."""
        admm, rows, columns = self.admm, self.rows, self.columns
        u = admm.state.u[columns]
        state = admm.state._replace(
            signs=as_readonly_contiguous(admm.state.signs[rows]),
            upper_bounds=as_readonly_contiguous(admm.state.upper_bounds[rows]),
            alpha=admm.state.alpha[rows],
            u=np.append(u, 1.0),
            active=np.empty(len(rows), np.uint32),
        )
        base = u - admm.statistics.preconditioner[columns] * v[columns]
        magnitudes, sensitivities = np.zeros((2, len(columns)))
        full = admm.projection
        bounds = full.lower[columns], full.upper[columns]
        return state, ProjectionState(full.w[columns], base, magnitudes, sensitivities, full.multiplier, *bounds)

    @property
    def relative_cost(self) -> float:
        """The cost of an epoch, relative to one on the full problem."""
        problem = self.admm.problem
        epoch_cost = len(self.matrix.values) + ROW_OVERHEAD_ENTRIES * len(self.rows)
        return epoch_cost / (problem.matrix.nnz + ROW_OVERHEAD_ENTRIES * problem.shape[0])

    def run_epochs(self, epoch_count: int) -> Variables:
        """Advance the ADMM iterate by `epoch_count` epochs, and return the average iterate."""
        admm, rows, columns = self.admm, self.rows, self.columns
        curvature_ratio = self.statistics.squared_norms.mean() / admm.statistics.squared_norms.mean()
        penalty = admm.penalty * (curvature_ratio or 1.0)  # the ratio is 0 if all these rows are empty
        blocks = np.arange(min(SHUFFLE_BLOCK_COUNT, len(rows)), dtype=np.uint32)
        sums = np.zeros(len(rows)), np.zeros(len(columns)), np.zeros(len(self.state.beta))
        arrays = self.matrix, self.statistics, self.state, self.projection
        seeds = admm.epoch_count, admm.epoch_count + epoch_count
        run_epochs_and_accumulate(*arrays, admm.problem.q, penalty, blocks, seeds, sums)

        admm.state.alpha[rows] = self.state.alpha
        admm.projection.w[columns] = self.projection.w
        admm.state.u[:] = admm.projection.w
        admm.state.u[columns] = self.state.u[:-1]
        mean = Variables(admm.state.alpha.copy(), admm.projection.w.copy(), sums[2] / epoch_count)
        mean.alpha[rows] = sums[0] / epoch_count
        mean.w[columns] = sums[1] / epoch_count
        return mean


def _select_free_and_nearest(slack: Floats, extra_fraction: float) -> Indices:
    """Return the indices with nonpositive `slack`, and a few more with the smallest positive slack."""
    free_count = np.count_nonzero(slack <= 0)
    return select_smallest(slack, int((1 + extra_fraction) * free_count) + EXTRA_COUNT)


def _compute_row_slack(admm: Admm, Xw: Floats) -> Floats:
    """Return the change in score that would move each α off its bound, divided by the row norm."""
    state = admm.state
    slack = compute_reduced_costs(admm.problem, Xw * state.signs, state.beta)
    slack /= np.sqrt(admm.statistics.squared_norms + admm.penalty)
    slack[state.alpha > 0] *= -1
    slack[(state.alpha > 0) & (state.alpha < state.upper_bounds)] = -np.inf
    return slack


def _compute_column_slack(admm: Admm, v: Floats, rows: Indices) -> Floats:
    """Return the change in v that would move each weight, in column scales. Infinite if `rows` cannot move it."""
    problem = admm.problem
    w = admm.projection.w
    if problem.p == 1:
        signs = np.where(w == 0, np.where(admm.projection.lower == 0, -1.0, 1.0), w)  # at 0, that of the active bound
        slack = v * signs
    else:
        slack = admm.projection.multiplier[0] - np.abs(v.clip(admm.projection.lower, admm.projection.upper))
    slack /= problem.column_units
    slack[get_free_column_mask(problem, w)] = -np.inf
    if problem.matrix.sparse:
        may_move = np.abs(v) > ZERO_TOL * problem.column_scale if problem.p == 1 else slack <= 0
        mark_used_columns(admm.rows, rows, may_move)
        slack[~may_move] = np.inf
    return slack


def _copy_submatrix(admm: Admm, rows: Indices, columns: Indices) -> Rows:
    """Return the submatrix, with an additional last column of zeros."""
    matrix = admm.problem.matrix
    column_count = len(columns) + 1
    if not matrix.sparse:
        block = np.zeros((len(rows), column_count))
        block[:, :-1] = matrix.take(rows).take(columns, axis=1)
        return Rows(np.arange(0, block.size + 1, column_count, dtype=np.uint64), NO_INDICES.copy(), block.ravel())
    column_map = np.full(matrix.shape[1], len(columns), np.uint32)
    column_map[columns] = np.arange(len(columns))
    capacity = int((admm.rows.indptr[rows + 1] - admm.rows.indptr[rows]).sum()) + len(rows)
    copy = Rows(np.zeros(len(rows) + 1, np.uint64), np.empty(capacity, np.uint32), np.empty(capacity))
    copy_sparse_rows(admm.rows, rows, column_map, len(columns), copy)
    return Rows(copy.indptr, copy.indices[: copy.indptr[-1]], copy.values[: copy.indptr[-1]])
