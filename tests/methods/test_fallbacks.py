"""When a method fails, the next one runs, and the stages record both."""

import math

import pytest
import scipy.sparse as sp
from support.native_solves import compute_reference_margin

import pnsvm
from pnsvm.io.generated import generate


@pytest.mark.parametrize(
    ("target", "method", "shape"),
    [
        ("pnsvm.methods.primal_newton.iterate.PrimalNewton.take_step", "tall smoothing", (3000, 10)),
        ("pnsvm.methods.dual_newton.method.DualNewton.take_step", "wide smoothing", (30, 800)),
    ],
)
def test_interior_point_runs_after_newton_failure(target, method, shape, monkeypatch):
    monkeypatch.setattr(target, lambda _: 1 / 0)
    stages = pnsvm.solve(pnsvm.Problem(*generate(*shape), p=3), "native", options={"method": "smoothing"}).stages
    assert (stages[0].method, stages[0].ended, stages[1].method) == (method, "broke down", "interior-point")


@pytest.mark.parametrize(
    ("X", "p", "methods"),
    [
        (generate(2000, 20)[0], 3, ["descent", "tall smoothing"]),
        (sp.csr_array(generate(2000, 20)[0]), 3, ["descent", "interior-point"]),
    ],
)
def test_fallback_runs_after_admm_stalls(X, p, methods, monkeypatch):
    monkeypatch.setattr("pnsvm.methods.admm.iterate.Admm.run_batch", lambda self, is_stalled: None)
    result = pnsvm.solve(pnsvm.Problem(X, generate(2000, 20)[1], p), "native", options={"method": "descent"})
    assert [stage.method for stage in result.stages[:2]] == methods
    assert result.stages[0].ended == "stalled"


def test_admm_runs_when_primal_newton_exceeds_damping_limit(monkeypatch):
    monkeypatch.setattr("pnsvm.methods.primal_newton.method.MAX_LP_DAMPING", 0)
    problem = pnsvm.Problem(*generate(3000, 10), math.inf, 0.5)
    result = pnsvm.solve(problem, "native", options={"method": "smoothing"})
    first, second = result.stages[:2]
    assert (first.method, first.ended, second.method) == ("tall smoothing", "stalled", "descent")
    assert second.gap < 0.05
    assert result.margin == compute_reference_margin(problem)
