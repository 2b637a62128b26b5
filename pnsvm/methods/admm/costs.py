"""Cost estimates, in seconds on one core. Decisions compare these estimates, and never read the clock."""

import math

import numpy as np

from pnsvm.core.problem import Problem
from pnsvm.methods.interior_point.disjoint_columns import find_disjoint_columns
from pnsvm.methods.interior_point.newton_system import MAX_ORDER
from pnsvm.methods.linear_algebra import DENSE_ROW_THRESHOLD

TYPICAL_ITERATION_COUNT = 12  # of one interior-point solve
COLD_SCHUR_ITERATION_COUNT = 25  # data on which ADMM is slow takes more
# Large sparse LPs have many optimal w at p = 1, and many tied rows if they are tall. The first few solutions on a small
# working set then have KKT violators outside it.
DEGENERATE_SOLVE_COUNT = 4
DEGENERATE_ORDER_THRESHOLD = 200

# Fitted to timings of interior-point iterations on the benchmark machine.
SECONDS_PER_ITERATION = 2e-4
SECONDS_PER_SCHUR_ITERATION = 1e-3  # in addition, for its sparse products
SECONDS_PER_VECTOR_ENTRY = 1e-7
SECONDS_PER_MATRIX_ENTRY = 1.5e-9
SECONDS_PER_FLOP = 1 / 8e10
# Fitted to timings of coordinate descent epochs.
SECONDS_PER_ROW = 2e-8
SECONDS_PER_SPARSE_ENTRY = 1.2e-9
SECONDS_PER_DENSE_ENTRY = 4e-10


def estimate_polishing_cost(problem: Problem, shape: tuple[int, int], is_working_set: bool) -> float:
    """Return the cost of the interior-point method on a subproblem of this `shape`.

    `is_working_set` means that an accurate estimate selected the subproblem, so it may be solved several times.
    """
    order = min(shape)
    if order > MAX_ORDER:
        return math.inf
    density = problem.matrix.nnz / math.prod(problem.shape)
    needs_resolves = is_working_set and order > DEGENERATE_ORDER_THRESHOLD and _is_degenerate(problem)
    solve_count = DEGENERATE_SOLVE_COUNT if needs_resolves else 1
    return solve_count * TYPICAL_ITERATION_COUNT * _estimate_step_cost(shape, density)


def estimate_schur_cost(problem: Problem) -> float:
    """Return the cost of a cold start of the interior-point method, or infinity without disjoint columns."""
    is_disjoint = find_disjoint_columns(problem)
    if is_disjoint is None:
        return math.inf
    shape = problem.shape[0], int(np.count_nonzero(~is_disjoint))
    return COLD_SCHUR_ITERATION_COUNT * (SECONDS_PER_SCHUR_ITERATION + _estimate_step_cost(shape, density=1.0))


def _estimate_step_cost(shape: tuple[int, int], density: float) -> float:
    order, length = sorted(shape)
    dense_length = length * min(density / DENSE_ROW_THRESHOLD, 1.0)
    flop_count = order**3 / 2 + order**2 * dense_length
    entry_count = order * (order + dense_length)
    return (
        SECONDS_PER_ITERATION
        + SECONDS_PER_VECTOR_ENTRY * length
        + SECONDS_PER_MATRIX_ENTRY * entry_count
        + SECONDS_PER_FLOP * flop_count
    )


def _is_degenerate(problem: Problem) -> bool:
    row_count, column_count = problem.shape
    return problem.matrix.sparse and (problem.p == 1 or (problem.p == math.inf and row_count > column_count))


def estimate_pass_cost(problem: Problem) -> float:
    """Return the cost of one coordinate descent epoch over all rows."""
    seconds_per_entry = SECONDS_PER_SPARSE_ENTRY if problem.matrix.sparse else SECONDS_PER_DENSE_ENTRY
    return SECONDS_PER_ROW * problem.shape[0] + seconds_per_entry * problem.matrix.nnz
