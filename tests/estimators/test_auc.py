"""The AUC of model selection, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pnsvm.estimators.auc import compute_auc, compute_auc_terms


@pytest.mark.parametrize("is_weighted", [False, True])
def test_auc_with_ties_matches_scikit_learn(is_weighted):
    rng = np.random.default_rng(0)
    class_indices = (rng.random(300) < 0.2).astype(np.intp)
    scores = (rng.normal(size=300) + class_indices).round(1)
    weights = rng.random(300) if is_weighted else np.ones(300)
    expected = roc_auc_score(class_indices, scores, sample_weight=weights)
    assert compute_auc(scores, class_indices, weights) == pytest.approx(expected)
    assert np.average(compute_auc_terms(scores, class_indices, weights), weights=weights) == pytest.approx(expected)
