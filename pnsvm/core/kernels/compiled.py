"""The compiled loops over a tile of kernel values.

Powers of two are polynomials here, which compile to vector instructions. NumPy's are several times slower.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import entry, inner

TAYLOR_TERM_COUNT = 16  # the next term is far below float64's precision


def _approximate_power(degree: int) -> Floats:
    """Return a polynomial's coefficients for 2^x on [-1/2, 1/2], lowest first, by Chebyshev economization."""
    series = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(TAYLOR_TERM_COUNT)])
    head = series.cutdeg(degree)
    tail = (series - head).convert(domain=[-0.5, 0.5], kind=Chebyshev)
    return np.asarray((head + tail.cutdeg(degree).convert(kind=Polynomial)).coef)


SINGLE_COEFFICIENTS = tuple(_approximate_power(5).astype(np.float32))  # the relative error is below 3e-7
DOUBLE_COEFFICIENTS = tuple(_approximate_power(11).tolist())  # and 4e-16
MIN_SINGLE_EXPONENT = np.float32(-60)  # products with a smaller power could be subnormal numbers, which are slow
MIN_DOUBLE_EXPONENT = -500.0
# Adding one of these rounds to an integer, and leaves that plus the format's exponent bias in the lowest bits.
SINGLE_ROUNDER = np.float32(1.5 * 2**23 + 127)
DOUBLE_ROUNDER = 1.5 * 2**52 + 1023
ORDERED_FASTMATH = {"contract", "nnan", "ninf", "nsz"}  # reassociation would cancel the rounding


@inner(fastmath=ORDERED_FASTMATH)
def _add_offsets(values: Floats, row_offset: Any, column_offsets: Floats, min_exponent: Any) -> None:
    """This is a separate pass, since two short dependency chains pipeline better than one long one."""
    zero = values.dtype.type(0)
    for column in range(len(column_offsets)):
        values[column] = min(max(values[column] + row_offset + column_offsets[column], min_exponent), zero)


@entry(fastmath=ORDERED_FASTMATH)
def exponentiate_single(block: Floats, row_offsets: Floats, column_offsets: Floats) -> None:
    """Replace each float32 entry by 2^(entry + its row's offset + its column's offset), or 1 if that is larger."""
    c = SINGLE_COEFFICIENTS
    for row in range(len(row_offsets)):
        values = block[row]
        _add_offsets(values, row_offsets[row], column_offsets, MIN_SINGLE_EXPONENT)
        for column in range(len(values)):
            rounded = np.float32(values[column] + SINGLE_ROUNDER)
            fraction = values[column] - (rounded - SINGLE_ROUNDER)
            square = fraction * fraction
            power = c[5] * fraction + c[4]
            for k in (2, 0):
                power = power * square + (c[k + 1] * fraction + c[k])
            values[column] = power * np.int32(rounded.view(np.int32) << 23).view(np.float32)


@entry(fastmath=ORDERED_FASTMATH)
def exponentiate_double(block: Floats, row_offsets: Floats, column_offsets: Floats) -> None:
    """Do the same for float64 entries."""
    c = DOUBLE_COEFFICIENTS
    for row in range(len(row_offsets)):
        values = block[row]
        _add_offsets(values, row_offsets[row], column_offsets, MIN_DOUBLE_EXPONENT)
        for column in range(len(values)):
            rounded = np.float64(values[column] + DOUBLE_ROUNDER)
            fraction = values[column] - (rounded - DOUBLE_ROUNDER)
            square = fraction * fraction
            fourth = square * square
            power = 0.0
            for k in (8, 4, 0):  # four terms per step, since Horner's rule has too long a latency
                terms = (c[k + 3] * fraction + c[k + 2]) * square + (c[k + 1] * fraction + c[k])
                power = power * fourth + terms
            values[column] = power * np.int64(rounded.view(np.int64) << 52).view(np.float64)


@entry()
def multiply_sparse(left: tuple[Any, Any, Any], right: tuple[Any, Any, Any], block: Floats) -> None:
    """Write the product of two CSR matrices, each given as (indptr, indices, values), to the dense `block`."""
    left_indptr, left_indices, left_values = left
    right_indptr, right_indices, right_values = right
    for row in range(len(block)):
        products = block[row]
        for column in range(len(products)):
            products[column] = 0
        for entry_index in range(left_indptr[row], left_indptr[row + 1]):
            term = left_indices[entry_index]
            value = left_values[entry_index]
            for index in range(right_indptr[term], right_indptr[term + 1]):
                products[right_indices[index]] += value * right_values[index]


@entry()
def multiply_blocks(gram_matrix: Floats, row_indices: Any, coefficients: Floats, products: Floats) -> None:
    """For each row of `row_indices`, add the product of that block of `gram_matrix` with a row of `coefficients`."""
    for index in range(len(row_indices)):
        rows = row_indices[index]
        for position in range(len(rows)):
            coefficient = coefficients[index, position]
            if coefficient != 0:
                values = gram_matrix[rows[position]]
                for other in range(len(rows)):
                    products[index, other] += coefficient * values[rows[other]]
