"""The data of a comparison, and loading it from files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, take, to_host
from pnsvm.core.constraints import parse_constraints
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.errors import InputError
from pnsvm.io.column_constraints import ColumnConstraints
from pnsvm.io.dataset import Dataset
from pnsvm.io.encoding import encode
from pnsvm.io.reading import read_data
from pnsvm.text import format_truncated_list

HASH_CHUNK_ROWS = 1 << 16  # bounds the copy that hashing a memory map or a device array needs
MAX_LISTED_CLASSES = 30
NO_CONSTRAINTS = ColumnConstraints()
SKLEARN_DATASETS = ("breast_cancer", "digits", "iris", "wine")


@dataclass
class BenchmarkData:
    name: str
    X: Array
    y: Any
    family: str = ""  # common to generated data sets that differ only in size
    X_test: Array | None = None
    y_test: Any = None
    cv_scale: str = "none"  # the scaling that is refitted on the training rows of each split
    constraints: Any = None
    kernel: Kernel | None = None

    def __post_init__(self) -> None:
        self.name = str(self.name).encode(errors="backslashreplace").decode()  # file names can be invalid Unicode

    @cached_property
    def digest(self) -> str:
        """A hash of the rows, the constraints and the kernel."""
        digest = _hash_rows(self.X, self.y)
        constraints = parse_constraints(self.constraints, self.X.shape[1])
        if constraints is None and self.kernel is None:
            return digest
        hasher = hashlib.sha256(repr((digest, self.kernel)).encode())
        if constraints is not None:
            linear_rows = constraints.matrix.toarray().astype(np.float32)  # they can be means, with rounding errors
            for array in (constraints.lower, constraints.upper, constraints.is_equality, linear_rows):
                hasher.update(array.tobytes())
        return hasher.hexdigest()[:16]

    @cached_property
    def test_digest(self) -> str:
        return "" if self.X_test is None else _hash_rows(self.X_test, self.y_test)


def _hash_rows(X: Array, y: Any) -> str:
    hasher = hashlib.sha256(repr(X.shape).encode())
    for array in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        for start in range(0, array.shape[0], HASH_CHUNK_ROWS):
            hasher.update(np.ascontiguousarray(to_host(array[start : start + HASH_CHUNK_ROWS, ...])).data)
    hasher.update(np.unique(np.asarray(y), return_inverse=True)[1].data)
    return hasher.hexdigest()[:16]


def load_sklearn_frame(name: str) -> Any:
    """Return a data set that ships with scikit-learn as a DataFrame, with the class names in the last column."""
    import sklearn.datasets

    if name not in SKLEARN_DATASETS:
        raise InputError(f"dataset must be one of {', '.join(SKLEARN_DATASETS)}; got {name!r}.")
    bunch = getattr(sklearn.datasets, f"load_{name}")(as_frame=True)
    return bunch.data.assign(label=bunch.target_names[bunch.target])


def encode_data(
    name: str,
    training_set: Dataset,
    scale: str,
    columns: ColumnConstraints = NO_CONSTRAINTS,
    positive: Any = None,
    test_path: Any = None,
    **file_options: Any,
) -> BenchmarkData:
    """Encode and scale `training_set`, and apply the same encoding to the test file, if there is one."""
    if training_set.weights is not None:
        raise InputError("The rows have weights, which only `pnsvm fit` uses. Remove the weights from the file.")
    if positive is not None and not (columns.increasing or columns.decreasing):
        raise InputError("`positive` only gives the direction of `increasing` and `decreasing` here. Omit it.")
    encoding, X = encode(training_set, scale)
    data = BenchmarkData(name, X, training_set.labels, cv_scale=scale)
    data.constraints = columns.create_for_classes(training_set, encoding, X, positive)
    if test_path is not None:
        test_set = read_data(test_path, layout=encoding.layout, **file_options)
        data.X_test, data.y_test = encoding.scale(encoding.transform(test_set)), test_set.labels
        training_set.notes.extend(f"In the test file: {note}" for note in test_set.notes)
    return data


def format_labels(labels: Any) -> list[str]:
    """Return the labels as users type them, so that 1.0 and "1" are equal."""
    return [f"{label:.15g}" if isinstance(label, float) else str(label) for label in np.asarray(labels).tolist()]


def find_largest_classes(y: Any) -> list[str] | None:
    """Return the names of the two largest classes, or None if `y` is not multiclass."""
    classes, class_sizes = np.unique(y, return_counts=True)
    if len(classes) <= 2 or len(classes) > len(y) / 2 > 2:  # mostly distinct labels are measurements or ids
        return None
    return format_labels(classes[np.sort(np.argsort(-class_sizes, kind="stable")[:2])])


def keep_two_classes(data: BenchmarkData, selected_classes: Sequence[Any]) -> None:
    """Drop the training and test rows of all other classes."""
    classes, class_indices = np.unique(data.y, return_inverse=True)
    names = format_labels(classes)
    selected_names = sorted({format_labels([label])[0] for label in selected_classes})
    if len(selected_names) != 2 or not set(selected_names) <= set(names):
        available = format_truncated_list(names, MAX_LISTED_CLASSES)
        raise InputError(f"classes must be two of {available}; got {', '.join(selected_names)}.")
    if len(classes) == 2:
        return
    rows = np.flatnonzero(np.isin(names, selected_names)[class_indices])
    data.X, data.y = take(data.X, rows), data.y[rows]
    if data.X_test is not None:
        test_rows = np.flatnonzero(np.isin(format_labels(data.y_test), selected_names))
        if not len(test_rows):
            raise InputError(f"The test data has no row of the classes {' and '.join(selected_names)}.")
        data.X_test, data.y_test = take(data.X_test, test_rows), data.y_test[test_rows]
