"""Validated training rows with their classes, and the statistics that model selection needs.

Every statistic is unchanged if a row of weight k is replaced by k copies, or if all weights are scaled.
"""

from functools import cached_property
from typing import Any

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices, Mask, take
from pnsvm.core.common_columns import find_common_columns
from pnsvm.core.constraints import Constraints, check_two_classes
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.kernels.matrix import create_kernel_matrix
from pnsvm.core.operators.factory import create_matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_labels, replace_matrix, select_rows
from pnsvm.estimators.labels import encode_labels
from pnsvm.presolve.redundancy import count_distinct_rows_by_class, rank_distinct_rows

MIN_FREQUENT_COLUMN_ROWS = 6  # a column with fewer nonzero rows memorizes them, unless classes are that small
MAX_BALANCED_FRACTION = 0.75  # if one of two classes has more of the weight, accuracy alone hides a bad ranking
MAX_ROWS_PER_COLUMN = 200  # with more, the columns are too few for memorization to matter


class TrainingSet:
    """`X`, `weights` and `sample_weights` have the caller's rows. `weights` includes the class weights.

    `problem` and `class_indices` omit the rows of weight zero, unless the data stays on disk. `rows` then gives
    their indices in `X`.
    """

    def __init__(
        self,
        X: Array,
        y: Any,
        weights: Floats | None,
        sample_weights: Floats | None,
        fit_intercept: bool,
        constraints: Constraints | None = None,
        kernel: Kernel | None = None,
    ):
        self.X = X
        self.weights = weights
        self.sample_weights = sample_weights
        self.classes, self.all_class_indices = encode_labels(y, weights)
        if constraints is not None:
            check_two_classes(len(self.classes))
        self.class_indices = self.all_class_indices
        is_last_class = self.class_indices == len(self.classes) - 1
        self.problem = Problem(X, is_last_class, 2, "hard", fit_intercept, weights, constraints)
        self.kernel = kernel
        if kernel is not None:
            self._kernel_matrix = create_kernel_matrix(kernel, create_matrix(X), sample_weights)
            self.kernel = self._kernel_matrix.kernel
        self.rows: Indices | None = None
        if weights is not None and not weights.all() and not (self.problem.matrix.streamed and kernel is None):
            self.rows = np.flatnonzero(weights)
            self.problem = select_rows(self.problem, self.rows, self.problem.y[self.rows])
            self.class_indices = self.class_indices[self.rows]
            if (weights[self.rows] == 1).all():  # unweighted scores sort several times faster
                self.problem = replace_labels(self.problem, self.problem.y, None)
        self.distinct_counts = count_distinct_rows_by_class(self.problem, self.class_indices, len(self.classes))
        self.distinct_count = int(self.distinct_counts.sum())

    def replace_rows(self, X: Array, y: Any, weights: Floats | None, sample_weights: Floats | None) -> TrainingSet:
        """Return a training set with the same intercept, constraints and kernel."""
        problem = self.problem
        return TrainingSet(X, y, weights, sample_weights, problem.fit_intercept, problem.constraints, self.kernel)

    def select_sample(self, rows: Indices, weights: Floats) -> TrainingSet:
        """Return the training set of these sorted rows of `problem`, with these weights."""
        if self.kernel is None or not self.kernel.is_precomputed:
            return self.replace_rows(self.take_rows(rows), self.class_indices[rows], weights, weights)
        original_rows = self.to_original_rows(rows)
        return self.replace_rows(
            self.X[np.ix_(original_rows, original_rows)], self.class_indices[rows], weights, weights
        )

    @cached_property
    def kernel_problem(self) -> Problem:
        """`problem`, in the kernel's feature space."""
        matrix = self._kernel_matrix if self.rows is None else self._kernel_matrix.select_rows(self.rows)
        return replace_matrix(self.problem, matrix, self.problem.column_scale)

    @cached_property
    def kernel_scale(self) -> float:
        """The weighted median of the kernel's diagonal, which is 1 for "rbf"."""
        diagonal = self._kernel_matrix.features.diagonal
        return float(np.quantile(diagonal, 0.5, weights=self.sample_weights, method="inverted_cdf")) or 1.0

    @property
    def mean_row_weight(self) -> float:
        """The total weight over the number of distinct rows."""
        return self.problem.total_weight / self.distinct_count

    @cached_property
    def normalized_weights(self) -> Floats:
        """The weights of the rows of `problem`, with sum 1."""
        problem = self.problem
        return (np.ones(problem.shape[0]) if problem.weights is None else problem.weights) / problem.total_weight

    @cached_property
    def class_fractions(self) -> Floats:
        return np.asarray(np.bincount(self.class_indices + 1, self.normalized_weights)[1:], dtype=np.float64)

    @property
    def testable_classes(self) -> Indices:
        """A class's only distinct row is never held out."""
        return np.flatnonzero(self.distinct_counts > 1)

    @property
    def is_imbalanced(self) -> bool:
        return len(self.classes) == 2 and bool(self.class_fractions.max() > MAX_BALANCED_FRACTION)

    @cached_property
    def column_means(self) -> Floats:
        matrix = self.problem.matrix
        return matrix.column_means if self.problem.weights is None else matrix.rmatvec(self.normalized_weights)

    @cached_property
    def column_variances(self) -> Floats:
        """The variance of each column, or its mean square if there is no intercept."""
        problem = self.problem
        weights = self.normalized_weights
        squares = problem.column_scale**2 if problem.weights is None else problem.matrix.compute_column_squares(weights)
        variances: Floats = squares - self.column_means**2 * problem.fit_intercept
        return np.where(variances > 1e-12 * squares, variances, 0.0)

    @cached_property
    def column_densities(self) -> Floats:
        """The weighted fraction of nonzero entries in each column; 1 for data that is not in host memory."""
        matrix = self.problem.matrix
        if not (isinstance(matrix, InMemoryMatrix) and matrix.in_memory):
            return np.ones(matrix.shape[1])
        return matrix.compute_column_densities(self.problem.weights)

    @cached_property
    def effective_column_count(self) -> int:
        """The number of columns that vary, without those of a one-hot id."""
        columns = find_common_columns(self.problem.matrix, self.problem.weights, self.distinct_count)
        return int(np.count_nonzero(self.column_variances if columns is None else self.column_variances[columns]))

    @cached_property
    def frequent_column_mask(self) -> Mask | None:
        """The columns that are nonzero in enough rows to generalize, or None if that is all that matter."""
        if self.distinct_count > MAX_ROWS_PER_COLUMN * self.problem.shape[1]:
            return None
        min_rows = min(MIN_FREQUENT_COLUMN_ROWS, self.distinct_count // len(self.classes))
        mask = self.column_densities * self.distinct_count > min_rows - 0.5
        return None if mask.all() or not mask.any() else mask

    @cached_property
    def row_ranks(self) -> Indices:
        """For each row of `problem`, its rank among the distinct rows of its class, in an order set by content."""
        scales = np.sqrt(np.where(self.column_variances > 0, self.column_variances, np.inf))
        return rank_distinct_rows(self.problem, self.class_indices, scales)

    def sample_rows(self, count: int) -> tuple[Indices, Floats]:
        """Return about `count` distinct rows of `problem` or fewer, and weights that make up for the others.

        Large classes are thinned first.
        """
        weights = self.normalized_weights
        if self.distinct_count <= count:
            rows = np.flatnonzero(weights)
            return rows, weights[rows]
        sizes = np.sort(self.distinct_counts)
        limits = (count - np.append(0, sizes.cumsum()[:-1])) / np.arange(len(sizes), 0, -1)
        strides = np.ceil(self.distinct_counts / max(limits[np.argmax(limits < sizes)], 1)).astype(np.intp)
        row_strides = strides[self.class_indices]
        rows = np.flatnonzero((self.row_ranks % row_strides == 0) & (weights > 0))
        return rows, weights[rows] * row_strides[rows]

    def to_original_rows(self, rows: Indices) -> Indices:
        return rows if self.rows is None else self.rows[rows]

    def take_rows(self, rows: Indices) -> Array:
        """Return these rows of `problem`, which are sorted, as the caller gave them."""
        return self.X if len(rows) == self.X.shape[0] else take(self.X, self.to_original_rows(rows))
