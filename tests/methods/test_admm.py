"""ADMM, its restarts and its projection."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from support.native_solves import LP_NORMS, compute_reference_margin, generate_text_data, solve_without_fallback
from support.numerical_references import project_with_slsqp

import pnsvm
from pnsvm.io.generated import generate
from pnsvm.methods.compiled.projection import ProjectionState, project_onto_ball


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("p", PS)
def test_reaches_small_gap_before_polishing(p, sparse, intercept):
    X, y = generate(300, 400)
    X = sp.csr_array(X * (X > 1.5)) if sparse else X + intercept
    problem = pnsvm.Problem(X, y, p, 0.4, intercept, sample_weight=np.arange(300) % 3)
    result = solve_without_fallback(problem, "descent")
    assert result.stages[0].method == ("coordinate descent" if sparse and p == 2 else "descent")
    assert result.stages[0].gap < (0.05 if p in LP_NORMS else 1e-3)
    assert result.margin == compute_reference_margin(problem)


@pytest.mark.parametrize("p", PS)
def test_converges_with_ill_scaled_columns(p):
    X, y = generate_text_data(300)
    raw = np.random.default_rng(0).lognormal([6, 11], 1, (300, 2))
    problem = pnsvm.Problem(sp.csr_array(np.hstack([X, raw])), y, p, 0.4)
    assert solve_without_fallback(problem, "descent", tol=1e-3).stages[0].gap < (0.03 if p in LP_NORMS else 1e-3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("p", LP_NORMS)
def test_restarts_solve_lp_on_working_set(p, sparse, intercept, monkeypatch):
    from pnsvm.methods.admm.working_set import WorkingSet

    relative_costs = []
    run = WorkingSet.run_epochs
    monkeypatch.setattr(
        WorkingSet,
        "run_epochs",
        lambda self, epoch_count: relative_costs.append(self.relative_cost) or run(self, epoch_count),
    )
    monkeypatch.setattr("pnsvm.methods.admm.method._is_polishing_cheaper", lambda *_: False)
    X, y = generate_text_data(300, 1000)
    problem = pnsvm.Problem(sp.csr_array(X) if sparse else X, y, p, 0.5, intercept, np.arange(300) % 3 + 1)
    result = solve_without_fallback(problem, "descent")
    assert [stage.method for stage in result.stages] == ["descent"]
    assert relative_costs[-1] < 0.6
    assert result.margin == pytest.approx(pnsvm.solve(problem, "highs").margin, rel=2e-6)


@pytest.mark.parametrize("q", [1.0, 1.5, 2.0, 3.0, math.inf])
def test_projection_matches_slsqp(q):
    from pnsvm.methods.compiled.projection import ProjectionState, project_onto_ball

    rng = np.random.default_rng(0)
    target = rng.normal(size=6)
    preconditioner = rng.uniform(0.5, 2, 6)
    state = ProjectionState(*np.zeros((4, 6)), np.ones(1), np.full(6, -np.inf), np.full(6, np.inf))
    for _ in range(4):  # each call starts from the previous multiplier, as in ADMM
        state.w[:] = state.base[:] = 0
        project_onto_ball(state, target.copy(), preconditioner, q)
    assert state.w == pytest.approx(project_with_slsqp(target, preconditioner, q), abs=1e-4)


def test_kernels_run_without_compiler():
    script = """
import numpy as np, scipy.sparse as sp, pnsvm
rng = np.random.default_rng(0)
problem = pnsvm.Problem(sp.random_array((60, 80), density=0.1, rng=rng), rng.random(60) < 0.5, float("inf"), 0.6)
print(pnsvm.solve(problem, "native", 0.05, options={"method": "descent"}).stages[0].method)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "descent"


@pytest.mark.parametrize("q", [1.5, 2, 3])
def test_projection_recovers_from_a_vanishing_multiplier(q):
    point = np.random.default_rng(0).normal(size=50)
    multiplier = np.array([1e-25])
    for _ in range(12):
        state = ProjectionState(*np.zeros((4, 50)), multiplier, np.full(50, -np.inf), np.full(50, np.inf))
        project_onto_ball(state, point.copy(), np.ones(50), float(q))
    assert np.linalg.norm(state.w, q) == pytest.approx(1, rel=1e-3)
