"""The range of ν that leaves a margin. The native methods find it, whichever backend solves the problem."""

from dataclasses import replace
from typing import Any

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.certificate import even_alpha, overlaps
from pnsvm.core.problem import Problem, scale_problem
from pnsvm.core.score_profile import ScoreProfile
from pnsvm.core.solution import PrimalDualPair, Solution, SolverOptions, Stop
from pnsvm.methods import SCALE_SLACK
from pnsvm.methods.dispatch import run_methods
from pnsvm.presolve.pipeline import solve_reduced

# The accuracy of the smallest ν, as a fraction of the range.
EXACT_PRECISION = 1e-7
DISPLAY_PRECISION = 2e-3
COARSE_PRECISION = 2e-2
MAX_DISPLAY_ENTRIES = 100_000  # on more data, the third digit of a displayed range costs more than the solve
MIN_RANGE_WIDTH = 0.01  # of nu_max: the precision of a narrower range is relative to this
MIN_OFFSET = 1e-7  # of nu_max: nearer to the smallest ν, the margin is so small that the methods stall
APPROXIMATE_TOL = 0.1  # only the direction of w matters, and the next solve corrects it
EMPTY_RANGE_TOL = 1e-9  # of nu_max: a narrower range is rounding error


def nu_range(
    X: Any, y: Any, fit_intercept: bool = True, sample_weight: Any = None, constraints: Any = None
) -> tuple[float, float]:
    """The values of ν that leave a margin. They are the same for every p.

    Parameters
    ----------
    X, y, fit_intercept, sample_weight, constraints
        As for `Problem`.

    Returns
    -------
    low, high : float
        There is a margin when ``low < ν <= high``. If they are equal, no ν has one.

    Examples
    --------
    >>> import pnsvm
    >>> pnsvm.nu_range([[0], [1], [2], [3]], [0, 0, 0, 1])
    (0.0, 0.5)
    """
    problem = Problem(
        X, y, nu="hard", fit_intercept=fit_intercept, sample_weight=sample_weight, constraints=constraints
    )
    return search_min_nu(problem, EXACT_PRECISION, SolverOptions())[0], problem.nu_max


def search_min_nu(problem: Problem, precision: float, options: SolverOptions) -> tuple[float, Floats]:
    """Return an upper bound on the smallest ν, and a w that has a margin at every larger ν.

    This is Dinkelbach's iteration, which converges superlinearly: solve approximately near the smallest ν known to
    have a margin, move to the smallest ν at which that w has one, and repeat. `options` supplies the deadline.
    """
    standardized = standardize_problem(problem)
    nu_max = problem.nu_max
    w = standardized.point(even_alpha(standardized.replace(nu=nu_max)))
    if overlaps(standardized, w):
        return nu_max, w
    w = standardized.project(w)
    min_nu = compute_min_nu(standardized, w)
    while min_nu > 0:
        # The margin vanishes at min_nu itself, where solving is slow.
        width = max(nu_max - min_nu, MIN_RANGE_WIDTH * nu_max)
        offset = max(precision * width, MIN_OFFSET * nu_max)
        solution = solve_approximately(standardized.replace(nu=min(min_nu + offset, nu_max)), w, options)
        decrease = min_nu - compute_min_nu(standardized, solution.w)
        if decrease > 0:
            min_nu -= decrease
            w = solution.w
        if decrease <= 2 * offset or solution.status is Stop.OUT_OF_TIME:
            break
    return (nu_max if min_nu > nu_max * (1 - EMPTY_RANGE_TOL) else min_nu), w / problem.column_units


def get_display_precision(problem: Problem) -> float:
    return DISPLAY_PRECISION if problem.matrix.nnz < MAX_DISPLAY_ENTRIES else COARSE_PRECISION


def standardize_problem(problem: Problem) -> Problem:
    """Return the easiest problem with the same range of ν: p = 2, on columns of equal scale."""
    return scale_problem(problem, 1 / problem.column_units).replace(p=2)


def solve_approximately(problem: Problem, fallback_w: Floats | None, options: SolverOptions) -> Solution:
    """A cold start is faster, so `fallback_w` is the start only if that suspects a zero margin."""
    options = SolverOptions(APPROXIMATE_TOL, options.deadline, cancellation=options.cancellation)
    solution = solve_reduced(problem, options, run_methods, sample=False, scale_slack=SCALE_SLACK)
    if solution.status is not Stop.NO_MARGIN_SUSPECTED or fallback_w is None:
        return solution
    options = replace(options, start=PrimalDualPair(None, fallback_w))
    return solve_reduced(problem, options, run_methods, sample=False, scale_slack=SCALE_SLACK)


def compute_min_nu(problem: Problem, w: Floats) -> float:
    """Return the ν above which `w` has a margin."""
    return float(ScoreProfile(ProblemBatch.from_problem(problem), w[None]).compute_min_nu()[0])
