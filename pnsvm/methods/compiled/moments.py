"""The weighted second moments of a changing subset of the rows, which are the Hessian of a piecewise quadratic loss.

Each row is extended to (x, -y, 1), or to (a, 0, 0) if it is a constraint. Only the upper triangle is stored.
"""

from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.core.jit import inner
from pnsvm.methods.compiled.rows import Rows

BLOCK_ROWS = 128  # dense rows are transposed in blocks, so that each entry of the matrix is a vectorized dot product
BLOCK_PADDING = 8  # a stride that is a power of two would map the block's columns to the same cache sets
TILE_SIZE = 3  # `_add_block` is unrolled for this many rows and columns

type Triple = tuple[float, float, float]


class Moments(NamedTuple):
    """`matrix` is the sum over the candidate rows for which `is_included` is set. Its order is a multiple of three.

    The other arrays are workspaces.
    """

    matrix: Floats
    is_included: Mask
    is_selected: Mask  # the rows that `update_moments` should include
    positions: Any
    blocks: Floats  # the transposed rows, and the same times their weights


class Candidates(NamedTuple):
    """Each vector is in the order of `indices`. The rows from `data_row_count` on are constraints."""

    indices: Any
    signs: Floats
    weights: Floats
    data_row_count: int


def create_moments(row_count: int, order: int) -> Moments:
    masks = np.zeros((2, row_count), bool)
    order += -order % TILE_SIZE
    blocks = np.zeros((2, order + 1, BLOCK_ROWS + BLOCK_PADDING))
    return Moments(np.zeros((order, order)), masks[0], masks[1], np.empty(row_count, np.uint32), blocks)


@inner(fastmath=True)
def _add_scaled(sums: Triple, factor: float, values: Triple) -> Triple:
    return sums[0] + factor * values[0], sums[1] + factor * values[1], sums[2] + factor * values[2]


@inner(fastmath=True)
def _add_block(matrix: Floats, blocks: Floats, count: Any) -> None:
    """Add the first `count` rows of the block. Their weights are in the last row of `blocks[0]`."""
    block = blocks[0]
    weighted = blocks[1]
    for i in range(len(matrix)):
        for k in range(count):
            weighted[i, k] = block[i, k] * block[len(matrix), k]
    for i in range(0, len(matrix), TILE_SIZE):
        for j in range(i, len(matrix), TILE_SIZE):
            first = second = third = (0.0, 0.0, 0.0)
            for k in range(count):
                values = block[j, k], block[j + 1, k], block[j + 2, k]
                first = _add_scaled(first, weighted[i, k], values)
                second = _add_scaled(second, weighted[i + 1, k], values)
                third = _add_scaled(third, weighted[i + 2, k], values)
            for offset in range(TILE_SIZE):
                matrix[i, j + offset] += first[offset]
                matrix[i + 1, j + offset] += second[offset]
                matrix[i + 2, j + offset] += third[offset]


@inner(fastmath=True)
def _add_sparse_row(
    rows: Rows, row: int, sign: float, offset_entry: float, weight: float, matrix: Floats, last: int
) -> None:
    end = rows.indptr[row + 1]
    for index in range(rows.indptr[row], end):
        matrix_row = matrix[rows.indices[index]]
        factor = weight * rows.values[index]
        for other in range(index, end):
            matrix_row[rows.indices[other]] += factor * rows.values[other]
        matrix_row[last - 1] -= factor * sign * offset_entry
        matrix_row[last] += factor * offset_entry
    matrix[last - 1, last - 1] += weight * offset_entry
    matrix[last - 1, last] -= weight * sign * offset_entry
    matrix[last, last] += weight * offset_entry


@inner(fastmath=True)
def update_moments(rows: Rows, candidates: Candidates, moments: Moments, count: int, order: int) -> None:
    """Make `matrix` the sum over the selected rows among the first `count` candidates.

    It is recomputed if that costs little more than updating it, since updates accumulate rounding error.
    """
    matrix, is_included, is_selected, positions, blocks = moments
    staying_count = leaving_count = 0
    for index in range(count):
        staying_count += is_included[index] & is_selected[index]
        leaving_count += is_included[index] > is_selected[index]
    is_updated = staying_count > leaving_count + len(matrix)
    if not is_updated:
        for i in range(len(matrix)):
            for j in range(len(matrix)):
                matrix[i, j] = 0.0
    changed_count = 0
    for index in range(count):  # a branch here would often be mispredicted
        positions[changed_count] = index
        changed_count += is_selected[index] != (is_included[index] & is_updated)
        is_included[index] = is_selected[index]
    last = order - 1
    block = blocks[0]
    for position in range(changed_count):
        index = positions[position]
        row = candidates.indices[index]
        weight = candidates.weights[index] * (2.0 * is_selected[index] - 1)
        offset_entry = 1.0 * (row < candidates.data_row_count)
        if len(rows.indices):
            _add_sparse_row(rows, row, candidates.signs[index], offset_entry, weight, matrix, last)
            continue
        slot = np.uint64(position % BLOCK_ROWS)
        start = rows.indptr[row]
        for column in range(rows.indptr[row + 1] - start):
            block[column, slot] = rows.values[start + column]
        block[last - 1, slot] = -offset_entry * candidates.signs[index]
        block[last, slot] = offset_entry
        block[len(matrix), slot] = weight
        if slot == BLOCK_ROWS - 1 or position == changed_count - 1:
            _add_block(matrix, blocks, slot + np.uint64(1))
