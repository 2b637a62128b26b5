"""The hyperplanes of a kernel classifier, one-vs-one or one-vs-rest. An automatic ν is that of a C-SVM."""

from dataclasses import replace

import numpy as np

from pnsvm.core.arrays import Indices
from pnsvm.core.batch import ProblemBatch
from pnsvm.core.problem import select_rows
from pnsvm.estimators.batch_fitter import BatchFitter
from pnsvm.estimators.batching import PairBatches, apply_class_weights
from pnsvm.estimators.hyperplane import Hyperplane, MultiClass
from pnsvm.estimators.intercepts import find_best_intercept
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.solver.options import BatchOptions, compute_weight_factor, get_kernel_target_tol

# The default C is 1, as in scikit-learn's SVC. A `range_fraction` multiplies it by (this / the fraction) ** the next.
DEFAULT_RANGE_FRACTION = 0.25
C_EXPONENT = 1.5
MAX_BATCHED_ROWS = 500  # of a pair: on more, SMO's float32 rows and its better start repay its Python calls
MAX_ENTRIES_PER_PAIR = 200_000  # of the Gram matrix: computing this many costs as much as those calls
BATCH_ROWS = 20_000  # over the pairs of a batch: enough to share its Python calls, and short enough for Ctrl-C


class KernelFitter(BatchFitter):
    """Small pairs share one stored Gram matrix, in batches. Each other problem is a batch of one."""

    def __init__(self, training: TrainingSet, workers: Workers, is_reused: bool, multi_class: MultiClass) -> None:
        super().__init__(training, workers, is_reused)
        self.multi_class = multi_class
        self.problem = training.kernel_problem
        self.pairs = PairBatches(training) if multi_class == "ovo" else None
        self.index_groups = self._group_problems()

    def _group_problems(self) -> list[Indices]:
        if self.pairs is None:
            return list(np.arange(len(self.training.classes))[:, None])
        sizes = self.pairs.pair_sizes
        order = np.argsort(-sizes, kind="stable")
        small = order[sizes[order] <= MAX_BATCHED_ROWS]
        kernel = self.problem.kernel
        assert kernel is not None
        entry_count = self.problem.matrix.nnz
        is_storable = 8 * entry_count <= kernel.cache_bytes and self.problem.fit_intercept
        if len(small) < 2 or not is_storable or entry_count > MAX_ENTRIES_PER_PAIR * len(small):
            return list(order[:, None])
        batch_count = -(-int(sizes[small].sum()) // BATCH_ROWS)
        return [*order[: len(order) - len(small), None], *np.array_split(small, batch_count)]

    def _fit_batch(self, options: FitOptions, batch_options: BatchOptions, indices: Indices) -> list[Hyperplane]:
        if self.pairs is None:
            rows = np.arange(self.problem.shape[0])[None]
            y = 2.0 * (self.training.class_indices[rows] == indices[0]) - 1
        else:
            rows, y = self.pairs.get_rows(indices)
        if len(indices) == 1:
            batch = ProblemBatch.from_problem(select_rows(self.problem, rows[0], y[0]))
        else:
            weights = None if self.problem.weights is None else self.problem.weights[rows] * np.abs(y)
            batch = ProblemBatch(self.problem, y, weights, np.zeros(len(y)), None, rows)
        parameters = replace(options, C=self._select_c(options)) if options.has_auto_nu else options
        weighted = apply_class_weights(batch, np.full(len(batch), options.class_weight_exponent))
        weighted = self._apply_given_parameters(weighted, indices, parameters)
        with self.workers.track_gap(is_enabled=len(self.index_groups) == 1) as report_gap:
            results = self._solve(weighted, indices, options, replace(batch_options, report_gap=report_gap))
        hyperplanes = [
            self._create_hyperplane(result, rows[k], result.support, w_norm=1 / result.beta)
            for k, result in enumerate(results)
        ]
        if not options.class_weight_exponent:
            return hyperplanes
        (result,), (hyperplane,) = results, hyperplanes  # only two classes get class weights
        products = batch.base.matrix.matvec(result.w / result.beta)
        signed_weights = (batch.y * batch.row_weights)[0]
        intercept = find_best_intercept(products, signed_weights, hyperplane.intercept, self.training.mean_row_weight)
        return [replace(hyperplane, intercept=intercept, class_weight_exponent=options.class_weight_exponent)]

    def _select_c(self, options: FitOptions) -> float:
        C = compute_weight_factor(self.problem.total_weight, self.training.distinct_count) / self.training.kernel_scale
        return float(C * (DEFAULT_RANGE_FRACTION / (options.range_fraction or DEFAULT_RANGE_FRACTION)) ** C_EXPONENT)

    def _get_default_target_tol(self) -> float:
        return get_kernel_target_tol(self.problem.shape[0])
