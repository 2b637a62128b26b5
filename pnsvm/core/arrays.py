"""Operations that differ between NumPy arrays, SciPy sparse arrays and device arrays."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Array = Any  # two-dimensional: NumPy, SciPy CSR, or any library that follows the array API standard


def is_device_array(array: Array) -> bool:
    return not isinstance(array, np.ndarray) and hasattr(array, "__dlpack__") and get_namespace(array) is not None


def get_namespace(array: Array) -> Any:
    """Return the array API namespace of `array`, or None. For CuPy it is the top-level module."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    return sys.modules["cupy"] if type(array).__module__.startswith("cupy") else None


def to_device(array: Array, values: NDArray[Any]) -> Any:
    """Copy the host array `values` to the device of `array`."""
    if not is_device_array(array):
        return values
    xp = get_namespace(array)
    if hasattr(array, "to_device"):
        return xp.asarray(values, device=array.device)
    with array.device:  # CuPy puts a new array on the current device
        return xp.asarray(values)


def to_host(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    return np.from_dlpack(array, device="cpu").copy() if is_device_array(array) else array


def take(array: Array, indices: Indices, axis: int = 0) -> Array:
    # ndarray.take is faster than indexing, but it first copies a non-contiguous array in full.
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        return array.take(indices, axis)
    if is_device_array(array):
        return get_namespace(array).take(array, to_device(array, indices), axis=axis)
    return array[:, indices] if axis else array[indices]


def append(array: Array, extra: Array, axis: int = 0) -> Array:
    if sp.issparse(array):
        return (sp.hstack if axis else sp.vstack)([array, sp.csr_array(extra)], format="csr")
    extra = extra.toarray() if sp.issparse(extra) else extra
    return get_namespace(array).concat([array, to_device(array, extra)], axis=axis)


def scale_columns(array: Array, factor: float | Floats) -> Array:
    if sp.issparse(array):
        return replace_values(array, array.data * (factor if isinstance(factor, float) else factor[array.indices]))
    return array * (factor if isinstance(factor, float) else to_device(array, factor))


def replace_values(pattern: Array, values: Floats) -> Array:
    """Return a CSR array with the sparsity structure of `pattern` and the given `values`."""
    return sp.csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def convert_to_csr(array: NDArray[Any], index_dtype: Any) -> Array:
    """Return a dense array as float64 CSR. This is several times faster than SciPy's constructor."""
    rows, columns = np.divmod(np.flatnonzero(array != 0), array.shape[1])
    indptr = rows.searchsorted(np.arange(len(array) + 1)).astype(index_dtype)
    return sp.csr_array((array[rows, columns].astype(np.float64), columns.astype(index_dtype), indptr), array.shape)


def as_readonly[ArrayType](array: ArrayType) -> ArrayType:
    """Return a read-only view, so that a backend cannot modify the data used to certify its solution."""
    view: Any = array
    if isinstance(view, np.ndarray):
        if view.flags.writeable:
            view = view.view()
            view.setflags(write=False)
    elif sp.issparse(view):
        view = replace_values(view, as_readonly(view.data))
    return view  # type: ignore[no-any-return]


def select_smallest(values: Floats, count: int) -> Indices:
    """Return the indices of the `count` smallest values, excluding +∞."""
    indices = values.argpartition(count)[:count] if count < len(values) else np.arange(len(values))
    return indices[values[indices] < np.inf]


def compute_positive_median(values: Floats) -> float:
    """Return the lower median of the positive values, or 1 if there are none."""
    positive = values[values > 0]
    middle = (len(positive) - 1) // 2
    return float(np.partition(positive, middle)[middle]) if len(positive) else 1.0
