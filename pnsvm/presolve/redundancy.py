"""Exact reductions: dropping zero-weight rows and zero columns, and merging duplicate rows."""

import numpy as np

from pnsvm.core.arrays import Floats, Indices, take
from pnsvm.core.constraints import select_columns
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_constraints, replace_matrix, replace_rows
from pnsvm.core.solution import PrimalDualPair
from pnsvm.presolve.base import Reduction

MIN_ZERO_COLUMN_FRACTION = 0.2  # dropping fewer columns would not repay copying the data
MIN_DUPLICATE_FRACTION = 0.1  # nor would merging fewer rows
MIN_ROWS_TO_MERGE = 500  # with fewer, the cost of an iteration barely depends on the row count
DUPLICATE_SAMPLE_ROWS = 128  # every presolve tests this many, so the test must cost almost nothing
MAX_SAMPLED_DISTINCT_FRACTION = 0.7  # so small a sample repeats this much only if merging removes many rows
MAX_COUNTED_ROWS = 100_000  # above this, all rows count as distinct: no caller needs the exact count
FINGERPRINT_TOL = 1e-13  # relative; the products of equal rows can differ by rounding error


class DropZeroRowsAndColumns(Reduction):
    """Drops the rows of weight zero, and the zero columns outside linear constraints if there are enough of them."""

    def __init__(self, full_problem: Problem) -> None:
        self.full_problem = full_problem
        reduced = full_problem
        self.rows: Indices | slice = slice(None)
        self.columns: Indices | slice = slice(None)
        if not full_problem.has_uniform_caps and not full_problem.caps.all():
            self.rows = rows = np.flatnonzero(full_problem.caps)
            matrix = InMemoryMatrix(reduced.matrix.take(rows))
            reduced = replace_rows(reduced, matrix, reduced.y[rows], reduced.caps[rows])
        constraints = full_problem.constraints
        self.is_used = full_problem.column_scale > 0
        if constraints is not None:
            self.is_used[constraints.matrix.indices] = True
        if 0 < np.count_nonzero(self.is_used) < (1 - MIN_ZERO_COLUMN_FRACTION) * full_problem.shape[1]:
            self.columns = columns = np.flatnonzero(self.is_used)
            matrix = InMemoryMatrix(take(reduced.matrix.load(), columns, axis=1))
            reduced = replace_matrix(reduced, matrix, reduced.column_scale[columns])
            reduced = replace_constraints(reduced, constraints and select_columns(constraints, columns))
        super().__init__(reduced)

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        return PrimalDualPair(None if pair.alpha is None else pair.alpha[self.rows], pair.w[self.columns])

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        """Set the weight of every zero column to zero, whether or not it was dropped."""
        w = np.where(self.is_used[self.columns], pair.w, 0.0)
        if self.problem is self.full_problem:
            return PrimalDualPair(pair.alpha, w)
        full_alpha = np.zeros(self.full_problem.shape[0])
        full_w = np.zeros(self.full_problem.shape[1])
        full_alpha[self.rows] = pair.alpha
        full_w[self.columns] = w
        return PrimalDualPair(full_alpha, full_w)


class MergeDuplicateRows(Reduction):
    """Replaces equal rows by one row with the sum of their upper bounds. `inverse` maps each row into `distinct`."""

    def __init__(self, full_problem: Problem, distinct: Indices, inverse: Indices) -> None:
        self.full_problem = full_problem
        self.inverse = inverse
        upper_bounds = np.bincount(inverse, full_problem.caps).astype(np.float64)
        matrix = InMemoryMatrix(full_problem.matrix.take(distinct))
        super().__init__(replace_rows(full_problem, matrix, full_problem.y[distinct], upper_bounds))

    def restrict(self, pair: PrimalDualPair) -> PrimalDualPair:
        return pair if pair.alpha is None else PrimalDualPair(np.bincount(self.inverse, pair.alpha), pair.w)

    def expand(self, pair: PrimalDualPair) -> PrimalDualPair:
        scaled_alpha = pair.alpha / self.problem.caps
        return PrimalDualPair(self.full_problem.caps * scaled_alpha[self.inverse], pair.w)


def merge_duplicate_rows(problem: Problem) -> Reduction:
    """Return the reduction that merges duplicate rows, or the identity if there are too few.

    Categorical data has many duplicates, and they concentrate in a working set because their scores tie.
    """
    row_count = problem.shape[0]
    if row_count < MIN_ROWS_TO_MERGE:
        return Reduction(problem)
    _, distinct, inverse = np.unique(_compute_labeled_keys(problem), return_index=True, return_inverse=True)
    if len(distinct) > (1 - MIN_DUPLICATE_FRACTION) * row_count:
        return Reduction(problem)
    return MergeDuplicateRows(problem, distinct, inverse)


def has_mostly_duplicate_rows(problem: Problem) -> bool:
    """Test a sample, which costs far less than a pass."""
    row_count = problem.shape[0]
    if row_count < MIN_ROWS_TO_MERGE or problem.matrix.on_device:
        return False
    rows = np.linspace(0, row_count - 1, DUPLICATE_SAMPLE_ROWS).astype(np.intp)
    sample = problem._with(matrix=InMemoryMatrix(problem.matrix.take(rows)), y=problem.y[rows])
    return len(np.unique(_compute_labeled_keys(sample))) < MAX_SAMPLED_DISTINCT_FRACTION * len(rows)


def _compute_labeled_keys(problem: Problem) -> Floats:
    """The irrational term separates the classes."""
    return (_compute_fingerprints(problem, problem.column_units) + 1 / np.pi) * problem.y


def count_distinct_rows(problem: Problem) -> int:
    """Return the number of distinct rows, which is invariant to repeating rows and to scaling their weights."""
    return int(count_distinct_rows_by_class(problem, (problem.y > 0).astype(np.intp), 2).sum())


def count_distinct_rows_by_class(problem: Problem, class_indices: Indices, class_count: int) -> Indices:
    """Return the number of distinct rows of positive weight in each class, given each row's class index."""
    row_mask = slice(None) if problem.weights is None else problem.weights > 0
    if problem.shape[0] > MAX_COUNTED_ROWS:
        return np.bincount(class_indices[row_mask], minlength=class_count)
    keys = np.sort(_compute_class_keys(problem, class_indices, problem.column_units)[row_mask])
    distinct_keys = keys[np.append(True, keys[1:] - keys[:-1] > FINGERPRINT_TOL * class_count)]
    return np.bincount(distinct_keys.round().astype(np.intp), minlength=class_count)


def rank_distinct_rows(problem: Problem, class_indices: Indices, column_scales: Floats) -> Indices:
    """Return each row's rank among the distinct rows of positive weight in its class, in a pseudorandom order.

    The order depends on the rows' values and on `column_scales`, not on the rows' positions.
    """
    rows = np.arange(len(class_indices)) if problem.weights is None else np.flatnonzero(problem.weights)
    ranks = np.zeros(len(class_indices), np.intp)
    if problem.shape[0] > MAX_COUNTED_ROWS:
        rows = rows[np.argsort(class_indices[rows].astype(np.int16), kind="stable")]
        positions = np.arange(len(rows))
    else:
        keys = _compute_class_keys(problem, class_indices, column_scales)
        rows = rows[keys[rows].argsort()]
        positions = np.append(0, (np.diff(keys[rows]) > FINGERPRINT_TOL * (class_indices.max() + 1)).cumsum())
    sorted_classes = class_indices[rows]
    class_starts = sorted_classes.searchsorted(np.arange(sorted_classes[-1] + 1))
    ranks[rows] = positions - positions[class_starts][sorted_classes]
    return ranks


def _compute_class_keys(problem: Problem, class_indices: Indices, column_scales: Floats) -> Floats:
    """Return the fingerprints, scaled into (-1/2, 1/2) and added to the class indices, so that they sort by class."""
    fingerprints = _compute_fingerprints(problem, column_scales)
    if problem.weights is not None:
        fingerprints[problem.weights == 0] = 0
    return np.asarray(class_indices + fingerprints / (3 * np.abs(fingerprints).max() or 1.0), dtype=np.float64)


def _compute_fingerprints(problem: Problem, column_scales: Floats) -> Floats:
    """Return each row's product with a pseudorandom vector. Rows with equal products are almost surely equal."""
    coefficients = (np.arange(1, problem.shape[1] + 1) * np.pi) ** 2
    coefficients -= coefficients.round()
    return problem.matrix.matvec(coefficients / column_scales)
