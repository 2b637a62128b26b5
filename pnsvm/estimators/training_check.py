"""Checking a fitted model on its training rows, against a cheap reference model."""

from functools import cached_property

import numpy as np

from pnsvm.core.arrays import Floats, to_host
from pnsvm.estimators.auc import compute_auc
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.reference_models import ReferenceAccuracies, evaluate_reference_models
from pnsvm.estimators.training_set import TrainingSet

# These were tuned on the tuning half of benchmarks/accuracy.py.
MAX_SCORE_DEFICIT = 0.01  # a model's training score may be this far below the reference's
MAX_DEFICIT_ROWS = 2  # plus this many rows, which matters on small data
MAX_SPARSE_DEFICIT = 0.03  # and this at p = ∞ on wide data, where the reference fits noise with all of its columns
MAX_WIDE_ROWS_PER_COLUMN = 2
MIN_CHECKED_ROWS = 20  # with fewer distinct rows, scores are noise
CHECKED_ROWS = 2_500  # enough to measure an accuracy to about half a point
CHECKED_BINARY_ROWS = 50_000  # scoring these costs less than sampling them
MIN_REDUNDANT_COLUMNS = 100  # with fewer, the default regularization is weak anyway
MIN_REDUNDANT_DENSITY = 0.5
MAX_EFFECTIVE_RANK_FRACTION = 0.125  # of the columns
RANK_SAMPLE_ROWS = 128  # their pairs estimate the effective rank to about 20%
MIN_RELATIVE_ERROR = 0.03  # of the error of always predicting the largest class


class TrainingCheck:
    """The scores are the accuracy and, for two imbalanced classes, the AUC."""

    def __init__(self, training: TrainingSet, row_count: int | None = None) -> None:
        self.training = training
        is_binary = len(training.classes) == 2
        self.rows, weights = training.sample_rows(row_count or (CHECKED_BINARY_ROWS if is_binary else CHECKED_ROWS))
        self.weights = weights / weights.sum()
        self.X = training.take_rows(self.rows)
        self.class_indices = training.class_indices[self.rows]
        self._scored: list[tuple[Predictor, Floats]] = []

    @cached_property
    def references(self) -> ReferenceAccuracies:
        return evaluate_reference_models(self.training, self.rows, self.weights)

    def compute_score(self, model: FittedHyperplanes) -> float:
        score = self._compute_accuracy(model.predictor)
        return score + self._compute_auc(model.predictor) if self.training.is_imbalanced else score

    def has_training_errors(self, model: FittedHyperplanes, min_relative_error: float = MIN_RELATIVE_ERROR) -> bool:
        """Return whether the training error is large enough for another candidate to gain much."""
        error = 1 - self._compute_accuracy(model.predictor)
        return bool(error >= min_relative_error * (1 - self.training.class_fractions.max()))

    def is_below_reference(self, model: FittedHyperplanes) -> bool:
        """Rare columns are left out of both models, since they only memorize the training rows."""
        mask = self.training.frequent_column_mask
        allowance = self._compute_allowance(model.options.p)
        predictor = model.predictor.mask_columns(mask)
        required = self._compute_accuracy(predictor) + allowance
        if model.pair_reference is None:
            return required < 1 and required < max(self.references)
        w, intercept = model.pair_reference
        reference = predictor._replace(coef=w, intercept=intercept).mask_columns(mask)
        if required < 1 and required < self._compute_accuracy(reference):
            return True
        if not self.training.is_imbalanced:
            return False
        required = self._compute_auc(predictor) + allowance
        return required < 1 and required < self._compute_auc(reference)

    def may_be_underfitted(self, model: FittedHyperplanes) -> bool:
        """Regularization grows with the columns. That underfits if they are redundant, as a kernel's features are."""
        training = self.training
        column_count = training.problem.shape[1]
        min_entries = MIN_REDUNDANT_DENSITY * column_count * training.problem.shape[0]
        if column_count < MIN_REDUNDANT_COLUMNS or training.problem.matrix.nnz < min_entries:
            return False
        if not self.has_training_errors(model):
            return False
        is_dense = bool(training.column_densities.mean() >= MIN_REDUNDANT_DENSITY)
        return is_dense and self._estimate_effective_rank() < MAX_EFFECTIVE_RANK_FRACTION * column_count

    def _compute_allowance(self, p: float) -> float:
        row_count = self.training.distinct_count
        width = min(self.training.problem.shape[1] / row_count * MAX_WIDE_ROWS_PER_COLUMN, 1)
        sparsity = max(1 - 2 / p, 0)
        return MAX_SCORE_DEFICIT + MAX_DEFICIT_ROWS / row_count + MAX_SPARSE_DEFICIT * sparsity * width

    def _estimate_effective_rank(self) -> float:
        """Return trace(S)² / trace(S²) for the covariance S. The mean of (x'z)² over pairs of rows is trace(S²)."""
        matrix = self.training.problem.matrix
        rows, weights = self.training.sample_rows(RANK_SAMPLE_ROWS)
        weights = weights / weights.sum()
        X = matrix.take(rows).toarray() if matrix.sparse else to_host(matrix.take(rows))
        X = X - weights @ X
        gram = X @ X.T
        keys = self.training.row_ranks[rows] * len(self.training.classes) + self.training.class_indices[rows]
        pair_weights = np.outer(weights, weights) * (keys[:, None] != keys)
        return float((weights @ gram.diagonal()) ** 2 * pair_weights.sum() / (np.vdot(pair_weights, gram**2) or np.inf))

    def _get_scores(self, predictor: Predictor) -> Floats:
        """Return the class scores, which are computed once for each predictor."""
        scores = next((scores for scored, scores in self._scored if scored is predictor), None)
        if scores is None:
            scores = predictor.compute_class_scores(self.X)
            self._scored.append((predictor, scores))
        return scores

    def _compute_accuracy(self, predictor: Predictor) -> float:
        scores = self._get_scores(predictor)
        predicted = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
        return float(self.weights @ (predicted == self.class_indices))

    def _compute_auc(self, predictor: Predictor) -> float:
        return compute_auc(self._get_scores(predictor), self.class_indices, self.weights)
