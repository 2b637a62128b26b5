"""The C-SVM (eq. 6) in terms of the ν-SVM, for solvers that take only ν.

A ν solution solves the C-SVM for C = 1 / (ν · total_weight · β · ‖v‖), which decreases as ν increases.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pnsvm.backends.protocol import Settings
from pnsvm.core.arrays import Floats
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.certificate import EPSILON, certify
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Stop
from pnsvm.errors import NuRangeError
from pnsvm.solver.backend_loop import solve_with_backends
from pnsvm.solver.nu_range import EXACT_PRECISION, search_min_nu, solve_approximately, standardize_problem
from pnsvm.solver.options import NATIVE, BatchOptions
from pnsvm.solver.postprocessing import SolverReport, create_problem_result
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.zero_margin import RANGE_STAGE

MAX_SOLVES = 60
TOL_FACTOR = 1e-3  # the error in w is about √gap, so each solve, and the search, aims for tol times this
MAX_CERTIFIED_SOLVES = 4  # the search also ends after this many solves within tol
MIN_BRACKET_STEP = 1.0  # in log(ν - min_nu)
MAX_BRACKET_STEP = 3.0
MIN_LOG_RATIO = -50.0  # stands for log(C / ∞), where ν is too small to have a margin
TIED_WEIGHT_TOL = 1e-12  # relative; cumulative weights this close are equal


class _SearchFinishedError(Exception):
    """Ends SciPy's root finder, whose stopping rule cannot see the duality gap."""


def search_nu_for_c(problem: Problem, C: float, options: BatchOptions, settings: Settings) -> Result:
    """Solve the C-SVM by root finding on ν. The result's gap is that of eq. 6."""
    from scipy.optimize import brentq  # slow to import

    tracker = BoundTracker(problem, settings)
    min_nu = search_min_nu(problem, EXACT_PRECISION, settings)[0]
    tracker.record_stage(RANGE_STAGE, Stop.SOLVED)
    range_seconds = settings.stages[-1].seconds
    solver_options = replace(options, tol=TOL_FACTOR * options.tol, target_tol=TOL_FACTOR * options.tol)
    results: list[Result] = []

    def compute_log_ratio(log_offset: float) -> float:
        """Return log(C / the C of this ν). It is nearly linear in log(ν - min_nu)."""
        gaps = np.array([result.gap for result in results])
        is_accurate = (gaps <= solver_options.tol).any() or (gaps <= options.tol).sum() >= MAX_CERTIFIED_SOLVES
        if is_accurate or len(gaps) >= MAX_SOLVES or (results and not settings.seconds_left):
            raise _SearchFinishedError
        nu = min(min_nu + math.exp(log_offset), problem.nu_max)
        try:
            result = solve_with_backends(problem.replace(nu=nu), solver_options, settings)
        except NotCertifiedError as error:  # the gap of eq. 6 decides, not this one
            result = error.result
        except NuRangeError:
            return MIN_LOG_RATIO
        rescaled, gap = rescale_to_c(problem, result, C)
        results.append(replace(rescaled, gap=gap))
        ratio = C * nu * problem.total_weight * result.beta * result.upper_bound
        return math.log(ratio) if ratio > 0 else MIN_LOG_RATIO

    if min_nu < problem.nu_max:
        with suppress(_SearchFinishedError):
            left = right = math.log(problem.nu_max - min_nu)
            while (log_ratio := compute_log_ratio(left)) > 0:
                right = left
                left -= min(max(log_ratio / 2, MIN_BRACKET_STEP), MAX_BRACKET_STEP)
            if left < right:
                brentq(compute_log_ratio, left, right, xtol=EPSILON, disp=False)
    if not results:
        solution = solve_approximately(standardize_problem(problem).replace(nu=problem.nu_max), None, settings)
        report = SolverReport(NATIVE, "no nu leaves a margin", "", None, problem.shape, {}, tuple(settings.stages))
        results.append(create_zero_result(problem, solution, C, report))
    best = min(results, key=lambda result: result.gap)
    best.timings["solve"] = sum(stage.seconds for stage in settings.stages) - range_seconds
    best.timings["range"] = range_seconds
    if best.gap > options.tol:
        status = Stop.STALLED if settings.seconds_left else Stop.OUT_OF_TIME
        fix = "Scale the columns, decrease C" if settings.seconds_left else "Increase the time limit"
        message = f"The C-SVM reached a gap of {best.gap:.1e}, not tol={options.tol:g}. {fix}, or increase tol."
        raise NotCertifiedError(message, best, status)
    return best


def rescale_to_c(problem: Problem, result: Result, C: float, scores: Floats | None = None) -> tuple[Result, float]:
    """Return the result with the `beta` and `intercept` that are best for the C-SVM, and that problem's gap."""
    weights = np.ones(problem.shape[0]) if problem.weights is None else problem.weights
    # The dual point is alpha_sum · α, for the best alpha_sum that keeps every multiplier within its bound.
    is_positive = result.alpha > 0
    alpha_sum = min(C * float((weights[is_positive] / result.alpha[is_positive]).min()), 1 / result.upper_bound**2)
    dual = alpha_sum - (alpha_sum * result.upper_bound) ** 2 / 2
    scores = problem.scores(result.w) if scores is None else scores
    primal_points = []
    for w_norm in [alpha_sum * result.upper_bound, *([1 / result.beta] if result.beta > 0 else [])]:
        intercept = _compute_hinge_intercept(w_norm * scores, problem.y, weights) if problem.fit_intercept else 0.0
        hinge_loss = float(weights @ np.maximum(1 - w_norm * scores - intercept * problem.y, 0))
        primal_points.append((w_norm**2 / 2 + C * hinge_loss, w_norm, intercept))
    primal, w_norm, intercept = min(primal_points)
    center_score = 0.0 if problem.centre is None else float(problem.centre @ result.w)
    gap = max((primal - dual) / primal, EPSILON * math.sqrt(len(scores)))
    return replace(result, beta=1 / w_norm, intercept=intercept / w_norm - center_score), gap


def create_zero_result(problem: Problem, dual: PrimalDualPair, C: float, report: SolverReport) -> Result:
    """Return w = 0 with the intercept of the heavier class, and the C-SVM's gap that `dual` proves for it."""
    problem = problem.replace(nu=problem.nu_max)
    certificate = certify(problem, dual.alpha, np.zeros(problem.shape[1]), math.inf, dual.multipliers)
    primal = C * problem.nu_max * problem.total_weight
    gap = max(primal * certificate.upper**2 / 2, EPSILON)
    signed_weight = problem.y.sum() if problem.weights is None else problem.weights @ problem.y
    intercept = float(np.sign(signed_weight)) * problem.fit_intercept
    result = create_problem_result(problem, certificate, report)
    return replace(result, beta=1.0, intercept=intercept, margin=0.0, gap=gap)


def _compute_hinge_intercept(scores: Floats, y: Floats, weights: Floats) -> float:
    """Return the b that minimizes Σ weight · max(0, 1 - score - y b), or the midpoint if that is an interval.

    The slope starts at minus the positive rows' weight, and increases by each row's weight at that row's kink.
    """
    kinks = y * (1 - scores)
    order = kinks.argsort()
    positive_weight = weights @ (y > 0)
    ends = weights[order].cumsum().searchsorted(positive_weight * (1 + np.array([-1, 1]) * TIED_WEIGHT_TOL))
    return float(kinks[order[ends.clip(max=len(y) - 1)]].mean())
