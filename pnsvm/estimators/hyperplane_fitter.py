"""Fitting all hyperplanes of a classifier, for options in which the multiclass scheme is decided."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Indices
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.errors import InputError
from pnsvm.estimators.batch_fitter import BatchFitter
from pnsvm.estimators.hyperplane import Hyperplane, list_support
from pnsvm.estimators.kernel_fitter import KernelFitter
from pnsvm.estimators.labels import MAX_PAIRED_CLASSES
from pnsvm.estimators.one_vs_one import OneVsOneFitter
from pnsvm.estimators.one_vs_rest import OneVsRestFitter
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.outliers import find_outlying_rows
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.methods.squared_hinge.models import LinearModels


class FittedHyperplanes(NamedTuple):
    """`pair_reference` is the squared-hinge model that the estimate of ν produced, if there are two classes."""

    options: FitOptions
    hyperplanes: list[Hyperplane]
    predictor: Predictor
    is_rescaled: bool
    outlier_count: int
    pair_reference: LinearModels | None


class HyperplaneFitter:
    """Keeps one fitter for each multiclass scheme. Two classes have one hyperplane, whatever the scheme."""

    def __init__(self, training: TrainingSet, workers: Workers, is_reused: bool = False) -> None:
        self.training = training
        self.workers = workers
        self.is_reused = is_reused
        self._fitters: dict[tuple[bool, bool], BatchFitter] = {}
        self._binary_models: list[FittedHyperplanes] = []

    @cached_property
    def outliers(self) -> Indices:
        """The rows of the caller's X that `excludes_outliers` leaves out."""
        return self.training.to_original_rows(find_outlying_rows(self.training))

    def fit(self, options: FitOptions) -> FittedHyperplanes:
        """A binary model is small, so it is kept in case model selection asks for it again."""
        model = next((model for model in self._binary_models if model.options == options), None)
        if model is None:
            model = self._fit_new_model(options)
            self._binary_models += [model] * (len(self.training.classes) == 2 and not self.is_reused)
        return model

    def _fit_new_model(self, options: FitOptions) -> FittedHyperplanes:
        class_count = len(self.training.classes)
        is_pairwise = class_count == 2 or options.multi_class != "ovr"
        if is_pairwise and class_count > MAX_PAIRED_CLASSES:
            raise InputError(
                f"One-vs-one takes at most {MAX_PAIRED_CLASSES} classes, and the labels hold {class_count:,}. "
                'Set `multi_class="ovr"`.'
            )
        outlier_count = len(self.outliers) if options.excludes_outliers else 0
        key = is_pairwise, outlier_count > 0
        if key not in self._fitters:
            self._fitters[key] = self._create_fitter(
                self._exclude_outliers() if outlier_count else self.training, is_pairwise
            )
        fitter = self._fitters[key]
        hyperplanes = fitter.fit(options)
        support_vectors = None
        if self.training.kernel is not None:
            support_vectors = SupportVectors.from_rows(self.training.kernel, self.training.X, list_support(hyperplanes))
        predictor = Predictor.from_hyperplanes(hyperplanes, class_count, fitter.multi_class, support_vectors)
        is_rescaled = isinstance(fitter, OneVsRestFitter) and fitter.is_rescaled
        reference = fitter.reference if isinstance(fitter, OneVsOneFitter) and class_count == 2 else None
        return FittedHyperplanes(options, hyperplanes, predictor, is_rescaled, outlier_count, reference)

    def _create_fitter(self, training: TrainingSet, is_pairwise: bool) -> BatchFitter:
        if training.kernel is not None:
            return KernelFitter(training, self.workers, self.is_reused, "ovo" if is_pairwise else "ovr")
        return (OneVsOneFitter if is_pairwise else OneVsRestFitter)(training, self.workers, self.is_reused)

    def _exclude_outliers(self) -> TrainingSet:
        training = self.training
        weights = np.ones(training.X.shape[0]) if training.weights is None else training.weights.copy()
        weights[self.outliers] = 0
        labels = training.classes[training.all_class_indices]
        return training.replace_rows(training.X, labels, weights, training.sample_weights)
