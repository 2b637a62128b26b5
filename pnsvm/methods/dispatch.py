"""Running the selected methods on one presolved problem: the first, then polishing, then each fallback."""

import numpy as np

from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.ill_scaled_columns import DOMINANT_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.problem import Problem
from pnsvm.core.solution import FAILURE_STATUSES, Solution, SolverOptions, Stage, Stop
from pnsvm.methods.jit_warmup import load_kernels, load_smo
from pnsvm.methods.polishing import polish, solve_from_cold_start
from pnsvm.methods.selection import INTERIOR_POINT, BatchMethod, select_methods
from pnsvm.methods.termination import ActiveSetEstimate

MAX_RETRY_ORDER = 1_000  # polishing can fail for lack of an interior; up to this order, a cold start is worth trying


def run_methods(problem: Problem, options: SolverOptions, option: str | None = None) -> Solution:
    """Solve a problem that is in memory and has no rows of weight zero. Each stage is appended to `options.stages`.

    A batch method that has already failed in this solve is skipped.
    """
    tracker = BoundTracker(problem, options)
    batch = ProblemBatch.from_problem(problem)
    failed_names = {stage.method for stage in options.stages if stage.ended in FAILURE_STATUSES}
    for method in select_methods(batch, options.reduce, option):
        if isinstance(method, BatchMethod):
            result = Stop.STALLED if method.name in failed_names else _run_batch_method(method, batch, tracker)
        elif method.run is None:
            break
        else:
            result = method.run(tracker)
        if isinstance(result, ActiveSetEstimate):
            solution = tracker.merge_solution(polish(tracker, result))
            if solution.status not in FAILURE_STATUSES or min(problem.shape) > MAX_RETRY_ORDER:
                return solution
        elif result not in FAILURE_STATUSES:
            return tracker.create_solution(result)
    return tracker.merge_solution(solve_from_cold_start(problem, options))


def warm_up(problem: Problem) -> None:
    """Load the compiled code that this problem would need."""
    if problem.kernel is not None:
        load_smo()
    elif select_methods(ProblemBatch.from_problem(problem))[0].is_compiled:
        load_kernels()


def get_largest_factored_shape(stages: list[Stage]) -> tuple[int, int] | None:
    """Return the shape of the largest problem that the interior-point method was given, if it ran."""
    return max((stage.shape for stage in stages if stage.method == INTERIOR_POINT.name), default=None)


def _run_batch_method(method: BatchMethod, batch: ProblemBatch, tracker: BoundTracker) -> Stop | ActiveSetEstimate:
    start = tracker.options.start
    batch_start = None if start is None else BatchSolution.from_pair(start)
    with np.errstate(all="ignore"):
        solution = method.solve_batch(batch, tracker.options, batch_start)
    pair = solution.get_pair(0)
    if np.isfinite(pair.alpha).all() and np.isfinite(pair.w).all():
        ill_scaled_columns = find_ill_scaled_columns(batch.base, DOMINANT_COLUMN_THRESHOLD)
        tracker.update_dual(pair.alpha, ill_scaled_columns=ill_scaled_columns, multipliers=pair.multipliers)
        tracker.update_primal(pair.w)
    iterations = 0 if solution.iteration_counts is None else int(solution.iteration_counts[0])
    return tracker.record_stage(method.name, tracker.check_termination() or Stop.STALLED, iterations)
