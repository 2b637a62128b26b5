"""Comparing candidate options by their scores on test rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.solution import Stop
from pnsvm.estimators.auc import compute_auc_terms
from pnsvm.estimators.folds import FOLD_COUNT, Fold, Split, split_by_content
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes, HyperplaneFitter
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_check import TrainingCheck
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.solver.result import NotCertifiedError

MIN_SIGNIFICANCE = 1.0  # in standard errors: the gain that replaces the best candidate
COMPARISON_TOL = 1e-2  # such a gap changes a score by far less than its standard error
MAX_EXACT_ENTRIES = 20_000  # on less data, a smaller gap costs little
MIN_TEST_ROWS = 2_000  # folds are added until this many rows are held out
MIN_MINORITY_TEST_ROWS = 200  # and this many outside the largest class


class Selection(NamedTuple):
    model: FittedHyperplanes
    candidate_count: int


class HeldOutTest:
    """A fold, and the weights of its test rows."""

    def __init__(self, training: TrainingSet, split: Split, workers: Workers) -> None:
        self.fold = fold = Fold(training, split, workers)
        self.tol = COMPARISON_TOL if training.problem.matrix.nnz > MAX_EXACT_ENTRIES else None
        self.X = fold.test_X
        self.class_indices = fold.test_class_indices
        self.fitted_class_indices = fold.training.classes
        self.weights = np.ones(len(fold.test)) if training.weights is None else training.weights[fold.test]

    def fit(self, options: FitOptions) -> FittedHyperplanes:
        return self.fold.fit(
            options if self.tol is None else options.replace_tol(max(self.tol, options.settings.tol or 0))
        )


class TrainingTest:
    """The same interface, for fits to all rows that are scored on the rows of `check`."""

    def __init__(self, fitter: HyperplaneFitter, check: TrainingCheck) -> None:
        self.fit = fitter.fit
        self.X = check.X
        self.class_indices = check.class_indices
        self.fitted_class_indices = np.arange(len(check.training.classes))
        self.weights = check.weights


def compare_on_held_out_rows(
    training: TrainingSet,
    first: FitOptions,
    workers: Workers,
    max_fold_count: int = FOLD_COUNT,
) -> CandidateComparison:
    """A candidate must gain MIN_SIGNIFICANCE standard errors."""
    splits = split_by_content(training)
    minority_count = training.distinct_count - training.distinct_counts.max()
    test_fraction = max(MIN_TEST_ROWS / training.distinct_count, MIN_MINORITY_TEST_ROWS / minority_count)
    fold_count = min(int(np.ceil(test_fraction * len(splits))), len(splits), max_fold_count)
    test_count = training.distinct_count * fold_count / len(splits)
    tests = [HeldOutTest(training, split, workers) for split in splits[:fold_count]]
    return CandidateComparison(training, first, tests, MIN_SIGNIFICANCE / math.sqrt(test_count))


class CandidateComparison:
    """Keeps the candidate with the best score: the accuracy, plus the AUC for two imbalanced classes.

    A candidate must gain more than `min_effect` times the standard deviation of the rows' gains.
    """

    def __init__(
        self, training: TrainingSet, first: FitOptions, tests: Sequence[HeldOutTest | TrainingTest], min_effect: float
    ) -> None:
        self.training = training
        self.tests = tests
        self.min_effect = min_effect
        self.candidates = [first]
        self.best = first
        self.best_terms = [self._compute_score_terms(first, test) for test in tests]

    def try_candidate(self, candidate: FitOptions) -> bool:
        """Make a new candidate the best if its paired gain is significant, and return whether it was.

        The remaining tests are skipped once the candidate is unlikely to get there.
        """
        if candidate in self.candidates:
            return False
        self.candidates.append(candidate)
        terms: list[Floats] = []
        for test in self.tests:
            try:
                terms.append(self._compute_score_terms(candidate, test))
            except NotCertifiedError as error:  # a ν near the minimum can leave a margin below the precision limit
                if error.ended is Stop.OUT_OF_TIME:
                    raise
                return False
            if not self._may_win(terms):
                return False
        self.best = candidate
        self.best_terms = terms
        return True

    def try_range_fractions(self, fractions: tuple[float, ...]) -> None:
        """Try these positions of ν in turn, while each is better."""
        for fraction in fractions:
            if not self.try_candidate(replace(self.best, range_fraction=fraction)):
                break

    def _may_win(self, terms: list[Floats]) -> bool:
        """Judge a candidate by its terms on the first tests, or on all of them."""
        gain, deviation = self._measure_gain(terms)
        if len(terms) == len(self.tests):
            return gain > self.min_effect * deviation
        if 2 * len(terms) >= len(self.tests):
            return gain > 0
        return gain >= -self.min_effect * deviation

    def _measure_gain(self, terms: list[Floats]) -> tuple[float, float]:
        """Return the mean and the standard deviation of the rows' gains over the best candidate, on the first tests."""
        differences = np.concatenate(terms) - np.concatenate(self.best_terms[: len(terms)])
        weights = np.concatenate([test.weights for test in self.tests[: len(terms)]])
        gain = float(np.average(differences, weights=weights))
        return gain, math.sqrt(np.average((differences - gain) ** 2, weights=weights))

    def _compute_score_terms(self, candidate: FitOptions, test: HeldOutTest | TrainingTest) -> Floats:
        """Return one term per test row, whose weighted mean is the score."""
        predictor = test.fit(candidate).predictor
        predicted = test.fitted_class_indices[predictor.predict_class_indices(test.X)]
        terms: Floats = 1.0 * (predicted == test.class_indices)
        if self.training.is_imbalanced:
            terms += compute_auc_terms(predictor.compute_class_scores(test.X), test.class_indices, test.weights)
        return terms
