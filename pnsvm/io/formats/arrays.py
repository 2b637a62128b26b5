"""Read NumPy's .npy and .npz files."""

from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from pnsvm.errors import InputError
from pnsvm.io.columns import format_cell
from pnsvm.io.dataset import Dataset
from pnsvm.io.formats.memory_maps import create_temporary_array, iterate_row_batches, should_memory_map
from pnsvm.io.layout import Layout
from pnsvm.io.options import ReadOptions
from pnsvm.io.tables.labels import downcast_to_integers
from pnsvm.io.tables.roles import ColumnIndex, assign_roles

TABLE_OPTIONS = ("categorical", "text", "decimal", "date_order", "century_start", "case")


def read_array(array: Any, options: ReadOptions) -> Dataset:
    """Read one array that has the label as a column."""
    if not isinstance(array, np.ndarray):
        raise InputError("it is an archive of arrays. Change its suffix to .npz.")
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"it must be a two-dimensional array of numbers; got {array.dtype} of shape {array.shape}.")
    options.reject(*TABLE_OPTIONS, source="an array of numbers")
    header = [""] * array.shape[1]
    roles = assign_roles(header, options)
    y = None if roles.label is None else downcast_to_integers(np.array(array[:, roles.label]))
    weights = None if roles.weight is None else np.array(array[:, roles.weight], dtype=np.float64)
    kept_indices = [ColumnIndex(header).find_column(key) for key in options.keep]
    kept = {str(index + 1): [format_cell(value) for value in array[:, index]] for index in kept_indices}
    return Dataset(_select_columns(array, roles.features), y, roles.create_layout(), weights, kept=kept)


def _select_columns(array: Any, indices: list[int]) -> Any:
    """Return a view if the columns are contiguous. Otherwise copy them, to disk if they are large."""
    first, shape = indices[0], (len(array), len(indices))
    if indices == list(range(first, first + len(indices))):
        return array[:, first : first + len(indices)]
    if not should_memory_map(*array.shape):
        return np.asarray(array[:, indices])
    X = create_temporary_array(*shape, array.dtype)
    for batch in iterate_row_batches(*shape):
        X[batch] = array[batch, indices]
    return X


def read_npz(stream: IO[bytes], options: ReadOptions) -> Dataset:
    """Read arrays named X and y; or the arrays of a SciPy CSR matrix, and y; or one array with a label column."""
    archive = np.load(stream, allow_pickle=False)
    if isinstance(archive, np.ndarray):
        raise InputError("it is one array, not an archive. Change its suffix to .npy.")
    with archive:
        arrays = {name.lower(): array for name, array in archive.items() if isinstance(array, np.ndarray)}
    if not arrays:
        raise InputError("it contains no arrays. If it is another kind of archive, change its suffix to .zip.")
    if len(arrays) == 1 and "x" not in arrays:
        return read_array(arrays.popitem()[1], options)
    options.reject("label", "ignore", "weight", "keep", *TABLE_OPTIONS, source="an archive of the arrays X and y")
    if "indptr" in arrays and arrays.get("format", "csr") in ("csr", b"csr"):
        X = sp.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape=tuple(arrays["shape"].ravel()))
        X.check_format()
    elif "x" in arrays and arrays["x"].ndim == 2:
        X = arrays["x"]
    else:
        raise InputError(f"it must contain a two-dimensional X and a y; got {', '.join(arrays)}.")
    y = downcast_to_integers(arrays["y"].ravel()) if "y" in arrays else None
    return Dataset(X, y, Layout([str(index + 1) for index in range(X.shape[1])]))
