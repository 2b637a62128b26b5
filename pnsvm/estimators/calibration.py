"""Fitting probabilities to the scores of held-out rows."""

from functools import partial

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.errors import InputError, NuRangeError
from pnsvm.estimators.folds import FOLD_COUNT, Fold, Split, split_by_content
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.probabilities import Calibration
from pnsvm.estimators.softmax_fit import MAX_FITTED_SCORES, MIN_SLOPE, clip_outlying_scores, fit_softmax
from pnsvm.estimators.training_set import TrainingSet

MAX_NEWTON_STEPS = 50
STEP_TOL = 1e-6
SIGMOID_RIDGE = 1e-2  # in rows: it determines the fit of a pair that has no held-out row, or only one score


def calibrate(training: TrainingSet, model: FittedHyperplanes, workers: Workers) -> Calibration:
    """Rows count by their sample weights. Class weights are left out, since they would bias the probabilities."""
    splits = split_by_content(training)
    if not splits:
        raise InputError("Probabilities are fitted on held-out rows, so some class needs two distinct rows.")
    class_count = len(training.classes)
    stride = training.distinct_count * class_count // MAX_FITTED_SCORES + 1
    splits = [(train, test[::stride]) for train, test in splits]
    score_fold = partial(_compute_held_out_scores, training, model, workers.create_nested())
    fold_results = workers.map(score_fold, splits, "calibration folds")
    rows, scores = (np.concatenate(parts) for parts in zip(*fold_results, strict=True))
    counts = np.ones(len(rows)) if training.sample_weights is None else training.sample_weights[rows]
    counts = counts * (training.distinct_count / stride / counts.sum())
    class_indices = training.all_class_indices[rows]
    if model.predictor.multi_class == "ovr":
        return fit_softmax(scores, class_indices, counts, has_class_slopes=False)
    return _fit_sigmoids(clip_outlying_scores(scores, counts), class_indices, counts, class_count)


def _compute_held_out_scores(
    training: TrainingSet, final: FittedHyperplanes, workers: Workers, split: Split
) -> tuple[Indices, Floats]:
    """Return the test rows and their scores: from every class's hyperplane, or from the pairs with the row's class."""
    fold = Fold(training, split, workers)
    try:
        model = fold.fit(final.options)
    except NuRangeError as error:
        error.args = (f"Probabilities need fits on {FOLD_COUNT - 1}/{FOLD_COUNT} of the rows, and in one: {error}",)
        raise
    class_count = len(training.classes)
    is_pairwise = final.predictor.multi_class == "ovo"
    indices_by_class = _index_pairs(class_count) if is_pairwise else np.tile(np.arange(class_count), (class_count, 1))
    indices = indices_by_class[fold.test_class_indices]
    scores = _select_scores(model.predictor, fold.test_X, indices)
    # An intercept that minimizes the errors lies in a tail of the scores, and varies widely between folds. Such a
    # hyperplane's scores are shifted to the mean that the final hyperplane has on the same rows.
    exponents = [[hyperplane.class_weight_exponent for hyperplane in each.hyperplanes] for each in (model, final)]
    is_refitted = np.any(exponents, axis=0)
    if is_refitted.any():
        differences = clip_outlying_scores(
            _select_scores(final.predictor, fold.test_X, indices) - scores, np.ones(len(scores))
        )
        row_counts = np.bincount(indices.ravel(), minlength=len(is_refitted)).clip(1)
        shifts = np.bincount(indices.ravel(), differences.ravel(), len(is_refitted)) / row_counts
        scores += (shifts * is_refitted)[indices]
    return fold.test, scores


def _select_scores(predictor: Predictor, X: Array, indices: Indices) -> Floats:
    """Return, for each row, the scores of the hyperplanes in its row of `indices`."""
    blocks = []
    start = 0
    for block in predictor.iter_score_blocks(X):
        blocks.append(np.take_along_axis(block, indices[start : start + len(block)], axis=1))
        start += len(block)
    return np.concatenate(blocks)


def _index_pairs(class_count: int) -> Indices:
    """Return, for each class, the indices of its pairs with the other classes in order."""
    indices = np.zeros((class_count, class_count), np.intp)
    indices[np.triu_indices(class_count, 1)] = np.arange(class_count * (class_count - 1) // 2)
    return (indices + indices.T)[~np.eye(class_count, dtype=bool)].reshape(class_count, -1)


def _fit_sigmoids(scores: Floats, class_indices: Indices, counts: Floats, class_count: int) -> Calibration:
    """Platt's logistic fit for each pair, by projected Newton steps on all pairs at once.

    A class with n rows has the target (n + 1) / (n + 2), which keeps the slope finite where the classes are separated.
    """
    from scipy.special import expit  # slow to import

    pair_count = class_count * (class_count - 1) // 2
    pairs = _index_pairs(class_count)[class_indices].ravel()
    is_positive = np.arange(class_count - 1) < class_indices[:, None]
    smoothing = 1 / (np.bincount(class_indices, counts, class_count)[class_indices, None] + 2)
    targets = np.where(is_positive, 1 - smoothing, smoothing).ravel()
    scores = scores.ravel()
    counts = counts.repeat(class_count - 1)
    slopes = np.full(pair_count, MIN_SLOPE)
    offsets = np.zeros(pair_count)

    def sum_by_pair(values: Floats) -> Floats:
        return np.asarray(np.bincount(pairs, values, pair_count), dtype=np.float64)

    for _ in range(MAX_NEWTON_STEPS):
        probabilities = expit(slopes[pairs] * scores + offsets[pairs])
        errors = counts * (probabilities - targets)
        curvatures = counts * probabilities * (1 - probabilities)
        slope_gradient = sum_by_pair(errors * scores) + SIGMOID_RIDGE * (slopes - 1)
        offset_gradient = sum_by_pair(errors) + SIGMOID_RIDGE * offsets
        slope_curvature = sum_by_pair(curvatures * scores**2) + SIGMOID_RIDGE
        offset_curvature = sum_by_pair(curvatures) + SIGMOID_RIDGE
        mixed_curvature = sum_by_pair(curvatures * scores)
        determinant = slope_curvature * offset_curvature - mixed_curvature**2
        slope_step = (offset_curvature * slope_gradient - mixed_curvature * offset_gradient) / determinant
        slope_step = np.minimum(slope_step, slopes - MIN_SLOPE)
        steps = np.array([slope_step, (offset_gradient - mixed_curvature * slope_step) / offset_curvature])
        steps /= np.maximum(np.abs(steps).max(axis=0), 1)  # a longer step could overshoot to where the loss is flat
        slopes = slopes - steps[0]
        offsets = offsets - steps[1]
        if np.abs(steps).max() < STEP_TOL:
            break
    return Calibration(slopes, offsets)
