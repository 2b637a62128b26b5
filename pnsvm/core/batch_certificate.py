"""The certificate of `core/certificate.py`, evaluated for a batch at once.

The lower bound is the dual objective at the solver's thresholds, which is valid for any thresholds. It therefore needs
no selection. A problem that does not pass here can still pass `certify`, whose bounds are tighter.
"""

from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Array, Floats, Mask
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.certificate import EPSILON, Certificate, compute_relative_error
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.norms import compute_row_norms

MIN_FREE_FRACTION = 1e-3  # of the mean positive α: with less slack, a group has no row strictly between its bounds


class BatchCertificate(NamedTuple):
    """The fields of `Certificate`, with one row per problem. A C-SVM's are those of the ν-SVM at its `nu`."""

    alpha: Array
    v: Floats
    upper: Floats
    w: Floats
    thresholds: Floats
    lower: Floats
    nu: Floats
    gap: Floats  # for a C-SVM, this includes the mismatch between ‖w‖ and ‖v‖
    has_unique_thresholds: Mask

    def get_certificate(self, index: int, row_count: int) -> Certificate:
        alpha = self.alpha[index, :row_count]
        upper = float(self.upper[index])
        lower = float(self.lower[index])
        return Certificate(alpha, self.v[index], upper, self.w[index], self.thresholds[index], lower)


def certify_batch(batch: ProblemBatch, solution: BatchSolution) -> BatchCertificate:
    """Bound each problem's margin, with each bound widened by its rounding error."""
    alpha, alpha_sum, free_slack = _make_feasible(batch, solution.alpha)
    v = batch.rmatmat(alpha * batch.y) / alpha_sum[:, None]
    w = solution.w
    products = batch.matmat(w)
    alpha_square = np.vecdot(alpha, alpha) / alpha_sum**2
    if isinstance(batch.base.matrix, KernelMatrix):
        w_norm, v_norm, rounding_error = _measure_in_feature_space(batch, batch.base.matrix, w, products, v)
    else:
        w_norm = compute_row_norms(w, batch.base.q)
        v_norm = compute_row_norms(v, batch.base.p)
        # By Cauchy-Schwarz, as in `compute_rounding_error`, and then by Hölder's inequality over the columns.
        scale_norm = compute_row_norms(batch.column_scale, batch.base.p)
        rounding_error = compute_relative_error(batch.shape) * scale_norm * np.sqrt(batch.shape[0] * alpha_square)

    thresholds = solution.thresholds
    mean_threshold = (thresholds[:, :1] + thresholds[:, 1:]) / 2
    intercept = (thresholds[:, 1:] - thresholds[:, :1]) / 2 * batch.base.fit_intercept
    violations = mean_threshold - batch.y * (products + intercept)
    hinge_loss = np.vecdot(batch.upper_bounds, np.maximum(violations, 0)) / alpha_sum
    threshold_error = 4 * EPSILON * np.abs(thresholds).sum(axis=1)
    lower = (mean_threshold[:, 0] - hinge_loss - threshold_error) / w_norm - rounding_error
    upper = v_norm + rounding_error

    gap = 1 - lower / upper
    nu = batch.nu
    if batch.C is not None:
        # The C-SVM's duality gap, divided by ‖w‖ ‖v‖, is the ν-SVM's relative gap plus this term.
        norm_ratio = w_norm / (alpha_sum * upper)
        gap += (norm_ratio - 1) ** 2 / (2 * norm_ratio)
        nu = np.minimum(alpha_sum / (batch.C * batch.total_weight), batch.nu_max)
    is_free = free_slack > MIN_FREE_FRACTION * (alpha_square * alpha_sum)[:, None]
    is_free |= batch.base.kernel is not None  # SMO has exact bounds, so it returns the midpoint of an interval
    return BatchCertificate(
        alpha=alpha / alpha_sum[:, None],
        v=v,
        upper=upper,
        w=w / w_norm[:, None],
        thresholds=thresholds / w_norm[:, None],
        lower=lower,
        nu=nu,
        gap=np.where(upper > 0, gap, np.inf),
        has_unique_thresholds=is_free.all(axis=1) if batch.C is None else is_free.any(axis=1),
    )


def _measure_in_feature_space(
    batch: ProblemBatch, matrix: KernelMatrix, w: Floats, products: Floats, v: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the norms of w and v, and the rounding error of both bounds. `products` are the rows' with w."""
    w_norm = np.sqrt(np.vecdot(w, products))
    v_norm = np.sqrt(np.vecdot(v, batch.matmat(v)))
    max_square = matrix.features.magnitudes[batch.row_indices].max(axis=1) ** 2
    product_error = compute_relative_error((batch.shape[0], matrix.features.dimension)) * max_square
    # The error of a score and that of ‖w‖ each contribute at most this amplification.
    amplification = np.maximum(np.abs(w).sum(axis=1) / w_norm, 1 / v_norm)
    return w_norm, v_norm, 2 * product_error * amplification**2 * v_norm


def _make_feasible(batch: ProblemBatch, alpha: Array) -> tuple[Array, Floats, Floats]:
    """Return α within its bounds and with equal group sums; its total; and each group's slack in free rows.

    The total is 1, except in a C-SVM, which does not fix it.
    """
    upper_bounds = batch.upper_bounds
    alpha = alpha.clip(0, upper_bounds)
    # `sum` adds pairwise. A dot product's error would grow with the row count where many α are equal.
    sums = np.stack([(mask * alpha).sum(axis=1) for mask in batch.group_masks], axis=1)
    group_sum = np.full(len(batch), 1 / batch.group_count)
    if batch.C is not None:
        group_sum = np.minimum(sums.mean(axis=1), batch.C * batch.group_weights.min(axis=1))
    deficits = group_sum[:, None] - sums

    # Free rows lie on the margin, so changing their α changes the objective least. Others change only if needed.
    slack = np.minimum(alpha, upper_bounds - alpha)
    free_slack = batch.sum_by_group(slack)
    for group, mask in enumerate(batch.group_masks):
        deficit = deficits[:, group : group + 1]
        group_slack = slack * mask
        lacks_slack = free_slack[:, group : group + 1] < np.abs(deficit)
        if lacks_slack.any():
            full_slack = np.where(deficit > 0, upper_bounds - alpha, alpha) * mask
            group_slack = np.where(lacks_slack, full_slack, group_slack)
        total_slack = np.sum(group_slack, axis=1, keepdims=True)
        step = np.divide(deficit, total_slack, out=np.zeros_like(deficit), where=total_slack > 0)
        alpha = alpha + group_slack * step.clip(-1, 1)
    return alpha, batch.group_count * group_sum, free_slack
