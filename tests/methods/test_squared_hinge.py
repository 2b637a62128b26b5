"""The squared hinge fit, against a general-purpose minimizer."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize

import pnsvm
from pnsvm.core.batch import ProblemBatch
from pnsvm.io.generated import generate
from pnsvm.methods.squared_hinge.fitter import create_squared_hinge_fitter


@pytest.mark.parametrize("column_count", [4, 60])  # selects Newton's method, then conjugate gradients
def test_fit_approximately_minimizes_loss(column_count):
    X, y = generate(400, column_count)
    X = X * np.logspace(-2, 2, column_count) + 3

    def compute_loss(u):
        hinge = np.maximum(1 - y * ((X - X.mean(axis=0)) / X.std(axis=0) @ u[:-1] + u[-1]), 0)
        return np.mean(hinge**2) + 0.1 * u @ u

    expected = minimize(compute_loss, np.zeros(column_count + 1)).x[:-1]
    actual = create_squared_hinge_fitter(ProblemBatch.from_problem(pnsvm.Problem(X, y)), len(y), False).fit(
        np.array([0.1])
    ).w[0] * X.std(axis=0)
    assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_compiled_moments_give_the_same_nu(is_sparse):
    """Weights keep the data small enough for NumPy, and the repeated rows are not."""
    X, y = generate(500, 12)
    X *= np.abs(X) > 0.5
    counts = 3 + np.arange(len(y)) % 4
    repeated = X.repeat(counts, axis=0)
    expected = pnsvm.choose_nu(X, y, sample_weight=counts)
    assert pnsvm.choose_nu(sp.csr_array(repeated) if is_sparse else repeated, y.repeat(counts)) == pytest.approx(
        expected
    )
