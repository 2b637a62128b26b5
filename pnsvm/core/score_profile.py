"""The margin of fixed weights w as a function of ν, for each problem of a batch."""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.norms import compute_row_norms

SCORE_TOL = 1e-12  # relative to the terms of a score; a w whose scores differ by less has no margin
MIN_START_MARGIN = 0.05  # of the mean absolute score: the margin assumed for a start that has none
SMALLEST_WEIGHT = np.finfo(np.float64).tiny  # a hard margin skips the steps of zero width


class ScoreProfile:
    """Each group's scores in increasing order, as step functions of the cumulative weight t.

    At ν, each group's α covers the weight t = ν · total_weight / group_count. The margin is then the integral of the
    sum of the step functions up to t, divided by group_count · t. Step k of every function ends at `breakpoints[:, k]`.
    """

    def __init__(self, batch: ProblemBatch, w: Floats) -> None:
        self.w = w
        self.q = batch.base.q
        self.nu_max = batch.nu_max
        self.group_count = batch.group_count
        self.weight_per_nu = batch.total_weight / batch.group_count
        self.scores = batch.matmat(w) * batch.y
        self.rounding_error = SCORE_TOL * np.vecdot(np.abs(w), batch.column_scale)
        if batch.weights is None:
            self.breakpoints, self.steps = _sort_unweighted(batch, self.scores)
        else:
            self.breakpoints, self.steps = _sort_weighted(batch, self.scores)
        self.slopes = sum(self.steps[1:], self.steps[0])
        self.widths = self.breakpoints.copy()
        self.widths[:, 1:] -= self.breakpoints[:, :-1]
        self.integrals = (self.slopes * self.widths).cumsum(axis=1)

    def compute_min_nu(self) -> Floats:
        """Return the ν above which w has a positive margin, or `nu_max` if there is none."""
        slope_error = self.group_count * self.rounding_error
        integrals = self.integrals - slope_error[:, None] * self.breakpoints
        is_positive = integrals > 0
        step = np.arange(len(integrals)), is_positive.argmax(axis=1)
        has_margin = is_positive[step]
        slope = np.where(has_margin, self.slopes[step] - slope_error, 1.0)
        breakpoints = self.breakpoints[step]
        root = np.where(breakpoints == self.widths[step], 0.0, breakpoints - integrals[step] / slope)
        return np.where(has_margin, np.maximum(root, 0) / self.weight_per_nu, self.nu_max)

    def compute_margins(self, nu: Floats) -> tuple[Floats, Floats]:
        """Return the margin times the norm of w, and the positive and negative class's thresholds."""
        weight = np.minimum(nu * self.weight_per_nu, self.breakpoints[:, -1])
        is_reached = self.breakpoints >= np.maximum(weight, SMALLEST_WEIGHT)[:, None]
        step = np.arange(len(weight)), is_reached.argmax(axis=1)
        slopes = self.slopes[step]
        integral = self.integrals[step] - slopes * (self.breakpoints[step] - weight)
        mean_slope = np.divide(integral, weight, out=slopes, where=weight > 0)
        return mean_slope / self.group_count, np.array([self.steps[0][step], self.steps[-1][step]]).T

    def create_start(self, nu: Floats) -> BatchSolution:
        """Return w and its thresholds at the scale of an optimum, where ‖w‖ equals the margin."""
        margins, thresholds = self.compute_margins(nu)
        if margins.min() <= 0:
            margins = np.where(margins > 0, margins, MIN_START_MARGIN * np.abs(self.scores).mean(axis=1))
        factors = (margins / compute_row_norms(self.w, self.q) ** 2)[:, None]
        return BatchSolution(factors * self.w, thresholds=factors * thresholds)


def _sort_unweighted(batch: ProblemBatch, scores: Floats) -> tuple[Floats, list[Floats]]:
    """Return the breakpoints and each group's steps. Steps beyond the smaller group have zero width."""
    counts = batch.group_weights.min(axis=1, keepdims=True)
    breakpoints = np.minimum(np.arange(1.0, counts.max() + 1), counts)
    steps = []
    for mask in batch.group_masks:
        group_scores = scores[mask > 0][None] if len(batch) == 1 else np.where(mask > 0, scores, np.inf)
        group_scores.sort(axis=1)
        group_scores = group_scores[:, : breakpoints.shape[1]]
        steps.append(np.where(group_scores < np.inf, group_scores, 0.0))
    return breakpoints, steps


def _sort_weighted(batch: ProblemBatch, scores: Floats) -> tuple[Floats, list[Floats]]:
    """Return the union of the groups' breakpoints, and each group's score on the step that ends at each."""
    order = scores.argsort(axis=1)
    sorted_scores = np.take_along_axis(scores, order, axis=1)
    weights = np.take_along_axis(batch.row_weights, order, axis=1)
    if batch.group_count == 1:
        return weights.cumsum(axis=1), [sorted_scores]
    is_positive = np.take_along_axis(batch.y, order, axis=1) > 0
    positive_weights = weights * is_positive
    ends = np.where(is_positive, positive_weights.cumsum(axis=1), (weights - positive_weights).cumsum(axis=1))
    merged_order = ends.argsort(axis=1, kind="stable")
    ends = np.take_along_axis(ends, merged_order, axis=1)
    sorted_scores = np.take_along_axis(sorted_scores, merged_order, axis=1)
    is_positive = np.take_along_axis(is_positive, merged_order, axis=1)
    # On the step that ends at a breakpoint, a group's score is that of its first row from that breakpoint on.
    row_count = scores.shape[1]
    steps = []
    for is_member in (is_positive, ~is_positive):
        member_indices = np.where(is_member, np.arange(row_count), row_count - 1)
        next_member = np.minimum.accumulate(member_indices[:, ::-1], axis=1)[:, ::-1]
        steps.append(np.take_along_axis(sorted_scores, next_member, axis=1))
    limit = np.minimum((ends * is_positive).max(axis=1), (ends * ~is_positive).max(axis=1))
    return np.minimum(ends, limit[:, None]), steps
