"""The operator that takes the place of X in a kernel problem."""

import math
from functools import cached_property
from typing import NoReturn

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices, to_host
from pnsvm.core.kernels.features import SAMPLE_ROW_COUNT, Checkpoint, FeatureMap, Features
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.operators.base import Matrix
from pnsvm.errors import InputError, UnfitError

BYTES_PER_LOADED_ENTRY = 32  # the rows, their features, and a solver's copies in two precisions
MAX_FACTOR_OPERATIONS = 3e10  # rows times the squared rank: several seconds
RESIDUAL_TOL = 1e-14  # of the largest diagonal entry: a smaller pivot is rounding error
CURVATURE_TOL = 1e-6  # of the trace: it allows for values that were computed or stored as float32
SYMMETRY_TOL = 1e-4
MAX_FACTORED_ORDER = 1_000  # of the submatrix that is tested exactly
EIGENVALUE_ITERATIONS = 30


class KernelMatrix(Matrix):
    """The rows in feature space. A vector of that space is represented by one coefficient per row."""

    def __init__(self, feature_map: FeatureMap, features: Features) -> None:
        self.feature_map = feature_map
        self.features = features
        self.kernel = feature_map.kernel
        self.shape = len(features), len(features)
        self.nnz = len(features) ** 2

    def matvec(self, w: Floats) -> Floats:
        return self.features.multiply_gram(w)

    def rmatvec(self, a: Floats) -> Floats:
        return a

    def select_rows(self, rows: Indices) -> KernelMatrix:
        return KernelMatrix(self.feature_map, self.features.select(rows))

    @cached_property
    def gram_matrix(self) -> Floats:
        """All values, for data so small that they fit in the cache."""
        return self.features.compute_products(self.features)

    def multiply_blocks(self, row_indices: Indices, coefficients: Floats) -> Floats:
        """Return the product of each block, which a row of `row_indices` selects, with its row of `coefficients`."""
        from pnsvm.core.kernels.compiled import multiply_blocks  # imports Numba

        products = np.zeros(coefficients.shape)
        multiply_blocks(self.gram_matrix, row_indices, coefficients, products)
        return products

    def estimate_variance(self) -> float:
        """Return the mean squared distance of a sample of the rows from their mean."""
        sample = self.features.select(np.arange(0, self.shape[0], self.shape[0] // SAMPLE_ROW_COUNT + 1))
        return max(float(sample.diagonal.mean() - sample.compute_products(sample).mean()), 0.0)

    def compute_scores(self, X: Array, w: Floats) -> Floats:
        """Return the product of each row of `X`, in feature space, with the vector that `w` represents."""
        support = np.flatnonzero(w)
        return self.feature_map.transform(X).multiply(self.features.select(support), w[support])

    def compute_factor(self, checkpoint: Checkpoint) -> Floats:
        """Return rows that have the same inner products, by a pivoted Cholesky factorization, or raise UnfitError."""
        features = self.features
        row_count = len(features)
        max_rank = min(self.kernel.cache_bytes // (8 * row_count), math.isqrt(int(MAX_FACTOR_OPERATIONS / row_count)))
        columns = np.empty((min(max_rank, row_count), row_count))
        residuals = features.diagonal.copy()
        min_pivot = RESIDUAL_TOL * residuals.max()
        for rank in range(row_count):
            pivot = int(residuals.argmax())
            if residuals[pivot] <= min_pivot:
                return np.ascontiguousarray(columns[:rank].T) if rank else np.zeros((row_count, 1))
            if rank == max_rank:
                raise UnfitError(
                    f"The kernel matrix has a rank above {max_rank:,}, which is too high to pass as columns. "
                    'Use backend "native".'
                )
            checkpoint()
            products = features.select(slice(pivot, pivot + 1)).compute_products(features)[0]
            columns[rank] = (products - columns[:rank, pivot] @ columns[:rank]) / math.sqrt(residuals[pivot])
            residuals -= columns[rank] ** 2
            residuals[pivot] = 0
        return np.ascontiguousarray(columns.T)

    def load(self) -> NoReturn:
        raise InputError("This operation needs the columns of X, which a kernel problem does not have. Omit `kernel`.")

    def take(self, rows: Indices) -> NoReturn:
        self.load()

    def compute_column_squares(self, weights: Floats | None = None) -> NoReturn:
        self.load()


def create_kernel_matrix(kernel: Kernel, matrix: Matrix, weights: Floats | None) -> KernelMatrix:
    """Load the uncentered `matrix`, and resolve gamma with these row weights."""
    if not matrix.in_memory:
        from pnsvm.memory import require_memory  # imports psutil

        require_memory(BYTES_PER_LOADED_ENTRY * matrix.nnz, "A kernel holds the rows in memory, and", "Fit a sample.")
    X = to_host(matrix.load())
    if kernel.is_precomputed:
        _validate_gram_matrix(X)
    feature_map = FeatureMap(kernel.resolve_gamma(X, weights), X)
    return KernelMatrix(feature_map, feature_map.transform(X))


def _validate_gram_matrix(K: Array) -> None:
    """Test a submatrix exactly, and the full matrix by a few iterations toward its smallest eigenvalue."""
    order = K.shape[0]
    if K.shape[1] != order:
        raise InputError(f'With `kernel="precomputed"`, X must be a square matrix of kernel values; it is {K.shape}.')
    vector = np.random.default_rng(0).standard_normal(order)
    products = K @ vector
    if np.linalg.norm(products - vector @ K) > SYMMETRY_TOL * np.linalg.norm(products):
        raise InputError(
            "The precomputed kernel matrix is not symmetric. Pass the training rows' values with each other."
        )
    stride = -(-order // MAX_FACTORED_ORDER)
    block = K[::stride, ::stride]
    block = block.toarray() if sp.issparse(block) else block
    try:
        np.linalg.cholesky(block + (CURVATURE_TOL * abs(block.trace()) or 1e-300) * np.eye(len(block)))
        is_semidefinite = stride == 1 or _estimate_min_eigenvalue(K, vector) > -CURVATURE_TOL * abs(K.trace())
    except np.linalg.LinAlgError:
        is_semidefinite = False
    if not is_semidefinite:
        raise InputError(
            "The precomputed kernel matrix has a negative eigenvalue, so the problem is not convex and has no "
            "certificate. Pass similarities rather than distances, or add the eigenvalue's magnitude to the diagonal."
        )


def _estimate_min_eigenvalue(K: Array, start: Floats) -> float:
    """Return the least Rayleigh quotient in a Krylov space. SciPy's solvers would iterate until they converge."""
    basis = [start / np.linalg.norm(start)]
    products = []
    for _ in range(EIGENVALUE_ITERATIONS):
        products.append(K @ basis[-1])
        basis.append(np.linalg.qr(np.array([*basis, products[-1]]).T)[0][:, -1])
    return float(np.linalg.eigvalsh(np.array(basis[:-1]) @ np.array(products).T)[0])
