"""A matrix backed by a Dask array. A pass runs one task per chunk; only vectors and selected rows are returned."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask
import numpy as np
from dask.base import get_scheduler

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.blocked import BlockedMatrix
from pnsvm.errors import InputError

MAX_GRAPH_BYTES = 1 << 22  # Dask warns about task graphs of 10 MB or more


def _get_cluster_client() -> Any:
    """Return the client that `dask.compute` would use, or None."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scatter") else None


def _call_on_chunk(chunk: Array, center: Floats | None, method: str, *arguments: Any) -> Any:
    return getattr(BlockedMatrix(chunk, center), method)(*arguments)


class DistributedMatrix(Matrix):
    streamed = True

    def __init__(self, array: Array, center: Floats | None) -> None:
        if not isinstance(array._meta, np.ndarray):
            raise InputError("The chunks of a Dask array must be dense NumPy arrays. Convert them first.")
        self.center = center
        self.shape = array.shape
        self.nnz = array.size
        self._chunks = array.rechunk({1: -1}).to_delayed().ravel()
        self._row_offsets = np.cumsum([0, *array.chunks[0]])

    def _map(self, method: str, arguments: Sequence[tuple[Any, ...] | None]) -> list[Any]:
        """Call a `BlockedMatrix` method on every chunk whose arguments are not None."""
        tasks = [
            dask.delayed(_call_on_chunk)(chunk, self.center, method, *chunk_arguments)
            for chunk, chunk_arguments in zip(self._chunks, arguments, strict=True)
            if chunk_arguments is not None
        ]
        return list(dask.compute(*tasks))

    def _partition_vector(self, vector: Floats) -> list[tuple[Any, ...]]:
        """Split `vector` by chunk. On a cluster, large vectors are scattered to keep them out of the task graph."""
        parts = [vector[start:end] for start, end in pairwise(self._row_offsets)]
        if vector.nbytes > MAX_GRAPH_BYTES and (client := _get_cluster_client()):
            parts = client.scatter(parts, hash=False)
        return [(part,) for part in parts]

    def matvec(self, w: Floats) -> Floats:
        return np.concatenate(self._map("matvec", [(w,)] * len(self._chunks)))

    def rmatvec(self, a: Floats) -> Floats:
        parts = self._map("rmatvec", self._partition_vector(a))
        return sum(parts, np.zeros(self.shape[1]))

    def compute_column_squares(self, weights: Floats | None = None) -> Floats:
        arguments = [()] * len(self._chunks) if weights is None else self._partition_vector(weights)
        return sum(self._map("compute_column_squares", arguments), np.zeros(self.shape[1]))

    def take(self, rows: Indices) -> Array:
        order = np.argsort(rows)
        rows_by_chunk = np.split(rows[order], np.searchsorted(rows[order], self._row_offsets[1:-1]))
        arguments = [
            (chunk_rows - start,) if len(chunk_rows) else None
            for chunk_rows, start in zip(rows_by_chunk, self._row_offsets, strict=False)
        ]
        result = np.empty((len(rows), self.shape[1]))
        if len(rows):
            result[order] = np.concatenate(self._map("take", arguments))
        return result

    def load(self) -> Array:
        return np.concatenate(self._map("load", [()] * len(self._chunks)))
