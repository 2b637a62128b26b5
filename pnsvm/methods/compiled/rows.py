"""Row operations on a single type for dense and sparse matrices, so that each loop is compiled once."""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from pnsvm.core.arrays import Floats, as_readonly
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.constraints import Constraints
from pnsvm.core.jit import inner
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix

MAX_PREFETCH_ENTRIES = 64  # the hardware prefetcher handles the rest of a longer row
CACHE_LINE_ENTRIES = 8  # float64 values in a 64-byte cache line
NO_INDICES = as_readonly(np.empty(0, np.uint32))


class Rows(NamedTuple):
    """Sorted CSR arrays; dense rows have empty `indices`. Unsigned indices avoid Numba's negative-index check."""

    indptr: Any
    indices: Any
    values: Floats


NO_ROWS = Rows(as_readonly(np.zeros(1, np.uint64)), NO_INDICES, as_readonly(np.empty(0)))


def create_rows(matrix: Matrix) -> Rows:
    """Return the matrix as read-only arrays. Numba compiles separately for writable ones, so inputs must not vary."""
    X = matrix.load()
    if not matrix.sparse:
        return _create_dense_rows(X)
    X = X if X.has_sorted_indices else X.sorted_indices()
    indices = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return Rows(
        as_readonly_contiguous(X.indptr.astype(np.uint64)),
        as_readonly_contiguous(indices),
        as_readonly_contiguous(X.data),
    )


def create_batch_rows(batch: ProblemBatch) -> Rows:
    """Return the rows that `select_problem_rows` takes."""
    return create_rows(batch.base.matrix) if batch.stacked_rows is None else _create_dense_rows(batch.stacked_rows)


def _create_dense_rows(X: Floats) -> Rows:
    """If `X` is a stack of matrices, `indptr` is that of the first."""
    row_count, column_count = X.shape[-2:]
    indptr = np.arange(0, row_count * column_count + 1, column_count, dtype=np.uint64)
    return Rows(as_readonly(indptr), NO_INDICES, as_readonly(X.ravel()))


def create_constraint_rows(constraints: Constraints | None) -> Rows:
    if constraints is None or not constraints.row_count:
        return NO_ROWS
    return create_rows(InMemoryMatrix(constraints.matrix))


def as_readonly_contiguous(vector: Any) -> Any:
    return as_readonly(np.ascontiguousarray(vector))


@inner()
def select_problem_rows(rows: Rows, index: int) -> Rows:
    """Return one problem's rows of a stack, or all rows if the problems share them."""
    entry_count = np.int64(rows.indptr[len(rows.indptr) - 1])
    start = index * entry_count * (len(rows.values) > entry_count and not len(rows.indices))
    return Rows(rows.indptr, rows.indices, rows.values[start:])


@inner(fastmath=True)
def dense_dot(values: Floats, u: Floats) -> float:
    total = 0.0
    for column in range(len(values)):
        total += values[column] * u[column]
    return total


@inner(fastmath=True)
def _dot_dense_row(values: Floats, start: Any, length: Any, u: Floats) -> float:
    """An unsigned offset is faster than a slice, which matters for short rows."""
    total = 0.0
    for column in range(length):
        total += values[start + column] * u[column]
    return total


@inner(inline="always")
def dot_row(rows: Rows, row: int, u: Floats) -> float:
    start = rows.indptr[row]
    end = rows.indptr[row + 1]
    if not len(rows.indices):
        return _dot_dense_row(rows.values, start, end - start, u)
    # Unrolled by hand: the vectorized gathers that fastmath would generate are slower.
    values = rows.values
    indices = rows.indices
    one = np.uint64(1)
    even = odd = 0.0
    while start + one < end:
        even += values[start] * u[indices[start]]
        odd += values[start + one] * u[indices[start + one]]
        start += one + one
    return even + odd + (values[start] * u[indices[start]] if start < end else 0.0)


@inner(inline="always")
def add_row(rows: Rows, row: int, step: float, u: Floats) -> None:
    """u += step · row."""
    start = rows.indptr[row]
    end = rows.indptr[row + 1]
    if len(rows.indices):
        for index in range(start, end):
            u[rows.indices[index]] += step * rows.values[index]
    else:
        for column in range(end - start):
            u[column] += step * rows.values[start + column]


@inner(inline="always")
def add_scaled_row(rows: Rows, row: int, step: float, preconditioner: Floats, u: Floats) -> None:
    """u += step · preconditioner · row."""
    start = rows.indptr[row]
    end = rows.indptr[row + 1]
    if len(rows.indices):
        for index in range(start, end):
            column = rows.indices[index]
            u[column] += step * rows.values[index] * preconditioner[column]
    else:
        values = rows.values[start:end]
        for column in range(len(values)):
            u[column] += step * values[column] * preconditioner[column]


def _define_prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer = ir.IntType(8).as_pointer()
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type),
            [address, int32(0), int32(3), int32(1)],
        )

    return numba.void(array, index), generate


def _skip_prefetch(array: Any, index: Any) -> None:
    """With NUMBA_DISABLE_JIT=1, an intrinsic cannot be called."""


prefetch = _skip_prefetch if numba.config.DISABLE_JIT else intrinsic(_define_prefetch)


@inner(inline="always")
def prefetch_row(rows: Rows, row: int) -> None:
    start = np.int64(rows.indptr[row])
    end = min(np.int64(rows.indptr[row + 1]) + CACHE_LINE_ENTRIES - 1, start + MAX_PREFETCH_ENTRIES)
    for index in range(start, end, CACHE_LINE_ENTRIES):
        prefetch(rows.values, index)
        if len(rows.indices):
            prefetch(rows.indices, index)
