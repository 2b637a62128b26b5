"""Newton's method on the Huber-smoothed hinge loss, which identifies the free rows of tall data in a few passes."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.problem import Problem, compute_entry_mean_squares
from pnsvm.core.solution import PrimalDualPair, SolverOptions, Stop
from pnsvm.core.sparsity import zero_inactive_weights
from pnsvm.methods.primal_newton.iterate import CACHE_THRESHOLD, PrimalNewton
from pnsvm.methods.termination import ActiveSetEstimate, MethodResult
from pnsvm.presolve.sampling import sample_rows

NAME = "tall smoothing"
MAX_ITERATIONS = 60  # 10 to 20 are typical
MAX_ZERO_MARGIN_ITERATIONS = 7  # centered iterates without a margin; at zero margin, w shrinks with the smoothing
MIN_SAMPLE_FRACTION = 1 / 12  # the first iterations run on a sample of at least this fraction of the rows
MIN_MARGIN_ERRORS_PER_COLUMN = 10  # the sample needs this many rows inside the margin per column
MAX_SAMPLE_FRACTION = 1 / 3  # a larger sample saves no time
# In units of one row's curvature. More damping means that the model misses outlier rows or rare columns, so that short
# steps resemble convergence. Polishing corrects such an estimate in a few iterations, except on an LP.
MAX_LP_DAMPING = 1_000
QUADRATIC_ROW_OFFSET = 30  # added to the target count of quadratic rows, for data with very few columns


class StoppingRule(NamedTuple):
    """Stop when few rows are in the quadratic region or, if ties prevent that, when the smoothing gap is small."""

    quadratic_rows_per_column: int
    gap: float


SAMPLE_RULE = StoppingRule(8, 1e-3)  # more accuracy would fit only sampling noise
FULL_RULE = StoppingRule(3, 1e-4)  # about where a polishing iteration costs as much as a pass


class PhaseResult(NamedTuple):
    status: Stop
    iteration_count: int
    quadratic_row_count: int = 0
    gap: float = math.inf


def run_primal_newton(tracker: BoundTracker) -> MethodResult:
    problem, options = tracker.problem, tracker.options
    initial_problem = problem if options.start is not None else _select_initial_problem(problem)
    start = None if options.start is None else options.start.w
    sample_iteration_count = 0
    try:
        with np.errstate(all="raise", under="ignore"):
            newton = PrimalNewton(initial_problem, compute_entry_mean_squares(problem), start)
            phase = _run_phase(newton, options, FULL_RULE if initial_problem is problem else SAMPLE_RULE)
            if initial_problem is not problem and phase.status is Stop.HANDED_OVER:
                newton.switch_problem(problem)
                sample_iteration_count = phase.iteration_count
                phase = _run_phase(newton, options, FULL_RULE)
    except ArithmeticError, np.linalg.LinAlgError:
        return tracker.record_stage(NAME, Stop.BROKE_DOWN)
    iteration_count = sample_iteration_count + phase.iteration_count
    if phase.status is not Stop.HANDED_OVER:
        tracker.update_primal(newton.block.w)
        return tracker.record_stage(NAME, phase.status, iteration_count)
    pair = PrimalDualPair(newton.loss.compute_alpha(), newton.block.w, multipliers=newton.block.multipliers)
    if options.tol > max(phase.gap, FULL_RULE.gap):  # the estimate may already meet the tolerance
        tracker.update_dual(pair.alpha, multipliers=pair.multipliers)
        tracker.update_primal(
            zero_inactive_weights(problem, pair.w, newton.block.v) if problem.p == math.inf else pair.w
        )
        if status := tracker.check_termination():
            return tracker.record_stage(NAME, status, iteration_count)
    tracker.record_stage(NAME, Stop.HANDED_OVER, iteration_count, phase.gap)
    return ActiveSetEstimate(pair, phase.quadratic_row_count)


def _select_initial_problem(problem: Problem) -> Problem:
    """Return a sample of the rows if it is small enough to save time, and otherwise `problem`."""
    row_count, column_count = problem.shape
    size_for_margin = MIN_MARGIN_ERRORS_PER_COLUMN * column_count * problem.caps.sum()
    size_for_cache = CACHE_THRESHOLD / 2 * row_count / problem.matrix.nnz
    sample_size = max(MIN_SAMPLE_FRACTION * row_count, size_for_margin, size_for_cache)
    return sample_rows(problem, sample_size) if sample_size < MAX_SAMPLE_FRACTION * row_count else problem


def _run_phase(newton: PrimalNewton, options: SolverOptions, rule: StoppingRule) -> PhaseResult:
    target_row_count = rule.quadratic_rows_per_column * newton.problem.shape[1] + QUADRATIC_ROW_OFFSET
    zero_margin_count = 0
    for iteration in range(1, MAX_ITERATIONS + 1):
        if not options.seconds_left:
            return PhaseResult(Stop.OUT_OF_TIME, iteration - 1)
        step = newton.take_step()
        if newton.damping > MAX_LP_DAMPING and newton.problem.program == "LP":
            return PhaseResult(Stop.STALLED, iteration)
        if newton.is_centered(step):
            if step.model.quadratic_row_count < target_row_count or newton.compute_relative_gap(step) < rule.gap:
                break
            zero_margin_count += options.start is None and not newton.has_margin()
            if zero_margin_count == MAX_ZERO_MARGIN_ITERATIONS:
                return PhaseResult(Stop.NO_MARGIN_SUSPECTED, iteration)
        newton.reduce_smoothing(step)
    return PhaseResult(Stop.HANDED_OVER, iteration, step.model.quadratic_row_count, newton.compute_relative_gap(step))
