"""Detect id columns, which identify training rows and do not generalize to new ones."""

import re
from typing import Any

import numpy as np

from pnsvm.errors import InputError
from pnsvm.io.dataset import Dataset
from pnsvm.io.layout import MISSING_CATEGORY

MIN_DISTINCT_FRACTION = 0.9  # of the non-missing cells; below 1 so that a few duplicate rows do not hide an id
# Few distinct values can be real categories in a small file. These counts give a note and an error.
MIN_NOTED_COUNT = 5
MIN_REJECTED_COUNT = 21
ID_NAME = re.compile(r"(?i:^|[\W_])(?i:id)$|[a-z](Id|ID)$")


def check_id_columns(dataset: Dataset) -> None:
    """Reject a text column of ids, and add a note for each column that may be one."""
    for name in dataset.columns:
        column_type, values = dataset.layout.get_type(name), dataset.column(name)
        if column_type.kind == "category" and not column_type.is_explicit:
            distinct_count = len(set(column_type.categories) - {MISSING_CATEGORY})
            present_count = len(values) - values.tolist().count(None)
            is_id = distinct_count >= max(MIN_NOTED_COUNT, MIN_DISTINCT_FRACTION * present_count)
            if is_id and distinct_count >= MIN_REJECTED_COUNT:
                raise InputError(
                    f"Column {name!r} has {distinct_count:,} distinct values in {present_count:,} non-empty cells, so "
                    "it is a name or id. Exclude it with `ignore`, or list it in `text` or `categorical` to use it."
                )
        else:
            is_id = column_type.kind == "number" and _is_numeric_id(name, values)
        if is_id:
            dataset.notes.append(f"Column {name!r} looks like an id, but is used as a feature. `ignore` excludes it.")


def _is_numeric_id(name: str, values: Any) -> bool:
    """Return whether the values are row numbers, or mostly distinct numbers under a name such as customer_id."""
    if ID_NAME.search(name):
        present = values[~np.isnan(values)]
        return len(np.unique(present)) >= max(MIN_NOTED_COUNT, MIN_DISTINCT_FRACTION * len(present))
    return len(values) >= MIN_REJECTED_COUNT and bool((np.diff(values) == 1).all())
