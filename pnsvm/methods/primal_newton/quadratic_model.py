"""The quadratic model of the primal Newton method at one iterate, and its Newton directions."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from pnsvm.core.arrays import Floats
from pnsvm.methods.central_path import Direction
from pnsvm.methods.cones import EMPTY
from pnsvm.methods.constraint_block import Block, ConstrainedBlock
from pnsvm.methods.linear_algebra import factor_cholesky
from pnsvm.methods.primal_newton.huber_loss import HuberLoss

# The Hessian is estimated from a sample of the rows in the quadratic region. Its size is the sum of these two terms
# and the number of rows whose Hessian costs about one matrix-vector product.
HESSIAN_ROWS_PER_VARIABLE = 8
HESSIAN_ROW_OFFSET = 200
CENTER_RIDGE = 1e-6  # in units of one row's curvature, for a class with no row in the quadratic region


class QuadraticModel:
    """`damping` adds curvature per variable, in units of one row's, for columns unused in the quadratic region.

    `centers` are the offsets that best center the rows of the quadratic region, and `smoothing_gap` is the duality gap
    caused by their variance around those offsets.
    """

    def __init__(self, loss: HuberLoss, block: Block, smoothing: float, damping: Floats) -> None:
        self.block = block
        self.column_count = column_count = loss.column_count
        order = len(damping)
        self.clipped_residuals = np.minimum(np.maximum(loss.scaled_residuals, -1.0), 1.0)
        self.row_residual = loss.compute_residual(self.clipped_residuals)

        quadratic_rows = (np.abs(self.clipped_residuals) < 1).nonzero()[0]
        self.quadratic_row_count = len(quadratic_rows)
        sample_size = HESSIAN_ROWS_PER_VARIABLE * order + HESSIAN_ROW_OFFSET + 2 * loss.matrix.nnz // order**2
        stride = len(quadratic_rows) // sample_size + 1
        hessian = loss.compute_bordered_hessian(quadratic_rows[::stride]) * (stride / smoothing)
        total_curvature = hessian[column_count, column_count] + loss.mean_half_bound / smoothing
        row_curvature = total_curvature * stride / (len(quadratic_rows) + 1)

        self.norm = block.linearize()
        shift = damping * row_curvature
        shift[:column_count] += self.norm.h
        self.linear_rows = np.empty((0, column_count))
        if isinstance(block, ConstrainedBlock) and len(self.norm.row_weights):
            self.linear_rows = block.rows.constraints.matrix.toarray()
            hessian[:column_count, :column_count] += (self.linear_rows.T * self.norm.row_weights) @ self.linear_rows
        self.factor = factor_cholesky(hessian[:-1, :-1], shift)
        self.du_dtau = EMPTY
        if self.norm.dv_dtau is not None:
            self.du_dtau = -self.factor.solve(np.concatenate([self.norm.dv_dtau, np.zeros(order - column_count)]))

        offsets = slice(column_count, -1)
        ridge = CENTER_RIDGE * row_curvature * np.eye(order - column_count)
        self.centers: Floats = dposv(hessian[offsets, offsets] + ridge, hessian[-1, offsets])[1]
        self.smoothing_gap = float(hessian[-1, -1] - self.centers.dot(hessian[-1, offsets])) * smoothing**2

    def compute_norm_curvature(self, dw: Floats) -> float:
        """Return the second derivative along `dw` of the terms other than the loss."""
        return float(dw.dot(self.norm.h * dw) + self.norm.row_weights.dot(self.linear_rows.dot(dw) ** 2))

    def compute_direction(self, targets: Floats | None) -> Direction:
        """Return the Newton direction that moves the norm's multipliers toward `targets`."""
        return self.compute_direction_and_decrement(targets)[0]

    def compute_direction_and_decrement(self, targets: Floats | None) -> tuple[Direction, float]:
        """Return the direction and the Newton decrement, the first-order decrease for a full step."""
        column_count = self.column_count
        pairs = self.block.pairs
        pair_residual = pairs.compute_residual(targets)
        residual = self.norm.compute_residual(self.row_residual[:column_count], pair_residual)
        rhs = np.concatenate([-residual.v, self.row_residual[column_count:]])
        if len(self.linear_rows):
            rhs[:column_count] += (self.norm.row_weights * residual.linear_rhs) @ self.linear_rows
        du = self.factor.solve(rhs)
        dtau = 0.0
        if not len(pairs.slacks):
            return Direction(EMPTY, EMPTY, du, dtau, math.inf, math.inf), float(du.dot(rhs))
        if self.norm.dv_dtau is not None:
            dtau = self.norm.compute_tau_correction(residual, du[:column_count], 0.0, self.du_dtau[:column_count])
            du += dtau * self.du_dtau
            rhs[:column_count] -= dtau * self.norm.dv_dtau
        dw = du[:column_count]
        dslacks = np.concatenate(self.norm.compute_slack_steps(residual, dw, dtau, self.linear_rows @ dw))
        return pairs.compute_direction(pair_residual, dslacks, du, dtau, self.block.tau), float(du.dot(rhs))
