"""The working-set loop: solve on a subset of rows and columns, and check the KKT conditions on all of them."""

from dataclasses import replace

from pnsvm.core.bound_tracker import BoundTracker, Solver
from pnsvm.core.certificate import make_feasible, margin_of
from pnsvm.core.norms import unit
from pnsvm.core.solution import PrimalDualPair, Stop, wrap_callback
from pnsvm.presolve.base import Reduction
from pnsvm.presolve.column_working_set import ColumnWorkingSet
from pnsvm.presolve.row_working_set import RowWorkingSet

SIZE_FACTOR = 1.35  # extra variables make a second iteration rare, which costs as much as a 50% larger set
SIZE_OFFSET = 30  # the same for small sets
MAX_ITERATIONS = 40  # the set can double in each
MAX_RECENTERINGS = 3  # after these the set only grows, which guarantees termination
INNER_TOL_FRACTION = 0.8  # the rest of tol allows for small violations outside the set


def compute_working_set_size(free_count: float, total: int) -> int:
    """Return the initial working-set size when about `free_count` of `total` rows or columns are free."""
    return min(int(SIZE_FACTOR * free_count) + SIZE_OFFSET, total)


def solve_on_working_set(
    tracker: BoundTracker, solver: Solver, rows: RowWorkingSet, columns: ColumnWorkingSet | None = None
) -> Stop:
    """Solve on the working set, add the KKT violators, and repeat until the full problem's gap is within tol."""
    status = _run_iterations(tracker, solver, rows, columns)
    return tracker.record_stage("working set" if columns is None else "column generation", status)


def _run_iterations(
    tracker: BoundTracker, solver: Solver, rows: RowWorkingSet, columns: ColumnWorkingSet | None
) -> Stop:
    full_problem, options = tracker.problem, tracker.options
    tracker.update_lower_bound(rows.w, rows.margin)
    alpha = rows.alpha
    multipliers = rows.multipliers
    # Recentering costs full passes, and helps only a set that was selected from an approximate w alone.
    recenterings_left = MAX_RECENTERINGS if alpha is None and not full_problem.matrix.streamed else 0
    for _ in range(MAX_ITERATIONS):
        row_reduction = rows.create_reduction()
        subproblem = row_reduction.problem
        column_reduction = Reduction(subproblem) if columns is None else columns.create_reduction(subproblem)
        start = row_reduction.restrict(PrimalDualPair(alpha, rows.w if tracker.w is None else tracker.w))
        inner_options = replace(
            options, tol=INNER_TOL_FRACTION * options.tol, start=replace(start, multipliers=multipliers)
        )
        solution = column_reduction.solve(wrap_callback(inner_options, row_reduction.expand), solver)

        pair = PrimalDualPair(make_feasible(subproblem, solution.alpha), unit(solution.w, full_problem.q))
        alpha = row_reduction.expand(pair).alpha
        multipliers = solution.multipliers
        v = subproblem.point(pair.alpha, multipliers)
        tracker.update_dual(alpha, v, multipliers=multipliers)
        if tracker.has_zero_margin:
            return Stop.NO_MARGIN
        scores = full_problem.scores(pair.w)
        tracker.update_primal(pair.w, scores)
        if status := tracker.check_termination():
            return status
        if solution.status in (Stop.TOO_LARGE, Stop.OUT_OF_TIME):
            return solution.status

        if recenterings_left and (recentered := rows.recenter(pair.w, scores)).margin > tracker.lower:
            recenterings_left -= 1
            rows = recentered
            tracker.update_lower_bound(rows.w, rows.margin)
            continue
        recenterings_left = 0
        columns_grew = columns is not None and columns.grow(v)
        rows_grew = rows.grow(scores, margin_of(subproblem, subproblem.scores(pair.w))[1])
        if not (rows_grew or columns_grew):
            break
    return Stop.STALLED
