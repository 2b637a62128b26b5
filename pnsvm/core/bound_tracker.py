"""The best primal and dual bounds found for one problem, and the log of solver stages."""

import math
import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.certificate import (
    ZERO_MARGIN_THRESHOLD,
    cancel_columns,
    even_alpha,
    make_feasible,
    margin_of,
    overlaps,
    relative_gap,
)
from pnsvm.core.ill_scaled_columns import EXTREME_COLUMN_THRESHOLD, find_ill_scaled_columns
from pnsvm.core.norms import link, norm
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Solution, SolverOptions, Stage, Stop

Solver = Callable[[Problem, SolverOptions], Solution]


class BoundTracker:
    """Stores the α with the smallest upper bound and the w with the largest lower bound on the margin.

    The upper bound is the p-norm of v = X'(y · α).
    """

    def __init__(self, problem: Problem, options: SolverOptions) -> None:
        self.problem = problem
        self.options = options
        self.alpha: Floats | None = None
        self.multipliers: Floats | None = None
        self.v: Floats | None = None
        self.upper = math.inf
        self.has_zero_margin = False
        self.w: Floats | None = None
        self.lower = -math.inf
        # A cheap necessary condition for a zero margin, which avoids most calls of `overlaps`.
        self._zero_margin_threshold = ZERO_MARGIN_THRESHOLD * float(problem.column_units.sum())
        self._stage_start_time = time.perf_counter()
        self._previous_stage_count = len(options.stages)

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper) if self.upper < math.inf else math.inf

    @cached_property
    def extreme_columns(self) -> Indices:
        return find_ill_scaled_columns(self.problem, EXTREME_COLUMN_THRESHOLD)

    def update_dual(
        self,
        alpha: Floats,
        v: Floats | None = None,
        ill_scaled_columns: Indices | None = None,
        multipliers: Floats | None = None,
    ) -> None:
        """Store α if it improves the upper bound. Pass v, which is `Problem.point`, only if α is feasible.

        If it lowers the bound, α is corrected so that v is zero in `ill_scaled_columns` (default: `extreme_columns`).
        """
        if v is None:
            alpha = make_feasible(self.problem, alpha)
            v = self.problem.point(alpha, multipliers)
        upper = norm(v, self.problem.p)
        columns = self.extreme_columns if ill_scaled_columns is None else ill_scaled_columns
        if len(columns) and norm(np.delete(v, columns), self.problem.p) < min(self.upper, upper):
            canceled = cancel_columns(self.problem, alpha, multipliers, v, columns)
            if canceled[2] < upper:
                alpha, v, upper = canceled
        if upper < self.upper:
            self.alpha = alpha
            self.multipliers = multipliers
            self.v = v
            self.upper = upper
            self.has_zero_margin = upper <= self._zero_margin_threshold and overlaps(self.problem, v)
            self._invoke_callback()

    def update_primal(self, w: Floats, scores: Floats | None = None, shift: float = 0.0) -> Floats:
        """Store w if it improves the lower bound, and return the group thresholds.

        `scores` may omit one constant per group if `shift` is the contribution of those constants to the margin.
        """
        feasible_w = self.problem.project(w)
        if scores is None or feasible_w is not w:
            scores = self.problem.scores(feasible_w)
            shift = 0.0
        margin, thresholds = margin_of(self.problem, scores)
        self.update_lower_bound(feasible_w, margin + shift)
        return thresholds

    def update_lower_bound(self, w: Floats, margin: float) -> None:
        """Store a feasible w if it improves the lower bound, given its unnormalized `margin` from `margin_of`."""
        w_norm = norm(w, self.problem.q)
        if 0 < w_norm < math.inf and margin / w_norm > self.lower:
            self.w = w / w_norm
            self.lower = margin / w_norm
            self._invoke_callback()

    def _invoke_callback(self) -> None:
        if self.options.listener is not None:
            self.options.listener(self.create_solution(Stop.HANDED_OVER))

    def get_best_dual(self) -> tuple[Floats, Floats]:
        """Return the best α and its v, or those of the uniform α if there has been no update."""
        if self.alpha is None or self.v is None:
            self.alpha = even_alpha(self.problem)
            self.v = self.problem.point(self.alpha)
            self.upper = norm(self.v, self.problem.p)
            self.has_zero_margin = overlaps(self.problem, self.v)
        return self.alpha, self.v

    def check_termination(self) -> Stop | None:
        """Return the termination status implied by the bounds or the deadline, or None to continue."""
        if self.gap <= self.options.tol:
            return Stop.SOLVED
        if self.has_zero_margin:
            return Stop.NO_MARGIN
        return None if self.options.seconds_left else Stop.OUT_OF_TIME

    def record_stage(self, method: str, status: Stop, iterations: int | None = None, gap: float | None = None) -> Stop:
        """Append a `Stage` and return `status`. Its time is that since the last call, excluding nested stages."""
        stages = self.options.stages
        now = time.perf_counter()
        nested_seconds = sum(stage.seconds for stage in stages[self._previous_stage_count :])
        seconds = now - self._stage_start_time - nested_seconds
        stages.append(Stage(method, iterations, seconds, self.gap if gap is None else gap, status, self.problem.shape))
        self._stage_start_time = now
        self._previous_stage_count = len(stages)
        return status

    def create_solution(self, status: Stop) -> Solution:
        """Return the best α and w. They give valid bounds even if there has been no update."""
        alpha, v = self.get_best_dual()
        w = self.problem.project(link(v, self.problem.p)) if self.w is None else self.w
        return Solution(alpha, w, status, multipliers=self.multipliers)

    def merge_solution(self, solution: Solution) -> Solution:
        """Return another solver's `solution`, improved by the stored α and w if it did not converge."""
        if solution.status is Stop.SOLVED or (self.alpha is None and self.w is None):
            return solution
        self.update_dual(solution.alpha, multipliers=solution.multipliers)
        self.update_primal(solution.w)
        return self.create_solution(solution.status)
