"""Constrained problems against SciPy's solvers and closed forms, through every backend and every native method."""

import math
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import BACKEND_AND_P, PS
from scipy.optimize import Bounds, LinearConstraint, linprog, minimize
from support.stress_verification import is_satisfied

import pnsvm
from pnsvm.io.generated import generate

NU = 0.75
ROWS = np.array([[1, -1, 0, 0, 0], [0, 1, 1, -2, 0], [0, 2, 2, -4, 0]])
CONSTRAINTS = [Bounds([0, 0, -np.inf, -np.inf, -np.inf], [np.inf] * 4 + [0]), LinearConstraint(ROWS, 0, [np.inf, 0, 0])]


def generate_data(row_count=40, column_count=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, column_count))
    return X, np.where(X[:, :5] @ [1, 2, -1, 1, 1] + rng.normal(size=row_count) > 0, 1, -1)


@cache
def solve_directly(p):
    """Return the margin, by SLSQP on the primal over w, a bound on |w|, the two thresholds and the slacks."""
    X, y = generate_data()
    identity = np.eye(12 + len(y))
    w, size, thresholds, slacks = np.split(identity, [5, 10, 12])
    scores = y[:, None] * X @ w - thresholds[(y < 0).astype(int)] + slacks
    costs = slacks.sum(axis=0) / (NU * len(y)) - thresholds.sum(axis=0) / 2
    inequalities = np.vstack([scores, slacks, size - w, size + w, w[:2], -w[4:], ROWS[:1] @ w])
    if p in (1, math.inf):
        ball = size if p == 1 else size.sum(axis=0, keepdims=True)
        limits = np.r_[np.zeros(len(inequalities)), np.ones(len(ball))]
        return -linprog(costs, np.vstack([-inequalities, ball]), limits, ROWS[1:2] @ w, [0], (None, None)).fun
    ball = {"type": "ineq", "fun": lambda z: 1 - (np.abs(w @ z) ** (p / (p - 1))).sum()}
    constraints = [LinearConstraint(inequalities, 0), LinearConstraint(ROWS[1:2] @ w, 0, 0), ball]
    start = np.zeros(len(costs))
    return -minimize(costs.dot, start, jac=lambda _: costs, constraints=constraints, options={"ftol": 1e-10}).fun


@pytest.mark.parametrize("form", ["dual", "primal"])
@pytest.mark.parametrize(("backend", "p"), [*BACKEND_AND_P, ("pyomo:highs", 1)])
def test_backends_agree_with_scipy(backend, p, form):
    problem = pnsvm.Problem(*generate_data(), p, NU, constraints=CONSTRAINTS)
    options = {"method": "descent" if form == "dual" else "smoothing"} if backend == "native" else {"form": form}
    result = pnsvm.solve(problem, backend, options=options)
    assert result.margin == pytest.approx(solve_directly(p), rel=1e-4)
    assert all(is_satisfied(constraint, result.w) for constraint in CONSTRAINTS)
    assert result.w[4] == 0
    assert result.v == pytest.approx(problem.point(result.alpha, result.multipliers))


@pytest.mark.parametrize("p", PS)
@pytest.mark.parametrize("has_linear_rows", [False, True])
@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
def test_native_needs_no_fallback(kind, has_linear_rows, p):
    X, y = generate(*{"tall": (4_000, 12), "wide": (30, 700), "sparse": (400, 500)}[kind])
    X = sp.csr_array(X * (np.abs(X) > 2)) if kind == "sparse" else X
    constraints = [Bounds(np.where(np.arange(X.shape[1]) % 3, -np.inf, 0), np.inf)]
    constraints += [
        LinearConstraint(np.random.default_rng(1).normal(size=(2, X.shape[1])), 0, [0, np.inf])
    ] * has_linear_rows
    nu = pnsvm.choose_nu(X, y, constraints=constraints)
    result = pnsvm.solve(pnsvm.Problem(X, y, p, nu, constraints=constraints), "native", tol=1e-4)
    assert all(is_satisfied(constraint, result.w) for constraint in constraints)
    assert not [stage for stage in result.stages if stage.ended in ("stalled", "broke down")]
    assert (result.stages[0].method == "augmented Lagrangian") == (kind == "tall")


def test_range_of_nu_is_the_least_constrained_hinge_loss():
    X, y = generate_data()
    costs = np.r_[np.zeros(6), np.full(len(y), 1 / len(y))]
    rows = -np.c_[y[:, None] * X, y, np.eye(len(y))]
    bounds = [(0, None)] * 5 + [(None, None)] + [(0, None)] * len(y)
    expected = linprog(costs, rows, -np.ones(len(y)), bounds=bounds).fun
    low, _ = pnsvm.nu_range(X, y, constraints=Bounds(0, np.inf))
    assert low == pytest.approx(expected, rel=1e-5)
    assert low > pnsvm.nu_range(X, y)[0] + 0.005
    assert pnsvm.choose_nu(X, y, constraints=Bounds(0, np.inf)) > low
    assert all((result.w >= 0).all() for result in pnsvm.nu_path(X, y, nus=3, constraints=Bounds(0, np.inf)))
    with pytest.raises(pnsvm.ZeroMarginError, match="under these constraints"):
        pnsvm.solve(pnsvm.Problem(X, y, 1, low - 0.005, constraints=Bounds(0, np.inf)), "highs")


def test_constraint_on_a_zero_column_still_holds():
    problem = pnsvm.Problem([[2, 0, 0]], [1], 2, "hard", False, constraints=LinearConstraint([1, -1, 0], 0, 0))
    assert pnsvm.solve(problem, "native").w == pytest.approx(np.array([1, 1, 0]) / math.sqrt(2))


def test_certificate_rejects_a_solver_that_ignores_constraints(register):
    def solve_unconstrained(problem, settings):
        result = pnsvm.solve(pnsvm.Problem(problem.X, problem.y, problem.p, problem.nu), "native")
        return pnsvm.Candidate(result.alpha, result.w)

    register("undeclared", solve_unconstrained)
    register("careless", solve_unconstrained, supports_constraints=True)
    problem = pnsvm.Problem(*generate_data(), 2, NU, constraints=CONSTRAINTS)
    with pytest.raises(pnsvm.UnfitError, match="supports_constraints"):
        pnsvm.solve(problem, "undeclared")
    with pytest.raises(pnsvm.NotCertifiedError):
        pnsvm.solve(problem, "careless")
    assert pnsvm.testing.run_check("constraints", "undeclared").verdict == "skipped"
    assert pnsvm.testing.run_check("constraints", "careless").verdict == "failed"


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (Bounds(-1, 1), "has no scale"),
        (LinearConstraint(np.ones(5), 1, 1), "has no scale"),
        (LinearConstraint(np.ones(4), 0, 0), "4 columns"),
        (Bounds([0, 0], np.inf), "shape"),
        (LinearConstraint([np.nan] * 5, 0, 0), "NaN"),
        ({"type": "ineq"}, "Bounds or LinearConstraint"),
    ],
)
def test_invalid_constraints_are_refused(constraints, message):
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.Problem(*generate_data(), constraints=constraints)
