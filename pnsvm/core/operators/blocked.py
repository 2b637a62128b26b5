"""A dense matrix that is converted and centered one block at a time, so that it is never copied in full."""

from collections.abc import Iterator

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices, take
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.errors import InputError

BLOCK_ENTRIES = 1 << 16  # a converted block stays in the processor's cache
MASKED_ARRAY_MESSAGE = "X has masked entries. Impute them or remove their rows."


class BlockedMatrix(Matrix):
    def __init__(self, array: Array, center: Floats | None) -> None:
        if np.ma.is_masked(array):  # a Dask array's chunks are first seen here
            raise InputError(MASKED_ARRAY_MESSAGE)
        self.array = np.asarray(array)
        self.center = center
        self.shape = array.shape
        self.nnz = array.size
        self.streamed = isinstance(array, np.memmap)

    def _convert_block(self, block: Array) -> Floats:
        converted = np.asarray(block, dtype=np.float64)
        return converted if self.center is None else converted - self.center

    def iter_blocks(self) -> Iterator[tuple[slice, Floats]]:
        rows_per_block = max(BLOCK_ENTRIES // self.shape[1], 1)
        for start in range(0, self.shape[0], rows_per_block):
            rows = slice(start, start + rows_per_block)
            yield rows, self._convert_block(self.array[rows])

    def matvec(self, w: Floats) -> Floats:
        product = np.empty(self.shape[0])
        for rows, block in self.iter_blocks():
            np.matmul(block, w, out=product[rows])
        return product

    def rmatvec(self, a: Floats) -> Floats:
        return sum((a[rows] @ block for rows, block in self.iter_blocks()), np.zeros(self.shape[1]))

    def compute_column_squares(self, weights: Floats | None = None) -> Floats:
        parts = (
            InMemoryMatrix(block).compute_column_squares(None if weights is None else weights[rows])
            for rows, block in self.iter_blocks()
        )
        return sum(parts, np.zeros(self.shape[1]))

    def take(self, rows: Indices) -> Array:
        return self._convert_block(take(self.array, rows))

    def load(self) -> Array:
        return self._convert_block(self.array)
