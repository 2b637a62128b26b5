"""ADMM on v = F'α for any p: an epoch of coordinate descent on α, then a projection of w. Nothing is factored."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.certificate import make_feasible
from pnsvm.core.constraints import add_constraint_rows
from pnsvm.core.ill_scaled_columns import DOMINANT_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.norms import norm, unit
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair
from pnsvm.methods.admm.initialization import (
    compute_equality_penalty,
    compute_row_statistics,
    create_initial_state,
    limit_preconditioner,
)
from pnsvm.methods.compiled.coordinate_descent import reset_active_set, run_epochs
from pnsvm.methods.compiled.projection import ProjectionState
from pnsvm.methods.compiled.rows import create_rows

INITIAL_PASS_COUNT = 2  # of coordinate descent alone, which initializes the direction and norm of w
BATCH_GROWTH = 0.3  # the work between gap evaluations, relative to all earlier work: this bounds their total cost
MIN_BATCH_PASSES = 1.5  # a batch must cost at least as much as its gap evaluation
MAX_BATCH_ENTRIES = 1e8  # the time limit and Ctrl-C are checked only between batches
TARGET_PENALTY = {"LP": 0.45, "QP": 1.5, "NLP": 1.2}  # the ADMM penalty, in the units of `balance_penalty`
BALANCING_EXPONENT = 0.5  # each gap evaluation applies this power of the penalty correction, to avoid oscillation
MAX_WARM_START_GAP = 0.1  # if an earlier method reached this gap, its solution is the warm start
ACTIVE_TOL_FRACTION = 0.3  # the target for the gap on the active rows, relative to tol
SHRINKING_TOL_FRACTION = 0.5  # the expected remaining change of a score, relative to the absolute gap


class IterateProducts(NamedTuple):
    """The products of an iterate with the centered data matrix."""

    Xw: Floats
    v: Floats


class Admm:
    def __init__(self, tracker: BoundTracker) -> None:
        self.tracker = tracker
        self.problem = problem = tracker.problem
        row_count, column_count = problem.shape
        self.rows = create_rows(problem.matrix)
        self.ill_scaled_columns = find_ill_scaled_columns(problem, DOMINANT_COLUMN_THRESHOLD)
        preconditioner = _compute_initial_preconditioner(problem)
        preconditioner = limit_preconditioner(preconditioner, problem, self.ill_scaled_columns)
        self.statistics = compute_row_statistics(problem, self.rows, preconditioner, centered=problem.fit_intercept)
        self.state = create_initial_state(problem)
        constraints = problem.constraints
        bounds = np.full((2, column_count), [[-np.inf], [np.inf]])
        if constraints is not None:
            bounds[:] = constraints.lower, constraints.upper
        self.projection = ProjectionState._make([*np.zeros((4, column_count)), np.ones(1), *bounds])
        self.penalty = compute_equality_penalty(problem, self.statistics)
        self.active_count = row_count
        self.epoch_count = 0
        self.visit_count = 0
        start = tracker.options.start
        if tracker.gap < MAX_WARM_START_GAP:
            start = PrimalDualPair(tracker.alpha, tracker.w, multipliers=tracker.multipliers)
        if start is not None and start.alpha is not None and start.w.any():
            self._warm_start(start)
        else:
            self._run_epochs(q=0.0, shrinking_tol=0.0, target_gap=0.0, max_visits=INITIAL_PASS_COUNT * row_count)
            self._initialize_projection()
        self.balance_penalty(exponent=1.0)

    @property
    def pass_count(self) -> float:
        """The work done so far, in passes over all rows."""
        return self.visit_count / self.problem.shape[0]

    def run_batch(self, is_stalled: bool) -> None:
        """Run a batch of epochs on the active rows, then evaluate the full gap. `is_stalled` disables early exit."""
        tracker = self.tracker
        self._run_active_epochs(is_stalled)
        Xw = self._compute_Xw()
        thresholds = tracker.update_primal(self.projection.w, Xw * self.problem.y)
        tracker.update_dual(self.state.alpha, None, self.ill_scaled_columns, self.state.multipliers.copy())
        if tracker.gap > tracker.options.tol:
            low, high = self.state.gradient_range
            self.state.beta[:] = self.state.beta.clip(thresholds + low, thresholds + high)
            self.active_count = reset_active_set(self.state, Xw, 0.0, low, high)[0]
            self.balance_penalty(BALANCING_EXPONENT)

    def restart_from(self, alpha: Floats, w: Floats) -> IterateProducts:
        """Restart from (α, w) with zero residuals, and return the products at that point."""
        self.state.alpha[:] = make_feasible(self.problem, alpha)
        self.state.equality_residual[:] = self.state.rhs_increment[:] = 0
        self.state.u[:] = self.projection.w[:] = w
        products = self.compute_products()
        self.projection.base[:] = w - self.statistics.preconditioner * products.v
        return products

    def compute_products(self) -> IterateProducts:
        problem = self.problem
        alpha = self.state.alpha
        v = problem.sum_rows(alpha)
        if problem.constraints is not None:
            v = add_constraint_rows(problem.constraints, v, self.state.multipliers)
        if problem.fit_intercept:
            v -= (alpha @ problem.y) * self.statistics.center
        return IterateProducts(self._compute_Xw(), v)

    def update_dual_bound(self, products: IterateProducts) -> None:
        """Report the feasible iterate that has these products."""
        v = products.v.clip(self.projection.lower, self.projection.upper)
        self.tracker.update_dual(self.state.alpha.copy(), v, self.ill_scaled_columns, self.state.multipliers.copy())

    def _compute_Xw(self) -> Floats:
        Xw = self.problem.matrix.matvec(self.projection.w)
        if self.problem.fit_intercept:
            Xw -= self.statistics.center @ self.projection.w
        return Xw

    def _run_active_epochs(self, is_stalled: bool) -> None:
        problem, tracker = self.problem, self.tracker
        margin = tracker.upper if problem.p == math.inf else min(tracker.upper, self.projection.multiplier[0])
        shrinking_tol = SHRINKING_TOL_FRACTION * min(tracker.gap, 1) * margin
        target_gap = 0.0 if is_stalled else ACTIVE_TOL_FRACTION * tracker.options.tol * margin
        batch_passes = max(BATCH_GROWTH * self.pass_count, MIN_BATCH_PASSES)
        batch_passes = min(batch_passes, MAX_BATCH_ENTRIES / problem.matrix.nnz)
        self._run_epochs(problem.q, shrinking_tol, target_gap, max_visits=max(int(batch_passes * problem.shape[0]), 1))

    def _run_epochs(self, q: float, shrinking_tol: float, target_gap: float, max_visits: int) -> None:
        arrays = self.rows, self.statistics, self.state, self.projection
        self.active_count, epoch_count, visits_used = run_epochs(
            *arrays, q, self.active_count, self.penalty, shrinking_tol, target_gap, max_visits, self.epoch_count
        )
        self.epoch_count += epoch_count
        self.visit_count += visits_used

    def _initialize_projection(self) -> None:
        """Initialize w from the u of the initial epochs, which is  preconditioner · v."""
        state, problem = self.state, self.problem
        u_norm = float(np.abs(state.u).mean() if problem.p == 1 else norm(state.u, problem.q)) or 1.0
        v = state.u / self.statistics.preconditioner
        self.projection.multiplier[0] = norm(np.delete(v, self.ill_scaled_columns), problem.p) or 1.0
        for vector in (state.beta, state.gradient_range, state.u):
            vector /= u_norm
        self.projection.w[:] = state.u.clip(-1, 1).clip(self.projection.lower, self.projection.upper)
        self._scale_preconditioner(1 / u_norm)

    def _warm_start(self, start: PrimalDualPair) -> None:
        problem = self.problem
        if start.multipliers is not None:
            self.state.multipliers[:] = np.maximum(start.multipliers, self.state.min_multipliers)
        products = self.restart_from(start.alpha, unit(start.w, problem.q))
        self.state.beta[:] = self.tracker.update_primal(self.projection.w, products.Xw * problem.y)
        self.update_dual_bound(products)
        self.projection.multiplier[0] = self.tracker.lower if self.tracker.lower > 0 else self.tracker.upper

    def balance_penalty(self, exponent: float) -> None:
        """Rescale the preconditioner, and so the ADMM penalty, to balance the norms of w and of v.

        The norm of v is estimated as if the rows were orthogonal.
        """
        alpha = self.state.alpha
        u = self.state.u
        w = self.projection.w
        base = self.projection.base
        orthogonal_v_square = (alpha * alpha) @ self.statistics.squared_norms
        if orthogonal_v_square > 0 and w.any():
            ratio = math.sqrt(w @ (w / self.statistics.preconditioner) / orthogonal_v_square)
            factor = (ratio / TARGET_PENALTY[self.problem.program]) ** exponent
            base[:] = u - factor * (u - base)
            self._scale_preconditioner(factor)

    def _scale_preconditioner(self, factor: float) -> None:
        for vector in (self.statistics.preconditioner, self.statistics.squared_norms, self.statistics.center_products):
            vector *= factor
        self.penalty *= factor


def _compute_initial_preconditioner(problem: Problem) -> Floats:
    """Return a preconditioner that standardizes the columns at most halfway. More would favor rare features."""
    scale = problem.column_scale
    preconditioner: Floats = np.where(scale > 0, scale, scale.max()) ** (-0.5 if problem.p == math.inf else -1.0)
    return preconditioner
