"""`fit_one_class`: the one fit function, under `OneClassNuSVM` and `fit_model`."""

from dataclasses import replace
from typing import Any

import numpy as np

from pnsvm.core.arrays import Array, Floats
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.problem import Problem
from pnsvm.core.validation import is_number
from pnsvm.errors import InputError, ZeroMarginError
from pnsvm.estimators.hyperplane import Hyperplane
from pnsvm.estimators.parallel import Workers
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.options import SMALL_KERNEL_TARGET_TOL, FitSettings, get_kernel_target_tol

DEFAULT_NU = 0.1
# Rows on the boundary have scores that differ only by rounding error. The threshold is lowered by this fraction, so
# that they are inliers in every product.
BOUNDARY_TOL = 1e-10


def fit_one_class(
    X: Array, weights: Floats | None, nu: Any, kernel: Kernel | None, settings: FitSettings
) -> tuple[Hyperplane, SupportVectors | None]:
    """Separate the rows from the origin of the feature space. The scores have the scale of scikit-learn's."""
    if not (is_number(nu) and 0 < nu <= 1):
        raise InputError(f"For one class, `nu` must be a number above 0 and at most 1; got {nu!r}.")
    problem = Problem(X, np.ones(X.shape[0]), 2, nu, False, weights, kernel=kernel or "linear")
    # The gap is relative to the threshold, from which most scores differ by only a small fraction.
    options = settings.create_batch_options(
        problem, min(get_kernel_target_tol(len(problem.y)), SMALL_KERNEL_TARGET_TOL)
    )
    try:
        with Workers().track_gap() as report_gap:
            (result,) = solve_batch(ProblemBatch.from_problem(problem), replace(options, report_gap=report_gap))
    except ZeroMarginError as error:
        if kernel is None or kernel.name != "rbf":
            error.args = (
                'No hyperplane separates these rows from the origin, as with centered data. Set `kernel="rbf"`.',
            )
        raise
    scale = nu * problem.total_weight * result.upper_bound
    hyperplane = Hyperplane(
        coef=scale * (result.w if kernel is None else result.w[result.support]),
        intercept=-scale * result.beta * (1 - BOUNDARY_TOL),
        nu=result.nu,
        margin=result.margin,
        gap=result.gap,
        backend=result.backend,
        support=result.support,
        stages=result.stages,
    )
    return hyperplane, None if problem.kernel is None else SupportVectors.from_rows(problem.kernel, X, result.support)
