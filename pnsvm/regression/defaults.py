"""The initial coefficients and the automatic C. Both scale with the target, and treat weights as repeated rows."""

import math

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from pnsvm.core.arrays import Floats
from pnsvm.core.norms import norm
from pnsvm.core.problem import compute_entry_mean_squares
from pnsvm.methods.squared_hinge.models import compute_inverse_scales
from pnsvm.presolve.redundancy import count_distinct_rows
from pnsvm.regression.objective import RegressionData

MAX_LEAST_SQUARES_ITERATIONS = 12  # the first subproblem corrects the rest
LEAST_SQUARES_TOL = 1e-3
MIN_DAMPING = 1e-3  # it grows with the columns per distinct row, as overfitting does
C_FACTOR = 10.0  # allows for a residual spread well below the target's
MAX_VARIANCE_RATIO = 10  # to a typical column's: beyond this, a column's unit does not strengthen the penalty
TYPICAL_VARIANCE_QUANTILE = 0.25
THRESHOLD_FACTOR = 0.5  # 2 would exclude every irrelevant column, but shrink the relevant ones too much
TAIL_FRACTION = 0.05  # the target's range is measured without this fraction at each end
MAX_RANGE_MULTIPLE = 10  # a target this many ranges beyond that is extreme


def clip_extreme_targets(y: Floats, weights: Floats | None) -> Floats:
    """A row outside the tube has the same effect at any distance, but an extreme one would dominate C and the gap."""
    low, high = np.quantile(y, [TAIL_FRACTION, 1 - TAIL_FRACTION], weights=weights, method="inverted_cdf")
    allowance = MAX_RANGE_MULTIPLE * (high - low)
    return y.clip(low - allowance, high + allowance) if allowance else y


class ColumnStatistics:
    def __init__(self, data: RegressionData) -> None:
        problem = data.doubled
        self.data = data
        self.weights = (
            np.ones(problem.shape[0]) if problem.weights is None else problem.weights
        ) / problem.total_weight
        self.means = problem.matrix.rmatvec(self.weights) * problem.fit_intercept
        mean_squares = problem.matrix.compute_column_squares(self.weights)
        self.inverse_scales = compute_inverse_scales(mean_squares - self.means**2, mean_squares)
        self.distinct_count = count_distinct_rows(problem) / 2

    def fit_least_squares(self) -> Floats:
        """Return approximate ridge coefficients, computed on standardized columns."""
        matrix = self.data.doubled.matrix
        roots = np.sqrt(self.weights)

        def multiply(standardized: Floats) -> Floats:
            u = standardized * self.inverse_scales
            return roots * (matrix.matvec(u) - self.means @ u)

        def multiply_transposed(residuals: Floats) -> Floats:
            return self.inverse_scales * (matrix.rmatvec(roots * residuals) - self.means * (roots @ residuals))

        operator = LinearOperator(matrix.shape, multiply, multiply_transposed, dtype=np.float64)
        damping = np.clip(np.count_nonzero(self.inverse_scales) / self.distinct_count, MIN_DAMPING, 1)
        standardized = lsqr(
            operator, roots * self.data.targets, damping, atol=LEAST_SQUARES_TOL, iter_lim=MAX_LEAST_SQUARES_ITERATIONS
        )[0]
        return np.asarray(standardized * self.inverse_scales)

    def select_c(self, spread: float, u: Floats) -> float:
        """Return the automatic C. `spread` is the loss without features, and `u` estimates the coefficients."""
        problem = self.data.doubled
        is_used = self.inverse_scales > 0
        if not (is_used.any() and spread and u.any()):
            return 1.0
        variances = self.inverse_scales[is_used] ** -2
        entry_variances = compute_entry_mean_squares(problem)[is_used] if problem.matrix.sparse else variances
        typical = np.quantile(entry_variances, TYPICAL_VARIANCE_QUANTILE)
        total_variance = np.minimum(variances, MAX_VARIANCE_RATIO * typical).sum()
        # C is a prior variance of the weights, over the spread. If the signal is in columns of small scale, `u` gives
        # the larger estimate. The ratio of norms keeps the penalty on dense coefficients equal to that of p = 2.
        prior_variance = max(spread**2 / total_variance, u @ u / len(variances))
        dense_c = C_FACTOR * prior_variance / spread * (norm(u, problem.q) / norm(u, 2)) ** 2
        # At p = ∞, a weight is 0 if its gradient is below ‖u‖ / C, which is set to a few standard errors.
        counted_rows = 2 * float(problem.nu) * self.distinct_count
        gradient_error = math.sqrt(counted_rows) * np.average(np.sqrt(variances), weights=np.abs(u[is_used]))
        threshold = gradient_error * math.sqrt(THRESHOLD_FACTOR * math.log(len(variances) + 1))
        sparse_c = min(norm(u, problem.q) / threshold, dense_c)
        sparsity = max(1 - 2 / problem.p, 0)
        return float(dense_c ** (1 - sparsity) * sparse_c**sparsity * 2 * self.distinct_count / problem.total_weight)
