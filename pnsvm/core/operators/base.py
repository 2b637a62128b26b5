"""The matrix interface that separates the algorithms from the storage of the data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices, as_readonly, scale_columns


class Matrix(ABC):
    """An N × M matrix, accessed only through full passes and row selection. Vectors are always NumPy arrays."""

    shape: tuple[int, int]
    nnz: int
    sparse = False
    on_device = False
    in_memory = False  # stored on the host as float64, so `load` does not copy
    streamed = False  # out-of-core: it may not fit in memory, so load only reduced problems

    @abstractmethod
    def matvec(self, w: Floats) -> Floats:
        """X @ w."""

    @abstractmethod
    def rmatvec(self, a: Floats) -> Floats:
        """X.T @ a."""

    def matmat(self, vectors: Sequence[Floats] | Floats) -> Floats:
        """Return X @ w for each w, as rows. In-memory matrices use a single pass."""
        return np.array([self.matvec(w) for w in vectors])

    def rmatmat(self, vectors: Sequence[Floats] | Floats) -> Floats:
        """Return X.T @ a for each a, as rows."""
        return np.array([self.rmatvec(a) for a in vectors])

    @abstractmethod
    def compute_column_squares(self, weights: Floats | None = None) -> Floats:
        """Return each column's sum of squares, optionally weighted by row."""

    @abstractmethod
    def take(self, rows: Indices) -> Array:
        """Return the given rows, in memory as float64."""

    @abstractmethod
    def load(self) -> Array:
        """Return all rows, in memory as float64."""

    @cached_property
    def column_means(self) -> Floats:
        """The unweighted means, which model selection and several methods need."""
        return as_readonly(self.rmatvec(np.full(self.shape[0], 1 / self.shape[0])))

    @cached_property
    def gram_matrix(self) -> Floats:
        """X X', for dense data with few rows. It is cached for problems that differ only in ν."""
        rows = self.load()
        return np.asarray(rows @ rows.T)


class ScaledMatrix(Matrix):
    """A view of another matrix times `factor`, which is a scalar or one value per column."""

    def __init__(self, inner: Matrix, factor: float | Floats) -> None:
        self.inner = inner
        self.factor = factor
        self.shape = inner.shape
        self.nnz = inner.nnz
        self.sparse = inner.sparse
        self.on_device = inner.on_device
        self.streamed = inner.streamed

    def matvec(self, w: Floats) -> Floats:
        return self.inner.matvec(w * self.factor)

    def rmatvec(self, a: Floats) -> Floats:
        return self.inner.rmatvec(a) * self.factor

    def compute_column_squares(self, weights: Floats | None = None) -> Floats:
        return self.inner.compute_column_squares(weights) * self.factor * self.factor

    def take(self, rows: Indices) -> Array:
        return scale_columns(self.inner.take(rows), self.factor)

    def load(self) -> Array:
        return scale_columns(self.inner.load(), self.factor)
