"""The Cholesky solve for matrices too small to repay a LAPACK call. It reads only the upper triangle."""

import math

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import inner

BLOCK_SIZE = 4  # `_subtract_block` is unrolled for this many rows
MIN_RELATIVE_PIVOT = 1e-14  # relative to the diagonal entry: a smaller pivot is rounding error


@inner(fastmath=True, inline="always")
def _subtract_block(matrix: Floats, i: int, factor: Floats, first: int) -> None:
    """Subtract row `i` of  r r'  from `matrix`, for up to four rows r of `factor`, from `first` to below `i`."""
    start = np.uint64(i)  # unsigned offsets are faster than slices, which matters for short rows
    scale_a = factor[first, start]
    scale_b = factor[first + 1, start] * (first + 1 < i)
    scale_c = factor[first + 2, start] * (first + 2 < i)
    scale_d = factor[first + 3, start] * (first + 3 < i)
    if (scale_a != 0) | (scale_b != 0) | (scale_c != 0) | (scale_d != 0):
        for j in range(start, np.uint64(len(matrix))):
            products = scale_a * factor[first, j] + scale_b * factor[first + 1, j]
            matrix[i, j] -= products + scale_c * factor[first + 2, j] + scale_d * factor[first + 3, j]


@inner(fastmath=True)
def solve_cholesky(matrix: Floats, factor: Floats, rhs: Floats) -> None:
    """Overwrite `rhs` with  matrix⁻¹ rhs.  `factor` is a workspace of finite values, with three extra rows."""
    order = len(rhs)
    for i in range(order):
        floor = MIN_RELATIVE_PIVOT * matrix[i, i]
        for first in range(0, i, BLOCK_SIZE):
            _subtract_block(matrix, i, factor, first)
        matrix[i, i] = max(matrix[i, i], floor)
        inverse = 1 / math.sqrt(matrix[i, i])
        sums = matrix[i, i:]
        row = factor[i, i:]
        rhs_tail = rhs[i:]
        pivot_value = rhs_tail[0] * inverse
        for j in range(len(row)):
            row[j] = sums[j] * inverse
            rhs_tail[j] -= pivot_value * row[j]
        rhs_tail[0] = pivot_value
    for i in range(order - 1, -1, -1):
        row = factor[i, i + 1 :]
        rhs_tail = rhs[i + 1 :]
        partial_sum = 0.0
        for j in range(len(row)):
            partial_sum += row[j] * rhs_tail[j]
        rhs[i] = (rhs[i] - partial_sum) / factor[i, i]
