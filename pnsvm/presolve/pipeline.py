"""The sequence of reductions applied before every solver."""

from functools import partial

from pnsvm.core.bound_tracker import Solver
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Solution, SolverOptions
from pnsvm.presolve.column_merging import merge_columns
from pnsvm.presolve.redundancy import DropZeroRowsAndColumns, has_mostly_duplicate_rows, merge_duplicate_rows
from pnsvm.presolve.sampling import solve_by_sampling
from pnsvm.presolve.scaling import normalize_scale, rescale_extreme_columns

BYTES_PER_ENTRY = 24  # the loaded rows and a solver's two working copies


def solve_reduced(problem: Problem, options: SolverOptions, solver: Solver, sample: bool, scale_slack: int) -> Solution:
    """Call `solver` on rescaled problems with zero rows and columns dropped, and duplicates merged.

    The problems are working sets of rows if `sample` is true or the data is out of core.
    """

    def solve_normalized(subproblem: Problem, suboptions: SolverOptions) -> Solution:
        if subproblem.matrix.streamed:
            check_available_memory(subproblem, "Use reduce=True; row reduction requires at least 100 rows per column.")
        return DropZeroRowsAndColumns(normalize_scale(subproblem, scale_slack)).solve(suboptions, solve_distinct)

    def solve_distinct(subproblem: Problem, suboptions: SolverOptions) -> Solution:
        if options.reduce and has_mostly_duplicate_rows(subproblem):
            return merge_duplicate_rows(subproblem).solve(suboptions, solve_merged)
        return solve_merged(subproblem, suboptions)

    def solve_merged(subproblem: Problem, suboptions: SolverOptions) -> Solution:
        # Only the native solver has sample=False, and at p = 2 its cost barely depends on the column count.
        if options.reduce and (sample or subproblem.p != 2):
            return merge_columns(subproblem).solve(suboptions, solver)
        return solver(subproblem, suboptions)

    use_sampling = options.reduce and (sample or problem.matrix.streamed)
    solve_rescaled = partial(solve_by_sampling, solver=solve_normalized) if use_sampling else solve_normalized
    return rescale_extreme_columns(problem, options.tol).solve(options, solve_rescaled)


def check_available_memory(problem: Problem, hint: str) -> None:
    """Raise OutOfMemory if the problem cannot be loaded and solved in the available memory."""
    from pnsvm.memory import require_memory

    require_memory(BYTES_PER_ENTRY * problem.matrix.nnz, "Solving on all rows at once", hint)
