"""The automatic choice of the multiclass scheme, the class weights and ν.

The first candidate follows heuristic rules. Its training score is compared with that of a cheap reference model. If it
is worse, it competes with other candidates on held-out rows, and the best is fitted to all rows.
"""

from dataclasses import replace

import numpy as np

from pnsvm.estimators.candidate_comparison import CandidateComparison, Selection, TrainingTest, compare_on_held_out_rows
from pnsvm.estimators.first_candidate import create_first_candidate, has_enough_rows_per_class, list_schemes
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes, HyperplaneFitter
from pnsvm.estimators.kernel_selection import select_kernel_model
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_check import MIN_CHECKED_ROWS, TrainingCheck
from pnsvm.estimators.training_set import TrainingSet

# These were tuned on the tuning half of benchmarks/accuracy.py.
MIN_VERY_TALL_CLASS_RATIO = 100  # rows per column in the mean class: the default ν then regularizes very little
WEAKER_FRACTIONS = (0.015, 0.003, 0.0005)  # positions of ν in its range, tried in turn while the score improves
STRONGER_FRACTIONS = (0.3, 0.6)
MAX_EVEN_FRACTION = 0.55  # if neither of two classes has more of the weight, class weights change almost nothing
MIN_UNBIASED_RATIO = 25  # distinct rows of the smaller class per column
MIN_TRAINING_EFFECT = 0.005  # one standard error on 40,000 rows
SAMPLED_CLASS_COUNT = 100  # candidates are compared on a sample of the classes, if that is at most half of them
SAMPLED_CLASS_FOLD_COUNT = 2  # a candidate then costs well under half of a full fit


def select_model(training: TrainingSet, options: FitOptions, workers: Workers) -> Selection:
    """Fit the best candidate. A given ν or C leaves only one."""
    fitter = HyperplaneFitter(training, workers)
    if not options.has_auto_nu:
        return Selection(fitter.fit(options), 1)
    if training.kernel is not None:
        return select_kernel_model(training, options, fitter)
    check = TrainingCheck(training)
    schemes = list_schemes(training, options)
    first = create_first_candidate(training, options, schemes, check)
    if first.class_weight_exponent and _has_many_classes(training):  # that candidate would probably fail its check
        comparison = _compare_on_class_sample(training, first, workers)
        _try_regularization(comparison, schemes, tries_stronger=True)
        return Selection(fitter.fit(comparison.best), len(comparison.candidates))
    model = fitter.fit(first)
    if training.distinct_count < MIN_CHECKED_ROWS or not len(training.testable_classes):
        return Selection(model, 1)
    if check.has_training_errors(model) and len(fitter.outliers):
        # Both models have the same capacity, so their training scores are comparable.
        model = max(model, fitter.fit(replace(first, excludes_outliers=True)), key=check.compute_score)
    is_below_reference = check.is_below_reference(model)
    is_very_tall = has_enough_rows_per_class(training, MIN_VERY_TALL_CLASS_RATIO)
    has_failed_check = is_below_reference or (not is_very_tall and check.may_be_underfitted(model))
    may_be_overfitted = first.multi_class == "ovo" and "ovr" in schemes and not has_enough_rows_per_class(training)
    if not (has_failed_check or may_be_overfitted):
        return Selection(model, 1)

    comparison = _create_comparison(training, model, fitter, check)
    if is_below_reference:
        _try_schemes_and_weights(comparison, schemes)
    elif may_be_overfitted:
        comparison.try_candidate(replace(comparison.best, multi_class="ovr"))
    if has_failed_check:
        _try_regularization(comparison, schemes, tries_stronger=is_below_reference)
    if comparison.best is not model.options:
        model = fitter.fit(comparison.best)
    return Selection(model, len(comparison.candidates))


def _create_comparison(
    training: TrainingSet, model: FittedHyperplanes, fitter: HyperplaneFitter, check: TrainingCheck
) -> CandidateComparison:
    """Two large classes in few columns cannot be overfitted, so their training rows are the most precise test."""
    if len(training.classes) == 2 and training.distinct_counts.min() >= MIN_UNBIASED_RATIO * training.problem.shape[1]:
        return CandidateComparison(training, model.options, [TrainingTest(fitter, check)], MIN_TRAINING_EFFECT)
    if _has_many_classes(training):
        return _compare_on_class_sample(training, model.options, fitter.workers)
    return compare_on_held_out_rows(training, model.options, fitter.workers)


def _has_many_classes(training: TrainingSet) -> bool:
    return len(training.testable_classes) > 2 * SAMPLED_CLASS_COUNT and training.problem.matrix.in_memory


def _compare_on_class_sample(training: TrainingSet, first: FitOptions, workers: Workers) -> CandidateComparison:
    """One-vs-rest takes time in proportion to the classes times the rows, so a fraction of both is far cheaper."""
    classes = training.testable_classes
    rows = np.flatnonzero(np.isin(training.class_indices, classes[:: len(classes) // SAMPLED_CLASS_COUNT]))
    sample = training.select_sample(rows, training.normalized_weights[rows] * training.problem.total_weight)
    return compare_on_held_out_rows(sample, first, workers, SAMPLED_CLASS_FOLD_COUNT)


def _try_schemes_and_weights(comparison: CandidateComparison, schemes: list[str]) -> None:
    """Without an intercept, class weights would bias the predictions, so none are tried."""
    first = comparison.best
    training = comparison.training
    for scheme in schemes:
        exponents = [0.0]
        if first.fit_intercept and scheme == "ovr":
            exponents += [0.5]
        if first.fit_intercept and len(training.classes) == 2 and training.class_fractions.max() > MAX_EVEN_FRACTION:
            exponents += [0.5, 1.0]
        for exponent in exponents:
            comparison.try_candidate(replace(first, multi_class=scheme, class_weight_exponent=exponent))


def _try_regularization(comparison: CandidateComparison, schemes: list[str], tries_stronger: bool) -> None:
    initial = comparison.best
    comparison.try_range_fractions(WEAKER_FRACTIONS)
    if comparison.best is not initial:  # the other scheme may gain more from less regularization
        for scheme in schemes:
            if scheme != comparison.best.multi_class:
                comparison.try_candidate(replace(comparison.best, multi_class=scheme, class_weight_exponent=0.0))
    elif tries_stronger:
        comparison.try_range_fractions(STRONGER_FRACTIONS)
