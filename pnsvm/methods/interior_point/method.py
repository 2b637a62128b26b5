"""Mehrotra's predictor-corrector method, with one loop for every p."""

import math

import numpy as np

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.constraints import reduce_point
from pnsvm.core.problem import Problem
from pnsvm.core.solution import FAILURE_STATUSES, Solution, SolverOptions, Stop
from pnsvm.core.sparsity import zero_inactive_weights
from pnsvm.methods.central_path import compute_corrector_targets
from pnsvm.methods.cones import compute_objective_scale
from pnsvm.methods.interior_point.initialization import create_cold_start, create_warm_start
from pnsvm.methods.interior_point.iterate import Iterate, Linearization
from pnsvm.methods.interior_point.newton_system import is_too_large
from pnsvm.methods.termination import StallDetector

NAME = "interior-point"
ROBUST_NAME = "careful interior-point"
MAX_ITERATIONS = 200  # hard problems take about 50
MAX_STALLED_ITERATIONS = 15  # near the optimum, a stall is caused by rounding error and does not end
MAX_EARLY_STALLED_ITERATIONS = 60  # earlier, outlier rows shorten the steps, but only temporarily
EARLY_PHASE_THRESHOLD = 1e-3  # the relative complementarity that separates those two cases
REFINEMENT_THRESHOLD = 1e-4  # below this relative complementarity, directions need iterative refinement
# The robust run keeps complementarity above this fraction of tol. The remaining gap is then due to infeasibility, and
# lower complementarity would only make the Newton system more ill-conditioned.
MIN_COMPLEMENTARITY = 0.7
PURE_CENTERING_THRESHOLD = 100  # within this factor of that minimum, it takes only centering steps
FEASIBILITY_TOL = 1e-14  # a smaller equality residual is rounding error
LOWER_BOUND_THRESHOLD = 10  # the lower bound is expensive, so it waits until complementarity is below this times tol
LOWER_BOUND_STALL_THRESHOLD = 2  # or until more than this many iterations have stalled
CANCELLATION_ERROR = 1e-13  # the error from subtracting a threshold from a score, relative to the threshold


def solve_interior_point(problem: Problem, options: SolverOptions) -> Solution:
    """Solve on all rows and columns. If that fails, run again in robust mode.

    Robust mode uses QR factors, equal primal and dual step lengths, and iterative refinement in every iteration.
    """
    tracker = BoundTracker(problem, options)
    tracker.get_best_dual()
    status = tracker.check_termination() or (Stop.TOO_LARGE if is_too_large(problem) else None)
    if status:
        return tracker.create_solution(tracker.record_stage(NAME, status, 0))
    with np.errstate(all="ignore"):  # a step that overflows ends the run, and the best iterate is kept
        iterate = create_cold_start(problem, robust=False)
        if options.start is not None:
            iterate = create_warm_start(iterate, options.start)
        status = tracker.record_stage(NAME, *follow_path(iterate, tracker, robust=False))
        if status in FAILURE_STATUSES:
            iterate = create_cold_start(problem, robust=True)
            status = tracker.record_stage(ROBUST_NAME, *follow_path(iterate, tracker, robust=True))
    return tracker.create_solution(status)


def follow_path(iterate: Iterate, tracker: BoundTracker, robust: bool) -> tuple[Stop, int]:
    """Follow the central path until termination. Return the status and the iteration count."""
    stall_detector = StallDetector(tracker, MAX_STALLED_ITERATIONS)
    iteration_count = 0
    status = None
    while 0 < (complementarity := iterate.pairs.compute_complementarity()) < math.inf:
        is_early = complementarity > EARLY_PHASE_THRESHOLD * compute_objective_scale(tracker.upper, tracker.problem.p)
        stall_detector.max_stalled_iterations = MAX_EARLY_STALLED_ITERATIONS if is_early else MAX_STALLED_ITERATIONS
        _update_bounds(iterate, complementarity, stall_detector)
        status = stall_detector.check_termination(complementarity)
        if not status and iteration_count == MAX_ITERATIONS:
            status = Stop.STALLED
        if status:
            break
        try:
            iterate = _take_step(iterate, complementarity, tracker, robust)
        except np.linalg.LinAlgError:
            break
        iteration_count += 1
    if status is not Stop.SOLVED:
        tracker.update_primal(iterate.block.w)
    return tracker.check_termination() or status or Stop.BROKE_DOWN, iteration_count


def _take_step(iterate: Iterate, complementarity: float, tracker: BoundTracker, robust: bool) -> Iterate:
    newton = Linearization(iterate)
    pairs = iterate.pairs
    scale = compute_objective_scale(tracker.upper, tracker.problem.p)
    min_complementarity = MIN_COMPLEMENTARITY * tracker.options.tol * scale
    if robust and complementarity < PURE_CENTERING_THRESHOLD * min_complementarity:
        targets = min_complementarity / len(pairs.slacks) / pairs.slacks
    else:
        targets = compute_corrector_targets(pairs, newton.compute_direction)
    corrector = newton.compute_direction(targets, refine=robust or complementarity < REFINEMENT_THRESHOLD * scale)
    return iterate.take_step(corrector, equal_steps=robust)


def _update_bounds(iterate: Iterate, complementarity: float, stall_detector: StallDetector) -> None:
    tracker = stall_detector.tracker
    problem = iterate.problem
    is_feasible = max(abs(iterate.equality_residual[0]), abs(iterate.equality_residual[-1])) < FEASIBILITY_TOL
    multipliers = iterate.block.multipliers
    v = iterate.hull_point
    if problem.constraints is not None:
        v = reduce_point(problem.constraints, v, multipliers)
    tracker.update_dual(iterate.alpha, v if is_feasible else None, multipliers=multipliers)
    absolute_tol = tracker.options.tol * compute_objective_scale(tracker.upper, problem.p)
    is_stalling = stall_detector.stalled_iteration_count > LOWER_BOUND_STALL_THRESHOLD
    if complementarity < LOWER_BOUND_THRESHOLD * absolute_tol or is_stalling:
        if problem.p == math.inf:  # iterate until a w with exact zeros meets the tolerance
            tracker.update_primal(zero_inactive_weights(problem, iterate.block.w, iterate.block.v))
        elif CANCELLATION_ERROR * np.abs(iterate.beta).max() < absolute_tol:
            tracker.update_primal(iterate.block.w, iterate.reduced_costs, problem.mass * iterate.beta.sum())
        else:  # at the largest ν a threshold diverges, and the reduced costs lose the scores to cancellation
            tracker.update_primal(iterate.block.w)
