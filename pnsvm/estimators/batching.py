"""Dividing a classifier's hyperplanes into batches. The division never depends on the number of threads."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pnsvm.core.arrays import Floats, Indices, to_host
from pnsvm.core.batch import LANE_COUNT, ProblemBatch
from pnsvm.core.problem import replace_labels, select_rows
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.methods.selection import MAX_LAGRANGIAN_COLUMNS, MAX_TOY_ENTRIES

MAX_STACKED_ENTRIES = 1 << 18  # the rows of a batch of pairs stay in the processor's cache
MAX_PADDING_FACTOR = 3  # between the longest and the shortest pair of a batch, unless it is tiny
MIN_SPLIT_ENTRIES = 1 << 15  # a smaller batch costs less than the Python calls of another
MAX_DENSE_CLASSES_PER_BATCH = 32  # enough to share each pass efficiently
MAX_VECTOR_ENTRIES = 1 << 23  # of a one-vs-rest batch's vectors: 64 MB
SEGMENT_LABELS = np.array([1.0, -1.0, 0.0])


class PairBatches:
    """The one-vs-one problems. Each entry of `index_groups` lists the pairs of one batch."""

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self.negative_classes, self.positive_classes = np.triu_indices(len(training.classes), 1)
        self.class_sizes = np.bincount(training.class_indices + 1, minlength=len(training.classes) + 1)[1:]
        self.pair_sizes = self.class_sizes[self.negative_classes] + self.class_sizes[self.positive_classes]
        self.distinct_counts = (
            training.distinct_counts[self.negative_classes] + training.distinct_counts[self.positive_classes]
        )

    def create_batch(self, indices: Indices) -> tuple[ProblemBatch, Indices | None]:
        """Also return each pair's rows in the training problem, or None if it has all of them in order."""
        problem = self.training.problem
        if len(self.pair_sizes) == 1:
            return ProblemBatch.from_problem(problem), None
        if problem.matrix.streamed:  # the other classes get weight zero, so that nothing is copied
            class_indices = self.training.class_indices
            is_positive = class_indices == self.positive_classes[indices[0]]
            is_member = is_positive | (class_indices == self.negative_classes[indices[0]])
            weights = is_member * (1.0 if problem.weights is None else problem.weights)
            return ProblemBatch.from_problem(replace_labels(problem, 2.0 * is_positive - 1, weights)), None
        rows, y = self.get_rows(indices)
        is_partial = len(self.index_groups) > 1 and problem.matrix.nnz * (len(self.class_sizes) - 1) > MAX_TOY_ENTRIES
        if len(indices) == 1:
            pair = select_rows(problem, rows[0], y[0])
            return replace(ProblemBatch.from_problem(pair), is_partial=is_partial), rows
        stacked_rows = problem.matrix.take(rows.ravel())
        stacked_rows = stacked_rows.toarray() if problem.matrix.sparse else to_host(stacked_rows)
        stacked_rows = stacked_rows.reshape(*rows.shape, -1)
        stacked_rows[y == 0] = 0
        weights = None if problem.weights is None else problem.weights[rows] * np.abs(y)
        batch = ProblemBatch(problem, y, weights, np.zeros(len(y)), None, rows, stacked_rows, is_partial=is_partial)
        return batch, rows

    def get_rows(self, indices: Indices) -> tuple[Indices, Floats]:
        """Return each pair's rows and labels: the positive class, the negative class, then padding with y = 0."""
        sizes = self.pair_sizes[indices]
        classes = np.array([self.positive_classes[indices], self.negative_classes[indices]]).T
        lengths = np.column_stack([self.class_sizes[classes], sizes.max() - sizes])
        # The rows of a class are consecutive in `_rows_by_class`, so each segment is a range with an offset.
        class_starts = self.class_sizes.cumsum() - self.class_sizes
        offsets = np.column_stack([class_starts[classes], 0 * sizes]) - (lengths.cumsum(axis=1) - lengths)
        positions = offsets.repeat(lengths.ravel()).reshape(len(sizes), -1) + np.arange(sizes.max())
        y = np.tile(SEGMENT_LABELS, len(sizes)).repeat(lengths.ravel())
        return self._rows_by_class[positions], y.reshape(len(sizes), -1)

    @cached_property
    def _rows_by_class(self) -> Indices:
        return np.argsort(self.training.class_indices.astype(np.int16), kind="stable")  # a radix sort

    @cached_property
    def index_groups(self) -> list[Indices]:
        """Group pairs of similar size. Only narrow data is stacked, since its pairs are the cheap ones."""
        column_count = self.training.problem.shape[1]
        order = np.argsort(-self.pair_sizes, kind="stable")
        if column_count > MAX_LAGRANGIAN_COLUMNS or self.training.problem.matrix.streamed:
            return list(order[:, None])
        groups = []
        while len(order):
            entries = int(self.pair_sizes[order[0]]) * column_count
            candidates = order[: max(MAX_STACKED_ENTRIES // entries, 1)]
            similar_count = np.count_nonzero(
                MAX_PADDING_FACTOR * self.pair_sizes[candidates] >= self.pair_sizes[order[0]]
            )
            count = max(int(similar_count), MIN_SPLIT_ENTRIES // entries)
            groups.append(order[:count])
            order = order[count:]
        return groups


def group_classes(training: TrainingSet) -> list[Indices]:
    """Return the classes of each one-vs-rest batch. Several batches are an even number, which suits two threads."""
    class_count = len(training.classes)
    problem = training.problem
    max_size = LANE_COUNT if problem.matrix.sparse else MAX_DENSE_CLASSES_PER_BATCH
    size = min(max_size, MAX_VECTOR_ENTRIES // sum(problem.shape) + 1)
    is_tiny = class_count * problem.matrix.nnz <= MIN_SPLIT_ENTRIES
    fits_one_vector = problem.matrix.sparse and class_count <= size
    group_count = 1 if is_tiny or fits_one_vector else 2 * -(-class_count // (2 * size))
    return [np.arange(first, class_count, group_count) for first in range(min(group_count, class_count))]


def create_class_batch(training: TrainingSet, classes: Indices) -> ProblemBatch:
    """Return the problems of these classes against the rest."""
    problem = training.problem
    y = 2.0 * (training.class_indices == classes[:, None]) - 1
    weights = None if problem.weights is None else np.broadcast_to(problem.weights, y.shape)
    is_partial = len(training.classes) * problem.matrix.nnz > MIN_SPLIT_ENTRIES
    return ProblemBatch(problem, y, weights, np.zeros(len(classes)), is_partial=is_partial)


def apply_class_weights(batch: ProblemBatch, exponents: Floats) -> ProblemBatch:
    """Weight each problem's positive class by (negative weight / positive weight) ** exponent, keeping the total."""
    if not exponents.any():
        return batch
    positive_weight, negative_weight = batch.group_weights.T
    ratio = (negative_weight / positive_weight) ** exponents
    negative_factor = batch.total_weight / (ratio * positive_weight + negative_weight)
    positive_mask, negative_mask = batch.group_masks
    factors = (positive_mask * ratio[:, None] + negative_mask) * negative_factor[:, None]
    return batch.replace_weights(batch.row_weights * factors)
