"""A trained regressor together with the encoding of its training data."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.validation import validate_vector
from pnsvm.errors import InputError
from pnsvm.estimators.base_model import BaseModel, warn_notes
from pnsvm.io.column_constraints import ConstraintRecord
from pnsvm.io.dataset import Dataset
from pnsvm.io.options import Task
from pnsvm.regression.regressor import FittedRegressor


@dataclass(frozen=True)
class RegressionEvaluation:
    """The errors are in the target's units. `r2` is None if the target is constant."""

    rows: int
    mean_absolute_error: float
    median_absolute_error: float
    root_mean_squared_error: float
    r2: float | None


@dataclass(repr=False)
class RegressionModel(BaseModel):
    """A trained regressor that reads new data as it read its training data.

    `fit_model` with ``task="regression"`` and `load_model` make one. Its methods take the same data as `Model`'s.

    Attributes
    ----------
    encoding : Encoding
        The training columns and their types, and how they become scaled features.
    regressor : FittedRegressor
        The `coef` and `intercept` for the scaled features; `p`, `nu`, `C` and `epsilon`; and the certified `gap`.
    notes : list of str
        Messages from training.
    constraints : list of ConstraintRecord
        As for `Model`.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> frame = pd.DataFrame({"size": [1, 2, 3, 4], "price": [15, 25, 35, 45]})
    >>> pnsvm.fit_model(frame, task="regression").predict(pd.DataFrame({"size": [7]})).round(3)
    array([75.])
    """

    task: ClassVar[Task] = "regression"
    regressor: FittedRegressor
    notes: list[str] = field(default_factory=list)
    constraints: list[ConstraintRecord] = field(default_factory=list)

    def predict(self, data: Any) -> Floats:
        """Return each row's predicted target.

        Parameters
        ----------
        data : Dataset, path, DataFrame or array
            The rows. They need not have the label column.

        Returns
        -------
        numpy.ndarray of shape (rows,)
        """
        dataset = self._to_dataset(data)
        predictions = self._compute_predictions(dataset)
        warn_notes(dataset, data)
        return predictions

    def evaluate(self, dataset: Any) -> RegressionEvaluation:
        """Compare the predictions with the data's targets. Rows without a target are skipped, with a note.

        Parameters
        ----------
        dataset : Dataset, path or DataFrame
            It must have the label column.

        Returns
        -------
        RegressionEvaluation
            With `rows`, `mean_absolute_error`, `median_absolute_error`, `root_mean_squared_error` and `r2`.

        Raises
        ------
        InputError
            If the data has no numeric targets.
        """
        data = self._to_labelled_dataset(dataset)
        targets = validate_vector("y", data.labels, data.rows)
        if targets.dtype.kind not in "biuf" or not np.isfinite(targets).any():
            raise InputError("The label column must contain only numbers. Correct it, or set another with `label`.")
        is_present = np.isfinite(targets)
        if missing_count := np.count_nonzero(~is_present):
            data.notes.append(f"Skipped {missing_count:,} row(s) without a label.")
        errors = np.abs(self._compute_predictions(data) - targets)[is_present]
        warn_notes(data, dataset)
        mean_square = float(np.mean(errors**2))
        variance = float(np.var(targets[is_present], dtype=np.float64))
        r2 = 1 - mean_square / variance if variance else None
        return RegressionEvaluation(len(errors), float(errors.mean()), float(np.median(errors)), mean_square**0.5, r2)

    def _compute_predictions(self, dataset: Dataset) -> Floats:
        regressor = self.regressor
        return self._compute_scores(dataset, regressor.coef, regressor.intercept, regressor.support_vectors)
