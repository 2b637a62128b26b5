"""`fit_classifier`: the one fit function, under the scikit-learn estimators and `fit_model`."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pnsvm.core.kernels.kernel import check_kernel_settings
from pnsvm.estimators.calibration import calibrate
from pnsvm.estimators.fitted_classifier import FittedClassifier, create_fitted_classifier
from pnsvm.estimators.hyperplane_fitter import HyperplaneFitter
from pnsvm.estimators.model_selection import select_model
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_set import TrainingSet

if TYPE_CHECKING:  # this module imports scikit-learn, which takes a second
    from pnsvm.estimators.grid_search import GridSearch, GridSearchResult


class FitResult(NamedTuple):
    classifier: FittedClassifier
    search_result: GridSearchResult | None


def fit_classifier(
    training: TrainingSet, options: FitOptions, workers: Workers, search: GridSearch | None = None
) -> FitResult:
    """Select and fit a model, and calibrate it if `options.probability` is set.

    With `search`, model selection decides only the scheme and the class weights, and cross-validation then p and ν.
    """
    for p in [options.p] if search is None else search.ps:
        check_kernel_settings(training.kernel, p, training.problem.constraints is not None)
    search_result = None
    if search is None:
        model, candidate_count = select_model(training, options, workers)
    else:
        if search.has_auto_nu and options.C is None:
            selected = select_model(training, replace(options.replace_tol(None), p=search.ps[0]), workers).model.options
            options = selected.replace_tol(options.settings.tol)
        search_result = search.run(training, options, workers)
        model = HyperplaneFitter(training, workers).fit(search_result.best_options)
        candidate_count = len(search_result.candidates)
    calibration = calibrate(training, model, workers) if options.probability else None
    return FitResult(create_fitted_classifier(training.classes, model, candidate_count, calibration), search_result)
