"""The certificate's cancellation of ill-scaled columns."""

import math

import numpy as np
import pytest

import pnsvm
from pnsvm.core.certificate import cancel_columns
from pnsvm.core.ill_scaled_columns import Cancellation


def test_cancel_columns_gives_optimal_bound_for_infinity_norm():

    # The points are (1, 100) and (2, -100). The minimum of the ∞-norm is where 1 + t = 100 - 200 t.
    problem = pnsvm.Problem([[1, 100], [2, -100]], [1, 1], math.inf, "hard", fit_intercept=False)
    alpha = np.array([0.5075, 0.4925])
    assert cancel_columns(problem, alpha, None, problem.point(alpha), np.array([1]))[2] == pytest.approx(
        1 + 99 / 201, rel=1e-4
    )


def test_rounding_error_message_names_column():
    # The largest ν fixes α. Column 0 determines the margin, and the rounding error of column 1 exceeds it.
    with pytest.raises(pnsvm.NotCertifiedError, match="index 1"):
        pnsvm.solve(pnsvm.Problem([[1, 1e15], [-1, -1e15], [1, -1e15], [-1, 1e15]], [1, 0, 1, 0], nu=1))


def test_cancellation_bound_includes_effect_on_other_columns():

    # Only α = (1/2, 1/2) cancels column 1, and it raises column 0 of v from 1.45 to 1.5.
    problem = pnsvm.Problem([[1, 1e6], [2, -1e6]], [1, 1], nu="hard", fit_intercept=False)
    alpha = np.array([0.55, 0.45])
    bounds = Cancellation(problem, alpha, np.array([1])).bound_corrected_v(np.abs(problem.point(alpha)))
    assert bounds[1] == 0
    assert bounds[0] >= 1.5


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("p", [1, 2, math.inf])
def test_shifted_copy_of_timestamp_leaves_margin_unchanged(p, sign):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(500, 4)), 1.6e12 + rng.integers(0, 10**11, 500)]
    y = X[:, 0] + 0.5 * rng.normal(size=500) > 0
    expected = pnsvm.solve(pnsvm.Problem(X, y, p, 0.5), "native")
    result = pnsvm.solve(pnsvm.Problem(np.c_[X, sign * X[:, -1] + 86_400_000], y, p, 0.5), "native")
    assert result.margin == pytest.approx(expected.margin, rel=2e-6)
