"""A trained outlier detector together with the encoding of its training data."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.errors import InputError
from pnsvm.estimators.base_model import BaseModel, warn_notes
from pnsvm.estimators.hyperplane import Hyperplane
from pnsvm.io.options import Task
from pnsvm.io.positive_class import find_positive_index


@dataclass(frozen=True)
class OutlierEvaluation:
    """`roc_auc` ranks the rows whose label is `outlier_label`. Both are None unless the data has two labels."""

    rows: int
    outlier_fraction: float
    outlier_label: Any = None
    roc_auc: float | None = None


@dataclass(repr=False)
class OneClassModel(BaseModel):
    """A trained outlier detector that reads new data as it read its training data.

    `fit_model` with ``task="one-class"`` and `load_model` make one. Its methods take the same data as `Model`'s.

    Attributes
    ----------
    encoding : Encoding
        The training columns and their types, and how they become scaled features.
    hyperplane : Hyperplane
        The `coef` and `intercept`, with `nu` and the certified `margin` and `gap`.
    support_vectors : SupportVectors or None
        With a kernel, its parameters and the scaled rows that `coef` belongs to.
    notes : list of str
        Messages from training.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> model = pnsvm.fit_model(pd.DataFrame({"size": [1, 2, 3, 4]}), task="one-class")
    >>> model.predict(pd.DataFrame({"size": [1, 50]})).tolist()
    [1, -1]
    """

    task: ClassVar[Task] = "one-class"
    hyperplane: Hyperplane
    support_vectors: SupportVectors | None
    notes: list[str] = field(default_factory=list)

    def decision_function(self, data: Any) -> Floats:
        """Return each row's score, which is negative for an outlier.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows.

        Returns
        -------
        numpy.ndarray of shape (rows,)
        """
        dataset = self._to_dataset(data)
        scores = self._compute_scores(dataset, self.hyperplane.coef, self.hyperplane.intercept, self.support_vectors)
        warn_notes(dataset, data)
        return scores

    def predict(self, data: Any) -> Any:
        """Return 1 for each inlier and -1 for each outlier.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows.

        Returns
        -------
        numpy.ndarray of int, of shape (rows,)
        """
        return np.where(self.decision_function(data) < 0, -1, 1)

    def evaluate(self, dataset: Any, positive: Any = None) -> OutlierEvaluation:
        """Count the outliers and, if the data has a label with two values, measure how well the scores rank them.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame
            The rows.
        positive : optional
            The label of the outliers. By default, the rarer one.

        Returns
        -------
        OutlierEvaluation
            With `rows`, `outlier_fraction`, `outlier_label` and `roc_auc`.
        """
        from sklearn.metrics import roc_auc_score  # slow to import

        data = self._to_dataset(dataset)
        scores = self.decision_function(data)
        warn_notes(data, dataset)
        fraction = float(np.mean(scores < 0))
        labels, counts = np.unique([] if data.y is None else data.y, return_counts=True)
        if len(labels) != 2:
            if positive is not None:
                raise InputError(f"`positive` needs a label column with two values, and the data has {len(labels)}.")
            return OutlierEvaluation(len(scores), fraction)
        label = labels[counts.argmin() if positive is None else find_positive_index(positive, labels.tolist())]
        return OutlierEvaluation(len(scores), fraction, label.item(), float(roc_auc_score(data.y == label, -scores)))
