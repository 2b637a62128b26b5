"""The weighted area under the ROC curve, for model selection. Importing scikit-learn's would take a second."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices


def compute_auc(scores: Floats, class_indices: Indices, weights: Floats) -> float:
    """Both classes must have weight. This is several times faster than the mean of `compute_auc_terms`."""
    negative_scores, negative_weights = _sort_rows(scores, weights, np.flatnonzero(class_indices == 0))
    positive_scores, positive_weights = _sort_rows(scores, weights, np.flatnonzero(class_indices == 1))
    cumulative = np.append(0, negative_weights.cumsum())
    below = cumulative[negative_scores.searchsorted(positive_scores, "left")]
    not_above = cumulative[negative_scores.searchsorted(positive_scores, "right")]
    return float(positive_weights @ (below + not_above) / (2 * cumulative[-1] * positive_weights.sum()))


def _sort_rows(scores: Floats, weights: Floats, rows: Indices) -> tuple[Floats, Floats]:
    scores = scores[rows]
    weights = weights[rows]
    if weights.min() == weights.max():
        return np.sort(scores), weights
    order = scores.argsort()
    return scores[order], weights[order]


def compute_auc_terms(scores: Floats, class_indices: Indices, weights: Floats) -> Floats:
    """Return each row's influence on the AUC, plus the AUC. Their weighted mean is the AUC (DeLong's method)."""
    _, ranks = np.unique(scores, return_inverse=True)
    weights_by_rank = np.stack([np.bincount(ranks, weights * (class_indices == index)) for index in (0, 1)])
    totals = weights_by_rank.sum(axis=1)
    if not totals.all():
        return np.full(len(scores), 0.5)
    fractions_below = (weights_by_rank.cumsum(axis=1) - weights_by_rank / 2) / totals[:, None]
    placements = np.where(class_indices == 1, fractions_below[0, ranks], 1 - fractions_below[1, ranks])
    auc = weights_by_rank[1] @ fractions_below[0] / totals[1]
    return np.asarray(auc + (placements - auc) * (totals.sum() / totals)[class_indices])
