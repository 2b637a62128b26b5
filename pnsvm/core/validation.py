"""Validation and conversion of user input."""

import math
from numbers import Real
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from pnsvm.core.arrays import Array, Floats, is_device_array, to_host
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.blocked import MASKED_ARRAY_MESSAGE
from pnsvm.core.operators.factory import is_dask
from pnsvm.errors import InputError, NuRangeError

Nu = float | Literal["hard"]

MAX_COLUMNS = 100_000_000  # w is a dense vector
MIN_MAGNITUDE = 1e-100  # squares of the data must not underflow
MAX_MAGNITUDE = 1e100  # sums of squares must not overflow


def is_number(value: object) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)


def validate_p(p: Any) -> float:
    if isinstance(p, str) and p.lower() in ("inf", "infinity"):
        return math.inf
    if not is_number(p) or not p >= 1:
        raise InputError(f"p must be a number from 1 to inf, not {p!r}.")
    return float(p)


def validate_nu(nu: Any, nu_max: float) -> Nu:
    if isinstance(nu, str) and nu == "hard":
        return "hard"
    if isinstance(nu, str) and nu == "auto":
        raise InputError('Problem does not accept nu="auto". Pass the equivalent nu=pnsvm.choose_nu(X, y).')
    if not is_number(nu) or not nu > 0:
        raise InputError(f'nu must be a number with 0 < nu <= {nu_max:.6g}, or "hard"; not {nu!r}.')
    if nu > nu_max * (1 + 1e-12):
        reason = ", twice the smaller class's fraction of the rows" if nu_max < 1 else ""
        raise NuRangeError(
            f'nu={nu:g} is too large: it can be at most {nu_max:.6g}{reason}. Use a smaller nu, or nu="auto".'
        )
    return min(float(nu), nu_max)


def validate_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def validate_positive(name: str, value: Any, below: float = math.inf) -> float:
    if not is_number(value) or not 0 < value < below:
        limit = f" below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a positive number{limit}, not {value!r}.")
    return float(value)


def validate_array(X: Any) -> Array:
    """Return X as a two-dimensional real array of the same library. Dense data is not copied."""
    if hasattr(X, "__dask_graph__") and hasattr(X, "dims"):  # an xarray wrapper of a NumPy or Dask array
        X = getattr(X, "data", X)
    if is_dask(X):
        X = _convert_dask_frame(X) if hasattr(X, "to_dask_array") else X
        X = X[:].compute_chunk_sizes() if np.isnan(X.shape).any() else X
    elif np.ma.is_masked(X):
        raise InputError(MASKED_ARRAY_MESSAGE)
    elif not (sp.issparse(X) or is_device_array(X) or isinstance(X, np.memmap)):
        try:
            X = np.asarray(X)
            X = X if X.dtype.kind in "biufcmM" else X.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"X must be a numeric array with rows of equal length: {error}.") from None
    if getattr(X.dtype, "kind", "f") not in "biuf":
        raise InputError(f"X must contain real numbers, not {X.dtype}. Convert it first.")
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X must have shape (rows, columns), with at least one of each; it has {X.shape}.")
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {X.shape[1]:,} columns and the limit is {MAX_COLUMNS:,}. Drop the all-zero columns.")
    if sp.issparse(X):
        is_canonical = getattr(X, "format", "") == "csr" and X.has_canonical_format
        X = sp.csr_array(X, dtype=np.float64, copy=not is_canonical)
        if not is_canonical:
            X.sum_duplicates()
    return X


def _convert_dask_frame(frame: Any) -> Array:
    """Boolean and nullable columns become float64, in which a missing value is NaN."""
    try:
        is_numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)
    except AttributeError, TypeError:  # a series, which the check of the shape rejects
        is_numeric = False
    return (frame.astype(np.float64) if is_numeric else frame).to_dask_array(lengths=True)


def validate_column_norms(matrix: Matrix, row_mask: Floats | None) -> Floats:
    """Return each column's 2-norm over the rows where `row_mask` is 1. Raises InputError for NaN or infinity."""
    with np.errstate(all="ignore"):
        norms: Floats = np.sqrt(matrix.compute_column_squares(row_mask))
        if not norms.max() < MAX_MAGNITUDE:
            column = int(np.argmin(norms < MAX_MAGNITUDE))
            has_nan = np.isnan(matrix.compute_column_squares()[column])
            cause = "NaN" if has_nan else f"infinity or values beyond {MAX_MAGNITUDE:g}"
            raise InputError(f"X contains {cause} in column {column}. Impute those values or remove their rows.")
        if norms.max() < MIN_MAGNITUDE:
            sums = matrix.matvec(np.sqrt(np.arange(2.0, len(norms) + 2)))
            if (sums if row_mask is None else sums * row_mask).any():
                raise InputError(
                    f"All entries of X are below {MIN_MAGNITUDE:g} in magnitude. Multiply X by a constant."
                )
    return norms


def validate_vector(name: str, values: Any, length: int) -> NDArray[Any]:
    try:
        vector = np.asarray(to_host(values))
    except ValueError:
        raise InputError(f"{name} must be one-dimensional, with one value for each row of X.") from None
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(f"X has {length} rows but {name} has shape {vector.shape}. Give one value for each row.")
    return vector.reshape(length)


def validate_labels(y: Any, row_count: int) -> tuple[Floats, tuple[Any, ...]]:
    """Return the labels as ±1, and the one or two sorted classes, of which the last is positive."""
    labels = validate_vector("y", y, row_count)
    try:
        is_first = labels == labels[0]
        other_index = int(np.argmin(is_first))
        if not (is_first | (labels == labels[other_index])).all():
            if (labels != labels).any():
                raise TypeError
            raise InputError(
                f"y has {len(np.unique(labels))} classes, but Problem supports at most two. "
                "Select the rows of two classes, or use NuSVMClassifier for multiclass data."
            )
        classes = sorted(set(labels[[0, other_index]].tolist()))
    except TypeError:
        raise InputError("y must contain labels of one type, without missing values (NaN or None).") from None
    signs = is_first * 2.0 - 1.0
    return (signs if labels[0] == classes[-1] else -signs), tuple(classes)


def validate_weights(sample_weight: Any, row_count: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = validate_vector("sample_weight", sample_weight, row_count).astype(np.float64)
    except InputError:
        raise
    except TypeError, ValueError:
        raise InputError("sample_weight must be numeric.") from None
    if not (weights.min() >= 0 and weights.sum() < math.inf):
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights
