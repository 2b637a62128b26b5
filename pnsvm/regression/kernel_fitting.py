"""ν-regression with a kernel. Its dual is that of the doubled rows' ν-SVM, plus a linear term."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnsvm.backends.protocol import Settings
from pnsvm.core.arrays import Array, Floats
from pnsvm.core.certificate import make_feasible
from pnsvm.core.kernels.certificate import bound_product_errors
from pnsvm.core.kernels.features import Checkpoint, Features
from pnsvm.core.kernels.matrix import create_kernel_matrix
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.operators.factory import create_matrix
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Stage, Stop
from pnsvm.core.validation import validate_column_norms
from pnsvm.errors import InputError, OutOfTime
from pnsvm.methods.smo.classification import ClassificationProgram
from pnsvm.methods.smo.solver import NAME, SmoSolver
from pnsvm.presolve.redundancy import count_distinct_rows
from pnsvm.regression.objective import Loss, RegressionData
from pnsvm.regression.options import RegressionOptions
from pnsvm.regression.regressor import FittedRegressor, RegressionFit
from pnsvm.solver.kernel_solve import ITERATIONS_PER_ROW, MIN_LIMITING_ROWS
from pnsvm.solver.options import DEFAULT_FIT_TOL, NATIVE, compute_weight_factor, get_kernel_target_tol
from pnsvm.solver.result import NotCertifiedError

C_FACTOR = 2.0  # the automatic C, in units of the target's spread; benchmarks/kernels.py measures its error


class _Solution(NamedTuple):
    coefficients: Floats
    loss: Loss
    gap: float


def fit_kernel_regressor(
    X: Array,
    y: Floats,
    weights: Floats | None,
    options: RegressionOptions,
    deadline: float,
    report_gap: Callable[[float], None] | None,
) -> RegressionFit:
    """Return a regressor whose objective is certified to be within `tol` of the minimum, or raise."""
    assert options.kernel is not None
    if options.settings.backend not in ("auto", NATIVE) or options.settings.options:
        raise InputError("Regression with a kernel is solved by the backend native, without options. Omit `backend`.")
    rows = create_matrix(X)
    validate_column_norms(rows, None)
    matrix = create_kernel_matrix(options.kernel, rows, weights)
    data = RegressionData(np.zeros((len(y), 1)), y, weights, options)  # for its groups, upper bounds and loss
    spread = data.compute_loss(np.zeros(1), data.compute_scores(np.zeros(1)))
    C = float(C_FACTOR * (spread.value or 1.0) / (matrix.features.diagonal.mean() or 1.0))
    if options.has_auto_c:
        problem = Problem(X, np.ones(len(y)), nu="hard", fit_intercept=False, sample_weight=weights)
        C *= compute_weight_factor(problem.total_weight, count_distinct_rows(problem))
    else:
        C = float(options.C)

    best = _Solution(np.zeros(len(y)), spread, 1.0 if spread.value else 0.0)
    tol = options.settings.tol or DEFAULT_FIT_TOL
    settings = Settings(tol=options.settings.tol or get_kernel_target_tol(len(y)), deadline=deadline)
    loss_weight = C * data.counted_weight
    dual = ClassificationProgram(data.doubled, matrix.features.select(np.tile(np.arange(len(y)), 2)), None)
    linear = -(data.targets * data.doubled.y)[dual.rows] * dual.alpha_signs / loss_weight
    solver = SmoSolver(replace(dual.program, linear=linear), settings, matrix.kernel.cache_bytes)
    solver.report_gap = report_gap

    def check_solution(z: Floats, status: Stop) -> tuple[float, Floats]:
        nonlocal best
        solution, products = _certify(data, matrix.features, dual.to_alpha(z), loss_weight, settings.check_time)
        best = min(solution, best, key=lambda each: each.gap)
        return solution.gap, np.tile(products, 2)[dual.rows] / loss_weight

    start_time = time.perf_counter()
    hint = "Scale the columns, or decrease `C`."
    status = Stop.STALLED
    try:
        if spread.value:
            solver.run_until_certified(check_solution, tol, ITERATIONS_PER_ROW[-1] * max(len(y), MIN_LIMITING_ROWS))
    except OutOfTime:
        hint = "Increase `time_limit`."
        status = Stop.OUT_OF_TIME
    if best.gap > tol:
        raise NotCertifiedError(f"The regression reached a gap of {best.gap:.1e}, not {tol:g}. {hint}", None, status)  # type: ignore[arg-type]
    support_vectors = SupportVectors.from_rows(matrix.kernel, X, np.flatnonzero(best.coefficients))
    coef = best.coefficients[support_vectors.rows]
    regressor = FittedRegressor(
        coef, best.loss.intercept, 2.0, float(options.nu), C, best.loss.epsilon, best.gap, NATIVE, support_vectors
    )
    stage = Stage(NAME, solver.iteration_count, time.perf_counter() - start_time, best.gap, Stop.SOLVED, matrix.shape)
    return RegressionFit(regressor, support_vectors.rows, (stage,))


def _certify(
    data: RegressionData, features: Features, alpha: Floats, loss_weight: float, check: Checkpoint
) -> tuple[_Solution, Floats]:
    """Return the solution that `alpha` gives, with its relative gap, and its predictions without the intercept."""
    doubled = data.doubled
    signed_alpha = make_feasible(doubled, alpha) * doubled.y
    coefficients = loss_weight * signed_alpha.reshape(2, -1).sum(axis=0)
    products = features.multiply_gram(coefficients, check)
    loss = data.compute_loss(np.zeros(1), doubled.y * (data.targets - np.tile(products, 2)))
    norm_square = float(coefficients @ products)
    primal = norm_square / 2 + loss_weight * loss.value
    dual = loss_weight * float(signed_alpha @ data.targets) - norm_square / 2
    errors = bound_product_errors(features, coefficients)
    rounding_error = float(np.abs(coefficients) @ errors + loss_weight * errors.max())
    gap = (abs(primal - dual) + rounding_error) / primal if primal > 0 else math.inf
    return _Solution(coefficients, loss, gap), products
