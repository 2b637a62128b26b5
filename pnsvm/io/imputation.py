"""Replace missing numbers with their column's training median."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.errors import InputError
from pnsvm.io.layout import Layout
from pnsvm.text import format_truncated_list


def compute_median(values: Any) -> float:
    """Return the median of the values that are not NaN, or 0 if there are none."""
    present = values[~np.isnan(values)]
    return float(np.median(present)) if len(present) else 0.0


def impute_in_place(X: Floats, layout: Layout) -> Indices:
    """Replace each NaN in the numeric columns X, and return the count for each column."""
    is_missing = np.isnan(X)
    if not is_missing.any():
        return np.zeros(X.shape[1], dtype=np.intp)
    names = layout.numeric_columns
    if not layout.imputed_values:
        _reject_incomplete_rows(is_missing, names)
    np.copyto(X, [layout.imputed_values.get(name, 0.0) for name in names], where=is_missing)
    return np.asarray(is_missing.sum(axis=0))


def _reject_incomplete_rows(is_missing: Any, names: list[str]) -> None:
    """A saved estimator has no medians. Empty rows are still scored, as zeros, to keep the output aligned."""
    missing_counts = is_missing[~is_missing.all(axis=1)].sum(axis=0)
    if missing_counts.any():
        raise InputError(
            f"Column {names[missing_counts.argmax()]!r} has missing cells, and this model was trained on an array, "
            "so it has no value to impute. Fill in the missing values."
        )


def format_imputation_notes(layout: Layout, missing_counts: Indices) -> list[str]:
    if not missing_counts.any():
        return []
    names = [name for name, count in zip(layout.numeric_columns, missing_counts, strict=True) if count]
    value = "the training median" if layout.imputed_values else "0"
    return [f"Filled {missing_counts.sum():,} missing cell(s) with {value}, in: {format_truncated_list(names)}."]
