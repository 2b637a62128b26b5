"""The compiled augmented Lagrangian method for few columns: its initial points and work arrays."""

import numpy as np

from pnsvm.core.arrays import Floats, append
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import compute_entry_mean_squares
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.compiled.cholesky import BLOCK_SIZE
from pnsvm.methods.compiled.moments import Candidates, create_moments
from pnsvm.methods.compiled.newton import Constants, Limits, Workspace, minimize_batch
from pnsvm.methods.compiled.regularizer import Regularizer
from pnsvm.methods.compiled.rows import as_readonly_contiguous, create_batch_rows, create_rows
from pnsvm.methods.inequality_rows import InequalityRows, create_inequality_rows
from pnsvm.methods.unknowns import compute_initial_points, create_batch_solution

MAX_ITERATIONS = 200  # 10 to 40 are typical at p = 2, and twice as many on an LP
COLD_SMOOTHING = 0.5  # relative to the threshold
WARM_SMOOTHING = 0.1  # from the solution at a nearby ν, most rows are already on the right side of the margin
CONSTRAINT_PENALTY = 10.0  # times the sum of the upper bounds; a larger multiplier leaves the problem to other methods


def solve_batch(batch: ProblemBatch, options: SolverOptions, start: BatchSolution | None) -> BatchSolution:
    """Solve each problem in turn. Only the `w` of `start` is used, and only for a ν-SVM."""
    row_count, column_count = batch.shape
    u = compute_initial_points(batch, start)
    iteration_counts = np.zeros(len(batch), dtype=np.intp)
    entry_squares = np.ones_like(u)
    entry_squares[:, :-2] = compute_entry_mean_squares(batch.base) if batch.is_sparse else batch.column_scale**2
    entry_squares[entry_squares == 0] = 1
    constraints = batch.base.constraints
    inequalities = None if constraints is None else create_inequality_rows(constraints, batch.base.column_units)
    matrix, signs, upper_bounds = _append_inequalities(batch, inequalities)
    alpha = np.zeros(signs.shape)
    rows = create_batch_rows(batch) if inequalities is None else create_rows(matrix)
    workspace = _allocate_workspace(signs.shape[1], row_count, column_count + 2, batch.base.p)
    constants = Constants(signs, upper_bounds, entry_squares, batch.C is None, batch.base.fit_intercept)
    smoothing = COLD_SMOOTHING if start is None or start.alpha is None else WARM_SMOOTHING
    call_size = 1 if batch.stacked_rows is None else len(batch)  # the time limit and Ctrl-C are checked between calls
    for first in range(0, len(batch), call_size):
        if options.seconds_left:
            limits = Limits(first, first + call_size, options.tol, MAX_ITERATIONS, smoothing)
            minimize_batch(rows, constants, workspace, limits, u, alpha, iteration_counts)
    multipliers = None if inequalities is None else inequalities.compute_multipliers(alpha[0, row_count:])
    return create_batch_solution(u, alpha[:, :row_count], iteration_counts)._replace(multipliers=multipliers)


def _append_inequalities(batch: ProblemBatch, inequalities: InequalityRows | None) -> tuple[Matrix, Floats, Floats]:
    """Return the matrix, the signs and the upper bounds, each followed by those of the constraints."""
    matrix = batch.base.matrix
    signs = batch.y
    upper_bounds = batch.upper_bounds
    if inequalities is not None:
        ones = np.ones((1, inequalities.C.shape[0]))
        matrix = InMemoryMatrix(append(matrix.load(), inequalities.C))
        signs = np.hstack([signs, ones])
        upper_bounds = np.hstack([upper_bounds, CONSTRAINT_PENALTY * upper_bounds.sum() * ones])
    return matrix, as_readonly_contiguous(signs), as_readonly_contiguous(upper_bounds)


def _allocate_workspace(row_count: int, data_row_count: int, order: int, p: float) -> Workspace:
    return Workspace(
        active=Candidates(np.empty(row_count, np.uint32), np.empty(row_count), np.empty(row_count), data_row_count),
        regularizer=Regularizer._make([p, *np.ones((4, order - 2)), np.zeros(order - 2)]),
        moments=create_moments(row_count, order),
        **{name: np.empty(row_count) for name in ("multipliers", "trials", "trial_changes", "fractions")},
        **{name: np.empty(order) for name in ("alpha_sums", "gradient", "direction")},
        hessian=np.empty((order, order)),
        factor=np.empty((order + BLOCK_SIZE - 1, order)),
    )
