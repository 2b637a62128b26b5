"""Normal equations in which most columns have no row in common, as with a one-hot id.

The block of those columns is diagonal, so only its Schur complement is factored.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Mask, scale_columns
from pnsvm.core.problem import Problem
from pnsvm.methods.linear_algebra import DENSE_ROW_THRESHOLD, RIDGES, Factor, WeightedGram, factor_cholesky

MAX_OTHER_COLUMNS = 1_000  # up to here, factoring the Schur complement takes milliseconds
MIN_SAVED_ORDER = 120  # the whole order must be twice the complement's plus this, to repay the sparse products


def find_disjoint_columns(problem: Problem) -> Mask | None:
    """Return a mask of columns that have no row in common, or None unless they are all but a few of many."""
    row_count, column_count = problem.shape
    max_other_count = min(MAX_OTHER_COLUMNS, (min(row_count, column_count) - MIN_SAVED_ORDER) // 2)
    if not problem.matrix.sparse or max_other_count <= 0:
        return None
    if problem.constraints is not None and problem.constraints.row_count:  # a linear row can join any columns
        return None
    X = problem.matrix.load()
    counts = np.bincount(X.indices, minlength=column_count)
    if np.sort(counts)[:-max_other_count].sum() > row_count:
        return None
    # Each row selects its rarest column. The columns that all of their rows select are disjoint.
    keys = counts * column_count + np.arange(column_count)
    row_starts = X.indptr[:-1][np.diff(X.indptr) > 0]
    selected = np.minimum.reduceat(keys[X.indices], row_starts) % column_count
    is_disjoint: Mask = np.bincount(selected, minlength=column_count) == counts
    return is_disjoint if np.count_nonzero(~is_disjoint) <= max_other_count else None


class SchurFactor(NamedTuple):
    """A factorization of [[diag(diagonal), coupling], [coupling', R]], in which `complement` factors R's part."""

    is_disjoint: Mask
    diagonal: Floats
    coupling: Array
    complement: Factor

    def solve(self, rhs: Floats) -> Floats:
        disjoint_rhs = rhs[self.is_disjoint]
        other = self.complement.solve(rhs[~self.is_disjoint] - self.coupling.T @ (disjoint_rhs / self.diagonal))
        solution = np.empty_like(rhs)
        solution[self.is_disjoint] = (disjoint_rhs - self.coupling @ other) / self.diagonal
        solution[~self.is_disjoint] = other
        return solution


class SchurNormalEquations:
    """Factors  B' diag(weights) B + diag(shift),  where `is_disjoint` marks columns of B with no row in common."""

    def __init__(self, array: Array, is_disjoint: Mask) -> None:
        self.is_disjoint = is_disjoint
        self.disjoint_transpose = sp.csr_array(array[:, is_disjoint].T)
        self.disjoint_squares = self.disjoint_transpose.power(2)
        other = array[:, ~is_disjoint]
        self.other = other.toarray() if other.nnz > DENSE_ROW_THRESHOLD * np.prod(other.shape) else other
        self.gram = WeightedGram(self.other)

    def factor(self, weights: Floats, shift: Floats) -> SchurFactor:
        diagonal = self.disjoint_squares @ weights + shift[self.is_disjoint]
        coupling = scale_columns(self.disjoint_transpose, weights) @ self.other
        gram = self.gram(weights)
        complement = gram - coupling.T @ (coupling * (1 / diagonal)[:, None])
        cancellation_error = RIDGES[0] * gram.diagonal()
        factor = factor_cholesky(complement, shift[~self.is_disjoint] + cancellation_error)
        return SchurFactor(self.is_disjoint, diagonal, coupling, factor)
