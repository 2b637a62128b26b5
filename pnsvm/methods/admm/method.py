"""The ADMM driver. It runs until convergence, or until polishing is estimated to be cheaper than continuing."""

import math

import numpy as np

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.solution import PrimalDualPair, Stop
from pnsvm.methods.admm.costs import estimate_pass_cost, estimate_polishing_cost, estimate_schur_cost
from pnsvm.methods.jit_warmup import wait_for_kernels
from pnsvm.methods.polishing import compute_polishing_shape
from pnsvm.methods.termination import ActiveSetEstimate, MethodResult, StallDetector
from pnsvm.presolve.column_working_set import get_free_column_mask

NAME = "descent"
MAX_STALLED_BATCHES = 10  # consecutive gap evaluations without progress
MAX_CHEAP_STALLED_BATCHES = 30  # the limit while ADMM is cheap, because near-duplicate rows cause temporary plateaus
CHEAP_COST_FRACTION = 0.3  # ADMM is cheap while its cost is below this fraction of the cost of polishing
MAX_CHEAP_SECONDS = 3.0  # and below this estimated time
MIN_PASSES = 12  # before this, the gap does not predict convergence
MAX_ACTIVE_SET_GAP = 0.05  # above this gap, the iterate does not identify the free rows
MIN_SUPPORT_PASSES = 100  # but after this many passes at p = ∞, its nonzero weights can start column generation
COLUMN_GENERATION_COST_FACTOR = 10  # from such a start, the growing sets cost about this many times the first
MAX_WARM_START_GAP = 0.5  # above this gap, a sample selects a better working set than the iterate
COLD_START_ROW_FACTOR = 4.5  # times √(row_count · column_count): a working set that costs as much as a cold start

# ADMM runs until its cost equals that of polishing, which at most doubles the total. These are the exceptions.
ABORT_GAP = 0.9  # it aborts if the gap is still above this
ABORT_COST_FRACTION = 0.15  # after this fraction of the cost of polishing
SMALL_LP_GAP = 5e-3  # below this gap, an LP continues if its estimated remaining cost is below that of polishing
STALLED_COST_FACTOR = 1.5  # on an LP, each batch without progress predicts this much more work
LP_CONVERGENCE_ORDER = 2.5  # with restarts, the gap falls roughly as this power of the work

# The free count is estimated as the count strictly between bounds times  FREE_FACTOR + GAP_SCALE · √gap.
FREE_FACTOR = 0.9
GAP_SCALE = 6
VIOLATOR_FRACTION = 0.22  # times the gap: the fraction of all rows that is added to that estimate
# On tall sparse LPs, fixed rare columns violate the KKT conditions for several iterations of column generation. Up to
# this order, one factorization with all columns is cheaper.
MAX_ORDER_WITH_ALL_COLUMNS = 1_500
RARE_COLUMN_THRESHOLD = 1_000  # tall sparse data with more columns has rare ones, whose weights converge slowly
RARE_COLUMN_ROW_FACTOR = 2.3  # there, a working set this much larger costs less than an extra iteration


def run_admm(tracker: BoundTracker, last_resort: bool = False) -> MethodResult:
    """Run ADMM. With `last_resort`, no better estimate is available, so a large gap does not abort the method."""
    problem = tracker.problem
    tracker.get_best_dual()
    status = tracker.check_termination() or (None if wait_for_kernels(tracker.options) else Stop.OUT_OF_TIME)
    if status:
        return tracker.record_stage(NAME, status, 0)
    from pnsvm.methods.admm.iterate import Admm  # imported late, because these modules import Numba
    from pnsvm.methods.admm.restarts import RestartedAdmm

    has_linear_rows = problem.constraints is not None and problem.constraints.row_count > 0  # restarts fix columns
    admm = RestartedAdmm(tracker) if problem.program == "LP" and not has_linear_rows else Admm(tracker)
    stall_detector = StallDetector(tracker, MAX_STALLED_BATCHES)
    schur_cost = estimate_schur_cost(problem)
    while True:
        admm.run_batch(is_stalled=stall_detector.stalled_iteration_count > 0)
        status = stall_detector.check_termination()
        if status and status is not Stop.STALLED:
            return tracker.record_stage(NAME, status, admm.epoch_count)
        if admm.pass_count < MIN_PASSES and not status:
            continue
        is_stalled = stall_detector.stalled_iteration_count > 0  # the iterate then drifts away from the best w
        w = tracker.w if is_stalled and tracker.w is not None else admm.projection.w
        pair = PrimalDualPair(admm.state.alpha, w, multipliers=admm.state.multipliers)
        estimate = _estimate_active_set(tracker, pair, admm.active_count, admm.pass_count)
        admm_cost = admm.pass_count * estimate_pass_cost(problem)
        if admm_cost > schur_cost:
            return tracker.record_stage(NAME, Stop.STALLED, admm.epoch_count)
        polishing_cost = _estimate_cost_to_polish(tracker, estimate)
        should_abort = tracker.gap > ABORT_GAP and admm_cost > ABORT_COST_FRACTION * polishing_cost and not last_resort
        stall_factor = STALLED_COST_FACTOR**stall_detector.stalled_iteration_count if problem.program == "LP" else 1
        if status or should_abort or _is_polishing_cheaper(tracker, stall_factor * admm_cost, polishing_cost):
            break
        is_cheap = admm_cost < min(CHEAP_COST_FRACTION * polishing_cost, MAX_CHEAP_SECONDS)
        stall_detector.max_stalled_iterations = MAX_CHEAP_STALLED_BATCHES if is_cheap else MAX_STALLED_BATCHES
    if polishing_cost == math.inf:
        return tracker.record_stage(NAME, Stop.TOO_LARGE, admm.epoch_count)
    is_useful = tracker.gap <= MAX_WARM_START_GAP or estimate.free_column_count is not None
    if not (is_useful or last_resort):
        return tracker.record_stage(NAME, Stop.STALLED, admm.epoch_count)
    tracker.record_stage(NAME, Stop.HANDED_OVER, admm.epoch_count)
    row_count, column_count = problem.shape
    has_rare_columns = problem.matrix.sparse and row_count > column_count > RARE_COLUMN_THRESHOLD
    if has_rare_columns:
        return estimate._replace(free_row_count=RARE_COLUMN_ROW_FACTOR * estimate.free_row_count)
    return estimate


def _estimate_cost_to_polish(tracker: BoundTracker, estimate: ActiveSetEstimate) -> float:
    problem = tracker.problem
    shape = compute_polishing_shape(problem, estimate) if tracker.options.reduce else problem.shape
    is_working_set = tracker.gap <= MAX_ACTIVE_SET_GAP and shape != problem.shape
    cost = estimate_polishing_cost(problem, shape, is_working_set)
    has_approximate_support = tracker.gap > MAX_ACTIVE_SET_GAP and shape[1] < problem.shape[1]
    return COLUMN_GENERATION_COST_FACTOR * cost if has_approximate_support else cost


def _is_polishing_cheaper(tracker: BoundTracker, admm_cost: float, polishing_cost: float) -> bool:
    if tracker.problem.program != "LP" or tracker.gap > SMALL_LP_GAP:
        return admm_cost > polishing_cost
    remaining_cost = admm_cost * ((tracker.gap / tracker.options.tol) ** (1 / LP_CONVERGENCE_ORDER) - 1)
    return min(admm_cost, remaining_cost) > polishing_cost


def _estimate_active_set(
    tracker: BoundTracker, pair: PrimalDualPair, active_count: int, pass_count: float
) -> ActiveSetEstimate:
    problem = tracker.problem
    gap = max(tracker.gap, 0)
    row_count, column_count = problem.shape
    factor = FREE_FACTOR + GAP_SCALE * math.sqrt(min(gap, 1))
    if gap > MAX_ACTIVE_SET_GAP:
        has_stable_support = problem.p == math.inf and pass_count > MIN_SUPPORT_PASSES and row_count < column_count
        free_column_count = factor * np.count_nonzero(pair.w) if has_stable_support else None
        return ActiveSetEstimate(pair, COLD_START_ROW_FACTOR * math.sqrt(row_count * column_count), free_column_count)
    interior_count = np.count_nonzero((pair.alpha > 0) & (pair.alpha < problem.caps))
    free_row_count = float(factor * interior_count + VIOLATOR_FRACTION * gap * row_count)
    if problem.program != "LP":
        return ActiveSetEstimate(pair, free_row_count)
    if problem.matrix.sparse and row_count > column_count:
        free_row_count = max(free_row_count, active_count)  # many rows tie
        if min(free_row_count, column_count) <= MAX_ORDER_WITH_ALL_COLUMNS:
            return ActiveSetEstimate(pair, free_row_count)
    return ActiveSetEstimate(pair, free_row_count, factor * np.count_nonzero(get_free_column_mask(problem, pair.w)))
