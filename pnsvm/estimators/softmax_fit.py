"""Multinomial logistic regression on one-vs-rest scores, with one slope and one offset per class."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.estimators.probabilities import Calibration

MAX_FITTED_SCORES = 1 << 21  # more rows than give this many scores would not change the shared slope
MIN_RESCALED_CLASS_ROWS = 16  # on fewer, a class's own slope and offset are noise
MAX_RESCALED_SCORES = 1 << 27  # 1 GB
BLOCK_SCORES = 1 << 16  # a block's arrays stay in the processor's cache
MIN_SLOPE = 1e-3  # positive, so that a probability never falls as its score rises
MAX_SLOPE = 30.0
MIN_SCORE_LIMIT = 4.0  # scores are clipped at this times the median absolute score, or at this many margins
OFFSET_RIDGE = 10.0  # in rows: with a shared slope, a class needs about this many errors for its offset to change
RESCALING_OFFSET_RIDGE = 0.01  # with class weights, the offsets must move far
LOG_SLOPE_RIDGE = 1.0  # in rows, on each class's deviation from the shared slope
OBJECTIVE_TOL = 1e-4  # relative: a smaller decrease changes almost no prediction
MAX_ITERATIONS = 25


def choose_rescaling_row_count(class_count: int) -> int:
    """Return the size of a sample that determines a slope and an offset for each class."""
    row_count = max(MAX_FITTED_SCORES // class_count, MIN_RESCALED_CLASS_ROWS * class_count)
    return min(row_count, MAX_RESCALED_SCORES // class_count)


def clip_outlying_scores(scores: Floats, counts: Floats) -> Floats:
    """Limit the influence of a row with an extreme score, such as one with a sentinel value."""
    magnitudes = np.abs(scores).mean(axis=1)
    median = np.quantile(magnitudes, 0.5, weights=counts, method="inverted_cdf")
    limit = MIN_SCORE_LIMIT * max(float(median), 1.0)
    return scores.clip(-limit, limit)


class _Block(NamedTuple):
    scores: Floats
    class_indices: Indices
    counts: Floats

    def compute_loss(self, slopes: Floats, offsets: Floats, smoothing: float) -> tuple[float, Floats, Floats]:
        """Return the cross-entropy, and its gradients in the logarithms of the slopes and in the offsets."""
        from scipy.special import softmax  # slow to import

        true_entries = np.arange(len(self.scores)), self.class_indices
        logits = self.scores * slopes.astype(np.float32)
        logits += offsets.astype(np.float32)
        errors = softmax(logits, axis=1)
        log_normalizers = logits.max(axis=1) - np.log(errors.max(axis=1))
        target_logits = (1 - smoothing) * logits[true_entries] + smoothing * logits.mean(axis=1)
        loss = (self.counts * (log_normalizers - target_logits)).sum(dtype=np.float64)
        errors -= smoothing / len(slopes)
        errors[true_entries] -= 1 - smoothing
        offset_gradient = self.counts @ errors
        errors *= self.scores
        return float(loss), self.counts @ errors * slopes, offset_gradient


def fit_softmax(scores: Floats, class_indices: Indices, counts: Floats, has_class_slopes: bool) -> Calibration:
    """Maximize the likelihood, with Platt's smoothed targets. `counts` is the number of rows that each stands for."""
    from scipy.optimize import minimize  # slow to import

    class_count = scores.shape[1]
    scores = clip_outlying_scores(scores, counts)
    smoothing = 1 / float(counts.sum() + 2)
    class_sizes = np.bincount(class_indices, counts, class_count)
    offset_ridge = RESCALING_OFFSET_RIDGE if has_class_slopes else OFFSET_RIDGE
    # Centering each score at its class's mean decouples slopes from offsets, and these scales equalize curvatures.
    true_scores = scores[np.arange(len(scores)), class_indices]
    centers = np.bincount(class_indices, counts * true_scores, class_count) / (class_sizes + 1)
    centers *= has_class_slopes
    scores -= centers
    arrays = scores.astype(np.float32), class_indices, counts.astype(np.float32)  # float32 halves the time
    block_count = min(scores.size // BLOCK_SCORES + 1, len(scores))
    blocks = [_Block(*parts) for parts in zip(*(np.array_split(array, block_count) for array in arrays), strict=True)]
    offset_scales = 1 / np.sqrt(class_sizes + offset_ridge + 1)
    slope_scales = offset_scales * has_class_slopes
    shared_scale = 1 / math.sqrt(counts.sum())

    def unpack(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        deviations = parameters[1 : class_count + 1] * slope_scales
        slopes = np.exp(parameters[0] * shared_scale + deviations.clip(-10, 10))
        return slopes, deviations, parameters[class_count + 1 :] * offset_scales

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, deviations, offsets = unpack(parameters)
        terms = [block.compute_loss(slopes, offsets, smoothing) for block in blocks]
        loss, slope_gradient, offset_gradient = (
            np.sum(term, axis=0, dtype=np.float64) for term in zip(*terms, strict=True)
        )
        penalty = (offset_ridge * offsets @ offsets + LOG_SLOPE_RIDGE * deviations @ deviations) / 2
        gradient = np.concatenate(
            [
                [slope_gradient.sum() * shared_scale],
                (slope_gradient + LOG_SLOPE_RIDGE * deviations) * slope_scales,
                (offset_gradient + offset_ridge * offsets) * offset_scales,
            ]
        )
        return float(loss + penalty), gradient

    bounds = [tuple(np.log([MIN_SLOPE, MAX_SLOPE]) / shared_scale), *[(None, None)] * (2 * class_count)]
    options = {"ftol": OBJECTIVE_TOL, "maxiter": MAX_ITERATIONS}
    solution = minimize(compute_loss, np.zeros(2 * class_count + 1), jac=True, bounds=bounds, options=options)
    slopes, _, offsets = unpack(solution.x)
    return Calibration(slopes, offsets - slopes * centers)
