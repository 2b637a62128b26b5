"""Connection to a Dask cluster. Dask is optional, so it is imported only here and in `distributed`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pnsvm.core.arrays import Array
from pnsvm.errors import InputError

CHUNK_ENTRIES = 1 << 23  # 64 MB of float64 per chunk


@contextmanager
def connect_to_scheduler(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'A scheduler requires Dask. In pnsvm\'s source directory, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot connect to a Dask scheduler at {scheduler}: {error}. Check the address.") from None
    with client:
        if not client.nthreads():
            raise InputError(f"The scheduler at {scheduler} has no workers. Start some with `dask worker`.")
        yield client


def _read_rows(path: Path, rows: slice, columns: list[int]) -> Array:
    block = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False)[rows])
    is_contiguous = columns == list(range(columns[0], columns[-1] + 1))
    return block[:, columns[0] : columns[-1] + 1] if is_contiguous else block[:, columns]


def load_on_workers(path: Path, columns: list[int]) -> Array:
    """Return `columns` of a .npy file as a Dask array. Each worker reads its rows directly from the file."""
    import dask
    import dask.array

    if path.suffix.lower() != ".npy":
        raise InputError("With a scheduler the data must be a .npy file that every worker can read at the same path.")
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    rows_per_chunk = CHUNK_ENTRIES // len(columns) + 1
    row_slices = [
        slice(start, min(start + rows_per_chunk, len(array))) for start in range(0, len(array), rows_per_chunk)
    ]
    chunks = [
        dask.array.from_delayed(
            dask.delayed(_read_rows)(path.absolute(), rows, columns),
            (rows.stop - rows.start, len(columns)),
            array.dtype,
        )
        for rows in row_slices
    ]
    return dask.array.concatenate(chunks)
