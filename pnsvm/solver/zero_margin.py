"""Distinguishing a ν that leaves no margin from one that is hard to solve, and reporting the valid range."""

import math

from pnsvm.core.arrays import Floats
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.certificate import make_feasible, overlaps
from pnsvm.core.problem import Problem
from pnsvm.core.solution import SolverOptions, Stop
from pnsvm.errors import ZeroMarginError
from pnsvm.solver.nu_range import get_display_precision, search_min_nu, solve_approximately, standardize_problem

RANGE_STAGE = "range of nu"
INFEASIBLE_NU_FACTOR = 0.9  # a ν below this times the estimated min_nu is far outside the estimate's error
FEASIBLE_NU_FACTOR = 1.001  # the estimate is an upper bound, so a ν above it needs an allowance for rounding only


def find_weights_near_min_nu(problem: Problem, options: SolverOptions) -> Floats:
    """Return a warm start for a problem that appears to have no margin, or raise if ν is far below the range."""
    tracker = BoundTracker(problem, options)
    min_nu, w = search_min_nu(problem, get_display_precision(problem), options)
    if _get_numeric_nu(problem) < INFEASIBLE_NU_FACTOR * min_nu and options.seconds_left:
        raise create_zero_margin_error(problem, min_nu)
    tracker.record_stage(RANGE_STAGE, Stop.HANDED_OVER)
    return w


def raise_if_zero_margin(problem: Problem, v: Floats | None, options: SolverOptions) -> None:
    """Raise ZeroMarginError if the reduced hulls overlap. `v` is the best point that a solver found, if any."""
    tracker = BoundTracker(problem, options)
    min_nu, w = search_min_nu(problem, get_display_precision(problem), options)
    may_be_infeasible = _get_numeric_nu(problem) < FEASIBLE_NU_FACTOR * min_nu and options.seconds_left
    is_proved = v is not None and overlaps(problem, v)
    if may_be_infeasible and (is_proved or _has_standardized_overlap(problem, w, options)):
        raise create_zero_margin_error(problem, min_nu)
    tracker.record_stage(RANGE_STAGE, Stop.SOLVED if options.seconds_left else Stop.OUT_OF_TIME)


def require_margin(problem: Problem, deadline: float = math.inf) -> None:
    """Raise ZeroMarginError if this ν leaves no margin, for callers that pass the problem on without solving it."""
    standardized = standardize_problem(problem)
    options = SolverOptions(deadline=deadline)
    tracker = BoundTracker(standardized, options)
    tracker.update_primal(solve_approximately(standardized, None, options).w)
    if tracker.lower <= 0:
        raise_if_zero_margin(problem, None, options)


def _has_standardized_overlap(problem: Problem, w: Floats, options: SolverOptions) -> bool:
    """Solve again on equal column scales, in case the backend was inexact or neglected small columns."""
    standardized = standardize_problem(problem)
    solution = solve_approximately(standardized, w * problem.column_units, options)
    v = standardized.point(make_feasible(standardized, solution.alpha), solution.multipliers)
    return overlaps(standardized, v)


def _get_numeric_nu(problem: Problem) -> float:
    return 0.0 if problem.nu == "hard" else problem.nu


def create_zero_margin_error(problem: Problem, min_nu: float) -> ZeroMarginError:
    nu_max = problem.nu_max
    if min_nu >= nu_max and problem.constraints is not None:
        message = (
            "No nu leaves a margin under these constraints: no feasible hyperplane has a lower hinge loss than w = 0. "
            "Check that a positive score is meant for the label that sorts last, or remove a constraint."
        )
    elif min_nu >= nu_max:
        message = (
            "No nu leaves a margin on this data: no hyperplane has a lower hinge loss than w = 0. Give the classes "
            'equal total weight with sample_weight, or fit a classifier with nu="auto", which does that if needed.'
        )
    else:
        cause = "A hard margin is impossible" if problem.nu == "hard" else f"nu={problem.nu:g} leaves no margin"
        cause += "" if problem.constraints is None else " under these constraints"
        message = f'{cause}: the classes\' reduced hulls overlap. Use {format_nu_range(min_nu, nu_max)}, or nu="auto".'
    return ZeroMarginError(message, min_nu, nu_max)


def format_nu_range(low: float, high: float) -> str:
    """Use enough digits to distinguish the ends, and round `high` down so that the printed value is valid."""
    digits = max(3, 2 - math.floor(math.log10(high - low)))
    high = math.floor(high * 10**digits * (1 + 1e-13)) / 10**digits
    return f"{round(low, digits):.{digits}g} < nu <= {high:.{digits}g}"
