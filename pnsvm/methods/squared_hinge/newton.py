"""Newton's method on the squared hinge loss, which correlated columns do not slow down.

With u = (w, 1, b), the loss is u'Mu, where M is the mean of r r' for r = (x, -y, 1), with zeros for the rows that are
beyond their margin. So M is all that a step needs from the data.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.core.batch import ProblemBatch
from pnsvm.methods.inequality_rows import create_inequality_rows
from pnsvm.methods.squared_hinge.models import LinearModels, compute_inverse_scales

if TYPE_CHECKING:  # this module imports Numba
    from pnsvm.methods.compiled.hinge_moments import HingeMoments

MAX_ITERATIONS = 4
MIN_RELATIVE_DECREASE = 0.05  # of the loss at w = 0: the next step would gain far less
STEP_LENGTH = 1.4  # the curvature falls along a step, as rows leave the margin
BACKTRACKING_FACTOR = 0.4
MAX_DENSE_ENTRIES = 1 << 21  # up to here, `_DenseMoments` takes less time than loading compiled code
MAX_PIVOTS = 10_000  # of nonnegative least squares: far more than so few columns need


class Newton:
    """`transform` maps a u for standardized columns, with b relative to the best constant, to one for the data."""

    def __init__(self, batch: ProblemBatch, prefers_compiled: bool) -> None:
        self.problem = batch.base
        weights = batch.row_weights / batch.total_weight[:, None]
        self.identity = np.eye(batch.shape[1] + 2)
        self.origin = np.zeros((len(batch), 1)) + self.identity[-2]
        self.moments = _create_moments(batch, weights, prefers_compiled)
        moments = self.moments.compute(self.origin, np.ones(len(batch), bool))
        means = moments[:, -1, :-1] * self.problem.fit_intercept
        mean_squares = moments.diagonal(axis1=1, axis2=2)[:, :-2]
        self.transform = np.zeros(moments.shape) + self.identity
        self.transform[:, -1, :-1] = -means
        self.transform[:, -1, -1] = self.problem.fit_intercept
        self.transform[:, :, :-2] *= compute_inverse_scales(mean_squares - means[:, :-1] ** 2, mean_squares)[:, None]
        self.initial_hessians = self.transform.mT @ moments @ self.transform

    def fit(self, ridge: Floats) -> LinearModels:
        ridge_matrices = ridge[:, None, None] * self.identity
        hessians = self.initial_hessians + ridge_matrices
        u = self.origin
        losses = hessians[:, -2, -2].copy()
        min_decreases = MIN_RELATIVE_DECREASE * self.initial_hessians[:, -2, -2]
        steps = self._compute_steps(u, hessians)
        is_running = np.ones(len(ridge), bool)
        for iteration in range(1, MAX_ITERATIONS + 1):
            trials = u + steps
            moments = self.moments.compute(np.matvec(self.transform, trials), is_running)
            hessians = self.transform.mT @ moments @ self.transform + ridge_matrices
            decreases = (losses - np.vecdot(trials, np.matvec(hessians, trials))) * is_running
            is_accepted = decreases > 0
            u = np.where(is_accepted[:, None], trials, u)
            is_running = (decreases < 0) | (decreases >= min_decreases)
            if iteration == MAX_ITERATIONS or not is_running.any():
                break
            losses -= decreases * is_accepted
            steps = np.where(is_accepted[:, None], self._compute_steps(u, hessians), BACKTRACKING_FACTOR * steps)
        u = np.matvec(self.transform, u)
        w = u[:, :-2] if self.problem.constraints is None else self.problem.project(u[0, :-2])[None]
        return LinearModels(w, u[:, -1])

    def _compute_steps(self, u: Floats, hessians: Floats) -> Floats:
        """Return the step to each quadratic model's minimum. This overwrites the row of the constant entry."""
        hessians[:, -2] = self.identity[-2]
        targets = np.linalg.solve(hessians, self.identity[-2])
        if self.problem.constraints is None:
            return np.asarray(STEP_LENGTH * (targets - u))
        return self._constrain(targets[0], hessians[0]) - u

    def _constrain(self, target: Floats, hessian: Floats) -> Floats:
        """Return the model's constrained minimum, whose dual is nonnegative least squares."""
        from scipy.optimize import nnls  # slow to import

        assert self.problem.constraints is not None
        hessian[:, -2] = self.identity[-2]
        rows = create_inequality_rows(self.problem.constraints, self.problem.column_units).C @ self.transform[0, :-2]
        factor = np.linalg.cholesky(hessian)
        lambdas = nnls(np.linalg.solve(factor, rows.T), -factor.T @ target, maxiter=MAX_PIVOTS)[0]
        return np.asarray(target + np.linalg.solve(hessian, lambdas @ rows))


class _DenseMoments:
    """It computes each M in full, from `design`, which has the vectors r as columns."""

    def __init__(self, batch: ProblemBatch, weights: Floats) -> None:
        row_count, column_count = batch.shape
        self.y = batch.y
        self.weights = weights
        self.design, self.weighted_design = np.empty((2, len(batch), column_count + 2, row_count))
        self.design[:, :-2] = batch.load_dense_rows().mT
        self.design[:, -2] = -batch.y
        self.design[:, -1] = 1

    def compute(self, u: Floats, is_needed: Mask) -> Floats:
        weights = self.weights * (self.y * np.vecmat(u, self.design) < 0)
        np.multiply(self.design, weights[:, None], out=self.weighted_design)
        return np.asarray(self.weighted_design @ self.design.mT)


def _create_moments(batch: ProblemBatch, weights: Floats, prefers_compiled: bool) -> _DenseMoments | HingeMoments:
    is_large = batch.base.matrix.in_memory and math.prod(batch.shape) > MAX_DENSE_ENTRIES
    if not (is_large or prefers_compiled):
        return _DenseMoments(batch, weights)
    from pnsvm.methods.compiled.hinge_moments import HingeMoments

    return HingeMoments(batch, weights)
