"""Fitting on some rows in order to score the others."""

from dataclasses import replace

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices, take
from pnsvm.core.operators.factory import is_dask
from pnsvm.errors import InputError
from pnsvm.estimators.hyperplane_fitter import FittedHyperplanes, HyperplaneFitter
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.solver.options import DEFAULT_FIT_TOL

FOLD_COUNT = 4  # each fit has three quarters of the rows, so it resembles the final one

type Split = tuple[Indices, Indices]  # the training rows and the test rows, as indices in the caller's X


def split_by_content(training: TrainingSet) -> list[Split]:
    """Return stratified folds in which equal rows stay together. A class's only distinct row is never held out."""
    class_indices = training.class_indices
    class_offsets = training.distinct_counts.cumsum() - training.distinct_counts
    fold_indices = (training.row_ranks + class_offsets[class_indices]) % FOLD_COUNT
    fold_indices[training.distinct_counts[class_indices] == 1] = -1
    has_weight = training.normalized_weights > 0
    splits = []
    for fold_index in range(FOLD_COUNT):
        is_test = fold_indices == fold_index
        if (is_test & has_weight).any():
            train, test = np.flatnonzero(~is_test & has_weight), np.flatnonzero(is_test & has_weight)
            splits.append((training.to_original_rows(train), training.to_original_rows(test)))
    return splits


class Fold:
    """`training.classes` are indices in the classes of the full training set. `test` has no row of weight zero."""

    def __init__(self, full: TrainingSet, split: Split, workers: Workers) -> None:
        train, test = split
        self.test = test if full.weights is None else test[full.weights[test] > 0]
        self.test_X: Array = take(full.X, self.test)
        self.test_class_indices = full.all_class_indices[self.test]
        X = full.X
        y = full.all_class_indices
        weights: Floats | None
        sample_weights: Floats | None
        all_weights = full.weights, full.sample_weights
        is_precomputed = full.kernel is not None and full.kernel.is_precomputed
        # Giving the test rows weight zero copies nothing, and keeps the columns of a precomputed kernel aligned.
        if isinstance(X, np.memmap) or is_dask(X) or is_precomputed:
            counts = np.bincount(train, minlength=len(y)).astype(np.float64)
            weights, sample_weights = (counts if each is None else counts * each for each in all_weights)
        else:
            X = take(X, train)
            y = y[train]
            weights, sample_weights = (None if each is None else each[train] for each in all_weights)
        if len(np.unique(y if weights is None else y[weights > 0])) < 2:
            raise InputError("A fold is left with only one class. Use fewer folds, or more rows.")
        self.training = full.replace_rows(X, y, weights, sample_weights)
        self._fitter = HyperplaneFitter(self.training, workers, is_reused=True)

    def fit(self, options: FitOptions) -> FittedHyperplanes:
        """A fold is only scored, so it needs no tolerance below the default."""
        tol = options.settings.tol
        options = options.replace_tol(tol if tol and tol > DEFAULT_FIT_TOL else None)
        return self._fitter.fit(replace(options, reports_nu_range=False))
