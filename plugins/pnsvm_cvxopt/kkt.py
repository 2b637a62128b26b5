"""A KKT solver for cvxopt. The default one does not exploit that most variables have only bound constraints."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from numpy.typing import NDArray

import pnsvm
from pnsvm.kit import StandardForm

Floats = NDArray[np.float64]

MAX_ORDER = 8_000  # of the dense system, which then takes 0.5 GB per copy
DENSITY_THRESHOLD = 0.1  # above this fraction of nonzeros, dense products are faster than sparse ones
DIAGONAL_REGULARIZATION = 1e-15  # relative; duplicate columns make the unregularized system singular
INITIALIZATION_CALL_COUNT = 2  # cvxopt has no iterate to return during its first factorizations


class Inequalities:
    """G x ≤ h stacked with the variable bounds, because cvxopt takes a single block of inequalities."""

    def __init__(self, program: StandardForm) -> None:
        identity = sp.eye_array(len(program.c), format="csr")
        lower_indices = np.flatnonzero(program.lower > -np.inf)
        upper_indices = np.flatnonzero(program.upper < np.inf)
        self.bounds = sp.vstack([-identity[lower_indices], identity[upper_indices]], format="csr")
        self.matrix = sp.vstack([program.G, self.bounds], format="csr")
        self.rhs = np.concatenate([program.h, -program.lower[lower_indices], program.upper[upper_indices]])


class SchurComplement:
    """Solves [H C'; C -R] [x; y] = [f; g], where C stacks A and G, and H and R are diagonal.

    Separable variables, no two of which occur in the same inequality, are eliminated first, then the inequalities.
    A dense system in the remaining variables and the equality multipliers is factorized.
    """

    def __init__(self, program: StandardForm, inequalities: Inequalities, settings: pnsvm.Settings) -> None:
        self.settings = settings
        self.bounds = inequalities.bounds
        self.hessian_diagonal = program.P.diagonal()
        G = program.G
        A = program.A
        self.G = sp.csr_array(G)
        has_positive_diagonal = self.hessian_diagonal + abs(self.bounds).sum(axis=0) > 0
        is_separable = has_positive_diagonal & (np.diff(G.indptr) <= 1)
        is_coupling_row = (G[:, is_separable] != 0).sum(axis=1) > 1
        is_separable &= (abs(G).T @ is_coupling_row == 0) & ((np.diff(G.indptr) == 0) | (np.diff(A.indptr) == 0))
        self.separable = np.flatnonzero(is_separable)
        self.remaining = np.flatnonzero(~is_separable)
        if len(self.remaining) + len(program.b) > MAX_ORDER:
            raise pnsvm.UnfitError(
                f"The problem has too many columns for cvxopt: the order of its KKT system exceeds {MAX_ORDER:,}. "
                'Use backend="native".'
            )
        self.A_separable = _densify_if_faster(A[:, self.separable])
        self.A_remaining = A[:, self.remaining].toarray()
        self.G_separable = sp.csr_array(G[:, self.separable])
        self.G_remaining = _densify_if_faster(G[:, self.remaining])
        self.call_count = 0

    def __call__(self, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        self.call_count += 1
        if self.call_count <= INITIALIZATION_CALL_COUNT:
            self.settings.check_time()
        elif not self.settings.seconds_left:
            raise ArithmeticError  # cvxopt then returns its current iterate
        d = np.asarray(scaling["d"]).ravel().copy()
        inequality_count = self.G.shape[0]
        bound_weights = d[inequality_count:] ** -2
        diagonal = self.hessian_diagonal + abs(self.bounds).T @ bound_weights
        inverse_diagonal = 1 / diagonal[self.separable]
        row_weights = 1 / (d[:inequality_count] ** 2 + self.G_separable.power(2) @ inverse_diagonal)
        primal_block = _compute_weighted_gram(self.G_remaining.T, row_weights) + np.diag(diagonal[self.remaining])
        solve_dense = _factorize_matrix(
            np.block(
                [
                    [primal_block, self.A_remaining.T],
                    [self.A_remaining, -_compute_weighted_gram(self.A_separable, inverse_diagonal)],
                ]
            )
        )

        def solve_kkt(*vectors: Any) -> None:
            x, y, z = (np.asarray(vector).ravel() for vector in vectors)
            f = x + self.bounds.T @ (bound_weights * z[inequality_count:])
            partial_solution = inverse_diagonal * f[self.separable]
            g = z[:inequality_count] - self.G_separable @ partial_solution
            rhs = np.concatenate(
                [f[self.remaining] + self.G_remaining.T @ (row_weights * g), y - self.A_separable @ partial_solution]
            )
            x[self.remaining], y[:] = np.split(solve_dense(rhs), [len(self.remaining)])
            duals = row_weights * (self.G_remaining @ x[self.remaining] - g)
            x[self.separable] = partial_solution - inverse_diagonal * (
                self.A_separable.T @ y + self.G_separable.T @ duals
            )
            z[:] = d * np.concatenate([duals, bound_weights * (self.bounds @ x - z[inequality_count:])])

        return solve_kkt


def _densify_if_faster(matrix: Any) -> Any:
    return matrix.toarray() if matrix.nnz > DENSITY_THRESHOLD * np.prod(matrix.shape) else sp.csr_array(matrix)


def _compute_weighted_gram(matrix: Any, weights: Floats) -> Any:
    scaled = matrix * np.sqrt(weights)
    product = scaled @ scaled.T
    return product.toarray() if sp.issparse(product) else product


def _factorize_matrix(matrix: Floats) -> Callable[[Floats], Floats]:
    """Return a function that solves with the LU factors of the equilibrated matrix."""
    if not np.isfinite(matrix).all():
        raise ArithmeticError
    magnitudes = np.abs(matrix.diagonal())
    scale = 1 / np.sqrt(np.where(magnitudes > 0, magnitudes, 1.0))
    matrix = matrix * scale * scale[:, None]
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + DIAGONAL_REGULARIZATION))
    lu, pivots, lapack_status = la.lapack.dgetrf(matrix)
    if lapack_status:
        raise ArithmeticError
    return lambda rhs: scale * la.lapack.dgetrs(lu, pivots, scale * rhs)[0]
