"""Polak-Ribière conjugate gradients on the squared hinge loss, for any shape and storage."""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import ProblemBatch
from pnsvm.methods.squared_hinge.models import LinearModels, compute_inverse_scales

MAX_ITERATIONS = 12
STRONG_RIDGE = 1.0  # as large as the Hessian's diagonal, so that a few steps nearly converge
STRONG_RIDGE_ITERATIONS = 2
MIN_RELATIVE_DECREASE = 0.003  # of the loss at w = 0


class ConjugateGradients:
    """u is the standardized w, then b relative to the best constant. The standardized columns are never formed."""

    def __init__(self, batch: ProblemBatch) -> None:
        self.batch = batch
        self.weights = weights = batch.row_weights / batch.total_weight[:, None]
        self.constants = np.vecdot(weights, batch.y) * batch.base.fit_intercept
        has_plain_means = batch.weights is None and batch.stacked_rows is None
        means = batch.base.matrix.column_means[None] if has_plain_means else batch.rmatmat(weights)
        self.means = means * batch.base.fit_intercept
        if batch.weights is None:
            mean_squares = batch.column_scale**2 * (batch.shape[0] / batch.total_weight[:, None])
        elif batch.stacked_rows is not None:
            mean_squares = np.vecmat(weights, batch.stacked_rows**2)
        else:
            mean_squares = np.array([batch.base.matrix.compute_column_squares(row) for row in weights])
        self.inverse_scales = compute_inverse_scales(mean_squares - self.means**2, mean_squares)

    def fit(self, ridge: Floats) -> LinearModels:
        batch = self.batch
        y = batch.y
        is_constrained = batch.base.constraints is not None  # the batch then has one problem
        max_iterations = np.where(ridge >= STRONG_RIDGE, STRONG_RIDGE_ITERATIONS, MAX_ITERATIONS)
        min_decrease = MIN_RELATIVE_DECREASE * (1 - self.constants**2)
        u = np.zeros((len(batch), batch.shape[1] + 1))
        residual = y - self.constants[:, None]
        active_weights = self.weights  # zero for rows beyond their margin
        is_running = np.ones(len(batch), dtype=bool)
        previous = None
        for iteration in range(1, MAX_ITERATIONS + 1):
            descent = self._rmatmat(active_weights * residual) - ridge[:, None] * u
            direction = descent if previous is None else _add_momentum(descent, *previous)
            previous = descent, direction
            if is_constrained:
                direction, length = self._restrict_direction(u, direction, descent, active_weights, ridge[0])
                previous = descent * (direction != 0), direction / (length or np.inf)  # without the blocked weights
            slope = np.vecdot(descent, direction)
            is_running &= slope > 0
            change = self._matmat(direction)
            ridge_curvature = np.where(is_running, ridge * np.vecdot(direction, direction), np.inf)

            # The quadratic model's step length, corrected by one Newton step along the direction.
            step = slope / (ridge_curvature + np.vecdot(active_weights * change, change))
            trial_residual = residual - step[:, None] * change
            weighted_change = self.weights * change
            weighted_change *= trial_residual * y > 0
            trial_u = u + step[:, None] * direction
            trial_slope = np.vecdot(weighted_change, trial_residual) - ridge * np.vecdot(trial_u, direction)
            step += trial_slope / (ridge_curvature + np.vecdot(weighted_change, change))
            step = np.minimum(step, 1) if is_constrained else step

            u += step[:, None] * direction
            is_running &= (step * slope >= min_decrease) & (iteration < max_iterations)
            if not is_running.any():
                break
            residual -= step[:, None] * change
            active_weights = self.weights * (residual * y > 0)
        w = u[:, :-1] * self.inverse_scales
        w = batch.base.project(w[0])[None] if is_constrained else w
        return LinearModels(w, u[:, -1] + self.constants - np.vecdot(self.means, w))

    def _matmat(self, u: Floats) -> Floats:
        w = u[:, :-1] * self.inverse_scales
        products: Floats = self.batch.matmat(w)
        products += (u[:, -1] - np.vecdot(self.means, w))[:, None]
        return products

    def _rmatmat(self, coefficients: Floats) -> Floats:
        total = coefficients.sum(axis=1, keepdims=True) * self.batch.base.fit_intercept
        products = (self.batch.rmatmat(coefficients) - total * self.means) * self.inverse_scales
        return np.concatenate([products, total], axis=1)

    def _restrict_direction(
        self, u: Floats, direction: Floats, descent: Floats, active_weights: Floats, ridge: float
    ) -> tuple[Floats, float]:
        """Return the step to the projection of the minimum along `direction`, and that minimum's step length."""
        change = self._matmat(direction)
        curvature = ridge * np.vdot(direction, direction) + np.vdot(active_weights * change, change)
        length = float(np.vdot(descent, direction) / (curvature or np.inf))
        target = u + length * direction
        inverse_scales = self.inverse_scales[0]
        projected = self.batch.base.project(target[0, :-1] * inverse_scales)
        np.divide(projected, inverse_scales, target[0, :-1], where=inverse_scales > 0)
        return target - u, length


def _add_momentum(descent: Floats, previous_descent: Floats, previous_direction: Floats) -> Floats:
    previous_square = np.vecdot(previous_descent, previous_descent)
    momentum = np.vecdot(descent, descent - previous_descent) / np.where(previous_square, previous_square, 1)
    return np.asarray(descent + np.maximum(momentum, 0)[:, None] * previous_direction)
