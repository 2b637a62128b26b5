"""Temporary memory-mapped arrays, for data that is too large to load."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

MAX_IN_MEMORY_ENTRIES = 1 << 25  # 256 MB of float64
BATCH_ENTRIES = 1 << 21
CHUNK_BYTES = 1 << 24


def should_memory_map(row_count: int, column_count: int) -> bool:
    return row_count * column_count > MAX_IN_MEMORY_ENTRIES


def compute_batch_size(column_count: int) -> int:
    return BATCH_ENTRIES // column_count + 1


def iterate_row_batches(row_count: int, column_count: int) -> Iterator[slice]:
    batch_size = compute_batch_size(column_count)
    return (slice(start, start + batch_size) for start in range(0, row_count, batch_size))


def create_temporary_array(row_count: int, column_count: int, dtype: np.dtype[Any]) -> Any:
    """Return a memory map whose file is deleted when the array is garbage-collected."""
    with tempfile.TemporaryFile() as file:
        # A sparse file would turn a full disk into SIGBUS on a later write. Writing zeros raises OSError here.
        for _ in range(0, row_count * column_count * dtype.itemsize, CHUNK_BYTES):
            file.write(bytes(CHUNK_BYTES))
        file.flush()
        return np.memmap(file, dtype, "r+", shape=(row_count, column_count))
