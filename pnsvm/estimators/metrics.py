"""Classification metrics. scikit-learn takes a second to import, so that is deferred until they are computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices


@dataclass(frozen=True)
class Evaluation:
    """The metrics of a model on labelled rows. Each row counts once, whatever its weight.

    Attributes
    ----------
    rows : int
        The rows that have a label.
    accuracy : float
        The fraction of them that were predicted correctly.
    balanced_accuracy : float
        The mean, over the classes present, of the recall.
    classes : list
        The model's classes, then any other labels.
    confusion : list of list of int
        Counts by actual class, then by predicted class.
    precision, recall, f1 : list of float
        For each class. An undefined value is 0.
    roc_auc : float or None
        The mean, over the model's classes present, of the one-vs-rest area. None if only one is.
    log_loss : float or None
        Over the rows of the model's classes. None if the model has no probabilities.
    positive : bool, int, float, str or None
        The positive class. None if the model has more than two classes.
    """

    rows: int
    accuracy: float
    balanced_accuracy: float
    classes: list[Any]
    confusion: list[list[int]]
    precision: list[float]
    recall: list[float]
    f1: list[float]
    roc_auc: float | None
    log_loss: float | None
    positive: Any = None


def compute_metrics(
    classes: list[Any], actual: Indices, predicted: Indices, scores: Floats, are_probabilities: bool, positive: Any
) -> Evaluation:
    """`actual` and `predicted` are indices in `classes`. `scores` has a column for each of the model's classes."""
    from sklearn import metrics

    class_indices, model_indices = np.arange(len(classes)), np.arange(scores.shape[1])
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        actual, predicted, labels=class_indices, average=None, zero_division=0
    )
    areas = [metrics.roc_auc_score(actual == k, scores[:, k]) for k in model_indices if 0 < support[k] < len(actual)]
    is_known = actual < len(model_indices)
    log_loss = metrics.log_loss(actual[is_known], scores[is_known], labels=model_indices) if are_probabilities else None
    return Evaluation(
        rows=len(actual),
        accuracy=float(metrics.accuracy_score(actual, predicted)),
        balanced_accuracy=float(recall[support > 0].mean()),
        classes=classes,
        confusion=metrics.confusion_matrix(actual, predicted, labels=class_indices).tolist(),
        precision=precision.tolist(),
        recall=recall.tolist(),
        f1=f1.tolist(),
        roc_auc=float(np.mean(areas)) if areas else None,
        log_loss=None if log_loss is None else float(log_loss),
        positive=positive,
    )
