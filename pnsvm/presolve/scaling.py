"""Rescaling of the data to magnitudes that suit solvers' absolute tolerances."""

import math

import numpy as np

from pnsvm.core.arrays import Indices, compute_positive_median
from pnsvm.core.bound_tracker import BoundTracker, Solver
from pnsvm.core.ill_scaled_columns import EXTREME_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem, replace_matrix, scale_problem
from pnsvm.core.solution import FAILURE_STATUSES, PrimalDualPair, Solution, SolverOptions, Stop
from pnsvm.presolve.base import Reduction

SPARSE_SLACK = 12  # in powers of two: sparse columns have a small scale only because most entries are zero
LARGE_SPARSE_THRESHOLD = 50_000  # the nonzero count above which SPARSE_SLACK applies
RESCALING_TOL_FRACTION = 0.02  # rescaling extreme columns may add this fraction of tol to the gap
MIN_SCALE_RATIO = 10  # rescaled columns stay at least this many times larger than the others
TOL_FACTOR = 1.5  # the gap accepted on the full problem, relative to the solver's tol, which is half the user's


def normalize_scale(problem: Problem, slack: int = 1) -> Problem:
    """Return the centered problem with its median column scale between about 2^-slack and 2^slack.

    All the data is divided by one power of two, which is exact and preserves α and w; per-column scaling would change
    the problem. Normalizing the largest column instead would push the others below solvers' tolerances.
    """
    exponent = round(math.log2(compute_median_scale(problem)))
    if problem.matrix.sparse and problem.matrix.nnz > LARGE_SPARSE_THRESHOLD:
        slack = max(slack, SPARSE_SLACK)
    if abs(exponent) > slack:
        return scale_problem(problem, 2.0**-exponent)
    return replace_matrix(problem, problem.matrix, problem.column_scale)


def compute_median_scale(problem: Problem) -> float:
    """Return the median of the nonzero column scales."""
    return compute_positive_median(problem.column_scale)


class RescaleColumns(Reduction):
    """Scales down extremely large columns, so that their squares do not dominate a solver's normal equations.

    A column K times the scale of the others needs a weight of about 1/K, which adds K^-q to ‖w‖. So K can be reduced
    until that term approaches the tolerance. The certificate then cancels the original columns.
    """

    def __init__(self, full_problem: Problem, extreme_columns: Indices, tol: float) -> None:
        self.full_problem = full_problem
        scale_ratio = max((RESCALING_TOL_FRACTION * tol) ** (-1 / full_problem.q), MIN_SCALE_RATIO)
        target_scale = scale_ratio * norm(np.delete(full_problem.column_scale, extreme_columns), full_problem.p)
        self.factors = np.ones(full_problem.shape[1])
        self.factors[extreme_columns] = np.minimum(target_scale / full_problem.column_scale[extreme_columns], 1)
        super().__init__(scale_problem(full_problem, self.factors))

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        return PrimalDualPair(pair.alpha, pair.w / self.factors)

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        return PrimalDualPair(pair.alpha, pair.w * self.factors)

    def solve(self, options: SolverOptions, solver: Solver) -> Solution:
        """Check the solution on the original columns. If they determine the margin, solve again without rescaling."""
        tracker = BoundTracker(self.full_problem, options)
        solution = super().solve(options, solver)
        if solution.status not in (Stop.SOLVED, *FAILURE_STATUSES):
            return solution
        tracker.update_dual(solution.alpha, multipliers=solution.multipliers)
        tracker.update_primal(solution.w)
        if tracker.gap <= TOL_FACTOR * options.tol:
            return tracker.create_solution(tracker.record_stage("shrinking", Stop.SOLVED))
        tracker.record_stage("shrinking", Stop.STALLED)
        return tracker.merge_solution(solver(self.full_problem, options))


def rescale_extreme_columns(problem: Problem, tol: float) -> Reduction:
    extreme_columns = find_ill_scaled_columns(problem, EXTREME_COLUMN_THRESHOLD)
    return RescaleColumns(problem, extreme_columns, tol) if len(extreme_columns) else Reduction(problem)
