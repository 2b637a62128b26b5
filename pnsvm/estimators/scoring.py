"""Presenting a fold's model to scikit-learn's scorers."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn import metrics

from pnsvm.core.arrays import Floats
from pnsvm.errors import InputError
from pnsvm.estimators.base import BaseClassifier
from pnsvm.estimators.fitted_classifier import FittedClassifier
from pnsvm.estimators.probabilities import Calibration
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.io.positive_class import select_positive_class

# These scorers measure one of two classes, which scikit-learn takes to be the label 1.
RESPONSE_METHOD_BY_SCORER = {
    "f1": "predict",
    "precision": "predict",
    "recall": "predict",
    "jaccard": "predict",
    "average_precision": "decision_function",
}


def create_scorer(scoring: Any, training: TrainingSet, positive: Any) -> Any:
    """Return scikit-learn's scorer, by default the accuracy. One that measures one class gets the positive class."""
    if isinstance(scoring, str) and scoring in RESPONSE_METHOD_BY_SCORER and len(training.classes) == 2:
        positive = select_positive_class(
            training.classes, training.all_class_indices, training.sample_weights, positive
        )
        metric = getattr(metrics, f"{scoring}_score")
        return metrics.make_scorer(metric, response_method=RESPONSE_METHOD_BY_SCORER[scoring], pos_label=positive)
    try:
        return metrics.get_scorer("accuracy" if scoring is None else scoring)
    except ValueError:
        raise InputError(
            f"There is no scoring {scoring!r}. Use one of scikit-learn's, such as balanced_accuracy, f1_macro, "
            "roc_auc or neg_log_loss."
        ) from None


def accepts_sample_weight(scorer: Any) -> bool:
    """A scorer from `make_scorer` always takes the argument, and passes it on to its metric."""
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters


class FoldClassifier(BaseClassifier):
    """A fitted estimator. Calibration takes further fits, so it waits until a scorer asks for probabilities."""

    probability = True
    _calibrate: Callable[[], Calibration]

    @classmethod
    def from_fit(cls, fitted: FittedClassifier, calibrate: Callable[[], Calibration]) -> FoldClassifier:
        classifier = cls()
        classifier._set_fitted_attributes(fitted)
        classifier._calibrate = calibrate
        return classifier

    def predict_proba(self, X: Any) -> Floats:
        self.calibration_ = self.calibration_ or self._calibrate()
        return super().predict_proba(X)  # type: ignore[no-any-return]
