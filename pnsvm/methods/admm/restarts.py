"""Restarted ADMM for the LPs, whose iterates oscillate around the optimum: each batch restarts from its average.

A batch consists of a few inner loops, each on the working set of the rows and columns that are free at its start.
"""

import numpy as np

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.methods.admm.iterate import BALANCING_EXPONENT, Admm, IterateProducts
from pnsvm.methods.admm.working_set import Variables, WorkingSet

INITIAL_PHASE_GAP = 0.3  # above this gap, too many variables are free, so ADMM runs without restarts
MAX_INITIAL_PHASE_PASSES = 30  # but for at most this many passes
RESTART_INTERVAL_FRACTION = 0.45  # the epochs between restarts, relative to all earlier epochs
MIN_RESTART_INTERVAL = 20  # in epochs
MIN_INNER_LOOP_PASSES = 30  # an inner loop does this much work, to repay copying its working set
INNER_LOOP_FRACTION = 0.02  # or this fraction of all earlier epochs, since late working sets change slowly
MAX_INNER_LOOP_ENTRIES = 1e8  # the time limit and Ctrl-C are checked only between inner loops
FREQUENT_CHECK_THRESHOLD = 5  # times tol: below this gap, the average is evaluated after every inner loop
AT_BOUND_THRESHOLD = 1 - 1e-12  # an average of values at a bound has rounding error


class RestartedAdmm(Admm):
    def __init__(self, tracker: BoundTracker) -> None:
        self.products: IterateProducts | None = None  # None during the initial phase
        super().__init__(tracker)

    def run_batch(self, is_stalled: bool) -> None:
        """Run one batch, restart from its average, and evaluate the full gap."""
        if self.products is None:
            if self.tracker.gap > INITIAL_PHASE_GAP and self.pass_count < MAX_INITIAL_PHASE_PASSES:
                super().run_batch(is_stalled)
                return
            self.products = self.restart_from(self.state.alpha, self.projection.w)
        mean = self._run_restart_interval(self.products)
        self.state.beta[:] = mean.beta
        alpha = np.where(mean.alpha > AT_BOUND_THRESHOLD * self.state.upper_bounds, self.state.upper_bounds, mean.alpha)
        w = np.where(np.abs(mean.w) > AT_BOUND_THRESHOLD, np.sign(mean.w), mean.w)
        self.products = self.restart_from(alpha, w)
        self.tracker.update_primal(w, self.products.Xw * self.problem.y)
        self.update_dual_bound(self.products)
        self.balance_penalty(BALANCING_EXPONENT)

    def _run_restart_interval(self, products: IterateProducts) -> Variables:
        tracker = self.tracker
        restart_interval = max(int(RESTART_INTERVAL_FRACTION * self.epoch_count), MIN_RESTART_INTERVAL)
        mean = Variables(self.state.alpha.copy(), self.projection.w.copy(), self.state.beta.copy())
        completed_count = 0
        while True:
            working_set = WorkingSet(self, products)
            self.active_count = len(working_set.rows)
            epoch_count = self._compute_inner_loop_length(working_set, restart_interval - completed_count)
            completed_count += epoch_count
            for running_mean, inner_mean in zip(mean, working_set.run_epochs(epoch_count), strict=True):
                running_mean += epoch_count / completed_count * (inner_mean - running_mean)
            self.epoch_count += epoch_count
            self.visit_count += int(epoch_count * working_set.relative_cost * self.problem.shape[0])
            if completed_count < restart_interval and tracker.gap < FREQUENT_CHECK_THRESHOLD * tracker.options.tol:
                tracker.update_primal(mean.w)
                tracker.update_dual(mean.alpha, ill_scaled_columns=self.ill_scaled_columns)
            if completed_count == restart_interval or tracker.check_termination():
                return mean
            products = self.compute_products()

    def _compute_inner_loop_length(self, working_set: WorkingSet, remaining_count: int) -> int:
        target_length = max(MIN_INNER_LOOP_PASSES / working_set.relative_cost, INNER_LOOP_FRACTION * self.epoch_count)
        target_length = min(target_length, MAX_INNER_LOOP_ENTRIES / len(working_set.matrix.values))
        loop_count = min(max(round(remaining_count / target_length), 1), remaining_count)
        return remaining_count // loop_count
