"""The iteration in float32 on up to LANE_COUNT C-SVMs at once, for sparse rows."""

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.core.batch import LANE_COUNT, BatchSolution, ProblemBatch
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.compiled.vectorized_descent import create_vectorized_state, run_vectorized_epoch
from pnsvm.methods.coordinate_descent.shared import (
    RELAXATION,
    THRESHOLD_SIGNS,
    SharedRows,
    compute_initial_intercepts,
    compute_shrinking_tol,
    compute_target_gap,
)

MIN_PROBLEM_COUNT = 3  # a visit to a row costs about two scalar ones
MIN_ENTRY_COUNT = 20_000  # less data does not repay compiling this kernel
MAX_ROW_SQUARE_RANGE = 1e12  # with a mean squared row norm this far from 1, products could leave the range of float32
MIN_GAP = 1e-4  # well above the rounding error
MAX_PASSES = 30  # text takes about 15; later, few rows of each problem are active, so scalar epochs are cheaper
EPOCH_OVERHEAD = 50  # the fixed cost of an epoch, in row visits
PENALTY_FACTOR = 0.5  # the active rows are those of all problems, so a smaller penalty enforces the equality
NO_ROWS_TOL = -1e9  # the shrinking tolerance of a problem that keeps no row active


def suits_vectorized_descent(batch: ProblemBatch, shared: SharedRows) -> bool:
    has_suitable_shape = MIN_PROBLEM_COUNT <= len(batch) <= LANE_COUNT and batch.nnz >= MIN_ENTRY_COUNT
    is_in_range = 1 / MAX_ROW_SQUARE_RANGE < shared.mean_row_square < MAX_ROW_SQUARE_RANGE
    return batch.is_sparse and has_suitable_shape and is_in_range and not len(shared.ill_scaled_columns)


class VectorizedDescent:
    """`gaps` has each problem's relative gap: on all rows after `run`, and on the active ones during a round."""

    def __init__(self, batch: ProblemBatch, shared: SharedRows) -> None:
        row_count, column_count = batch.shape
        self.shared = shared
        self.lanes = slice(len(batch))
        self.penalty = PENALTY_FACTOR * shared.penalty
        self.state = create_vectorized_state(shared.statistics.squared_norms, column_count, batch.base.fit_intercept)
        self.state.bounds[:, self.lanes] = (batch.upper_bounds * batch.y).T
        self.state.intercept[0, self.lanes] = compute_initial_intercepts(batch)
        self.active_count = row_count
        self.gaps = np.ones(len(batch))
        self.epoch_counts = np.zeros(len(batch), np.intp)
        self.epoch_count = 0
        self.visit_count = 0

    def run(self, options: SolverOptions) -> BatchSolution:
        """Iterate until each gap is within `options.tol`, or until scalar epochs should take over."""
        tol = max(options.tol, MIN_GAP)
        targets = self.gaps
        while (is_pending := self.gaps > tol).any() and self._may_continue(options):
            targets = compute_target_gap(self.gaps, targets, tol)
            is_running = is_pending
            while is_running.any() and self._may_continue(options):
                self._run_epoch(is_running)
                is_running = is_running & (self.gaps > targets)
            self._evaluate_gaps(is_pending)
        w = self.state.w[:, self.lanes].astype(np.float64).T
        alpha = np.abs(self.state.alpha[:, self.lanes].T, dtype=np.float64, order="C")
        thresholds = 1 + self.state.intercept[0, self.lanes, None] * THRESHOLD_SIGNS
        return BatchSolution(w, alpha, thresholds, self.epoch_counts)

    def _may_continue(self, options: SolverOptions) -> bool:
        return self.visit_count < MAX_PASSES * len(self.state.active) and options.seconds_left > 0

    def _run_epoch(self, is_running: Mask) -> None:
        self.epoch_counts += is_running
        self.epoch_count += 1
        self.visit_count += self.active_count + EPOCH_OVERHEAD
        self.state.is_running[0, self.lanes] = is_running
        self.gaps = np.where(is_running, self._visit_rows(is_running, seed=self.epoch_count), self.gaps)

    def _evaluate_gaps(self, is_pending: Mask) -> None:
        """Visit all rows without changing α, and select the next active set."""
        self.active_count = len(self.state.active)
        self.state.active[:] = np.arange(self.active_count)
        self.state.is_running[:] = 0
        self.gaps = self._visit_rows(is_pending, seed=0)

    def _visit_rows(self, keeps_rows: Mask, seed: int) -> Floats:
        """Return the gaps on the visited rows."""
        state = self.state
        lanes = 0, self.lanes
        state.shrinking_tol[lanes] = np.where(keeps_rows, compute_shrinking_tol(self.gaps), NO_ROWS_TOL)
        self.active_count = run_vectorized_epoch(
            self.shared.rows, state, self.active_count, self.penalty, RELAXATION, seed
        )
        equality_errors = state.alpha_sum[lanes].astype(np.float64) * state.has_intercept
        gaps = state.complementarity[lanes] + equality_errors**2 * self.shared.mean_row_square
        return np.divide(gaps, state.w_square[lanes], np.ones_like(gaps), where=state.w_square[lanes] > 0)
