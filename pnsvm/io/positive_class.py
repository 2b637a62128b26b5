"""Select the positive class of a binary model, and match labels to classes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.errors import InputError
from pnsvm.io.normalization import CategoryIndex
from pnsvm.text import format_truncated_list

POSITIVE_LABELS = ("1", "+1", "1.0", "true", "yes")


def select_positive_class(
    classes: Any, class_indices: Indices, weights: Floats | None = None, positive: Any = None
) -> Any:
    """Return the positive class as an element of `classes.tolist()`, or None if there are more than two classes.

    It is `positive` if given; otherwise the label 1, true or yes; otherwise the class with less total weight, or
    `classes[1]` on a tie. `class_indices` has each row's index in `classes`, or -1 for a row that has no class.
    """
    labels = classes.tolist()
    if positive is not None:
        return labels[find_positive_index(positive, labels)]
    if len(labels) != 2:
        return None
    conventional = [label for label in labels if str(label).lower() in POSITIVE_LABELS]
    if len(conventional) == 1:
        return conventional[0]
    totals = np.bincount(class_indices + 1, weights, minlength=3)[1:]
    return labels[int(totals[1] <= totals[0])]


def find_positive_index(positive: Any, classes: list[Any]) -> int:
    """Return the index in `classes` of the class that a caller named as positive."""
    if len(classes) != 2:
        raise InputError(f"`positive` requires two classes, but there are {len(classes)}. Omit it.")
    (index,) = find_class_indices([positive], classes)
    if index is None:
        raise InputError(f"`positive` must be one of the classes, {format_truncated_list(classes)}; got {positive!r}.")
    return index


def find_class_indices(labels: Iterable[Any], classes: list[Any]) -> list[int | None]:
    """Match each label by exact text, then ignoring case, then by numeric value. None means no match."""
    lookup = CategoryIndex(map(str, classes))
    class_numbers = [_parse_float(label) for label in classes]

    def find_index(label: Any) -> int | None:
        if (index := lookup.find_index(str(label))) >= 0:
            return index
        number = _parse_float(label)
        return class_numbers.index(number) if number is not None and class_numbers.count(number) == 1 else None

    return [find_index(label) for label in labels]


def _parse_float(label: Any) -> float | None:
    try:
        return float(label)
    except TypeError, ValueError:
        return None
