"""The primal Newton method and its Huber loss."""

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from support.native_solves import compute_reference_margin, solve_without_fallback
from support.numerical_references import estimate_jacobian

import pnsvm
from pnsvm.io.generated import generate
from pnsvm.methods.primal_newton.huber_loss import HuberLoss
from pnsvm.methods.primal_newton.iterate import PrimalNewton


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("p", PS)
def test_identifies_free_rows(p, sparse, intercept):
    X, y = generate(30_000, 12)
    X = X * np.logspace(-1, 1, 12)
    X = sp.csr_array((X > 0).astype(float) - (X < -1)) if sparse else X
    problem = pnsvm.Problem(X, y, p, 0.7, intercept, sample_weight=np.arange(len(y)) % 3 if intercept else None)
    result = solve_without_fallback(problem, "smoothing")
    first = result.stages[0]
    assert (first.method, first.ended, result.stages[-1].method) == ("tall smoothing", "handed over", "working set")
    assert first.iterations <= 45
    assert result.solved_shape[0] < 1500
    assert result.margin == compute_reference_margin(problem)


def test_starts_on_sample_and_drops_rows(monkeypatch):

    row_counts = []
    step = PrimalNewton.take_step
    monkeypatch.setattr(PrimalNewton, "take_step", lambda self: row_counts.append(len(self.loss.y)) or step(self))
    solve_without_fallback(pnsvm.Problem(*generate(60_000, 20), 2, 0.5), "smoothing")
    assert row_counts[0] < 10_000
    assert 60_000 in row_counts
    assert row_counts[-1] < 30_000


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_huber_derivatives_match_finite_differences(intercept, weighted):
    rng = np.random.default_rng(0)
    X, y = generate(60, 3)
    problem = pnsvm.Problem(X, y, 2, 0.5, intercept, rng.uniform(1, 2, 60) if weighted else None)
    u = rng.normal(size=4 + intercept)

    def compute_loss(u):
        violation = u[3] - problem.y * (X @ u[:3] - u[4:].sum())  # threshold minus score
        return problem.caps @ np.where(np.abs(violation) < 1, (violation + 1) ** 2 / 4, np.maximum(violation, 0)) - u[3]

    def compute_residual(u):
        huber = HuberLoss(problem, u)
        return huber.compute_residual(huber.scaled_residuals.clip(-1, 1))

    huber = HuberLoss(problem, u)
    assert compute_residual(u) == pytest.approx(-estimate_jacobian(compute_loss, u), abs=1e-8)
    assert huber.compute_bordered_hessian(np.flatnonzero(np.abs(huber.scaled_residuals) < 1))[
        :-1, :-1
    ] == pytest.approx(-estimate_jacobian(compute_residual, u))
    alpha = huber.compute_alpha().copy()
    huber.keep_rows(np.abs(huber.scaled_residuals) < 1.5)
    assert huber.compute_residual(huber.scaled_residuals.clip(-1, 1)) == pytest.approx(compute_residual(u))
    assert huber.compute_alpha() == pytest.approx(alpha)
