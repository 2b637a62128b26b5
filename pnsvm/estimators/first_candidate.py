"""The rules that choose the multiclass scheme and the class weights of the first linear model.

A class is masked if it lies between others, which shows as a lower accuracy of least squares than of discriminant
analysis.
"""

from dataclasses import replace

import numpy as np

from pnsvm.estimators.labels import MAX_PAIRED_CLASSES
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.reference_models import MAX_FULL_COLUMNS
from pnsvm.estimators.training_check import TrainingCheck
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.methods.selection import MAX_BATCH_METHOD_ENTRIES

# These were tuned on the tuning half of benchmarks/accuracy.py.
MIN_OVO_CLASS_RATIO = 2.0  # one-vs-one comes first if the mean class has this many rows per column
MIN_MASKED_CLASS_RATIO = 1.0  # or this many, if classes are masked
MASKING_THRESHOLD = 0.02  # in accuracy
SEVERE_MASKING_THRESHOLD = 0.15  # of the discriminant's accuracy: from here on, one-vs-rest starts with class weights
MIN_ROWS_PER_COLUMN = 4  # with fewer, both reference models fit every training row
MIN_CLASS_ROWS = 10  # a smaller class, such as a mistyped label, counts only in part toward the mean class size
MIN_RESCALED_CLASS_SIZE = 4  # with fewer rows, rescaling overfits, except at SMALL_CLASS_RANGE_FRACTION
SMALL_CLASS_RANGE_FRACTION = 0.6


def list_schemes(training: TrainingSet, options: FitOptions) -> list[str]:
    """Return the multiclass schemes that the options and the data allow."""
    matrix = training.problem.matrix
    if len(training.classes) == 2:
        return ["ovo"]
    if options.multi_class != "auto":
        return [options.multi_class]
    if len(training.classes) > MAX_PAIRED_CLASSES:
        return ["ovr"]
    if matrix.streamed and matrix.nnz > MAX_BATCH_METHOD_ENTRIES:  # only one-vs-one avoids loading the matrix
        return ["ovo"]
    return ["ovo", "ovr"]


def has_enough_rows_per_class(training: TrainingSet, min_rows_per_column: float = MIN_OVO_CLASS_RATIO) -> bool:
    mean_class_size = training.distinct_count / np.minimum(training.distinct_counts / MIN_CLASS_ROWS, 1).sum()
    return bool(mean_class_size >= min_rows_per_column * training.effective_column_count)


def create_first_candidate(
    training: TrainingSet, options: FitOptions, schemes: list[str], check: TrainingCheck
) -> FitOptions:
    pairwise = replace(options, multi_class="ovo")
    if "ovr" not in schemes or ("ovo" in schemes and has_enough_rows_per_class(training)):
        return pairwise
    max_reference_columns = min(MAX_FULL_COLUMNS, training.distinct_count / MIN_ROWS_PER_COLUMN)
    if np.count_nonzero(training.column_variances) > max_reference_columns:
        return replace(options, multi_class="ovr")
    masking = check.references.discriminant - check.references.least_squares
    if "ovo" in schemes and masking > MASKING_THRESHOLD and has_enough_rows_per_class(training, MIN_MASKED_CLASS_RATIO):
        return pairwise
    is_severely_masked = masking > SEVERE_MASKING_THRESHOLD * check.references.discriminant
    if not (is_severely_masked and options.fit_intercept):
        return replace(options, multi_class="ovr")
    has_small_classes = np.median(training.distinct_counts) < MIN_RESCALED_CLASS_SIZE
    range_fraction = SMALL_CLASS_RANGE_FRACTION if has_small_classes else None
    return replace(options, multi_class="ovr", class_weight_exponent=0.5, range_fraction=range_fraction)
