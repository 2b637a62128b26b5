"""The interior-point method, its cone block and its Newton system."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from support.native_solves import compute_reference_margin, solve_without_fallback
from support.numerical_references import estimate_jacobian

import pnsvm
from pnsvm.io.generated import generate
from pnsvm.methods.cones import ConeBlock
from pnsvm.methods.interior_point.disjoint_columns import SchurNormalEquations
from pnsvm.methods.interior_point.newton_system import ColumnSpaceSystem, RowSpaceSystem


@pytest.mark.parametrize("shape", [(300, 20), (30, 200)])
@pytest.mark.parametrize("p", [*PS, 1.1, 10])
def test_converges_in_few_iterations(p, shape):
    problem = pnsvm.Problem(*generate(*shape), p, 0.5)
    (stage,) = solve_without_fallback(problem, "interior-point").stages
    assert (stage.method, stage.shape) == ("interior-point", shape)
    assert stage.iterations <= 16


@pytest.mark.parametrize("p", PS)
def test_warm_start_reduces_iteration_count(p):
    problem = pnsvm.Problem(*generate(300, 20), p, 0.5)
    cold = solve_without_fallback(problem, "interior-point")
    warm = solve_without_fallback(
        problem, "interior-point", start=solve_without_fallback(problem, "interior-point", tol=1e-4)
    )
    assert warm.iterations <= 0.7 * cold.iterations


@pytest.mark.parametrize("p", PS)
def test_robust_mode_runs_after_factorization_failure(p, data, monkeypatch):
    problem = pnsvm.Problem(*data, p)
    expected = compute_reference_margin(problem)

    def raise_singular(*_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr("pnsvm.methods.linear_algebra.factor_cholesky", raise_singular)
    result = pnsvm.solve(problem, "native", options={"method": "interior-point"})
    statuses = [(stage.method, stage.ended) for stage in result.stages]
    assert statuses == [("interior-point", "broke down"), ("careful interior-point", "solved")]
    assert result.margin == expected


def test_solve_reports_too_large_when_order_exceeds_limit(monkeypatch):
    monkeypatch.setattr("pnsvm.methods.interior_point.newton_system.MAX_ORDER", 3)
    with pytest.raises(pnsvm.NotCertifiedError, match="largest order") as raised:
        pnsvm.solve(pnsvm.Problem(*generate(100, 10), p=3), "native")
    assert raised.value.ended is pnsvm.Stop.TOO_LARGE


@pytest.mark.parametrize("p", PS)
def test_outlier_rows_add_few_iterations(p):
    X, y = generate(1000, 60)
    X = np.where(np.random.default_rng(0).random(X.shape) < 3e-4, 999_999, X)
    (stage,) = solve_without_fallback(pnsvm.Problem(X, y, p, 0.6), "interior-point", reduce=False).stages
    assert stage.iterations <= 32


def test_support_at_infinity_norm_matches_vertex_solution():
    problem = pnsvm.Problem(*generate(60, 3000), math.inf, 0.1)
    assert np.array_equal(pnsvm.solve(problem, "native").w != 0, pnsvm.solve(problem, "highs").w != 0)


@pytest.mark.parametrize("p", [1, 1.5, 3, 10, math.inf])
def test_cone_linearization_matches_finite_differences(p):
    """The directional derivative of each optimality condition equals minus its residual."""
    rng = np.random.default_rng(0)
    initial = ConeBlock.create_centered(rng.normal(size=5), p)
    pairs = initial.pairs._replace(multipliers=initial.pairs.multipliers * rng.uniform(0.8, 1.2, 10))
    cone = ConeBlock(p, pairs, 1.1 * initial.tau)
    pair_residual = rng.normal(size=10)
    dw = rng.normal(size=5)
    model = cone.linearize()
    residual = model.compute_residual(cone.v, pair_residual)
    dtau = 0.0 if p == 1 else model.compute_tau_correction(residual, dw, 0.0, np.zeros(5))
    direction = pairs.compute_direction(
        pair_residual, np.concatenate(model.compute_slack_steps(residual, dw, dtau, np.empty(0))), dw, dtau, cone.tau
    )

    def evaluate_conditions(length):
        moved_cone = ConeBlock(p, pairs.take_step(direction, length[0], length[0]), cone.tau + length[0] * dtau)
        powers = np.log(moved_cone.s) / p - np.log(moved_cone.t / moved_cone.tau) * (1 - 1 / p)
        return np.concatenate(
            [moved_cone.w - cone.w - dw, powers, [moved_cone.s @ moved_cone.t - moved_cone.tau] * (p > 1)]
        )

    assert estimate_jacobian(evaluate_conditions, np.zeros(1))[:, 0] == pytest.approx(
        -evaluate_conditions([0.0]), abs=1e-6
    )


@pytest.mark.parametrize("use_qr", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("sparse", [False, True])
def test_both_schur_complements_solve_newton_system(sparse, intercept, use_qr):
    rng = np.random.default_rng(0)
    X, y = generate(30, 40)
    X *= rng.random(X.shape) < 0.05
    problem = pnsvm.Problem(sp.csr_array(X) if sparse else X, y, fit_intercept=intercept)
    A = np.hstack([X * problem.y[:, None], -1.0 * np.array([np.isin(range(30), g) for g in problem.groups]).T])
    D = rng.uniform(0.1, 9, 30)
    h = rng.uniform(0.1, 9, 40)
    g, r = map(rng.random, A.shape)
    kkt_matrix = np.block([[np.diag(1 / D), A], [A.T, -np.diag(np.append(h, np.zeros(1 + intercept)))]])
    expected = np.linalg.solve(kkt_matrix, np.append(g, r))
    indicators = np.column_stack([np.isin(np.arange(len(problem.y)), group) for group in problem.groups]) * 1.0
    for form in (RowSpaceSystem, ColumnSpaceSystem):
        assert np.concatenate(form(problem.X, problem.y, indicators, use_qr).factor(D, h)(g, r)) == pytest.approx(
            expected
        )


def create_problem_with_ids(p, row_count=1_500, id_count=700):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 4))
    ids = sp.eye_array(id_count, format="csr")[rng.integers(0, id_count, row_count)]
    return pnsvm.Problem(sp.hstack([X, ids], format="csr"), X[:, 0] + rng.normal(size=row_count) > 0, p, 0.6)


def test_disjoint_columns_are_eliminated_beyond_maximum_order(monkeypatch):
    monkeypatch.setattr("pnsvm.methods.interior_point.newton_system.MAX_ORDER", 100)
    problem = create_problem_with_ids(math.inf)
    result = pnsvm.solve(problem, "native")
    assert [(stage.method, stage.ended) for stage in result.stages] == [("interior-point", pnsvm.Stop.SOLVED)]
    assert result.margin == pytest.approx(pnsvm.solve(problem, "highs").margin, rel=2e-6)


@pytest.mark.parametrize("density", [0.01, 1.0])
def test_schur_factor_matches_dense_solve(density):
    rng = np.random.default_rng(0)
    ids = sp.eye_array(30, format="csr")[rng.integers(0, 30, 200)] * rng.normal(size=(200, 1))
    B = sp.hstack([sp.random_array((200, 6), density=density, rng=rng), ids], format="csr")
    weights, shift, rhs = rng.random(200), rng.random(36), rng.normal(size=36)
    factor = SchurNormalEquations(B, np.arange(36) >= 6).factor(weights, shift)
    expected = np.linalg.solve(B.toarray().T @ (weights[:, None] * B.toarray()) + np.diag(shift), rhs)
    assert factor.solve(rhs) == pytest.approx(expected)
