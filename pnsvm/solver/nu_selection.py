"""The ν that "auto" selects: slightly above the smallest at which a squared-hinge fit has a margin."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Indices, Mask, take
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.common_columns import find_common_columns
from pnsvm.core.kernels.matrix import KernelMatrix
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem, replace_matrix
from pnsvm.core.score_profile import ScoreProfile
from pnsvm.core.solution import SolverOptions
from pnsvm.methods.selection import AUGMENTED_LAGRANGIAN, select_batch_method
from pnsvm.methods.squared_hinge.fitter import MAX_TALL_NEWTON_COLUMNS, MIN_RIDGE, create_squared_hinge_fitter
from pnsvm.methods.squared_hinge.models import LinearModels
from pnsvm.presolve.redundancy import count_distinct_rows
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.nu_range import APPROXIMATE_TOL, COARSE_PRECISION, search_min_nu
from pnsvm.solver.options import DEFAULT_FIT_TOL, BatchOptions, FitSettings
from pnsvm.solver.result import NotCertifiedError
from pnsvm.solver.zero_margin import create_zero_margin_error, require_margin

# These were tuned for held-out accuracy on the tuning half of benchmarks/accuracy.py.
MIN_RANGE_FRACTION = 0.02  # the position of ν in its range, for data with far more rows than columns
RANGE_FRACTION_SLOPE = 0.5  # the position rises by this times the columns per distinct row, as overfitting does
MAX_RANGE_FRACTION = 0.2
# The ridge is (columns per distinct row)². With few rows per column, only a fit to noise reaches the true low end.
MAX_RIDGE = 1.0
MAX_RIDGE_EFFECT = 0.3  # of nu_max: a ridge can hide a signal between correlated columns, so its effect is limited
NEGLIGIBLE_RIDGE = 2e-3
EMPTY_RANGE_THRESHOLD = 0.995  # of nu_max: a low end above this leaves almost no margin
TIGHTENING_FRACTION = 0.02  # the position in the range of each solve that lowers the low end
TIGHTENING_STEPS = 2
MIN_TIME_LIMIT = 1e-9  # stands for a deadline that has passed


class NuRangeEstimate(NamedTuple):
    """For each problem of a batch: every ν in (`low`, `high`] has a margin, which `w` proves."""

    low: Floats
    high: Floats
    w: Floats
    default_fraction: Floats
    reference: LinearModels
    profile: ScoreProfile | None  # that of `w`, if it has been computed

    @property
    def is_nonempty(self) -> Mask:
        return self.low < EMPTY_RANGE_THRESHOLD * self.high

    def select_nu(self, fraction: float | None = None) -> Floats:
        return self.low + (fraction or self.default_fraction) * (self.high - self.low)

    def replace_problems(self, mask: Mask, other: NuRangeEstimate) -> NuRangeEstimate:
        """Return the estimate with the ranges of `other` for the problems in `mask`."""
        low, high, w = self.low.copy(), self.high.copy(), self.w.copy()
        low[mask], high[mask], w[mask] = other.low, other.high, other.w
        return self._replace(low=low, high=high, w=w, profile=None)

    def create_start(self, nu: Floats) -> BatchSolution:
        return BatchSolution(self.w) if self.profile is None else self.profile.create_start(nu)


def choose_nu(X: Any, y: Any, fit_intercept: bool = True, sample_weight: Any = None, constraints: Any = None) -> float:
    """A ν near the low end of the range, and further up if there are few rows per column.

    It is the first candidate of a classifier with ``nu="auto"``. It takes a few passes over the data, and suits every
    p. It does not depend on the scale of the weights or of the columns, and a weight of k acts as k copies of the row.

    Parameters
    ----------
    X, y, fit_intercept, sample_weight, constraints
        As for `Problem`.

    Returns
    -------
    float

    Raises
    ------
    ZeroMarginError
        If no ν leaves a margin.

    Examples
    --------
    >>> import pnsvm
    >>> round(pnsvm.choose_nu([[0], [1], [8], [9]], [0, 0, 1, 1]), 3)
    0.145
    """
    problem = Problem(
        X, y, nu="hard", fit_intercept=fit_intercept, sample_weight=sample_weight, constraints=constraints
    )
    return float(estimate_nonempty_nu_range(problem).select_nu()[0])


def estimate_nonempty_nu_range(problem: Problem) -> NuRangeEstimate:
    """Return the estimate for one problem, or raise ZeroMarginError if no ν has a margin."""
    batch = ProblemBatch.from_problem(problem)
    estimate = estimate_nu_range(batch, np.array([count_distinct_rows(problem)]))
    estimate = search_empty_ranges(batch, estimate, SolverOptions())
    if estimate.low[0] >= estimate.high[0]:
        raise create_zero_margin_error(problem, estimate.low[0])
    return estimate


def estimate_kernel_nu(problem: Problem) -> float:
    """Return the ν of a kernel's C-SVM at C = 1, in units of the mean diagonal entry."""
    assert isinstance(problem.matrix, KernelMatrix)
    C = 1 / (float(problem.matrix.features.diagonal.mean()) or 1.0)
    options = FitSettings().create_batch_options(problem, DEFAULT_FIT_TOL)
    return float(solve_batch(ProblemBatch.from_problem(problem).replace_parameters(2, C=C), options)[0].nu)


def require_any_margin(problem: Problem, deadline: float = math.inf) -> None:
    """Raise ZeroMarginError if this ν leaves no margin, in a linear or a kernel problem."""
    if problem.kernel is None:
        require_margin(problem, deadline)
        return
    settings = FitSettings(tol=APPROXIMATE_TOL, time_limit=max(deadline - time.monotonic(), MIN_TIME_LIMIT))
    with suppress(NotCertifiedError):
        solve_batch(ProblemBatch.from_problem(problem), settings.create_batch_options(problem, APPROXIMATE_TOL))


def estimate_nu_range(batch: ProblemBatch, distinct_row_counts: Indices) -> NuRangeEstimate:
    """The columns of a one-hot id would raise ν as if they were features, so they are ignored if that lowers it."""
    columns = None
    if len(batch) == 1 and batch.stacked_rows is None and batch.base.constraints is None:
        weights = None if batch.weights is None else batch.weights[0]
        columns = find_common_columns(batch.base.matrix, weights, int(distinct_row_counts[0]))
    if columns is None:
        return _estimate_on_all_columns(batch, distinct_row_counts)
    estimate = _estimate_on_columns(batch, distinct_row_counts, columns)
    min_full_nu = _compute_default_fraction(_count_columns_per_row(batch, distinct_row_counts)) * batch.nu_max
    if estimate.select_nu() <= min_full_nu:
        return estimate
    return min(estimate, _estimate_on_all_columns(batch, distinct_row_counts), key=lambda each: each.select_nu()[0])


def _estimate_on_columns(batch: ProblemBatch, distinct_row_counts: Indices, columns: Indices) -> NuRangeEstimate:
    problem = batch.base
    matrix = InMemoryMatrix(take(problem.matrix.load(), columns, axis=1))
    narrow_batch = replace(batch, base=replace_matrix(problem, matrix, problem.column_scale[columns]))
    estimate = _estimate_on_all_columns(narrow_batch, distinct_row_counts)
    w, reference_w = np.zeros((2, 1, batch.shape[1]))
    w[:, columns] = estimate.w
    reference_w[:, columns] = estimate.reference.w
    return estimate._replace(w=w, reference=estimate.reference._replace(w=reference_w), profile=None)


def _count_columns_per_row(batch: ProblemBatch, distinct_row_counts: Indices) -> Floats:
    return np.asarray(np.count_nonzero(batch.column_scale, axis=1) / distinct_row_counts)


def _compute_default_fraction(columns_per_row: Floats) -> Floats:
    return np.minimum(MIN_RANGE_FRACTION + RANGE_FRACTION_SLOPE * columns_per_row, MAX_RANGE_FRACTION)


def _estimate_on_all_columns(batch: ProblemBatch, distinct_row_counts: Indices) -> NuRangeEstimate:
    high = batch.nu_max
    columns_per_row = _count_columns_per_row(batch, distinct_row_counts)
    ridge = np.minimum(columns_per_row**2, MAX_RIDGE)
    prefers_compiled = batch.shape[1] <= MAX_TALL_NEWTON_COLUMNS and select_batch_method(batch) is AUGMENTED_LAGRANGIAN
    fitter = create_squared_hinge_fitter(batch, int(distinct_row_counts.min()), prefers_compiled)
    reference = fitter.fit(np.maximum(ridge, MIN_RIDGE))
    w = reference.w
    profile = ScoreProfile(batch, w)
    low = profile.compute_min_nu()
    may_hide_signal = (ridge > NEGLIGIBLE_RIDGE) & (low > MAX_RIDGE_EFFECT * high)
    if may_hide_signal.any():
        unpenalized_w = fitter.fit(np.full(len(batch), MIN_RIDGE)).w
        limit = ScoreProfile(batch, unpenalized_w).compute_min_nu() + MAX_RIDGE_EFFECT * high
        is_limited = may_hide_signal & (limit < low)
        low = np.where(is_limited, limit, low)
        w = np.where(is_limited[:, None], unpenalized_w, w)
    fraction = _compute_default_fraction(columns_per_row)
    return NuRangeEstimate(low, high, w, fraction, reference, profile if np.array_equal(w, profile.w) else None)


def search_empty_ranges(batch: ProblemBatch, estimate: NuRangeEstimate, options: SolverOptions) -> NuRangeEstimate:
    """Replace each empty estimate by the true range, which takes several solves and may be empty too."""
    if estimate.is_nonempty.all():
        return estimate
    low = estimate.low.copy()
    w = estimate.w.copy()
    for index in np.flatnonzero(~estimate.is_nonempty).tolist():
        low[index], w[index] = search_min_nu(batch.get_problem(index), COARSE_PRECISION, options)
        low[index] = estimate.high[index] if np.isclose(low[index], estimate.high[index], 1e-9, 0) else low[index]
    return estimate._replace(low=low, w=w, profile=None)


def tighten_nu_range(batch: ProblemBatch, estimate: NuRangeEstimate, options: BatchOptions) -> NuRangeEstimate:
    """Lower the low ends toward the true ones, by solving at p = 2 just above them. No range may be empty."""
    for _ in range(TIGHTENING_STEPS):
        if not estimate.low.any():
            break
        trial = batch.replace_parameters(2, nu=estimate.select_nu(TIGHTENING_FRACTION))
        w = np.array([result.w for result in solve_batch(trial, options, estimate.create_start(trial.nu))])
        profile = ScoreProfile(batch, w)
        low = profile.compute_min_nu()
        is_lower = low < estimate.low
        w = np.where(is_lower[:, None], w, estimate.w)
        estimate = estimate._replace(
            low=np.minimum(low, estimate.low), w=w, profile=profile if is_lower.all() else None
        )
    return estimate
