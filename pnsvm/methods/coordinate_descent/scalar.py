"""The iteration in float64 on one problem, and its initial states."""

import math

import numpy as np

from pnsvm.core.arrays import Floats, select_smallest
from pnsvm.core.batch import MIN_C_SVM_NORM, BatchSolution, ProblemBatch
from pnsvm.core.certificate import make_feasible, margin_of
from pnsvm.core.problem import Problem
from pnsvm.methods.admm.initialization import create_initial_state
from pnsvm.methods.compiled.coordinate_descent import DescentState, reset_active_set, run_epochs
from pnsvm.methods.compiled.projection import ProjectionState
from pnsvm.methods.coordinate_descent.shared import (
    MAX_SHRINKING_TOL,
    RELAXATION,
    THRESHOLD_SIGNS,
    SharedRows,
    compute_initial_intercepts,
    compute_shrinking_tol,
    compute_target_gap,
)

INITIAL_EPOCHS = 3  # before the first evaluation of the gap
NEGATIVES_PER_POSITIVE = 4  # a C-SVM's first active set has its positive rows and the most similar negative ones
MIN_ROUND_PASSES = 6  # a round ends after this many passes, or as many as all earlier rounds took
MAX_PASSES = 150  # well-conditioned data takes under 20; on other data, other methods are faster
ZERO_TOL_FRACTION = 0.5  # of tol; the rest allows for making α feasible
NO_PROJECTION = ProjectionState(*np.zeros((7, 0)))


def start_nu_svms(shared: SharedRows, batch: ProblemBatch, start: BatchSolution | None) -> list[ScalarDescent]:
    has_start = start is not None and start.alpha is not None and not len(shared.ill_scaled_columns)
    alphas = start.alpha if start is not None and has_start else [None] * len(batch)
    return [_start_nu_svm(shared, batch.get_problem(index), alphas[index]) for index in range(len(batch))]


def _start_nu_svm(shared: SharedRows, problem: Problem, alpha: Floats | None) -> ScalarDescent:
    state = create_initial_state(problem)
    if alpha is not None:
        state.alpha[:] = make_feasible(problem, alpha)
        state.u[:] = problem.point(state.alpha)
        state.rhs_increment[:] = 0
        scores = problem.scores(state.u) - problem.y * shared.compute_center_product(state.u)
        state.beta[:] = margin_of(problem, scores)[1]
    return ScalarDescent(shared, state, problem.shape[0])


def start_c_svms(shared: SharedRows, batch: ProblemBatch) -> list[ScalarDescent]:
    is_positive = batch.y > 0
    mean_offsets = batch.rmatmat(is_positive / np.maximum(is_positive.sum(axis=1, keepdims=True), 1))
    mean_offsets -= batch.base.matrix.column_means
    mean_offsets[:, shared.ill_scaled_columns] = 0
    similarities = batch.matmat(mean_offsets)
    similarities[is_positive] = np.inf
    intercepts = compute_initial_intercepts(batch)
    solvers = []
    for index in range(len(batch)):
        state = create_initial_state(batch.get_problem(index), batch.upper_bounds[index])
        active = select_smallest(-similarities[index], (1 + NEGATIVES_PER_POSITIVE) * int(is_positive[index].sum()))
        state.active[: len(active)] = active
        state.beta[:] += intercepts[index] * THRESHOLD_SIGNS[: len(state.beta)]
        solvers.append(ScalarDescent(shared, state, len(active)))
    return solvers


def resume_c_svms(shared: SharedRows, batch: ProblemBatch, solution: BatchSolution) -> list[ScalarDescent]:
    """Continue from a solution in float32, on rows that are neither centered nor preconditioned."""
    assert solution.iteration_counts is not None
    alpha = np.minimum(solution.alpha, batch.upper_bounds)
    w = batch.rmatmat(alpha * batch.y)
    group_sums = batch.sum_by_group(alpha)
    solvers = []
    for index in range(len(batch)):
        state = create_initial_state(batch.get_problem(index), batch.upper_bounds[index])
        state.alpha[:] = alpha[index]
        state.u[:] = w[index]
        state.beta[:] = solution.thresholds[index, : len(state.beta)]
        state.equality_residual[:] = group_sums[index]
        solvers.append(ScalarDescent(shared, state, batch.shape[0], int(solution.iteration_counts[index])))
    return solvers


class ScalarDescent:
    """The iteration for one problem. `state.u` is w, which equals v except in the ill-scaled columns.

    There it is  preconditioner · v + (1 - preconditioner) · proximal_center,  and each round moves the center to w.
    """

    def __init__(self, shared: SharedRows, state: DescentState, active_count: int, epoch_count: int = 0) -> None:
        self.shared = shared
        self.state = state._replace(relaxation=RELAXATION)
        self.active_count = active_count
        has_equality = not state.coupling or len(state.beta) == 2  # a C-SVM without an intercept has none
        self.penalty = shared.penalty if has_equality else 0.0
        self.gap = math.inf  # relative to `gap_scale`
        self.gap_scale = 0.0
        self.target_gap = math.inf
        self.proximal_center = np.zeros(len(shared.ill_scaled_columns))
        self.shrinking_tol = 0.0
        self.epoch_count = epoch_count
        self.visit_count = 0

    @property
    def threshold(self) -> float:
        return abs(float(self.state.beta.sum())) / len(self.state.beta)

    def run_round(self, tol: float) -> None:
        if self.epoch_count:
            self.target_gap = compute_target_gap(self.gap, self.target_gap, tol)
            max_visits = max(MIN_ROUND_PASSES * len(self.state.alpha), self.visit_count)
            self._run_epochs(self.target_gap * self.gap_scale, max_visits)
            return
        if self.state.rhs_increment.any():  # the first epoch finds the scale of the scores, which shrinking needs
            self._run_epochs(0.0, 1)
            self.shrinking_tol = MAX_SHRINKING_TOL * self.threshold
            self.state.gradient_range[1] = max(self.state.gradient_range[1], self.shrinking_tol)
        self._run_epochs(0.0, INITIAL_EPOCHS * self.active_count)

    def check_gap(self, products: Floats, tol: float) -> bool:
        """Evaluate the gap on all rows, given x'w, and select the next active set. Return whether to continue."""
        state = self.state
        shared = self.shared
        threshold = self.threshold
        band = MAX_SHRINKING_TOL * threshold if self.gap == math.inf else self.shrinking_tol
        shift = shared.compute_center_product(state.u)
        self.active_count, complementarity = reset_active_set(state, products, shift, -band, band)
        equality_error = float(np.abs(state.equality_residual - state.coupling * state.equality_residual[::-1]).max())
        preconditioner = shared.statistics.preconditioner[shared.ill_scaled_columns]
        proximal_step = state.u[shared.ill_scaled_columns] - self.proximal_center
        proximal_error = float(proximal_step.dot(proximal_step / preconditioner))
        gap = complementarity + equality_error**2 * shared.mean_row_square + proximal_error
        self.gap_scale = float(state.u.dot(state.u) + state.coupling * MIN_C_SVM_NORM * state.equality_residual.sum())
        self.gap = gap / self.gap_scale if self.gap_scale else math.inf
        if not tol < self.gap < math.inf or self.visit_count > MAX_PASSES * len(products):
            return False
        if state.coupling and self.gap > 1 and self._compute_zero_solution_gap() < ZERO_TOL_FRACTION * tol:
            return False
        self.shrinking_tol = compute_shrinking_tol(self.gap) * threshold
        state.gradient_range[:] = -np.inf, np.inf
        self.proximal_center += proximal_step
        state.u[shared.ill_scaled_columns] += (1 - preconditioner) * proximal_step
        return True

    def _compute_zero_solution_gap(self) -> float:
        """Return the relative duality gap of w = 0 in a C-SVM. If that is optimal, `gap` never closes."""
        state = self.state
        positive_sum = state.upper_bounds @ (state.signs > 0)
        negative_sum = state.upper_bounds.sum() - positive_sum
        primal = 2 * min(positive_sum, negative_sum) if len(state.beta) == 2 else positive_sum + negative_sum
        dual = state.alpha.sum() - state.u @ state.u / 2
        return float(abs(1 - dual / primal))

    def _run_epochs(self, target_gap: float, max_visits: int) -> None:
        arrays = self.shared.rows, self.shared.statistics, self.state, NO_PROJECTION
        self.active_count, epoch_count, visit_count = run_epochs(
            *arrays, 0.0, self.active_count, self.penalty, self.shrinking_tol, target_gap, max_visits, self.epoch_count
        )
        self.epoch_count += epoch_count
        self.visit_count += visit_count
