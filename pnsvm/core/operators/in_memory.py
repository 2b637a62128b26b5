"""In-memory float64 matrices: dense on the host or a device, or sparse."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import (
    Array,
    Floats,
    Indices,
    convert_to_csr,
    is_device_array,
    replace_values,
    take,
    to_device,
    to_host,
)
from pnsvm.core.operators.base import Matrix

SPARSE_DENSITY_THRESHOLD = 0.06  # below this density, vectors multiply a sparse matrix faster in CSR format


class InMemoryMatrix(Matrix):
    def __init__(self, array: Array) -> None:
        self.array = array
        self.shape = array.shape
        is_numpy = isinstance(array, np.ndarray)  # the next two tests are slow relative to a small solve
        self.sparse = not is_numpy and sp.issparse(array)
        self.on_device = not is_numpy and is_device_array(array)
        self.in_memory = not self.on_device
        self.nnz = int(array.nnz if self.sparse else array.size)
        self._transposed = array.T

    def matvec(self, w: Floats) -> Floats:
        return self._multiply_vector(self.array, w)

    def rmatvec(self, a: Floats) -> Floats:
        return self._multiply_vector(self._transposed, a)

    def matmat(self, vectors: Sequence[Floats] | Floats) -> Floats:
        if self.on_device or len(vectors) == 1:
            return super().matmat(vectors)
        return self._multiply_vectors(self.array, vectors)

    def rmatmat(self, vectors: Sequence[Floats] | Floats) -> Floats:
        if self.sparse and np.count_nonzero(vectors) < SPARSE_DENSITY_THRESHOLD * len(vectors) * self.shape[0]:
            # With another index dtype, SciPy would convert the whole matrix.
            sparse_vectors = convert_to_csr(np.asarray(vectors), self.array.indices.dtype)
            return np.asarray((sparse_vectors @ self.array).toarray())
        if self.on_device or len(vectors) == 1:
            return super().rmatmat(vectors)
        return self._multiply_vectors(self._transposed, vectors)

    def _multiply_vectors(self, array: Array, vectors: Sequence[Floats] | Floats) -> Floats:
        if self.sparse:
            return np.ascontiguousarray((array @ np.ascontiguousarray(np.transpose(vectors))).T)
        return np.asarray(np.asarray(vectors) @ array.T)

    def _multiply_vector(self, array: Array, vector: Floats) -> Floats:
        if self.on_device:
            return np.asarray(to_host(array @ to_device(array, vector)))
        return array.dot(vector)  # type: ignore[no-any-return]

    def compute_column_squares(self, weights: Floats | None = None) -> Floats:
        array = self.array
        if isinstance(array, np.ndarray):
            operands = ("ij,ij->j", array, array) if weights is None else ("ij,ij,i->j", array, array, weights)
            return np.asarray(np.einsum(*operands))
        return self._square_entries().rmatvec(np.ones(self.shape[0]) if weights is None else weights)

    def compute_column_densities(self, weights: Floats | None = None) -> Floats:
        """Return each column's fraction of nonzero entries, optionally weighted by row. The array is on the host."""
        if weights is None:
            return self._unweighted_densities
        array = self.array
        is_nonzero = replace_values(array, 1.0 * (array.data != 0)) if self.sparse else (array != 0).astype(np.float64)
        return np.asarray(weights @ is_nonzero / weights.sum())

    @cached_property
    def _unweighted_densities(self) -> Floats:
        if not self.sparse:
            return np.asarray(np.count_nonzero(self.array, axis=0) / self.shape[0])
        data, indices = self.array.data, self.array.indices
        return np.bincount(indices if data.all() else indices[data != 0], minlength=self.shape[1]) / self.shape[0]

    def compute_row_squares(self) -> Floats:
        if isinstance(self.array, np.ndarray):
            return np.asarray(np.einsum("ij,ij->i", self.array, self.array))
        return self._square_entries().matvec(np.ones(self.shape[1]))

    def _square_entries(self) -> InMemoryMatrix:
        array = self.array
        return InMemoryMatrix(replace_values(array, array.data * array.data) if self.sparse else array * array)

    def take(self, rows: Indices) -> Array:
        return take(self.array, rows)

    def load(self) -> Array:
        return self.array
