"""Convert between Arrow and NumPy arrays through their buffers.

`pyarrow.array`, `pyarrow.scalar` and `Array.to_numpy` import pandas, which would more than double the run time of a
command on a small file. The CSV and LIBSVM readers therefore call none of them, and pass no Python scalar to a kernel.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


@cache
def _create_cast_options(dtype: Any) -> Any:
    return pc.CastOptions.safe(pa.from_numpy_dtype(dtype))


def to_numpy(array: Any, dtype: Any) -> NDArray[Any]:
    """Return an Arrow array of numbers or booleans as a NumPy array. The value at a null is undefined."""
    if dtype is bool:
        return to_numpy(array, np.uint8).view(bool)
    array = pc.call_function("cast", [array], _create_cast_options(dtype))  # half the overhead of array.cast
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    views = [
        np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :]
        for chunk in chunks
        if len(chunk)
    ]
    return np.concatenate(views) if views else np.empty(0, dtype)


def create_reader(content: bytes | memoryview) -> Any:
    """Return an Arrow input stream over a copy of `content`.

    Arrow's threads may release their input after a read returns. Releasing a Python object takes the GIL, which
    deadlocks if the interpreter is exiting, so the input must be memory that Arrow owns.
    """
    buffer = pa.allocate_buffer(len(content))
    pa.FixedSizeBufferWriter(buffer).write(content)
    return pa.BufferReader(buffer)


def create_mask(mask: NDArray[np.bool_]) -> Any:
    bits = np.packbits(mask, bitorder="little")
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, pa.py_buffer(bits)])


def create_strings(texts: Iterable[str]) -> Any:
    """Return an Arrow string array, with null for each empty string."""
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    validity = np.packbits(lengths > 0, bitorder="little")
    buffers = [validity, np.append(0, lengths.cumsum()), b"".join(encoded)]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), [pa.py_buffer(buffer) for buffer in buffers])
