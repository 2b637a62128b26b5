"""The Huber-smoothed hinge loss of the primal Newton method, with its gradient and Hessian."""

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Floats, Indices, Mask
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem


class HuberLoss:
    """With u = (w, mean threshold, -intercept), the `scaled_residuals` are  z = (x, -y, -1) · u.

    u is in units of the smoothing parameter. The loss is quadratic where |z| < 1, and there α falls linearly from its
    upper bound to zero: α · y = upper_bound · (y - clip(z, -1, 1)) / 2. Without an intercept, u omits its last entry.
    Rows far from the quadratic region can be dropped, which fixes their α.
    """

    def __init__(self, problem: Problem, u: Floats) -> None:
        self.matrix = problem.matrix
        self.y = problem.y
        self.column_count = problem.shape[1]
        self.has_uniform_caps = problem.has_uniform_caps
        self.half_bounds = problem.caps / 2
        self.mean_half_bound = float(self.half_bounds[0] if self.has_uniform_caps else self.half_bounds.mean())
        self.scaled_residuals = self.matvec(u)
        self._kept: Indices | slice = slice(None)
        self._alpha = np.empty(len(self.y))
        self._fixed_residual = np.zeros(len(u))  # from the dropped rows and the constant term
        self._fixed_residual[self.column_count] = 1

    def matvec(self, u: Floats) -> Floats:
        product = self.matrix.matvec(u[: self.column_count])
        self.subtract_offsets(product, u[self.column_count :])
        return product

    def subtract_offsets(self, values: Floats, offsets: Floats) -> None:
        """Subtract `offsets`, the entries of u after w, from `values` in place."""
        values -= offsets[0] * self.y
        if len(offsets) > 1:
            values -= offsets[1]

    def compute_residual(self, clipped: Floats) -> Floats:
        """Return minus the gradient in u: v, then 1 - Σ α, then the negative class's Σ α minus the positive's."""
        return self._fixed_residual + self._rmatvec(self._compute_signed_alpha(clipped))

    def compute_bordered_hessian(self, indices: Indices) -> Floats:
        """Return the bordered Hessian: the sum over `indices` of  upper_bound/2 · r r',  with r = (x, -y, -1, -z)."""
        rows = self.matrix.take(indices)
        column_count = self.column_count
        bordered = np.empty((len(indices), len(self._fixed_residual) + 1))
        bordered[:, :column_count] = rows.toarray() if sp.issparse(rows) else rows
        bordered[:, -2] = -1
        bordered[:, column_count] = -self.y[indices]  # without an intercept, this overwrites the -1
        bordered[:, -1] = -self.scaled_residuals[indices]
        if self.has_uniform_caps:
            return np.asarray(bordered.T.dot(bordered) * self.mean_half_bound)
        bordered *= np.sqrt(self.half_bounds[indices])[:, None]
        return np.asarray(bordered.T.dot(bordered))

    def keep_rows(self, mask: Mask) -> None:
        """Drop the rows outside `mask`, and fix their α at its current bound."""
        kept = mask.nonzero()[0]
        signed_alpha = self._compute_signed_alpha(np.sign(self.scaled_residuals))
        signed_alpha[kept] = 0
        self._fixed_residual += self._rmatvec(signed_alpha)
        self._alpha[self._kept] = np.abs(signed_alpha, out=signed_alpha)
        self._kept = kept if isinstance(self._kept, slice) else self._kept[kept]
        self.matrix = InMemoryMatrix(self.matrix.take(kept))
        self.y = self.y[kept]
        self.half_bounds = self.half_bounds[kept]
        self.scaled_residuals = self.scaled_residuals[kept]

    def compute_alpha(self) -> Floats:
        """Return α for all rows, including dropped ones."""
        self._alpha[self._kept] = np.abs(self._compute_signed_alpha(self.scaled_residuals.clip(-1, 1)))
        return self._alpha

    def _compute_signed_alpha(self, clipped: Floats) -> Floats:
        signed_alpha = self.y - clipped
        signed_alpha *= self.half_bounds
        return signed_alpha

    def _rmatvec(self, signed_alpha: Floats) -> Floats:
        offsets = -signed_alpha.dot(self.y), -signed_alpha.sum()
        offset_count = len(self._fixed_residual) - self.column_count
        return np.concatenate([self.matrix.rmatvec(signed_alpha), offsets[:offset_count]])
