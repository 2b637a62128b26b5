"""The automatic choice of C and of the class weights, for a kernel."""

import math
from dataclasses import replace

from pnsvm.estimators.candidate_comparison import Selection, compare_on_held_out_rows
from pnsvm.estimators.folds import FOLD_COUNT
from pnsvm.estimators.hyperplane_fitter import HyperplaneFitter
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.training_check import MIN_CHECKED_ROWS, TrainingCheck
from pnsvm.estimators.training_set import TrainingSet

RANGE_FRACTIONS = (0.06, 0.015)  # these give C = 8.5 and 68
CHECKED_ROWS = 1_000
MIN_RELATIVE_ERROR = 0.01  # of the error of always predicting the largest class: with less, a larger C gains nothing
EFFECT_FACTOR = 2.0  # on the gain that a candidate needs, since a larger C overfits noisy labels
MAX_VALIDATION_ROWS = 4_000  # a kernel fit takes quadratic time, so candidates are compared on a sample
MIN_VALIDATION_ROWS = 500  # with fewer held-out rows, a gain is almost never significant
MINORITY_BUDGET = 400  # folds times the rows of a rare class, whose AUC needs several folds


def select_kernel_model(training: TrainingSet, options: FitOptions, fitter: HyperplaneFitter) -> Selection:
    """Start from the C of scikit-learn's `SVC`, and increase it while that is clearly better on held-out rows."""
    model = fitter.fit(options)
    min_row_count = MIN_CHECKED_ROWS if training.is_imbalanced else MIN_VALIDATION_ROWS
    if training.distinct_count < min_row_count or not len(training.testable_classes):
        return Selection(model, 1)
    if not TrainingCheck(training, CHECKED_ROWS).has_training_errors(model, MIN_RELATIVE_ERROR):
        return Selection(model, 1)
    sample = training
    if training.distinct_count > MAX_VALIDATION_ROWS:
        rows, weights = training.sample_rows(MAX_VALIDATION_ROWS)
        sample = training.select_sample(
            rows, weights * training.problem.total_weight * len(rows) / training.distinct_count
        )
    comparison = compare_on_held_out_rows(sample, options, fitter.workers, _choose_fold_count(sample))
    if training.is_imbalanced and options.fit_intercept:  # a rare class's hinge loss can rank the rows badly
        comparison.try_candidate(replace(options, class_weight_exponent=1.0))
    comparison.min_effect *= EFFECT_FACTOR
    comparison.try_range_fractions(RANGE_FRACTIONS)
    return Selection(model if comparison.best is options else fitter.fit(comparison.best), len(comparison.candidates))


def _choose_fold_count(sample: TrainingSet) -> int:
    fold_count = math.ceil(FOLD_COUNT * MIN_VALIDATION_ROWS / sample.distinct_count)
    if sample.is_imbalanced:
        fold_count = max(fold_count, MINORITY_BUDGET // int(sample.distinct_counts.min()))
    return fold_count
