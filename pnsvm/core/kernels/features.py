"""Rows in a kernel's feature space. Only their inner products exist, and those are computed in tiles."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices, take
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.errors import InputError

type Rows = slice | Indices
type Checkpoint = Callable[[], None]

TILE_ENTRIES = 1 << 17  # a tile stays in the processor's cache between its product and its exponential
TILE_COLUMNS = 496  # not a power of two, whose multiples would share cache sets
SPARSE_TILE_FACTOR = 9  # a sparse product has a large cost per tile
MIN_COMPILED_ENTRIES = 20_000  # a smaller tile does not repay importing Numba
# The cost of a kernel value from sparse rows, in columns of a dense product: a constant, and that of each nonzero pair.
SPARSE_OVERHEAD_COLUMNS = 60
COLUMNS_PER_NONZERO_PAIR = 30
MAX_DENSE_ENTRIES = 1 << 27  # a dense copy of sparse rows may take 1 GB
SAMPLE_ROW_COUNT = 100  # they estimate the center and the densities
MAX_KERNEL_VALUE = 1e100  # its square must not overflow


class Features(ABC):
    """`dtype` is the precision of the inner products."""

    dtype: Any
    is_sparse = False
    dimension = 0  # the terms of a dense inner product

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def select(self, rows: Rows, dtype: Any = None) -> Self:
        """Return these rows, optionally in another precision."""

    @abstractmethod
    def compute_products(self, other: Self, out: Floats | None = None) -> Floats:
        """Return the kernel's value for each row of `self` and each row of `other`."""

    @property
    @abstractmethod
    def diagonal(self) -> Floats:
        """Each row's product with itself."""

    @property
    def magnitudes(self) -> Floats:
        """The rounding error of a product is proportional to the product of its two rows' magnitudes."""
        return np.sqrt(np.abs(self.diagonal))

    def split_rows(self, step: int) -> list[tuple[slice, Self]]:
        if 0 < len(self) <= step:
            return [(slice(0, len(self)), self)]
        slices = [slice(start, min(start + step, len(self))) for start in range(0, len(self), step)]
        return [(rows, self.select(rows)) for rows in slices]

    def get_tile_shape(self, column_count: int) -> tuple[int, int]:
        factor = SPARSE_TILE_FACTOR if self.is_sparse else 1
        tile_columns = max(min(column_count, TILE_COLUMNS * math.isqrt(factor)), 1)
        return TILE_ENTRIES * factor // tile_columns, tile_columns

    def multiply(self, other: Self, coefficients: Array, checkpoint: Checkpoint | None = None) -> Floats:
        """Return `compute_products(other) @ coefficients`. `checkpoint` is called between tiles, and may raise.

        `coefficients` is a vector, or a dense or CSR matrix.
        """
        tile_rows, tile_columns = self.get_tile_shape(len(other))
        buffer = np.empty(min(tile_rows, len(self)) * tile_columns, self.dtype)
        products = np.zeros((len(self), *coefficients.shape[1:]))
        parts = [(right, coefficients[columns].astype(self.dtype)) for columns, right in other.split_rows(tile_columns)]
        for rows, left in self.split_rows(tile_rows):
            if checkpoint is not None:
                checkpoint()
            for right, values in parts:
                out = buffer[: len(left) * len(right)].reshape(len(left), len(right))
                products[rows] += left.compute_products(right, out) @ values
        return products

    def multiply_gram(self, coefficients: Floats, checkpoint: Checkpoint | None = None) -> Floats:
        """Return `compute_products(self) @ coefficients`, from the nonzero coefficients and one triangle."""
        support = np.flatnonzero(coefficients)
        products = np.zeros(len(self))
        support_features = self.select(support)
        tile_size = math.isqrt(math.prod(self.get_tile_shape(len(self))))
        if len(support) <= tile_size:
            return self.multiply(support_features, coefficients[support], checkpoint)
        others = np.flatnonzero(coefficients == 0)
        products[others] = self.select(others).multiply(support_features, coefficients[support], checkpoint)
        values = coefficients[support].astype(self.dtype)
        support_products = np.zeros(len(support))
        buffer = np.empty(tile_size**2, self.dtype)
        parts = support_features.split_rows(tile_size)
        for index, (rows, left) in enumerate(parts):
            if checkpoint is not None:
                checkpoint()
            for columns, right in parts[index:]:
                tile = left.compute_products(right, buffer[: len(left) * len(right)].reshape(len(left), len(right)))
                support_products[rows] += tile @ values[columns]
                if right is not left:
                    support_products[columns] += values[rows] @ tile
        products[support] = support_products
        return products


class VectorFeatures(Features):
    """The features of "rbf" and "poly". `vectors` are scaled so that gamma does not appear in their products.

    For "rbf", the kernel is 2 to the power of the vectors' product plus both rows' `offsets`.
    """

    def __init__(self, kernel: Kernel, vectors: Array, offsets: Floats) -> None:
        self.kernel = kernel
        self.vectors = vectors
        self.offsets = offsets
        self.dtype = vectors.dtype
        self.is_sparse = not isinstance(vectors, np.ndarray)
        self.dimension = vectors.shape[1]

    def __len__(self) -> int:
        return len(self.offsets)

    def select(self, rows: Rows, dtype: Any = None) -> Self:
        vectors = self.vectors[rows] if isinstance(rows, slice) else take(self.vectors, rows)
        dtype = dtype or self.dtype
        return type(self)(self.kernel, vectors.astype(dtype, copy=False), self.offsets[rows].astype(dtype, copy=False))

    def compute_products(self, other: Self, out: Floats | None = None) -> Floats:
        block = np.empty((len(self), len(other)), self.dtype) if out is None else out
        if not self.is_sparse:
            np.matmul(self.vectors, other._transposed, out=block)
        elif block.size < MIN_COMPILED_ENTRIES:
            (self.vectors @ other._transposed).toarray(out=block)
        else:
            from pnsvm.core.kernels.compiled import multiply_sparse

            multiply_sparse(_get_csr_arrays(self.vectors), _get_csr_arrays(other._transposed), block)
        if self.kernel.name == "poly":
            block += self.kernel.coef0
            base = block.copy() if self.kernel.degree > 2 else block
            for _ in range(self.kernel.degree - 1):  # np.power is far slower
                block *= base
        elif block.size < MIN_COMPILED_ENTRIES:
            block += self.offsets[:, None] + other.offsets
            np.exp2(np.minimum(block, 0, out=block), out=block)
        else:
            from pnsvm.core.kernels.compiled import exponentiate_double, exponentiate_single

            exponentiate = exponentiate_single if self.dtype == np.float32 else exponentiate_double
            exponentiate(block, self.offsets, other.offsets)
        return block

    @property
    def diagonal(self) -> Floats:
        if self.kernel.name == "rbf":
            return np.ones(len(self), self.dtype)
        return (self.kernel.coef0 - 2 * self.offsets) ** self.kernel.degree

    @property
    def magnitudes(self) -> Floats:
        if self.kernel.name == "rbf":  # two rows with a product that matters have similar offsets
            return np.sqrt(1 - 2 * self.offsets)
        return np.sqrt(self.kernel.degree * self.diagonal)

    @cached_property
    def _transposed(self) -> Array:
        return sp.csr_array(self.vectors.T) if self.is_sparse else self.vectors.T


def _get_csr_arrays(matrix: Array) -> tuple[Any, Any, Floats]:
    """Unsigned indices avoid Numba's check for negative ones."""
    indptr, indices = (array.view(f"u{array.itemsize}") for array in (matrix.indptr, matrix.indices))
    return indptr, indices, matrix.data


class PrecomputedFeatures(Features):
    """The rows `indices` of the user's matrix, whose columns belong to the training rows."""

    def __init__(self, values: Array, indices: Indices, dtype: Any = np.float64) -> None:
        self.values = values
        self.indices = indices
        self.dtype = np.dtype(dtype)

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, rows: Rows, dtype: Any = None) -> Self:
        return type(self)(self.values, self.indices[rows], dtype or self.dtype)

    def compute_products(self, other: Self, out: Floats | None = None) -> Floats:
        out = np.empty((len(self), len(other)), self.dtype) if out is None else out
        block = self.values[np.ix_(self.indices, other.indices)]
        out[:] = block.toarray() if sp.issparse(block) else block
        return out

    @property
    def diagonal(self) -> Floats:
        return np.asarray(self.values.diagonal()[self.indices], dtype=self.dtype)


class FeatureMap:
    """Converts rows to `Features` that can be multiplied together. `reference` sets the storage and the center."""

    def __init__(self, kernel: Kernel, reference: Array) -> None:
        self.kernel = kernel
        self.column_count = reference.shape[1]
        self.is_sparse = False
        self.center: Floats | float = 0.0
        if kernel.is_precomputed:
            return
        sample = reference[:: reference.shape[0] // SAMPLE_ROW_COUNT + 1]
        densities = (sample != 0).mean(axis=0)
        sparse_cost = SPARSE_OVERHEAD_COLUMNS + COLUMNS_PER_NONZERO_PAIR * (densities @ densities)
        self.is_sparse = bool(sparse_cost < self.column_count)
        if not sp.issparse(reference):
            self.is_sparse &= bool(densities.max() < 1)  # a full column may need centering
        elif math.prod(reference.shape) > MAX_DENSE_ENTRIES:
            self.is_sparse = True
        if kernel.name == "rbf" and not self.is_sparse:  # distances do not change, and their rounding error shrinks
            sorted_sample = np.sort(sample.toarray() if sp.issparse(sample) else sample, axis=0)
            self.center = sorted_sample[len(sorted_sample) // 2]  # np.median takes three times as long

    def transform(self, X: Array) -> Features:
        """`X` is in host memory, as a NumPy or CSR array."""
        kernel = self.kernel
        if kernel.is_precomputed:
            return PrecomputedFeatures(X, np.arange(X.shape[0]))
        factor = math.sqrt(kernel.gamma * (2 / math.log(2) if kernel.name == "rbf" else 1))
        with np.errstate(all="ignore"):
            if self.is_sparse:
                vectors = sp.csr_array(X, dtype=np.float64) * factor
            else:
                vectors = np.subtract(X.toarray() if sp.issparse(X) else X, self.center, dtype=np.float64, order="C")
                vectors *= factor
            features = VectorFeatures(kernel, vectors, InMemoryMatrix(vectors).compute_row_squares() / -2)
            if not features.magnitudes.max(initial=0) < math.sqrt(MAX_KERNEL_VALUE):
                raise InputError(
                    "X contains NaN or infinity, or values so large that the kernel overflows. Impute or scale them."
                )
        return features
