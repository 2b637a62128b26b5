"""Newton's method on α for wide dense data. Each iteration solves a small box-constrained QP.

For 1 < p < ∞ it converges in a few iterations. At p = 1 and ∞ it runs on a smoothed norm until the free columns are
identified, and returns an estimate for polishing.
"""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.certificate import compute_reduced_costs, make_feasible
from pnsvm.core.norms import norm
from pnsvm.core.solution import PrimalDualPair, Stop
from pnsvm.methods.dual_newton.box_qp import BoxQP
from pnsvm.methods.dual_newton.smoothed_norms import (
    Curvature,
    EuclideanNorm,
    HuberNorm,
    SmoothedMaxNorm,
    create_smoothed_norm,
)
from pnsvm.methods.line_search import compute_smoothing_reduction, search_step_length, update_damping
from pnsvm.methods.termination import ActiveSetEstimate, MethodResult, StallDetector

NAME = "wide smoothing"
MAX_ITERATIONS = 25  # 3 to 12 are typical
MAX_STALLED_ITERATIONS = 10  # polishing then takes over
EQUALITY_PENALTY = 1e4  # times the mean curvature: keeps each group's sum almost constant within a step
INITIAL_LP_DAMPING = 0.1  # a smoothed LP has zero curvature in most directions
MIN_RETRY_DAMPING = 0.01  # when pivoting cycles, the damping rises to at least this
RETRY_DAMPING_FACTOR = 10  # and by this factor
MAX_QP_ATTEMPTS = 8  # after these, the method reports a numerical failure
PREDICTION_THRESHOLD = 30  # times tol: below this relative decrement, the predicted w may meet the tolerance
MAX_REUSE_DECREMENT = 0.01  # the Hessian is reused while the decrement is below this fraction of the margin
MAX_REUSE_RATE = 0.1  # and falls by this factor per iteration
QUADRATIC_COLUMNS_PER_ROW = 2.5  # an LP is polished once its quadratic region has this many columns per free row
QUADRATIC_COLUMN_OFFSET = 20  # plus this many
MAX_SMOOTHING_GAP = 0.3  # and the smoothing gap is below this fraction of the margin
FREE_COLUMNS_PER_ROW = 1.5  # a vertex has one per free row, and the quadratic region may miss some


class QuadraticModel(NamedTuple):
    curvature: Curvature  # H includes the label signs and the equality penalty
    mean_diagonal: float


def run_dual_newton(tracker: BoundTracker) -> MethodResult:
    tracker.get_best_dual()
    start = tracker.options.start
    if start is not None and start.alpha is not None:
        tracker.update_dual(start.alpha)
    if status := tracker.check_termination():
        return tracker.record_stage(NAME, status, 0)
    stall_detector = StallDetector(tracker, MAX_STALLED_ITERATIONS)
    try:
        with np.errstate(all="raise", under="ignore"):
            newton = DualNewton(tracker)
            while not (
                stall_detector.check_termination(newton.decrement)
                or newton.has_found_columns
                or newton.iteration_count == MAX_ITERATIONS
            ):
                newton.take_step()
    except ArithmeticError, np.linalg.LinAlgError:
        return tracker.record_stage(NAME, Stop.BROKE_DOWN)
    status = tracker.record_stage(NAME, tracker.check_termination() or Stop.HANDED_OVER, newton.iteration_count)
    return newton.create_estimate() if status is Stop.HANDED_OVER else status


class DualNewton:
    """`decrement` is the first-order decrease of the last step, and `reduced_costs` is the gradient in α."""

    def __init__(self, tracker: BoundTracker) -> None:
        self.tracker = tracker
        self.problem = tracker.problem
        self.alpha, self.v = tracker.get_best_dual()
        self.norm = create_smoothed_norm(self.problem, self.v)
        self.w = self.norm.compute_gradient(self.v)
        self.reduced_costs = self._update_lower_bound()
        self.qp = BoxQP(at_lower=self.alpha <= 0, at_upper=self.alpha >= self.problem.caps)
        self.model: QuadraticModel | None = None  # None when it must be recomputed
        self.quadratic_column_count: int | None = None
        self.damping = INITIAL_LP_DAMPING if self.problem.program == "LP" else 0.0
        self.decrement = math.inf
        self.has_found_columns = False
        self.iteration_count = 0

    def take_step(self) -> None:
        tracker = self.tracker
        is_reused = self.model is not None
        model = self.model or self._build_model()
        target = self._minimize_model(model)
        dv = self.problem.point(target - self.alpha)
        decrement = -float(dv.dot(self.w))
        if not decrement > 0:
            raise ArithmeticError("the Newton decrement is not positive")
        smoothing_gap = norm(self.v, self.problem.p) - float(self.w.dot(self.v))
        predict_dw = model.curvature.predict_dw
        if predict_dw and decrement < PREDICTION_THRESHOLD * tracker.options.tol * tracker.upper:
            # The linear prediction of w matches the new α to second order, and the gradient only to first order.
            tracker.update_primal(self.w + predict_dw(dv))
        self._search_and_update(target, dv, decrement)

        is_slow = is_reused and decrement > MAX_REUSE_RATE * self.decrement
        is_outdated = is_slow or decrement > MAX_REUSE_DECREMENT * tracker.upper or self.problem.program == "LP"
        self.model = None if is_outdated and not isinstance(self.norm, EuclideanNorm) else model
        self.decrement = decrement
        self.quadratic_column_count = model.curvature.quadratic_column_count
        self.iteration_count += 1
        if isinstance(self.norm, HuberNorm | SmoothedMaxNorm):
            self._reduce_smoothing(self.norm, smoothing_gap)
        if not self.has_found_columns and tracker.gap > tracker.options.tol:
            self.reduced_costs = self._update_lower_bound()

    def create_estimate(self) -> ActiveSetEstimate:
        row_count = self.qp.free_count
        column_count: float | None = self.quadratic_column_count
        if column_count:
            column_count = max(column_count, FREE_COLUMNS_PER_ROW * row_count)
        return ActiveSetEstimate(PrimalDualPair(self.alpha, self.w), row_count, column_count)

    def _reduce_smoothing(self, smoothed: HuberNorm | SmoothedMaxNorm, smoothing_gap: float) -> None:
        column_limit = QUADRATIC_COLUMNS_PER_ROW * self.qp.free_count + QUADRATIC_COLUMN_OFFSET
        has_few_columns = (self.quadratic_column_count or 0) < column_limit
        is_accurate = self.decrement < smoothing_gap < MAX_SMOOTHING_GAP * self.tracker.upper
        self.has_found_columns = has_few_columns and is_accurate
        if not self.has_found_columns:
            smoothed.smoothing *= compute_smoothing_reduction(self.decrement, smoothing_gap)
            self.w = smoothed.compute_gradient(self.v)

    def _update_lower_bound(self) -> Floats:
        """Update the lower bound with w, and return the reduced costs."""
        scores = self.problem.scores(self.w)
        thresholds = self.tracker.update_primal(self.w, scores)
        return compute_reduced_costs(self.problem, scores, thresholds)

    def _build_model(self) -> QuadraticModel:
        problem = self.problem
        curvature = self.norm.compute_curvature(self.v, self.w, self.tracker.gap)
        H = curvature.H
        diagonal = H.reshape(-1)[:: len(H) + 1]
        diagonal *= 1 + curvature.ridge
        mean_diagonal = float(diagonal.mean()) or norm(self.v, problem.p)
        signs = np.outer(problem.y, problem.y)
        H *= signs
        H += EQUALITY_PENALTY * mean_diagonal * (signs > 0 if problem.fit_intercept else 1.0)
        return QuadraticModel(curvature, mean_diagonal)

    def _minimize_model(self, model: QuadraticModel) -> Floats:
        """Return the α that minimizes the quadratic model, increasing the damping while pivoting cycles."""
        lower = -self.alpha
        upper = self.problem.caps - self.alpha
        for _ in range(MAX_QP_ATTEMPTS):
            ridge = self.damping * model.mean_diagonal
            dalpha = self.qp.solve(model.curvature.H, self.reduced_costs, ridge, lower, upper)
            if dalpha is not None:
                return make_feasible(self.problem, self.alpha + dalpha)
            self.damping = max(RETRY_DAMPING_FACTOR * self.damping, MIN_RETRY_DAMPING)
        raise ArithmeticError("block principal pivoting did not converge")

    def _search_and_update(self, target: Floats, dv: Floats, decrement: float) -> None:
        def compute_slope(length: float) -> float:
            self.w = self.norm.compute_gradient(self.v + length * dv)
            return float(self.w.dot(dv))

        length = search_step_length(compute_slope, decrement, 1.0)
        self.alpha = target if length == 1 else self.alpha + length * (target - self.alpha)
        self.v = self.v + length * dv
        self.damping = update_damping(self.damping, length)
        self.tracker.update_dual(self.alpha, self.v)
