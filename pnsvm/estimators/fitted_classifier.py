"""The outcome of a fit, independent of the interface that requested it."""

from typing import Any, NamedTuple

from pnsvm.estimators.hyperplane import Hyperplane
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.probabilities import Calibration
from pnsvm.estimators.selection_record import SelectionRecord


class FittedClassifier(NamedTuple):
    """`selection` is None if ν or C was given."""

    classes: Any
    p: float
    hyperplanes: list[Hyperplane]
    predictor: Predictor
    selection: SelectionRecord | None
    calibration: Calibration | None


def create_fitted_classifier(
    classes: Any, model: FittedHyperplanes, candidate_count: int, calibration: Calibration | None
) -> FittedClassifier:
    options = model.options
    selection = None
    if options.has_auto_nu:
        selection = SelectionRecord(
            multi_class=model.predictor.multi_class,
            class_weight_exponent=options.class_weight_exponent,
            balanced_count=sum(hyperplane.class_weight_exponent == 1 for hyperplane in model.hyperplanes),
            range_fraction=options.range_fraction,
            rescaled=model.is_rescaled,
            outlier_count=model.outlier_count,
            candidate_count=candidate_count,
        )
    return FittedClassifier(classes, options.p, model.hyperplanes, model.predictor, selection, calibration)
