"""Solves a stress problem with several backends, and classifies each outcome with the exact certificate."""

from enum import StrEnum

import numpy as np
from support.exact_certificate import compute_exact_bounds
from support.stress_problems import KINDS

import pnsvm

TOL = 1e-6  # the default of solve
TIME_LIMIT_SECONDS = 20  # far above the normal solve time; it only prevents a hang
BOUND_RTOL = 1e-12  # covers the conversion of the exact bounds to float
CONSTRAINT_RTOL = 1.01e-12
NU_RANGE_RTOL = 1e-3  # covers the error in the lower end of the range of ν
ROUNDING_ERROR_FACTOR = 10  # machine epsilons of the column magnitudes that a certificate cannot resolve
MAX_NORM_ORDER = 50  # larger orders underflow, and are close to the maximum norm
PYOMO_BACKENDS = {"LP": ["highs", "cvxopt", "nlp"], "QP": ["cvxopt", "nlp"], "NLP": ["nlp"]}


class Status(StrEnum):
    CERTIFIED = "certified"
    WRONG = "wrong"
    ZERO_MARGIN = "zero margin"
    PRECISION_LIMIT = "precision limit"
    ERROR = "error"


def verify_backends(seed, kind, problem_arguments, backends=None):
    """Return (status by backend label, the last certified result or None).

    The problem is solved by native, auto and one Pyomo backend. Native does not select its large-scale methods for
    small problems, so one of them is also requested explicitly.
    """
    problem = pnsvm.Problem(**problem_arguments)
    cycle_index = seed // len(KINDS)
    pyomo_backends = PYOMO_BACKENDS[problem.program]
    pyomo_backend = pyomo_backends[cycle_index % len(pyomo_backends)]
    lacks_smoothing = kind == "medium, sparse" or (problem.constraints and problem.shape[0] <= problem.shape[1])
    method = "descent" if cycle_index % 2 or lacks_smoothing else "smoothing"
    statuses = {}
    result = None
    runs = [("native", None), ("auto", None), (pyomo_backend, None), ("native", {"method": method})]
    for backend, options in (run for run in runs if backends is None or run[0] in backends):
        try:
            result = pnsvm.solve(problem, backend, TOL, time_limit=TIME_LIMIT_SECONDS, options=options)
        except pnsvm.ZeroMarginError as error:
            status = Status.WRONG if result or _has_margin(problem_arguments["nu"], error.low) else Status.ZERO_MARGIN
        except pnsvm.NotCertifiedError as error:
            status = Status.PRECISION_LIMIT if _is_precision_limited(problem, error.result) else Status.ERROR
        except pnsvm.BackendError:
            status = Status.ERROR
        else:
            status = Status.CERTIFIED if _is_certificate_valid(problem, problem_arguments, result) else Status.WRONG
        statuses[f"{backend}, {method}" if options else backend] = status
    return statuses, result


def _is_certificate_valid(problem, problem_arguments, result):
    lower, upper = compute_exact_bounds(
        problem_arguments, result.alpha, result.w, problem.constraints, result.multipliers
    )
    if not all(is_satisfied(constraint, result.w) for constraint in problem_arguments.get("constraints", [])):
        return False
    are_bounds_valid = lower >= result.margin * (1 - BOUND_RTOL) and upper <= result.upper_bound * (1 + BOUND_RTOL)
    return are_bounds_valid and upper - lower <= TOL * upper


def is_satisfied(constraint, w):
    """Signs must hold exactly, and linear rows to the documented tolerance, with a little more for rounding here."""
    is_linear = hasattr(constraint, "A")
    values = constraint.A @ w if is_linear else w
    allowance = CONSTRAINT_RTOL * (abs(constraint.A) @ np.abs(w)) if is_linear else 0
    return bool(((values >= constraint.lb - allowance) & (values <= constraint.ub + allowance)).all())


def _has_margin(nu, min_nu):
    return min_nu == 0 or (nu != "hard" and nu > min_nu * (1 + NU_RANGE_RTOL))


def _is_precision_limited(problem, result):
    """Return whether the rounding error at the columns' magnitudes exceeds the absolute tolerance."""
    max_scale = problem.column_scale.max()
    magnitude = np.linalg.norm(problem.column_scale / max_scale, min(problem.p, MAX_NORM_ORDER)) * max_scale
    return ROUNDING_ERROR_FACTOR * np.finfo(float).eps * magnitude > TOL * result.upper_bound
