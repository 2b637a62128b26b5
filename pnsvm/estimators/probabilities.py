"""From the hyperplanes' scores to class probabilities. Prediction needs only this; `calibration.py` fits it."""

from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats

MAX_LOGIT = 40.0  # larger odds are certainty in float64, and their sums must not overflow


class Calibration(NamedTuple):
    """Each hyperplane's score, times its slope and plus its offset, is a logit."""

    slopes: Floats
    offsets: Floats

    def compute_probabilities(self, scores: Floats, class_count: int, is_pairwise: bool) -> Floats:
        logits = scores * self.slopes + self.offsets
        if is_pairwise:
            return _couple_pairwise_logits(logits, class_count)
        from scipy.special import softmax  # slow to import

        return np.asarray(softmax(logits, axis=1))


def _couple_pairwise_logits(logits: Floats, class_count: int) -> Floats:
    """If the odds of the pair (j, k) are p_k / p_j, then 1 / p_j is 1 plus the sum of every other class's odds."""
    odds = np.exp(logits.clip(-MAX_LOGIT, MAX_LOGIT))
    inverses = np.ones((len(odds), class_count))
    start = 0
    for negative_class in range(class_count - 1):
        class_odds = odds[:, start : start + class_count - 1 - negative_class]
        inverses[:, negative_class] += class_odds.sum(axis=1)
        inverses[:, negative_class + 1 :] += 1 / class_odds
        start += class_odds.shape[1]
    probabilities = 1 / inverses
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
