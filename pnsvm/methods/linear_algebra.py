"""Forming and factoring normal equations, the two expensive parts of a Newton step.

NumPy and SciPy each ship a BLAS with a separate thread pool, which busy-waits when idle. A loop that alternates between
them runs several times slower, so all short multithreaded operations use NumPy's.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf

from pnsvm.core.arrays import Array, Floats, to_device, to_host

RIDGES = (1e-15, 1e-13, 1e-11, 1e-9, 1e-7)  # from rounding error up to what still leaves a useful step
DENSE_ROW_THRESHOLD = 0.04  # a denser row costs more in a sparse product than in BLAS
MAX_QR_ENTRIES = 1 << 23  # QR needs a dense copy, which this limits to 64 MB
THREADING_THRESHOLD = 128  # below this order, SciPy's factorization is single-threaded
CHUNK_ENTRIES = 100_000  # a tall matrix is weighted and multiplied in chunks that fit in the cache
MIN_CHUNK_ROWS_PER_COLUMN = 8  # but a chunk must be much larger than the product that it is added to
IN_PLACE_THRESHOLD = 1_500  # from this order, NumPy's copies cost more than switching pools


class Factor(NamedTuple):
    """The factorization L L'. `triangle` is L if `lower`, and L' otherwise."""

    triangle: Array
    lower: bool

    def solve(self, rhs: Floats) -> Floats:
        if rhs.ndim == 2:
            return np.column_stack([self.solve(column) for column in rhs.T])
        # Two triangular solves, because LAPACK's dpotrs is slower and activates SciPy's thread pool.
        intermediate = dtrsv(self.triangle, rhs, lower=self.lower, trans=not self.lower)
        solution: Floats = dtrsv(self.triangle, intermediate, lower=self.lower, trans=self.lower, overwrite_x=True)
        return solution


def factor_cholesky(matrix: Floats, shift: Floats | float, buffer: Floats | None = None) -> Factor:
    """Factor matrix + diag(shift), with the smallest ridge that succeeds. The factor may alias `buffer`.

    Ridges are relative to the diagonal, so they are invariant to column scaling.
    """
    order = len(matrix)
    buffer = np.empty((order, order), order="F") if buffer is None else buffer
    diagonal = buffer.reshape(-1, order="F")[:: order + 1]
    for ridge in RIDGES:
        buffer[:] = matrix.T
        diagonal += shift
        diagonal *= 1 + ridge
        if factor := _try_cholesky(buffer):
            return factor
    raise np.linalg.LinAlgError("the Newton system is singular")


def _try_cholesky(matrix: Floats) -> Factor | None:
    if THREADING_THRESHOLD <= len(matrix) < IN_PLACE_THRESHOLD:
        try:
            return Factor(np.linalg.cholesky(matrix).T, lower=False)
        except np.linalg.LinAlgError:
            return None
    error_code = dpotrf(matrix, lower=True, clean=False, overwrite_a=True)[1]
    return None if error_code else Factor(matrix, lower=True)


class WeightedGram:
    """Computes B' diag(weights) B for a fixed matrix B. Each call overwrites the previous result."""

    def __init__(self, array: Array) -> None:
        self.product = np.empty((array.shape[1], array.shape[1]))
        self.sparse: SparseGram | None = None
        self.dense_rows: Array = slice(None)
        if sp.issparse(array):
            array = sp.csr_array(array)
            self.dense_rows = np.diff(array.indptr) > DENSE_ROW_THRESHOLD * array.shape[1]
            self.sparse = SparseGram(array[~self.dense_rows])
            array = array[self.dense_rows].toarray()
        self.dense = array
        self.chunk_size = max(CHUNK_ENTRIES // array.shape[1], MIN_CHUNK_ROWS_PER_COLUMN * array.shape[1])
        self.buffer = np.empty_like(array[: self.chunk_size]) if isinstance(array, np.ndarray) else None

    def __call__(self, weights: Floats) -> Floats:
        sqrt_weights = np.sqrt(weights[self.dense_rows])[:, None]
        if self.buffer is None:
            weighted = self.dense * to_device(self.dense, sqrt_weights)
            self.product[:] = to_host(weighted.T @ weighted)
        else:
            scaled = _scale_rows(self.dense[: self.chunk_size], sqrt_weights[: self.chunk_size], self.buffer)
            np.matmul(scaled.T, scaled, out=self.product)
            for start in range(self.chunk_size, len(sqrt_weights), self.chunk_size):
                chunk = slice(start, start + self.chunk_size)
                scaled = _scale_rows(self.dense[chunk], sqrt_weights[chunk], self.buffer)
                self.product += scaled.T @ scaled
        if self.sparse is not None:
            self.product += self.sparse(weights[~self.dense_rows])
        return self.product


def _scale_rows(rows: Floats, factors: Floats, buffer: Floats) -> Floats:
    unweighted = len(factors) and factors[0, 0] == 1 and (factors == 1).all()
    return rows if unweighted else np.multiply(rows, factors, out=buffer[: len(rows)])


class SparseGram:
    """The contribution to a `WeightedGram` of the rows that are too sparse for BLAS."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.weighted = rows.T.tocsr()
        self.values = self.weighted.data.copy()
        self.product = np.empty((rows.shape[1], rows.shape[1]))

    def __call__(self, weights: Floats) -> Floats:
        np.multiply(self.values, weights[self.weighted.indices], out=self.weighted.data)
        (self.weighted @ self.rows).toarray(out=self.product)
        return self.product


class NormalEquations:
    """Factors  B' diag(weights) B + diag(shift).  Each factor overwrites the previous one.

    Forming that matrix squares the condition number of B, which loses too much accuracy when the margin is tiny. With
    `use_qr`, the factor comes from a QR factorization of B instead, at several times the cost.
    """

    def __init__(self, array: Array, use_qr: bool) -> None:
        self.rows = None
        if use_qr and math.prod(array.shape) <= MAX_QR_ENTRIES:
            self.rows = array.toarray() if sp.issparse(array) else to_host(array)
        self.gram = WeightedGram(array)
        self.buffer = np.empty_like(self.gram.product, order="F")
        self.weights = np.full(array.shape[0], np.nan)  # the weights of `gram.product`

    def factor(self, weights: Floats, shift: Floats) -> Factor:
        if self.rows is not None:
            stacked = np.vstack([self.rows * np.sqrt(weights)[:, None], np.diag(np.sqrt(shift))])
            return Factor(np.linalg.qr(stacked, mode="r"), lower=False)
        unchanged = weights[0] == self.weights[0] and np.array_equal(weights, self.weights)
        if not unchanged:  # on wide data at p = 2 they never change
            self.gram(weights)
            self.weights = weights
        return factor_cholesky(self.gram.product, shift, self.buffer)
