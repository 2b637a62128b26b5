"""Selection of the `Matrix` class for an array, and of the center that keeps its products accurate."""

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import (
    Array,
    Floats,
    Indices,
    convert_to_csr,
    get_namespace,
    is_device_array,
    replace_values,
    to_device,
    to_host,
)
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.blocked import BlockedMatrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.errors import InputError

MAX_COPY_ENTRIES = 1 << 23  # up to 64 MB, one converted copy is better than converting in every pass
SAMPLE_ROW_COUNT = 32  # enough to detect a large offset
MAX_COMPRESSED_DENSITY = 0.12  # up to here, sparse products are faster than dense ones
MIN_COMPRESSED_ENTRIES = 100_000  # with fewer, or with fewer columns than the next, the storage hardly matters
MIN_COMPRESSED_COLUMNS = 50
CENTERING_THRESHOLD = 8  # a column is centered if its mean is this many standard deviations from zero


def is_dask(array: object) -> bool:
    """Test for a Dask array or frame. Other containers, such as xarray's, implement the same protocol."""
    return hasattr(array, "__dask_graph__") and type(array).__module__.startswith("dask")


def create_matrix(array: Array, center: Floats | None = None) -> Matrix:
    """Return the matrix `array - center`. For a sparse array, `center` may be nonzero only in dense columns."""
    if is_dask(array):
        from pnsvm.core.operators.distributed import DistributedMatrix

        return DistributedMatrix(array, center)
    if sp.issparse(array):
        if center is not None:
            array = replace_values(array, array.data - center[array.indices])
        return InMemoryMatrix(array)
    if is_device_array(array):
        xp = get_namespace(array)
        array = xp.astype(array, xp.float64, copy=False)
        if array.dtype != xp.float64:
            raise InputError("X must support float64, which its array library has disabled. Pass a NumPy array.")
        return InMemoryMatrix(array if center is None else array - to_device(array, center))
    blocked = BlockedMatrix(array, center)
    is_usable_without_copy = center is None and array.dtype == np.float64 and array.flags.forc
    if blocked.streamed or (array.size > MAX_COPY_ENTRIES and not is_usable_without_copy):
        return blocked
    loaded = blocked.load()
    return InMemoryMatrix(loaded if loaded.flags.forc else np.ascontiguousarray(loaded))


def compress_if_mostly_zero(array: Array) -> Array:
    """Return a large NumPy array as CSR if a sample of its rows is mostly zeros, as after one-hot encoding."""
    if type(array) is not np.ndarray or array.size < MIN_COMPRESSED_ENTRIES or array.shape[1] < MIN_COMPRESSED_COLUMNS:
        return array
    sample = array[:: -(-len(array) // SAMPLE_ROW_COUNT)]
    if np.count_nonzero(sample) > MAX_COMPRESSED_DENSITY * sample.size:
        return array
    return convert_to_csr(array, sp.get_index_dtype(maxval=array.size))


def compute_center(array: Array) -> Floats | None:
    """Return a typical value for each column far from zero, such as a timestamp, or None if there is none.

    With an intercept the problem is translation invariant, so a small sample suffices. Each value is an entry of its
    column, so that a constant column becomes exactly zero.
    """
    row_count, column_count = array.shape
    stride = -(-row_count // SAMPLE_ROW_COUNT)
    rows = np.arange(0, row_count, stride)
    if sp.issparse(array):
        columns, sample = _sample_full_columns(array, rows)
    else:
        columns = np.arange(column_count)
        sample = (
            to_host(create_matrix(array).take(rows)) if is_dask(array) or is_device_array(array) else array[::stride]
        )
    sample = np.asarray(sample, dtype=np.float64)
    mean = sample.sum(axis=0) / len(rows)
    # cancellation occurs only where the variance is tiny
    variance = np.einsum("ij,ij->j", sample, sample) / len(rows) - mean**2
    needs_centering = mean**2 > CENTERING_THRESHOLD**2 * variance
    if sp.issparse(array) and needs_centering.any():
        needs_centering &= np.bincount(array.indices)[columns] == row_count
    if not needs_centering.any():
        return None
    center = np.zeros(column_count)
    center[columns[needs_centering]] = np.sort(sample[:, needs_centering], axis=0)[len(rows) // 2]
    return center


def _sample_full_columns(array: Array, rows: Indices) -> tuple[Indices, Floats]:
    """Return the columns of a canonical CSR array that have an entry in each of `rows`, and those entries."""
    ends = array.indptr[rows + 1]
    lengths = ends - array.indptr[rows]
    entries = np.arange(lengths.sum()) + (ends - lengths.cumsum()).repeat(lengths)
    columns, inverse, counts = np.unique(array.indices[entries], return_inverse=True, return_counts=True)
    is_full = counts == len(rows)
    return columns[is_full], array.data[entries[is_full[inverse]]].reshape(len(rows), -1)
