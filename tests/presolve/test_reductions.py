"""Reductions that drop, merge or rescale rows and columns."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from support.native_solves import compute_reference_margin, generate_text_data, solve_without_fallback

import pnsvm
from pnsvm.io.generated import generate


def capture_backend_problem(register, problem):
    """Return the presolved problem that a backend receives."""
    from pnsvm_native.solver import solve

    received = []
    register("spy", lambda subproblem, settings: received.append(subproblem) or solve(subproblem, settings))
    pnsvm.solve(problem, "spy")
    return received[0]


@pytest.mark.parametrize(("backend", "p"), [("native", 1), ("native", 1.5), ("cvxopt", 2), ("highs", math.inf)])
def test_column_merging_preserves_margin(backend, p):
    X, y = generate_text_data()
    merged = pnsvm.solve(pnsvm.Problem(sp.csr_array(X), y, p, 0.4), backend)
    assert merged.solved_shape[1] < (0.45 if p == 1 else 0.8) * np.count_nonzero(X.any(axis=0))
    assert merged.margin == compute_reference_margin(pnsvm.Problem(X, y, p, 0.4))


@pytest.mark.parametrize("shape", [(200, 8), (4000, 10), (40, 700)])
@pytest.mark.parametrize("p", PS)
def test_margin_is_insensitive_to_scale_of_extreme_columns(p, shape):
    """The weights of such columns barely affect ‖w‖, so scales of 1e13 and 1e5 give almost the same margin."""
    X, y = generate(*shape)
    raw = np.random.default_rng(1).normal(size=(len(y), 5)) + 0.2 * y[:, None]
    extreme, large = (pnsvm.Problem(np.hstack([X, size * raw]), y, p, 0.6) for size in (1e13, 1e5))
    assert pnsvm.solve(extreme, "native").margin == pytest.approx(pnsvm.solve(large, "by-p", 1e-4).margin, rel=2e-4)


@pytest.mark.parametrize("p", PS)
def test_separating_extreme_column_determines_margin(p, data):
    X, y = data
    problem = pnsvm.Problem(np.column_stack([X, 1e12 * y]), y, p, "hard")
    assert pnsvm.solve(problem, "native").margin == pytest.approx(1e12, rel=2e-6)


def test_duplicate_rows_are_merged():
    X, y = generate(50, 4)
    result = solve_without_fallback(pnsvm.Problem(np.tile(X, (20, 1)), np.tile(y, 20)), "interior-point", reduce=False)
    assert result.solved_shape == (50, 4)
    assert result.margin == compute_reference_margin(pnsvm.Problem(X, y))


def test_zero_weight_rows_and_zero_columns_are_dropped(register, data):
    X, y = data
    problem = pnsvm.Problem(np.hstack([X, 0 * X]), y, sample_weight=np.arange(120) % 3)
    assert capture_backend_problem(register, problem).shape == (80, 6)


def test_backend_receives_normalized_data(register, data):
    X, y = data
    assert 0.25 < np.abs(capture_backend_problem(register, pnsvm.Problem(X * 1e-9 + 1e-5, y)).X).mean() < 4
