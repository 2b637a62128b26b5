"""Exact merging of sparse columns. In text data, most columns have a single nonzero."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices, Mask, replace_values
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_matrix
from pnsvm.core.solution import PrimalDualPair
from pnsvm.presolve.base import Reduction

MIN_COLUMN_COUNT = 500  # with fewer, the search costs more than it saves
MIN_MERGED_FRACTION = 0.2  # of the columns; fewer would not repay copying the data
FINGERPRINT_TOL = 1e-12  # for column fingerprints, which lie within ±1 for data of one sign


class MergedMatrix(NamedTuple):
    """The product X T, and its column scales."""

    T: Array
    matrix: Matrix
    column_scale: Floats


# Except at p = 1, merging does not depend on the labels or on ν, so the classes of a fit and a path's solves share it.
_merged_by_matrix: WeakKeyDictionary[Matrix, tuple[float, MergedMatrix | None]] = WeakKeyDictionary()


class MergeColumns(Reduction):
    """The problem on X T. The columns of T have q-norm 1 and disjoint supports, so w = T w' preserves the norm."""

    def __init__(self, full_problem: Problem, merged: MergedMatrix) -> None:
        self.T = merged.T
        super().__init__(replace_matrix(full_problem, merged.matrix, merged.column_scale))

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        return PrimalDualPair(pair.alpha, (pair.w @ self.T) / self.T.power(2).sum(axis=0))

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        return PrimalDualPair(pair.alpha, self.T @ pair.w)


def merge_columns(problem: Problem) -> Reduction:
    """Return the reduction that merges columns, or the identity if too few can be merged.

    Columns that are multiples f of one column are equivalent to that column times ‖f‖_p. At p = 1, |v_i| is linear in α
    for each column in which y · x has constant sign, so those columns are equivalent to their signed sum.
    """
    if not problem.matrix.sparse or problem.shape[1] < MIN_COLUMN_COUNT or problem.constraints is not None:
        return Reduction(problem)
    cached_p, merged = _merged_by_matrix.get(problem.matrix, (None, None))
    if cached_p != problem.p:
        merged = _merge_matrix(problem)
    if problem.p != 1:
        _merged_by_matrix[problem.matrix] = problem.p, merged
    return Reduction(problem) if merged is None else MergeColumns(problem, merged)


def _merge_matrix(problem: Problem) -> MergedMatrix | None:
    row_count, column_count = problem.shape
    cluster_ids, factors = _find_parallel_columns(problem)
    weights = _compute_merge_weights(cluster_ids, factors, problem.p)
    if problem.p == 1:
        is_linear, signs = _find_constant_sign_columns(problem)
        cluster_ids[is_linear] = -1
        weights[is_linear] = signs[is_linear]
    used = np.flatnonzero((weights != 0) & (problem.column_scale > 0))
    clusters, merged_indices = np.unique(cluster_ids[used], return_inverse=True)
    if not 0 < len(clusters) < (1 - MIN_MERGED_FRACTION) * column_count:
        return None
    index_dtype = problem.matrix.load().indices.dtype
    coordinates = used.astype(index_dtype), merged_indices.astype(index_dtype)
    T = sp.csr_array((weights[used], coordinates), shape=(column_count, len(clusters)))
    matrix = InMemoryMatrix(sp.csr_array(problem.matrix.load() @ T).sorted_indices())
    return MergedMatrix(T, matrix, np.sqrt(matrix.compute_column_squares() / row_count))


def _find_parallel_columns(problem: Problem) -> tuple[Indices, Floats]:
    """Return a cluster id per column, equal for parallel columns, and a factor proportional to each column.

    Columns are almost surely parallel if their products with three random vectors are proportional.
    """
    random_vectors = np.random.default_rng(0).uniform([[1], [-1], [-1]], [[2], [1], [1]], (3, problem.shape[0]))
    factors, first, second = (problem.matrix.rmatvec(vector) for vector in random_vectors)
    divisors = np.where(factors != 0, factors, 1.0)
    first = first / divisors
    second = second / divisors
    order = np.argsort(first)
    differs = (np.abs(np.diff(first[order])) > FINGERPRINT_TOL) | (np.abs(np.diff(second[order])) > FINGERPRINT_TOL)
    cluster_ids = np.empty(len(order), np.intp)
    cluster_ids[order] = np.append(0, differs.cumsum())
    return cluster_ids, factors


def _compute_merge_weights(cluster_ids: Indices, factors: Floats, p: float) -> Floats:
    """Apply `link` within each cluster. At p = ∞ one column takes all the weight, so that w stays sparse."""
    magnitudes = np.abs(factors)
    largest = np.zeros(cluster_ids.max() + 1)
    np.maximum.at(largest, cluster_ids, magnitudes)
    ratios = np.divide(magnitudes, largest[cluster_ids], out=np.zeros_like(magnitudes), where=magnitudes > 0)
    if p == math.inf:
        candidates = np.flatnonzero(ratios == 1)
        chosen = candidates[np.unique(cluster_ids[candidates], return_index=True)[1]]
        return np.sign(factors) * np.bincount(chosen, minlength=len(cluster_ids))
    cluster_norms = np.bincount(cluster_ids, ratios**p) ** (1 - 1 / p)
    weights: Floats = np.sign(factors) * ratios ** (p - 1) / np.maximum(cluster_norms[cluster_ids], 1)
    return weights


def _find_constant_sign_columns(problem: Problem) -> tuple[Mask, Floats]:
    """Return a mask of the columns in which y · x has constant sign, and that sign."""
    X = problem.matrix.load()
    sign_sums = replace_values(X, np.sign(X.data)).T @ problem.y
    return np.abs(sign_sums) == np.bincount(X.indices[X.data != 0], minlength=len(sign_sums)), np.sign(sign_sums)
