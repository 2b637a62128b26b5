"""The dual Newton method, its smoothed norms and its box-constrained QP solver."""

import math

import numpy as np
import pytest
from conftest import PS
from scipy.optimize import lsq_linear
from support.native_solves import LP_NORMS, compute_reference_margin, solve_without_fallback
from support.numerical_references import estimate_jacobian, project_with_slsqp

import pnsvm
from pnsvm.io.generated import generate
from pnsvm.methods.dual_newton.box_qp import BoxQP
from pnsvm.methods.dual_newton.smoothed_norms import RADIAL_CORRECTION, SmoothedMaxNorm, create_smoothed_norm


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("p", PS)
def test_converges_or_identifies_free_columns(p, intercept):
    X, y = generate(40, 900)
    problem = pnsvm.Problem(X * np.logspace(-1, 1, 900), y, p, 0.7, intercept)
    result = solve_without_fallback(problem, "smoothing")
    assert result.stages[0].method == "wide smoothing"
    assert result.stages[0].iterations <= 15
    if p in LP_NORMS:
        assert result.stages[-1].method == "column generation"
        assert result.solved_shape[1] < 250
    else:
        assert len(result.stages) == 1
    assert result.margin == compute_reference_margin(problem)


@pytest.mark.parametrize("p", PS)
def test_smoothed_norm_derivatives_match_finite_differences(p):
    rng = np.random.default_rng(0)
    problem = pnsvm.Problem(*generate(4, 40), p)
    v = rng.normal(size=40)
    smoothed = create_smoothed_norm(problem, v)
    v *= 1.01  # the initial smoothing parameter puts one entry on a breakpoint
    w = smoothed.compute_gradient(v)
    hessian = estimate_jacobian(smoothed.compute_gradient, v)
    if p not in (1, math.inf):
        assert w == pytest.approx(estimate_jacobian(lambda x: np.linalg.norm(x, p), v), abs=1e-8)
        hessian += (1 if p == 2 else 1 - RADIAL_CORRECTION) * (p - 1) / np.linalg.norm(v, p) * np.outer(w, w)
    curvature = smoothed.compute_curvature(v, w, gap=0.0)
    assert np.allclose(curvature.H, problem.X @ hessian @ problem.X.T, atol=1e-5)
    assert curvature.predict_dw is None or np.allclose(curvature.predict_dw(v[::-1]), hessian @ v[::-1], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_box_qp_matches_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(40, 12))
    b = 3 * rng.normal(size=40)
    upper = rng.random(12)
    expected = lsq_linear(A, b, (-upper / 2, upper), method="bvls").x
    assert BoxQP(*np.zeros((2, 12), bool)).solve(A.T @ A, -A.T @ b, 0.0, -upper / 2, upper) == pytest.approx(expected)


def test_smoothed_max_norm_gradient_is_projection_onto_one_ball():
    rng = np.random.default_rng(0)
    v = rng.normal(size=12)
    smoothed = SmoothedMaxNorm(pnsvm.Problem(*generate(2, 12), fit_intercept=False), v)
    assert smoothed.compute_gradient(v) == pytest.approx(project_with_slsqp(v / smoothed.smoothing, 1, 1), abs=1e-5)
