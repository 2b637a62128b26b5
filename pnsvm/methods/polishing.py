"""Polishing: the interior-point method on the free rows and columns of an approximate solution."""

from dataclasses import replace

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Solution, SolverOptions
from pnsvm.methods.interior_point.method import solve_interior_point
from pnsvm.methods.interior_point.newton_system import MAX_ORDER
from pnsvm.methods.termination import ActiveSetEstimate
from pnsvm.presolve.column_working_set import ColumnWorkingSet
from pnsvm.presolve.redundancy import merge_duplicate_rows
from pnsvm.presolve.row_working_set import RowWorkingSet
from pnsvm.presolve.sampling import solve_by_sampling
from pnsvm.presolve.working_set import compute_working_set_size, solve_on_working_set

MAX_COLUMN_FRACTION = 0.7  # a larger working set saves less than its extra iterations cost


def compute_polishing_shape(problem: Problem, estimate: ActiveSetEstimate) -> tuple[int, int]:
    """Return the shape of the initial working set for polishing `estimate`."""
    row_count, column_count = problem.shape
    row_count = compute_working_set_size(estimate.free_row_count, row_count)
    if estimate.free_column_count is None:
        return row_count, column_count
    reduced_column_count = compute_working_set_size(estimate.free_column_count, column_count)
    should_reduce = (
        reduced_column_count < MAX_COLUMN_FRACTION * column_count or min(row_count, column_count) > MAX_ORDER
    )
    return row_count, reduced_column_count if should_reduce else column_count


def polish(tracker: BoundTracker, estimate: ActiveSetEstimate) -> Solution:
    problem, options = tracker.problem, tracker.options
    if not options.reduce:
        return _solve_distinct_rows(problem, replace(options, start=estimate.pair))
    row_count, column_count = compute_polishing_shape(problem, estimate)
    column_set = ColumnWorkingSet(problem, estimate.pair, column_count) if column_count < problem.shape[1] else None
    row_set = RowWorkingSet(problem, estimate.pair, row_count)
    return tracker.create_solution(solve_on_working_set(tracker, _solve_distinct_rows, row_set, column_set))


def solve_from_cold_start(problem: Problem, options: SolverOptions) -> Solution:
    """Run the interior-point method without an estimate. On a tall problem, a sample selects the working set."""
    if options.reduce:
        return solve_by_sampling(problem, options, _solve_distinct_rows)
    return _solve_distinct_rows(problem, options)


def _solve_distinct_rows(problem: Problem, options: SolverOptions) -> Solution:
    return merge_duplicate_rows(problem).solve(options, solve_interior_point)
