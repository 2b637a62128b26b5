"""Finding rows with an extreme cell, such as -999 for "unknown". One such row can cancel a column's weight."""

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Floats, Indices, take
from pnsvm.estimators.training_set import TrainingSet

MIN_DEVIATION = 5.0  # in standard deviations: the cells beyond this are candidates
MAX_REMAINING_VARIANCE = 0.02  # they are outliers if the column's variance without them is below this fraction
MIN_REMAINING_VARIANCE = 1e-14  # and above this fraction, since an indicator column has none left
MIN_COLUMN_DENSITY = 0.02  # sparser columns are mostly extreme cells by nature
MAX_OUTLIER_FRACTION = 0.3  # of any class
MIN_SPARSE_MAGNITUDE_RATIO = 50  # sparse data is examined only if its largest entry is this far above its mean one
JOINED_ROWS = 64
NO_ROWS: Indices = np.empty(0, np.intp)


def find_outlying_rows(training: TrainingSet) -> Indices:
    """Return row indices in the training problem. Data that is not in host memory is not examined."""
    matrix = training.problem.matrix
    if not matrix.in_memory:
        return NO_ROWS
    X = matrix.load()
    if matrix.sparse and not _has_extreme_entry(X.data):
        return NO_ROWS
    weights = training.normalized_weights
    means = training.column_means
    variances = training.column_variances
    limits = MIN_DEVIATION * np.sqrt(variances)
    if matrix.sparse:
        is_candidate = training.column_densities > MIN_COLUMN_DENSITY
    else:
        is_candidate = _compute_max_deviations(X, means) > limits
    columns = np.flatnonzero(is_candidate & (variances > 0))
    if not len(columns):
        return NO_ROWS

    deviations = take(X, columns, axis=1)
    deviations = (deviations.toarray() if sp.issparse(deviations) else deviations) - means[columns]
    is_extreme = np.abs(deviations) > limits[columns]
    deviations[is_extreme] = 0
    remaining_variances = weights @ deviations**2 - (weights @ deviations) ** 2 / (weights @ ~is_extreme)
    fractions = remaining_variances / variances[columns]
    is_contaminated = (fractions > MIN_REMAINING_VARIANCE) & (fractions < MAX_REMAINING_VARIANCE)
    is_outlier = is_extreme[:, is_contaminated].any(axis=1)
    outlier_fractions = np.bincount(training.class_indices, weights * is_outlier) / training.class_fractions
    is_outlier &= outlier_fractions[training.class_indices] <= MAX_OUTLIER_FRACTION  # such cells may define a class
    return np.flatnonzero(is_outlier)


def _has_extreme_entry(values: Floats) -> bool:
    magnitudes = np.abs(values)
    return bool(len(values) and magnitudes.max() > MIN_SPARSE_MAGNITUDE_RATIO * magnitudes.mean())


def _compute_max_deviations(X: Floats, means: Floats) -> Floats:
    """NumPy reduces narrow arrays slowly, so rows are first joined into longer ones."""
    block_count, remainder = divmod(len(X), JOINED_ROWS)
    if block_count and X.flags.c_contiguous:
        joined = X[remainder:].reshape(block_count, -1)
        extremes = np.concatenate([joined.min(axis=0), joined.max(axis=0)]).reshape(-1, X.shape[1])
        X = np.concatenate([X[:remainder], extremes])
    return np.asarray(np.maximum(X.max(axis=0) - means, means - X.min(axis=0)))
