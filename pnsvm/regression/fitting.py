"""`fit_regressor`: the one fit function, under `NuSVMRegressor` and `fit_model`.

Each iteration solves the classification problem that agrees with the objective to first order at the current
coefficients. Its solution is a descent direction, and its certificate bounds the objective from below.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pnsvm.core.arrays import Array, Floats, to_host
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.norms import norm
from pnsvm.core.operators.factory import create_matrix
from pnsvm.core.solution import Stage, Stop
from pnsvm.errors import InputError, ZeroMarginError
from pnsvm.memory import require_memory
from pnsvm.regression.defaults import ColumnStatistics, clip_extreme_targets
from pnsvm.regression.objective import Loss, RegressionData, Subproblem, compute_lower_bound
from pnsvm.regression.options import RegressionOptions
from pnsvm.regression.regressor import FittedRegressor, RegressionFit
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.options import (
    DEFAULT_FIT_TOL,
    MAX_TINY_ENTRIES,
    TINY_TARGET_TOL,
    BatchOptions,
    compute_deadline,
)
from pnsvm.solver.result import NotCertifiedError, Result

# Without `tol`, a fit continues to a smaller gap where that is cheap, since the error in the coefficients is its root.
MAX_PRECISE_ENTRIES = 1_000_000
GIVEN_C_TARGET_TOL = 1e-8
MAX_ITERATIONS = 30  # 1 to 5 are typical
MAX_STALLED_ITERATIONS = 3
GAP_PROGRESS_FACTOR = 0.9
INNER_TOL_FRACTION = 0.2  # of the target gap, for the subproblem's gap
MIN_INNER_TOL = 1e-12
MAX_INNER_TOL = 1e-2
MIN_RADIUS_FACTOR = 0.5  # times √(tol · objective): a smaller radius gives a tiny margin, and no relevant accuracy
MIN_CLIPPED_RESIDUAL = 0.1  # of the clipped targets' range: far outside the tube
MAX_NEGLIGIBLE_PENALTY = 0.05  # of the initial coefficients' gain: with less, shrinking them gains almost nothing
STEP_TOL_FACTOR = 0.5  # times √tol, since the objective is locally quadratic in the step
MAX_UNCHECKED_BYTES = 1 << 26  # reading the memory limit takes a millisecond
BYTES_PER_ENTRY = 48  # two copies of the doubled rows, and a solver's working copy


class _Iterate(NamedTuple):
    u: Floats
    scores: Floats
    loss: Loss
    radius: float  # ‖u‖_q
    objective: float


_get_objective = attrgetter("objective")


def fit_regressor(
    X: Array,
    y: Any,
    weights: Floats | None,
    options: RegressionOptions,
    report_gap: Callable[[float], None] | None = None,
) -> RegressionFit:
    """Return a regressor whose objective is certified to be within `tol` of the minimum, or raise."""
    deadline = compute_deadline(options.settings.time_limit)
    y = _validate_target(y)
    if options.kernel is not None:
        from pnsvm.regression.kernel_fitting import fit_kernel_regressor  # imports Numba

        targets = clip_extreme_targets(y, weights) if options.has_auto_c else y
        return fit_kernel_regressor(X, targets, weights, options, deadline, report_gap)
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    X = _load_rows(X)
    if len(rows) < len(y):
        X, y, weights = X[rows], y[rows], np.asarray(weights)[rows]
    clipped = clip_extreme_targets(y, weights) if options.has_auto_c else y
    fit = _fit_rows(X, clipped, weights, options, deadline)
    if (is_clipped := clipped != y).any():
        regressor = fit.regressor
        residuals = clipped[is_clipped] - X[is_clipped] @ regressor.coef - regressor.intercept
        if (residuals * np.sign(y - clipped)[is_clipped] <= MIN_CLIPPED_RESIDUAL * np.ptp(clipped)).any():
            fit = _fit_rows(X, y, weights, options, deadline)  # the features explain such a target
    return fit._replace(support=rows[fit.support])


def _fit_rows(
    X: Array, y: Floats, weights: Floats | None, options: RegressionOptions, deadline: float
) -> RegressionFit:
    data = RegressionData(X, y, weights, options)
    statistics = ColumnStatistics(data)
    initial_u = statistics.fit_least_squares()
    zero = np.zeros_like(initial_u)
    spread = data.compute_loss(zero, data.compute_scores(zero)).value
    C = statistics.select_c(spread, initial_u) if options.has_auto_c else float(options.C)

    solver = _RegressionSolver(data, C * data.counted_weight, options, deadline)
    best = solver.minimize(data.doubled.project(initial_u))
    result = solver.result
    backend = "none" if result is None else result.backend
    support = np.empty(0, np.intp) if result is None else np.unique(result.support % len(y))
    gap = solver.compute_gap(best)
    regressor = FittedRegressor(
        data.doubled.project(best.u),
        best.loss.intercept,
        options.p,
        float(options.nu),
        C,
        best.loss.epsilon,
        gap,
        backend,
    )
    return RegressionFit(regressor, support, tuple(solver.stages))


def _validate_target(y: Any) -> Floats:
    try:
        target = np.asarray(y, dtype=np.float64)
    except ValueError, TypeError:
        raise InputError(
            "Regression needs a numeric target, and y is not. To predict classes, fit a classifier."
        ) from None
    if not np.isfinite(target).all():
        raise InputError("The target y contains NaN or infinity. Correct or remove those rows.")
    return target


def _load_rows(X: Array) -> Array:
    matrix = create_matrix(X)
    required_bytes = BYTES_PER_ENTRY * matrix.nnz
    if required_bytes > MAX_UNCHECKED_BYTES:
        require_memory(required_bytes, "Regression holds the rows in memory, and", "Fit a sample of the rows.")
    return to_host(matrix.load())


class _RegressionSolver:
    """`result` is that of the last subproblem, and `lower_bound` is the best on the objective."""

    def __init__(self, data: RegressionData, loss_weight: float, options: RegressionOptions, deadline: float) -> None:
        self.data = data
        self.loss_weight = loss_weight
        self.options = options
        self.deadline = deadline
        self.tol = options.settings.tol or DEFAULT_FIT_TOL
        self.target_tol = options.settings.tol or self._get_default_target_tol()
        self.lower_bound = 0.0
        self.result: Result | None = None
        self.stages: list[Stage] = []

    def minimize(self, initial_u: Floats) -> _Iterate:
        zero = self._create_iterate(np.zeros_like(initial_u))
        if not zero.objective:
            return zero
        best = self._create_iterate(initial_u)
        if best.radius**2 > MAX_NEGLIGIBLE_PENALTY * (zero.objective - best.objective):
            best = self._search_segment(zero, best)
        smallest_gap = math.inf
        stalled_count = 0
        solutions: list[_Iterate] = []
        for _ in range(MAX_ITERATIONS):
            solution = self._create_iterate(self._solve_subproblem(best))
            # The initial coefficients are dense, so they must not be mixed into a sparse solution.
            is_final = self.compute_gap(solution) <= self.target_tol
            best = solution if is_final or not solutions else self._combine(best, solution, solutions)
            solutions.append(solution)
            gap = self.compute_gap(best)
            stalled_count = 0 if gap < GAP_PROGRESS_FACTOR * smallest_gap else stalled_count + 1
            smallest_gap = min(gap, smallest_gap)
            max_stalled_count = 1 if gap <= self.tol else MAX_STALLED_ITERATIONS
            if gap <= self.target_tol or stalled_count >= max_stalled_count or time.monotonic() >= self.deadline:
                break
        self._check_gap(best)
        return best

    def compute_gap(self, iterate: _Iterate) -> float:
        return max(1 - self.lower_bound / iterate.objective, 0.0) if iterate.objective else 0.0

    def _check_gap(self, best: _Iterate) -> None:
        if (gap := self.compute_gap(best)) <= self.tol or self.result is None:
            return
        is_timeout = time.monotonic() >= self.deadline
        hint = "Increase `time_limit`." if is_timeout else "Scale the columns, or decrease `C`."
        message = f"The regression reached a gap of {gap:.1e}, not {self.tol:g}. {hint}"
        raise NotCertifiedError(message, self.result, Stop.OUT_OF_TIME if is_timeout else Stop.STALLED)

    def _solve_subproblem(self, current: _Iterate) -> Floats:
        allowed_error = self.target_tol * current.objective
        min_radius = MIN_RADIUS_FACTOR * math.sqrt(allowed_error)
        subproblem = self.data.create_subproblem(current.loss.value, current.radius, min_radius, self.loss_weight)
        relative_error = allowed_error / max(current.radius, min_radius) ** 2
        inner_tol = float(np.clip(INNER_TOL_FRACTION * relative_error, MIN_INNER_TOL, MAX_INNER_TOL))
        batch = ProblemBatch.from_problem(subproblem.problem)
        start = BatchSolution(subproblem.to_hyperplane(current.u)[None])
        try:
            (result,) = solve_batch(batch, self._create_batch_options(subproblem, inner_tol), start)
        except NotCertifiedError as error:  # its bounds still hold
            result = error.result
        except ZeroMarginError:  # at u = 0 the margin is proportional to √target_tol, so rounding error can hide it
            if self.target_tol >= self.tol:
                raise InputError(
                    f"Rounding error prevents a gap of {self.tol:g} on this data. Increase `tol`."
                ) from None
            self.target_tol = self.tol
            return self._solve_subproblem(current)
        self.result = result
        self.stages += result.stages
        self.lower_bound = max(self.lower_bound, compute_lower_bound(subproblem, result.upper_bound, self.loss_weight))
        return subproblem.to_coefficients(result.w) if result.w[-1] > 0 else current.u

    def _create_batch_options(self, subproblem: Subproblem, inner_tol: float) -> BatchOptions:
        return replace(
            self.options.settings.create_batch_options(subproblem.problem, inner_tol),
            tol=min(inner_tol * self.tol / self.target_tol, MAX_INNER_TOL),
            target_tol=inner_tol,
            time_limit=max(self.deadline - time.monotonic(), time.get_clock_info("monotonic").resolution),
        )

    def _combine(self, best: _Iterate, solution: _Iterate, earlier: list[_Iterate]) -> _Iterate:
        """At p = 1 and ∞ the solutions are vertices, and the optimum is on the edge between the nearest two."""
        side = np.sign(solution.radius - best.radius)
        opposite = [each for each in earlier if side * each.radius <= side * best.radius]
        neighbor = max(opposite, key=lambda each: side * each.radius, default=best)
        candidates = [self._search_segment(best, solution)]
        if neighbor is not best:
            candidates.append(self._search_segment(neighbor, solution))
        return min(candidates, key=_get_objective)

    def _search_segment(self, first: _Iterate, second: _Iterate) -> _Iterate:
        """Return the point between the two with the smallest objective."""

        def interpolate(step: float) -> _Iterate:
            u = first.u + step * (second.u - first.u)
            return self._create_iterate(u, first.scores + step * (second.scores - first.scores))

        options = {"xatol": STEP_TOL_FACTOR * math.sqrt(self.target_tol)}
        search = minimize_scalar(
            lambda step: interpolate(step).objective, bounds=(0, 1), method="bounded", options=options
        )
        return min(second, interpolate(search.x), first, key=_get_objective)

    def _create_iterate(self, u: Floats, scores: Floats | None = None) -> _Iterate:
        scores = self.data.compute_scores(u) if scores is None else scores
        loss = self.data.compute_loss(u, scores)
        radius = norm(u, self.data.doubled.q)
        return _Iterate(u, scores, loss, radius, radius**2 / 2 + self.loss_weight * loss.value)

    def _get_default_target_tol(self) -> float:
        entry_count = self.data.doubled.matrix.nnz // 2
        if entry_count <= MAX_TINY_ENTRIES:
            return TINY_TARGET_TOL
        return DEFAULT_FIT_TOL if self.options.has_auto_c or entry_count > MAX_PRECISE_ENTRIES else GIVEN_C_TARGET_TOL
