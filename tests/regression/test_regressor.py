"""The regressor against scikit-learn's NuSVR, a direct formulation and closed forms."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from sklearn.svm import NuSVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from pnsvm import InputError, NotCertifiedError, NuSVMRegressor, Stop

PS = [1, 1.5, 2, 3, math.inf]


def generate_data(row_count=200, column_count=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    return X, X[:, :3] @ [1, 2, -1] + rng.normal(size=row_count) + 5


def compute_objective(X, y, w, intercept, p, nu, C):
    """Evaluate the definition, at the best ε."""
    q = math.inf if p == 1 else 1 / (1 - 1 / p)
    residuals = np.abs(y - X @ w - intercept)
    loss = min(nu * len(y) * epsilon + np.maximum(residuals - epsilon, 0).sum() for epsilon in [0, *residuals])
    return np.linalg.norm(w, q) ** 2 / 2 + C * loss


def solve_directly(X, y, p, nu, C):
    """Return w and the intercept, by SLSQP over w's two signs, its maximum norm, the intercept, ε and the slacks."""
    row_count, column_count = X.shape

    def split(z):
        return np.split(z, np.cumsum([column_count, column_count, 1, 1, 1]))

    def evaluate_objective(z):
        positive, negative, largest, _, epsilon, slacks = split(z)
        size = largest[0] if p == 1 else np.linalg.norm(positive + negative, 1 / (1 - 1 / p))
        return size**2 / 2 + C * (nu * row_count * epsilon[0] + slacks.sum())

    def evaluate_constraints(z):
        positive, negative, largest, intercept, epsilon, slacks = split(z)
        residuals = y - X @ (positive - negative) - intercept
        return np.r_[epsilon + slacks - residuals, epsilon + slacks + residuals, largest - positive - negative]

    bounds = [(0, None)] * (2 * column_count + 1) + [(None, None)] + [(0, None)] * (row_count + 1)
    constraints = {"type": "ineq", "fun": evaluate_constraints}
    options = {"ftol": 1e-12, "maxiter": 500}
    start = np.ones(len(bounds))
    solution = minimize(evaluate_objective, start, bounds=bounds, constraints=constraints, options=options).x
    positive, negative, _, intercept, _, _ = split(solution)
    return positive - negative, intercept[0]


@parametrize_with_checks([NuSVMRegressor(), NuSVMRegressor(C=1.0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("C", [0.003, 0.1, 10])
@pytest.mark.parametrize("nu", [0.21, 0.51])
def test_matches_nu_svr(C, nu):
    X, y = generate_data(row_count=201)
    expected = NuSVR(kernel="linear", C=C, nu=nu, tol=1e-7).fit(X, y)
    assert NuSVMRegressor(C=C, nu=nu).fit(X, y).predict(X) == pytest.approx(expected.predict(X), abs=1e-3)


@pytest.mark.parametrize("C", [0.02, 2])
@pytest.mark.parametrize("p", PS)
def test_objective_matches_direct_formulation(p, C):
    X, y = generate_data(30, 4)
    regressor = NuSVMRegressor(p, 0.6, C, tol=1e-7).fit(X, y)
    objective = compute_objective(X, y, regressor.coef_, regressor.intercept_, p, 0.6, C)
    # SLSQP can stop at slightly infeasible slacks, so its own objective value is not an upper bound.
    upper_bound = compute_objective(X, y, *solve_directly(X, y, p, 0.6, C), p, 0.6, C)
    assert upper_bound * (1 - 1e-3) <= objective <= upper_bound * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("p", PS)
def test_gap_bounds_the_excess_objective(p, seed):
    X, y = generate_data(60, 5, seed)
    C = 10.0 ** (seed - 3)
    coarse, precise = (NuSVMRegressor(p, C=C, tol=tol).fit(X, y) for tol in (0.05, 1e-7))
    objectives = [compute_objective(X, y, each.coef_, each.intercept_, p, 0.8, C) for each in (coarse, precise)]
    assert objectives[0] * (1 - coarse.gap_) <= objectives[1] * (1 + 1e-12)


@pytest.mark.parametrize("p", PS)
def test_larger_c_gives_larger_weights(p):
    X, y = generate_data()
    norms = [np.linalg.norm(NuSVMRegressor(p, C=C).fit(X, y).coef_) for C in (1e-4, 1e-3, 1)]
    assert norms[0] < 0.5 * norms[1] < 0.25 * norms[2]


@pytest.mark.parametrize("factor", [1e-6, 1e9])
@pytest.mark.parametrize("p", [1, 2, math.inf])
def test_default_is_independent_of_target_units(p, factor):
    X, y = generate_data()
    expected = NuSVMRegressor(p).fit(X, y).predict(X)
    predicted = NuSVMRegressor(p).fit(X, factor * (y + 100)).predict(X)
    assert predicted / factor - 100 == pytest.approx(expected, abs=1e-3)


def test_infinity_selects_features():
    X, y = generate_data(400, 60)
    coef = NuSVMRegressor(math.inf).fit(X, y).coef_
    assert coef[:3] == pytest.approx([1, 2, -1], abs=0.25)
    assert np.count_nonzero(coef[3:]) < 20


@pytest.mark.parametrize(("backend", "p"), [("highs", 1), ("highs", math.inf), ("nlp", 3), ("by-p", 1.5)])
def test_backends_agree(backend, p):
    X, y = generate_data(50, 4)
    expected = NuSVMRegressor(p, C=0.5, tol=1e-6).fit(X, y)
    regressor = NuSVMRegressor(p, C=0.5, tol=1e-6, backend=backend).fit(X, y)
    assert regressor.coef_ == pytest.approx(expected.coef_, abs=1e-2)
    assert regressor.stages_[0].method != expected.stages_[0].method


@pytest.mark.parametrize("p", [1, 2, math.inf])
@pytest.mark.parametrize(
    "defect", ["noise", "wide", "exact", "timestamp", "units", "outliers", "sparse", "ties", "constant columns"]
)
def test_default_is_certified_and_accurate_on_irregular_data(defect, p):
    rng = np.random.default_rng(1)
    X, y = generate_data(1_000, 600 if defect == "wide" else 8)
    signal = X[:, :3] @ [1, 2, -1] + 5
    if defect == "noise":
        y, signal = y - signal, 0 * y
    elif defect == "exact":
        y = signal
    elif defect == "timestamp":
        X[:, -1] = 1.7e12 + rng.integers(0, 10**11, len(y))
    elif defect == "units":
        X *= 10.0 ** np.arange(8)
    elif defect == "outliers":
        y[:10] = 1e9
    elif defect == "sparse":
        X = sp.hstack([X, sp.eye_array(len(y))], format="csr")
    elif defect == "ties":
        y = y.round()
    elif defect == "constant columns":
        X[:, 3:] = 7
    regressor = NuSVMRegressor(p).fit(X, y)
    assert regressor.gap_ <= 1e-3
    assert np.abs(regressor.predict(X) - signal).mean() < (0.8 if defect in ("wide", "sparse") else 0.2)


def test_constant_target_needs_no_solve():
    regressor = NuSVMRegressor().fit([[0], [1], [5]], [3, 3, 3])
    assert (regressor.coef_.tolist(), regressor.intercept_, regressor.stages_) == ([0], 3, ())


def test_fit_without_intercept_has_closed_form():
    """With one row (1, 10), the objective is w² / 2 + C ν |10 - w|, so w = C ν."""
    regressor = NuSVMRegressor(C=4, nu=0.5, fit_intercept=False).fit([[1]], [10])
    assert (regressor.coef_[0], regressor.intercept_) == pytest.approx((2, 0), abs=1e-5)


def test_timeout_raises():
    with pytest.raises(NotCertifiedError, match="time_limit") as caught:
        NuSVMRegressor(p=3, time_limit=1e-9).fit(*generate_data())
    assert caught.value.ended is Stop.OUT_OF_TIME


@pytest.mark.parametrize("parameters", [{"nu": 0}, {"nu": 1.5}, {"nu": "hard"}, {"C": 0}, {"C": "large"}, {"tol": 2}])
def test_invalid_parameter_is_named(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        NuSVMRegressor(**parameters).fit(*generate_data())


def test_extreme_target_that_the_features_explain_is_not_clipped():
    X, y = generate_data()
    X[0, 0] += 1e5
    y[0] += 1e5
    assert NuSVMRegressor().fit(X, y).coef_[0] == pytest.approx(1, abs=0.01)
