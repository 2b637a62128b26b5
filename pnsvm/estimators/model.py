"""A trained classifier together with the encoding of its training data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.validation import is_number, validate_vector
from pnsvm.errors import InputError
from pnsvm.estimators.base_model import BaseModel, unscale_weights, warn_notes
from pnsvm.estimators.hyperplane import Hyperplane, MultiClass
from pnsvm.estimators.metrics import Evaluation, compute_metrics
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.probabilities import Calibration
from pnsvm.estimators.selection_record import SelectionRecord
from pnsvm.io.column_constraints import ConstraintRecord
from pnsvm.io.dataset import Dataset
from pnsvm.io.normalization import MISSING_MARKERS, fold_case
from pnsvm.io.positive_class import find_class_indices, find_positive_index
from pnsvm.text import format_truncated_list

UNLABELLED = -1
MAX_UNSEEN_LABELS = 200  # more indicate the wrong label column, and would make the confusion matrix very large


@dataclass(repr=False)
class Model(BaseModel):
    """A trained classifier that reads new data as it read its training data.

    `fit_model` and `load_model` make one. Its methods take a path, a pandas or polars DataFrame, a `Dataset`, or
    an array with the training columns in order. Messages about missing and unseen values are appended to a
    Dataset's notes, and are warnings otherwise.

    Attributes
    ----------
    encoding : Encoding
        The training columns and their types, and how they become scaled features.
    classes : numpy.ndarray
        The labels, sorted.
    planes : list of Hyperplane
        One for each class, or for each pair of classes: (0, 1), (0, 2), ..., (1, 2), ...
    p : float
        The margin's norm.
    notes : list of str
        Messages from training.
    multi_class : {"ovo", "ovr"}
        Whether the hyperplanes are one-vs-one or one-vs-rest.
    calibration : Calibration or None
        The map from scores to probabilities, if the model was fitted with them.
    positive : bool, int, float, str or None
        The positive class, which thresholds and `evaluate` refer to. None if there are more than two classes.
    selection : SelectionRecord or None
        What ``nu="auto"`` chose. None if ν or C was given.
    support_vectors : SupportVectors or None
        With a kernel, its parameters and the scaled rows that the hyperplanes' coefficients belong to.
    constraints : list of ConstraintRecord
        Each constraint's `kind` and `name`, and whether it `binds`.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> model = pnsvm.fit_model(pd.DataFrame({"size": [1, 2, 8, 9], "sold": ["no", "no", "yes", "yes"]}))
    >>> model.predict(pd.DataFrame({"size": [0, 7]})).tolist()
    ['no', 'yes']
    """

    classes: Any
    planes: list[Hyperplane]
    p: float
    notes: list[str] = field(default_factory=list)
    multi_class: MultiClass = "ovo"
    calibration: Calibration | None = None
    positive: Any = None
    selection: SelectionRecord | None = None
    support_vectors: SupportVectors | None = None
    constraints: list[ConstraintRecord] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.positive is None and len(self.classes) == 2:
            self.positive = self.classes.tolist()[1]

    def predict(self, data: Any, threshold: float | None = None, positive: Any = None) -> Any:
        """Return each row's class.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows. They need not have the label column.
        threshold : float, optional
            For two classes with probabilities: predict `positive` wherever its probability is at least this.
        positive : optional
            The class that `threshold` applies to. By default, the model's `positive`.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            Values from `classes`.
        """
        if threshold is None and positive is not None:
            raise InputError("`positive` names the class that `threshold` applies to. Set both.")
        dataset = self._to_dataset(data)
        indices = self._predict_indices(self._encode(dataset, self.support_vectors), threshold, positive)
        warn_notes(dataset, data)
        return self.classes[indices]

    def decision_function(self, data: Any) -> Any:
        """Return each row's score.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows. They need not have the label column.

        Returns
        -------
        numpy.ndarray of shape (rows,) or (rows, classes)
            For two classes, the score, which is positive for `classes[1]`. For more, each class's score or its votes.
        """
        dataset = self._to_dataset(data)
        scores = self._predictor.compute_class_scores(self._encode(dataset, self.support_vectors))
        warn_notes(dataset, data)
        return scores

    def predict_proba(self, data: Any) -> Floats:
        """Return each row's probability of each class. The most probable class can differ from that of `predict`.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows. They need not have the label column.

        Returns
        -------
        numpy.ndarray of shape (rows, classes)

        Raises
        ------
        InputError
            If the model was fitted without probabilities.
        """
        dataset = self._to_dataset(data)
        probabilities = self._compute_probabilities(self._encode(dataset, self.support_vectors))
        warn_notes(dataset, data)
        return probabilities

    def evaluate(self, dataset: Any, threshold: float | None = None, positive: Any = None) -> Evaluation:
        """Compare the predictions with the data's labels. Rows without a label are skipped, with a note.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame
            It must have the label column.
        threshold : float, optional
            As for `predict`.
        positive : optional
            The class to report as positive, and that `threshold` applies to. By default, the model's `positive`.

        Returns
        -------
        Evaluation
            With `rows`, `accuracy`, `balanced_accuracy`, `classes` and `confusion`; each class's `precision`,
            `recall` and `f1`; `roc_auc`; `positive`; and `log_loss` if the model has probabilities.

        Raises
        ------
        InputError
            If the data has no labels, or none of them is one of the model's classes.
        """
        data = self._to_labelled_dataset(dataset)
        classes, actual = _match_labels(data, self.classes.tolist())
        X = self._encode(data, self.support_vectors)
        warn_notes(data, dataset)
        has_probabilities = self.calibration is not None
        scores = self._compute_probabilities(X) if has_probabilities else self._predictor.compute_class_scores(X)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        predicted = self._predict_indices(X, threshold, positive)
        if positive is not None:
            positive = classes[find_positive_index(positive, self.classes.tolist())]
        rows = actual != UNLABELLED
        positive = self.positive if positive is None else positive
        return compute_metrics(classes, actual[rows], predicted[rows], scores[rows], has_probabilities, positive)

    def _compute_probabilities(self, X: Array) -> Floats:
        if self.calibration is None:
            raise InputError("The model has no probabilities. Fit it again with `probability=True`.")
        return self._predictor.compute_probabilities(X, self.calibration)

    def _predict_indices(self, X: Array, threshold: float | None, positive: Any) -> Indices:
        if threshold is None:
            return self._predictor.predict_class_indices(X)
        if not (is_number(threshold) and 0 <= threshold <= 1):
            raise InputError(f"`threshold` must be a probability, from 0 to 1; got {threshold!r}.")
        if len(self.classes) > 2:
            raise InputError(f"`threshold` needs two classes, and the model has {len(self.classes)}. Omit it.")
        index = find_positive_index(self.positive if positive is None else positive, self.classes.tolist())
        return np.where(self._compute_probabilities(X)[:, index] >= threshold, index, 1 - index)

    @cached_property
    def _predictor(self) -> Predictor:
        if self.support_vectors is None:
            return create_unscaled_predictor(self)
        return Predictor.from_hyperplanes(self.planes, len(self.classes), self.multi_class, self.support_vectors)


def create_unscaled_predictor(model: Model) -> Predictor:
    """Return a predictor for unscaled features."""
    predictor = Predictor.from_hyperplanes(model.planes, len(model.classes), model.multi_class)
    coef, intercept = unscale_weights(model.encoding, predictor.coef, predictor.intercept)
    return predictor._replace(coef=coef, intercept=intercept)


def _match_labels(dataset: Dataset, classes: list[Any]) -> tuple[list[Any], Indices]:
    """Return the model's classes followed by any other labels, and each row's index in that list."""
    distinct, codes = np.unique(validate_vector("y", dataset.labels, dataset.rows), return_inverse=True)
    labels = distinct.tolist()
    indices = dict(zip(labels, find_class_indices(labels, classes), strict=True))
    unmatched = [label for label in labels if indices[label] is None]
    unseen = [label for label in unmatched if fold_case(str(label)) not in MISSING_MARKERS]
    if len(unmatched) == len(labels) or len(unseen) > max(len(classes), MAX_UNSEEN_LABELS):
        raise InputError(
            f"The labels {format_truncated_list(unseen or labels)} are not the model's classes, "
            f"{format_truncated_list(classes)}."
        )
    if unseen:
        dataset.notes.append(f"The model has no class {format_truncated_list(unseen)}, so those rows count as errors.")
    indices |= {label: index for index, label in enumerate(unseen, len(classes))}
    actual = np.array([UNLABELLED if index is None else index for index in indices.values()])[codes]
    if unlabelled_count := np.count_nonzero(actual == UNLABELLED):
        dataset.notes.append(f"Skipped {unlabelled_count:,} row(s) without a label.")
    return classes + unseen, actual
