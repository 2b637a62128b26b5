"""Two closed-form multiclass models from one scatter matrix: linear discriminant analysis, and least squares."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices, take, to_host
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.methods.linear_algebra import WeightedGram

MAX_FULL_COLUMNS = 1_024  # up to here, the scatter matrix costs far less than the hyperplanes
SELECTED_COLUMNS = 128  # of wider data, the most frequent columns are used
MIN_FITTED_ROWS = 4_000  # the sample has this many rows, or more for many columns or classes
FITTED_ROWS_PER_COLUMN = 12
FITTED_ROWS_PER_CLASS = 40  # a mean of fewer would fit the checked rows better than the model can
MIN_SHRINKAGE = 1e-6  # of each column's variance; it grows as (columns per row)², as the ridge of `choose_nu` does


class ReferenceAccuracies(NamedTuple):
    """Accuracies on training rows. Least squares falls behind where some classes lie between others."""

    discriminant: float
    least_squares: float


def evaluate_reference_models(training: TrainingSet, rows: Indices, weights: Floats) -> ReferenceAccuracies:
    """Fit both models to a sample, and return their accuracies on these rows of the training problem."""
    class_count = len(training.classes)
    mask = training.frequent_column_mask
    columns = np.flatnonzero(training.column_variances if mask is None else training.column_variances * mask)
    if not len(columns):
        return ReferenceAccuracies(0.0, 0.0)
    if len(columns) > MAX_FULL_COLUMNS:
        columns = np.sort(columns[np.argsort(-training.column_densities[columns], kind="stable")[:SELECTED_COLUMNS]])
    sample_size = max(MIN_FITTED_ROWS, FITTED_ROWS_PER_COLUMN * len(columns), FITTED_ROWS_PER_CLASS * class_count)
    sample, sample_weights = training.sample_rows(sample_size)
    sample_weights = sample_weights / sample_weights.sum()
    X = _take_block(training, sample, columns)

    class_indices = training.class_indices[sample]
    priors = np.bincount(class_indices, sample_weights, class_count)
    averaging = sp.csr_array((sample_weights / priors[class_indices], (class_indices, np.arange(len(sample)))))
    class_means = averaging @ X
    class_means = class_means.toarray() if sp.issparse(class_means) else class_means
    mean = priors @ class_means
    class_means -= mean
    total_scatter = WeightedGram(X)(sample_weights) - np.outer(mean, mean)
    shrinkage = max(min(len(columns) / min(training.distinct_count, sample_size), 1) ** 2, MIN_SHRINKAGE)
    total_scatter[np.diag_indices(len(columns))] += shrinkage * training.column_variances[columns]
    within_scatter = total_scatter - class_means.T @ (class_means * priors[:, None])

    discriminant_w = np.linalg.solve(within_scatter, class_means.T)
    discriminant_b = np.log(priors) - np.vecdot(class_means / 2 + mean, discriminant_w.T)
    least_squares_w = np.linalg.solve(total_scatter, class_means.T) * priors
    least_squares_b = priors - mean @ least_squares_w

    X = _take_block(training, rows, columns)
    labels = training.class_indices[rows]
    models = (discriminant_w, discriminant_b), (least_squares_w, least_squares_b)
    accuracies = (np.average((X @ w + b).argmax(axis=1) == labels, weights=weights) for w, b in models)
    return ReferenceAccuracies(*map(float, accuracies))


def _take_block(training: TrainingSet, rows: Indices, columns: Indices) -> Array:
    block = to_host(training.problem.matrix.take(rows))
    return block if len(columns) == block.shape[1] else take(block, columns, axis=1)
