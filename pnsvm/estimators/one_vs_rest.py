"""One hyperplane for each class against the rest. One C selects every class's ν, so that the scores are comparable."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pnsvm.core.arrays import Indices, to_host
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem
from pnsvm.estimators.batch_fitter import COINCIDING_MEANS_NOTE, NU_SELECTION_TOL, BatchFitter, create_native_options
from pnsvm.estimators.batching import apply_class_weights, create_class_batch, group_classes
from pnsvm.estimators.hyperplane import Hyperplane
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.softmax_fit import choose_rescaling_row_count, fit_softmax
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.presolve.pipeline import check_available_memory
from pnsvm.solver.options import BatchOptions
from pnsvm.solver.result import Result

# C is this over the total variance, with the weights scaled to sum to the number of distinct rows. It was tuned for
# held-out accuracy. On rows of unit length it penalizes about as much as LinearSVC's default loss.
C_TIMES_VARIANCE = 1.5
TYPICAL_SCALE_QUANTILE = 0.25  # of the columns' variances per nonzero entry
MAX_VARIANCE_RATIO = 10  # beyond this times that quantile, a column counts ever less, down to the quantile itself
SPARSE_C_FACTOR = 4.0  # at p = ∞ the same ν keeps too few features; C grows to this factor between p = 2 and ∞
DEFAULT_RANGE_FRACTION = 0.06  # a given `range_fraction` multiplies C by this over the fraction
MAX_COMPARABLE_NU = 0.999  # of nu_max: at the largest ν the scale of a ν-SVM's scores is not determined


class OneVsRestFitter(BatchFitter):
    """`is_rescaled` says whether the last fit's hyperplanes were rescaled to make their scores comparable."""

    multi_class = "ovr"

    def __init__(self, training: TrainingSet, workers: Workers, is_reused: bool) -> None:
        super().__init__(training, workers, is_reused)
        self.index_groups = group_classes(training)
        self.is_rescaled = False

    def fit(self, options: FitOptions) -> list[Hyperplane]:
        hyperplanes = super().fit(options)
        fractions = self.training.class_fractions
        is_weighted = any(hyperplane.class_weight_exponent or hyperplane.note for hyperplane in hyperplanes)
        max_nus = MAX_COMPARABLE_NU * 2 * np.minimum(fractions, 1 - fractions)
        nus = np.array([1.0 if hyperplane.nu == "hard" else hyperplane.nu for hyperplane in hyperplanes])
        has_free_scale = options.p != 2 and bool((nus > max_nus).any())
        self.is_rescaled = options.has_auto_nu and options.fit_intercept and (is_weighted or has_free_scale)
        return self._rescale(hyperplanes) if self.is_rescaled else hyperplanes

    def _fit_batch(self, options: FitOptions, batch_options: BatchOptions, indices: Indices) -> list[Hyperplane]:
        if not options.has_auto_nu:
            batch = self._apply_given_parameters(create_class_batch(self.training, indices), indices, options)
            return [self._create_hyperplane(each, None) for each in self._solve(batch, indices, options, batch_options)]
        exponent = options.class_weight_exponent
        is_final = options.p == 2 and batch_options.allows_batch_method
        c_options = batch_options if is_final else create_native_options(batch_options, NU_SELECTION_TOL)
        results = self._solve(self._create_c_batch(indices, options), indices, options, c_options)
        has_margin = np.array([result.margin > 0 for result in results])
        if not is_final and has_margin.any():
            results = self._solve_at_selected_nus(results, has_margin, indices, options, batch_options)
        hyperplanes = [self._create_hyperplane(result, None, class_weight_exponent=exponent) for result in results]

        # w = 0 is optimal for a class inside the reduced hull of the others, unless the class weights are balanced.
        degenerate = np.flatnonzero(~has_margin)
        if len(degenerate) and options.fit_intercept and exponent < 1:
            balanced = replace(options, class_weight_exponent=1.0)
            replacements = self._fit_batch(balanced, batch_options, indices[degenerate])
        else:
            replacements = [replace(hyperplanes[k], note=COINCIDING_MEANS_NOTE) for k in degenerate]
        for k, replacement in zip(degenerate, replacements, strict=True):
            hyperplanes[k] = replacement
        return hyperplanes

    def _create_c_batch(self, indices: Indices, options: FitOptions) -> ProblemBatch:
        C = self._default_c * SPARSE_C_FACTOR ** max(1 - 2 / options.p, 0)
        if options.range_fraction is not None:
            C *= DEFAULT_RANGE_FRACTION / options.range_fraction
        batch = create_class_batch(self.training, indices)
        batch = replace(batch, base=self._loaded_problem)
        return apply_class_weights(batch, np.full(len(batch), options.class_weight_exponent)).replace_parameters(2, C=C)

    def _solve_at_selected_nus(
        self,
        c_results: list[Result],
        has_margin: np.ndarray,
        indices: Indices,
        options: FitOptions,
        solving: BatchOptions,
    ) -> list[Result]:
        """Return the results with those that have a margin solved again, at the requested p and with its backend."""
        batch = create_class_batch(self.training, indices[has_margin])
        batch = apply_class_weights(batch, np.full(len(batch), options.class_weight_exponent))
        nus = np.array([result.nu for result in c_results], dtype=np.float64)[has_margin]
        solved = iter(self._solve(batch.replace_parameters(options.p, nu=nus), indices[has_margin], options, solving))
        results = []
        for c_result in c_results:
            result = next(solved) if c_result.margin > 0 else None
            results.append(c_result if result is None else replace(result, stages=c_result.stages + result.stages))
        return results

    def _rescale(self, hyperplanes: list[Hyperplane]) -> list[Hyperplane]:
        """Give each class's score the positive factor and the offset of a multinomial logistic regression."""
        training = self.training
        rows, weights = training.sample_rows(choose_rescaling_row_count(len(hyperplanes)))
        predictor = Predictor.from_hyperplanes(hyperplanes, len(hyperplanes), "ovr")
        scores = predictor.mask_columns(training.frequent_column_mask).compute_class_scores(training.take_rows(rows))
        counts = weights * training.distinct_count
        slopes, offsets = fit_softmax(scores, training.class_indices[rows], counts, has_class_slopes=True)
        scale = np.median(slopes)
        return [
            replace(hyperplane, coef=hyperplane.coef * slope, intercept=hyperplane.intercept * slope + offset)
            for hyperplane, slope, offset in zip(hyperplanes, slopes / scale, offsets / scale, strict=True)
        ]

    @cached_property
    def _loaded_problem(self) -> Problem:
        """The methods that take C need the rows in memory, as float64."""
        problem = self.training.problem
        if problem.matrix.in_memory:
            return problem
        check_available_memory(problem, 'Set `multi_class="ovo"`, or give `nu`.')
        return problem._with(matrix=InMemoryMatrix(to_host(problem.matrix.load())))

    @cached_property
    def _default_c(self) -> float:
        training = self.training
        is_used = training.column_variances > 0
        if not is_used.any():
            return 1.0
        variances = training.column_variances[is_used]
        entry_variances = variances / training.column_densities[is_used].clip(min=1 / training.distinct_count)
        typical = np.quantile(entry_variances, TYPICAL_SCALE_QUANTILE)
        limit = MAX_VARIANCE_RATIO * typical
        total_variance = np.where(variances <= limit, variances, np.maximum(limit**2 / variances, typical)).sum()
        return float(C_TIMES_VARIANCE / total_variance * training.distinct_count / training.problem.total_weight)
