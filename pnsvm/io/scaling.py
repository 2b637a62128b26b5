"""Fit the per-feature transformation value * factor + offset."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, is_device_array, scale_columns, to_host
from pnsvm.core.operators.factory import is_dask
from pnsvm.core.validation import validate_array
from pnsvm.errors import InputError

SCALINGS = ("auto", "none", "standard", "minmax", "maxabs")
MAX_LOADED_ENTRIES = 1 << 27  # 1 GB of float64
CONSTANT_TOLERANCE = 1e-14  # a smaller relative spread is rounding error, which scaling must not amplify


class Scaling(NamedTuple):
    factor: Floats
    offset: Floats

    def apply(self, X: Array) -> Array:
        scaled = scale_columns(X, self.factor)
        if not self.offset.any():
            return scaled
        if sp.issparse(X):  # only a table's numeric columns have offsets, and those columns are already dense
            return scaled + sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(self.offset[None])
        return scaled + self.offset


def load_into_memory(X: Array) -> Array:
    if not (is_dask(X) or isinstance(X, np.memmap)):
        return X
    if X.size > MAX_LOADED_ENTRIES:
        raise InputError("`scale` and `tfidf` would load over 1 GB from disk. Transform the data before saving it.")
    return np.asarray(X)


def fit_scaling(X: Array, method: str, weights: Floats | None) -> Scaling:
    """Sparse data gets no offset, which would make it dense. With an intercept, offsets do not change the model."""
    X, weights = _drop_zero_weight_rows(load_into_memory(X), weights)
    minimum, maximum = _compute_column_range(X)
    magnitude = np.maximum(np.abs(minimum), np.abs(maximum))
    if method == "maxabs":
        center, spread = np.zeros_like(magnitude), magnitude
    elif method == "minmax":
        center, spread = (maximum + minimum) / 2, (maximum - minimum) / 2
    else:
        center, spread = _compute_mean_and_std(X, weights)
    factor = 1 / np.where(spread > CONSTANT_TOLERANCE * magnitude, spread, 1.0)
    return Scaling(factor, np.zeros_like(factor) if sp.issparse(X) else -center * factor)


def fit_auto_scaling(X: Array, numeric_count: int, weights: Floats | None, shift: bool) -> Scaling | None:
    """Standardize the first `numeric_count` columns, except binary ones. Return None if no column is scaled."""
    must_not_be_copied = isinstance(X, np.memmap) or is_dask(X) or is_device_array(X)
    if numeric_count == 0 or must_not_be_copied:
        return None
    block = X[:, :numeric_count].toarray() if sp.issparse(X) else X[:, :numeric_count]
    block, weights = _drop_zero_weight_rows(block, weights)
    is_scaled = ((block != 0) & (block != 1)).any(axis=0)
    if not is_scaled.any():
        return None
    standard = fit_scaling(block, "standard", weights)
    factor, offset = np.ones(X.shape[1]), np.zeros(X.shape[1])
    factor[:numeric_count] = np.where(is_scaled, standard.factor, 1.0)
    offset[:numeric_count] = np.where(is_scaled & shift, standard.offset, 0.0)
    return Scaling(factor, offset)


def _drop_zero_weight_rows(X: Array, weights: Floats | None) -> tuple[Array, Floats | None]:
    X = validate_array(X)
    if weights is None or weights.all():
        return X, weights
    rows = np.flatnonzero(weights)
    return X[rows], weights[rows]


def _compute_column_range(X: Array) -> tuple[Floats, Floats]:
    minimum, maximum = (
        np.asarray(to_host(bound.toarray() if sp.issparse(bound) else bound), dtype=np.float64).ravel()
        for bound in (X.min(axis=0), X.max(axis=0))
    )
    if not np.isfinite([minimum, maximum]).all():
        raise InputError("The data contains NaN or infinity. Fill those cells or remove their rows.")
    return minimum, maximum


def _compute_mean_and_std(X: Array, weights: Floats | None) -> tuple[Floats, Floats]:
    row_count, column_count = X.shape
    normalized_weights = np.full(row_count, 1 / row_count) if weights is None else weights / weights.sum()
    mean = normalized_weights @ X
    with np.errstate(over="ignore"):
        if sp.issparse(X):
            entry_weights = np.repeat(normalized_weights, np.diff(X.indptr))
            squares = np.bincount(X.indices, entry_weights * (X.data - mean[X.indices]) ** 2, column_count)
            zero_weights = 1 - np.bincount(X.indices, entry_weights, column_count)
            has_zeros = np.bincount(X.indices, minlength=column_count) < row_count
            variance = squares + has_zeros * zero_weights.clip(0) * mean**2
        else:
            deviations = X - mean
            mean_error = normalized_weights @ deviations
            variance = normalized_weights @ deviations**2 - mean_error**2
    if not np.isfinite(variance).all():
        raise InputError("The variance of a column overflows float64. Divide that column by a constant.")
    return np.asarray(mean), np.sqrt(np.asarray(variance).clip(0))
