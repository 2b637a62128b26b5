"""From labels to class indices."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.errors import InputError

MAX_CLASSES = 10_000
MAX_PAIRED_CLASSES = 200  # one-vs-one needs a hyperplane for each pair


def encode_labels(y: Any, weights: Floats | None) -> tuple[Any, Indices]:
    """Return the sorted classes that have positive weight, and each row's index in them, or -1 if it has none."""
    try:
        classes = np.unique(y if weights is None else y[weights > 0])
    except TypeError:
        raise InputError("The labels must have one type and no missing values. Correct or remove those rows.") from None
    if (classes != classes).any():
        raise InputError("Some labels are NaN. Correct or remove those rows.")
    if len(classes) < 2:
        raise InputError(f"The labels hold only one class, {classes.tolist()[0]!r}. A classifier needs at least two.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Check the label column "
            "or, to predict a number, use `NuSVMRegressor` or `task='regression'`."
        )
    if weights is None:
        return classes, (y == classes[1]).astype(np.intp) if len(classes) == 2 else np.searchsorted(classes, y)
    indices = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    return classes, np.where(classes[indices] == y, indices, -1)


def compute_balanced_weights(class_indices: Indices, weights: Floats | None) -> Floats:
    """Return the weights, scaled so that each class has the same total."""
    weights = np.ones(len(class_indices)) if weights is None else weights
    has_class = class_indices >= 0
    totals = np.bincount(class_indices[has_class], weights[has_class])
    return np.asarray(weights * (totals.mean() / totals)[class_indices])
