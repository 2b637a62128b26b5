import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import PS
from scipy.optimize import linprog

import pnsvm
from pnsvm.core.certificate import certify, margin_of
from pnsvm.core.problem import replace_labels
from pnsvm.io.generated import generate

X = np.array([[0.0, 1], [1, 2], [3, 1], [4, 4]])
Y = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": X * [1, np.nan]}, "NaN in column 1"),
        ({"X": sp.csr_array(X + np.inf)}, "in column 0"),
        ({"X": X * 1e-200}, "Multiply"),
        ({"X": [[1, 2], [3]]}, "equal length"),
        ({"X": X[0]}, "shape"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": sp.csr_array((4, 10**9))}, "limit"),
        ({"y": [1, 1, 1, 1]}, "one class, 1"),
        ({"y": [0, 1, 2, 2]}, "3 classes"),
        ({"y": [0, 1, np.nan, 1]}, "missing"),
        ({"y": [0, 1]}, "4 rows"),
        ({"p": 0.5}, "from 1 to inf"),
        ({"p": math.nan}, "from 1 to inf"),
        ({"nu": 0}, "0 < nu"),
        ({"nu": "auto"}, "choose_nu"),
        ({"y": [0, 1, 1, 1], "nu": 0.6}, "at most 0.5"),
        ({"sample_weight": [1, -1, 1, 1]}, "not negative"),
        ({"sample_weight": [0, 0, 1, 1]}, "one class"),
    ],
)
def test_invalid_input_raises_descriptive_error(change, message):
    with pytest.raises(pnsvm.InputError, match=message):
        pnsvm.Problem(**{"X": X, "y": Y} | change)


@pytest.mark.parametrize(
    "settings", [{"tol": 0}, {"time_limit": -1}, {"options": {"form": "dual"}}, {"options": 3}, {"start": 1}]
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(pnsvm.InputError):
        pnsvm.solve(pnsvm.Problem(X, Y), **settings)


def test_sparse_data_stays_sparse():
    assert sp.issparse(pnsvm.Problem(sp.coo_matrix(X), Y).X)


@pytest.mark.parametrize("seed", range(8))
def test_margin_of_matches_linear_program(seed):
    generator = np.random.default_rng(seed)
    X, y = generate(30, 2, seed=seed)
    weights = generator.integers(0, 4, 30) if seed % 2 else None
    problem = pnsvm.Problem(X, y, nu=0.4, fit_intercept=seed < 4, sample_weight=weights)
    scores = generator.integers(-3, 4, 30).astype(float)
    group_indicators = [np.isin(np.arange(30), group) for group in problem.groups]
    bounds = [(0, upper_bound) for upper_bound in problem.caps]
    expected = linprog(scores, A_eq=group_indicators, b_eq=[problem.mass] * len(group_indicators), bounds=bounds).fun
    assert margin_of(problem, scores)[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("p", PS)
def test_certificate_bounds_hold_for_arbitrary_input(p):
    problem = pnsvm.Problem([[1, 0], [0, 0.5], [2, 2]], [1, 1, 1], p, "hard", fit_intercept=False)
    margin = 1 / np.linalg.norm([1, 2], problem.q)
    generator = np.random.default_rng(0)
    for _ in range(50):
        bounds = certify(problem, generator.normal(size=3), generator.normal(size=2), 1e-6)
        assert bounds.lower <= margin <= bounds.upper


def compute_min_hinge_loss(X, y, intercept):
    equalities = np.vstack([(X * y[:, None]).T, y][: 1 + intercept])
    return -linprog(-np.ones(len(y)), A_eq=equalities, b_eq=np.zeros(len(equalities)), bounds=(0, 1)).fun / len(y)


@pytest.mark.parametrize("seed", range(6))
def test_min_nu_equals_min_hinge_loss(seed):
    X, y = generate(150, 4, flips=0.04 * seed, seed=seed)
    low, high = pnsvm.nu_range(X * [1e-4, 1, 1, 1e5], y, fit_intercept=bool(seed % 2))
    assert low == pytest.approx(compute_min_hinge_loss(X, y, seed % 2), abs=1e-6)
    assert low < pnsvm.choose_nu(X, y, bool(seed % 2)) < high


def test_nu_range_with_weights_matches_repeated_rows(data):
    (X, y) = data
    counts = np.random.default_rng(0).integers(0, 3, 120)
    low = pnsvm.nu_range(X, y, sample_weight=counts)[0]
    assert low == pytest.approx(compute_min_hinge_loss(X.repeat(counts, 0), y.repeat(counts), 1), abs=1e-6)


@pytest.mark.parametrize("row_count", [100, 20_000])
@pytest.mark.parametrize("nu", [0.05, "hard"])
def test_zero_margin_error_reports_nu_range(row_count, nu):
    X, y = generate(row_count, 3, flips=0.2)
    with pytest.raises(pnsvm.ZeroMarginError, match="< nu <=") as raised:
        pnsvm.solve(pnsvm.Problem(X, y, nu=nu))
    assert pickle.loads(pickle.dumps(raised.value)).low == pytest.approx(pnsvm.nu_range(X, y)[0], abs=1e-3)


def test_problem_is_immutable():
    problem = pnsvm.Problem(X, Y, nu=0.5, sample_weight=[1, 2, 2, 1])
    with pytest.raises(AttributeError, match="replace"):
        problem.nu = 0.8
    for vector in (problem.y, problem.caps, problem.weights, problem.column_scale, *problem.groups):
        with pytest.raises(ValueError, match="read-only"):
            vector[0] = 0
    assert problem.replace(nu=0.25).caps * 0.25 == pytest.approx(problem.weights / 6)
    assert pickle.loads(pickle.dumps(problem)).caps * 0.5 == pytest.approx(problem.weights / 6)


def test_replace_labels_invalidates_has_uniform_caps():
    problem = pnsvm.Problem(X, Y)
    assert problem.has_uniform_caps
    assert not replace_labels(problem, problem.y, np.array([1.0, 0, 1, 1])).has_uniform_caps
