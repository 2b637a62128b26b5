"""What the one-vs-one and one-vs-rest fitters share: the options of their solves, and their error messages."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from pnsvm.backends.selection import Choice
from pnsvm.core.arrays import Indices
from pnsvm.core.batch import HARD_MARGIN, BatchSolution, ProblemBatch
from pnsvm.core.solution import SolverOptions
from pnsvm.core.validation import validate_nu
from pnsvm.errors import NuRangeError
from pnsvm.estimators.hyperplane import Hyperplane, MultiClass, format_hyperplane_classes, list_hyperplane_classes
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.nu_range import get_display_precision, search_min_nu
from pnsvm.solver.options import (
    DEFAULT_FIT_TOL,
    MAX_TINY_ENTRIES,
    NATIVE,
    TINY_TARGET_TOL,
    BatchOptions,
    compute_deadline,
)
from pnsvm.solver.result import Result
from pnsvm.solver.zero_margin import format_nu_range

# Without a `tol`, a fit aims for a smaller gap where that is cheap.
MAX_SMALL_ENTRIES = 20_000  # over all problems of the fit
MAX_SMALL_NARROW_ENTRIES = 1_000_000  # with few columns, Newton's last steps cost almost nothing
MAX_NARROW_COLUMNS = 32
SMALL_TARGET_TOL = 1e-6
NU_SELECTION_TOL = 0.05  # for a solve that only selects the ν of another
NO_FEASIBLE_DIRECTION_NOTE = "no direction within the constraints separates them, so one class is always predicted"
COINCIDING_MEANS_NOTE = "the class means coincide, so no direction tells them apart and one class is always predicted"


class BatchFitter(ABC):
    """Fits one multiclass scheme to a training set. With `is_reused`, each fit warm-starts the next at the same p."""

    multi_class: MultiClass
    index_groups: list[Indices]

    def __init__(self, training: TrainingSet, workers: Workers, is_reused: bool) -> None:
        self.training = training
        self.workers = workers
        self.is_reused = is_reused
        self._solutions: dict[tuple[float, float, bytes], BatchSolution] = {}

    def fit(self, options: FitOptions) -> list[Hyperplane]:
        fit_batch = partial(self._fit_batch, options, self._create_batch_options(options))
        hyperplanes = [each for batch in self.workers.map(fit_batch, self.index_groups, "batches") for each in batch]
        return [hyperplanes[position] for position in np.concatenate(self.index_groups).argsort()]

    @abstractmethod
    def _fit_batch(self, options: FitOptions, batch_options: BatchOptions, indices: Indices) -> list[Hyperplane]:
        """Return the hyperplanes with these indices."""

    def _solve(
        self,
        batch: ProblemBatch,
        indices: Indices,
        options: FitOptions,
        batch_options: BatchOptions,
        start: BatchSolution | None = None,
    ) -> list[Result]:
        key = batch.base.p, options.class_weight_exponent, indices.tobytes()
        try:
            results = solve_batch(batch, batch_options, self._solutions.get(key, start))
        except NuRangeError as error:
            self._add_class_names(error, indices[error.batch_index])
            raise
        if self.is_reused and batch.C is None and batch.base.kernel is None:
            alpha = np.zeros((len(batch), batch.shape[0]))
            for row, result in zip(alpha, results, strict=True):
                row[: len(result.alpha)] = result.alpha
            self._solutions[key] = BatchSolution(np.array([result.w for result in results]), alpha)
        return results

    def _apply_given_parameters(self, batch: ProblemBatch, indices: Indices, options: FitOptions) -> ProblemBatch:
        """Return the batch with the user's C or ν, or raise if ν is too large for one of its problems."""
        if options.C is not None:
            return batch.replace_parameters(2, C=options.C)
        position = int(batch.nu_max.argmin())
        try:
            nu = validate_nu(options.nu, float(batch.nu_max[position]))
        except NuRangeError as error:
            problem = batch.get_problem(position)
            if not self.is_reused and problem.kernel is None:  # cross-validation shows no message
                min_nu = search_min_nu(problem, get_display_precision(problem), self._create_solver_options(options))[0]
                if min_nu < problem.nu_max:
                    error.args = (f"{error} The range is {format_nu_range(min_nu, problem.nu_max)}.",)
            self._add_class_names(error, indices[position])
            raise
        return batch.replace_parameters(options.p, nu=np.full(len(batch), HARD_MARGIN if nu == "hard" else nu))

    def _create_hyperplane(
        self, result: Result, rows: Indices | None, entries: Indices | slice = slice(None), **fields: object
    ) -> Hyperplane:
        """`rows` maps the rows of the result to those of the training problem. Only these `entries` of w are kept."""
        support = self.training.to_original_rows(result.support if rows is None else rows[result.support])
        return Hyperplane(
            coef=result.w[entries] / result.beta,
            intercept=result.intercept / result.beta,
            nu=result.nu,
            margin=result.margin,
            gap=result.gap,
            backend=result.backend,
            support=support,
            stages=result.stages,
            **fields,  # type: ignore[arg-type]
        )

    def _create_solver_options(self, options: FitOptions) -> SolverOptions:
        return SolverOptions(
            deadline=compute_deadline(options.settings.time_limit), cancellation=self.workers.cancellation
        )

    def _create_batch_options(self, options: FitOptions) -> BatchOptions:
        problem = self.training.problem.replace(p=options.p)
        batch_options = options.settings.create_batch_options(problem, self._get_default_target_tol())
        return replace(batch_options, requires_exact_c=options.C is not None, cancellation=self.workers.cancellation)

    def _get_default_target_tol(self) -> float:
        matrix = self.training.problem.matrix
        if matrix.nnz <= MAX_TINY_ENTRIES:
            return TINY_TARGET_TOL
        problems_per_row = len(self.training.classes) - (self.multi_class == "ovo")
        limit = MAX_SMALL_NARROW_ENTRIES if matrix.shape[1] <= MAX_NARROW_COLUMNS else MAX_SMALL_ENTRIES
        return SMALL_TARGET_TOL if matrix.nnz * problems_per_row <= limit else DEFAULT_FIT_TOL

    def _add_class_names(self, error: NuRangeError, index: int) -> None:
        classes = self.training.classes
        if len(classes) > 2:
            class_indices = list_hyperplane_classes(len(classes), self.multi_class)[index]
            error.args = (f"Classes {format_hyperplane_classes(classes, class_indices)}: {error}",)


def create_native_options(options: BatchOptions, tol: float | None = None) -> BatchOptions:
    """Return options for a solve at p = 2 that only selects ν, whichever backend then solves at that ν."""
    native = replace(options, backend=Choice(NATIVE, "it selects nu"), allows_fallback=True, backend_options={})
    return native if tol is None else replace(native, tol=tol, target_tol=tol)
