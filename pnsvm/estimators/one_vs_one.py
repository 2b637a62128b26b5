"""One hyperplane for each pair of classes. Two classes are one pair."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.score_profile import ScoreProfile
from pnsvm.estimators.batch_fitter import (
    COINCIDING_MEANS_NOTE,
    NO_FEASIBLE_DIRECTION_NOTE,
    NU_SELECTION_TOL,
    BatchFitter,
    create_native_options,
)
from pnsvm.estimators.batching import PairBatches, apply_class_weights
from pnsvm.estimators.hyperplane import Hyperplane
from pnsvm.estimators.intercepts import find_best_intercept
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.methods.squared_hinge.models import LinearModels
from pnsvm.solver.nu_selection import NuRangeEstimate, estimate_nu_range, search_empty_ranges, tighten_nu_range
from pnsvm.solver.options import DEFAULT_FIT_TOL, BatchOptions


class WeightedRange(NamedTuple):
    """The class weights of a batch's problems, and their ranges of ν with those weights."""

    exponents: Floats
    estimate: NuRangeEstimate


class OneVsOneFitter(BatchFitter):
    """`reference` is the squared-hinge model of the last batch, from the estimate of the range of ν."""

    multi_class = "ovo"

    def __init__(self, training: TrainingSet, workers: Workers, is_reused: bool) -> None:
        super().__init__(training, workers, is_reused)
        self.pairs = PairBatches(training)
        self.index_groups = self.pairs.index_groups
        self.reference: LinearModels | None = None
        self._ranges: dict[tuple[float, bool, bytes], WeightedRange] = {}

    def _fit_batch(self, options: FitOptions, batch_options: BatchOptions, indices: Indices) -> list[Hyperplane]:
        batch, rows = self.pairs.create_batch(indices)
        batch = batch.replace_parameters(options.p)
        if not options.has_auto_nu:
            return self._fit_given_parameters(batch, rows, indices, options, batch_options)
        exponents, estimate = self._estimate_range(batch, indices, options, batch_options)
        is_empty = estimate.low >= estimate.high
        if is_empty.any():  # rare: the other pairs are solved without these
            remaining = iter(self._fit_batch(options, batch_options, indices[~is_empty]) if not is_empty.all() else [])
            return [_create_constant(batch, k) if is_empty[k] else next(remaining) for k in range(len(batch))]

        weighted = apply_class_weights(batch, exponents)
        weighted = weighted.replace_parameters(options.p, nu=estimate.select_nu(options.range_fraction))
        results = self._solve(weighted, indices, options, batch_options, estimate.create_start(weighted.nu))
        nu_ranges = zip(estimate.low.tolist(), estimate.high.tolist(), strict=True)
        hyperplanes = [
            self._create_hyperplane(result, None if rows is None else rows[k], nu_range=nu_range)
            for k, (result, nu_range) in enumerate(zip(results, nu_ranges, strict=True))
        ]
        return self._refit_intercepts(batch, hyperplanes, exponents) if exponents.any() else hyperplanes

    def _fit_given_parameters(
        self, batch: ProblemBatch, rows: Indices | None, indices: Indices, options: FitOptions, solving: BatchOptions
    ) -> list[Hyperplane]:
        results = self._solve(self._apply_given_parameters(batch, indices, options), indices, options, solving)
        hyperplanes = [
            self._create_hyperplane(result, None if rows is None else rows[k]) for k, result in enumerate(results)
        ]
        if not options.reports_nu_range or options.C is not None:
            return hyperplanes
        estimate = estimate_nu_range(batch, self.pairs.distinct_counts[indices])
        low = np.minimum(estimate.low, ScoreProfile(batch, np.array([each.w for each in results])).compute_min_nu())
        nu_ranges = zip(low.tolist(), estimate.high.tolist(), strict=True)
        return [replace(each, nu_range=nu_range) for each, nu_range in zip(hyperplanes, nu_ranges, strict=True)]

    def _estimate_range(
        self, batch: ProblemBatch, indices: Indices, options: FitOptions, batch_options: BatchOptions
    ) -> WeightedRange:
        """A pair whose range is empty gets balanced class weights. A given `range_fraction` needs a tight low end."""
        is_tight = options.range_fraction is not None
        key = options.class_weight_exponent, is_tight, indices.tobytes()
        if key in self._ranges:
            return self._ranges[key]
        distinct_counts = self.pairs.distinct_counts[indices]
        exponents = np.full(len(batch), options.class_weight_exponent)
        weighted = apply_class_weights(batch, exponents)
        estimate = estimate_nu_range(weighted, distinct_counts)
        w, intercept = estimate.reference
        center = batch.base.centre
        self.reference = LinearModels(w, intercept if center is None else intercept - w @ center)
        if options.fit_intercept and not estimate.is_nonempty.all():
            is_empty = ~estimate.is_nonempty
            exponents[is_empty] = 1.0
            weighted = apply_class_weights(batch, exponents)
            balanced = apply_class_weights(self.pairs.create_batch(indices[is_empty])[0], exponents[is_empty])
            estimate = estimate.replace_problems(is_empty, estimate_nu_range(balanced, distinct_counts[is_empty]))
        estimate = search_empty_ranges(weighted, estimate, self._create_solver_options(options))
        if is_tight and (estimate.low < estimate.high).all():
            tol = NU_SELECTION_TOL if batch_options.target_tol >= DEFAULT_FIT_TOL else None
            estimate = tighten_nu_range(weighted, estimate, create_native_options(batch_options, tol))
        if self.is_reused:
            self._ranges[key] = WeightedRange(exponents, estimate)
        return WeightedRange(exponents, estimate)

    def _refit_intercepts(
        self, batch: ProblemBatch, hyperplanes: list[Hyperplane], exponents: Floats
    ) -> list[Hyperplane]:
        """Class weights bias the intercept, so minimize the errors under the user's weights instead.

        Rare columns are left out of the scores, since they have fitted the training rows and will not fit new ones.
        """
        coef = np.array([hyperplane.coef for hyperplane in hyperplanes])
        if self.training.frequent_column_mask is not None:
            coef *= self.training.frequent_column_mask
        center = batch.base.centre
        products = batch.matmat(coef) + (0.0 if center is None else (coef @ center)[:, None])
        signed_weights = batch.y * batch.row_weights
        row_weight = self.training.mean_row_weight
        hyperplanes = list(hyperplanes)
        for k in np.flatnonzero(exponents):
            intercept = find_best_intercept(products[k], signed_weights[k], hyperplanes[k].intercept, row_weight)
            hyperplanes[k] = replace(hyperplanes[k], intercept=intercept, class_weight_exponent=float(exponents[k]))
        return hyperplanes


def _create_constant(batch: ProblemBatch, index: int) -> Hyperplane:
    """Return the hyperplane that always predicts the heavier class."""
    sign = 1.0 if batch.group_weights[index, 0] > batch.group_weights[index, -1] else -1.0
    intercept = sign * batch.base.fit_intercept
    nu = float(batch.nu_max[index])
    note = COINCIDING_MEANS_NOTE if batch.base.constraints is None else NO_FEASIBLE_DIRECTION_NOTE
    return Hyperplane(np.zeros(batch.shape[1]), intercept, nu, 0.0, 0.0, "none", None, note)
