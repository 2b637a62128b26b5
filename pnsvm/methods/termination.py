"""The results that approximate methods return, and stall detection."""

import math
from typing import NamedTuple

from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.solution import PrimalDualPair, Stop

GAP_PROGRESS_FACTOR = 0.95  # an iteration makes progress if it reduces the absolute gap by this factor
ERROR_PROGRESS_FACTOR = 0.5  # or the method's error estimate by this factor
MIN_RELEVANT_ERROR = 1e-16  # relative to the gap: a smaller error estimate no longer explains the gap


class ActiveSetEstimate(NamedTuple):
    """An approximate solution to polish, and estimated counts of its free rows and columns. None means all columns."""

    pair: PrimalDualPair
    free_row_count: float
    free_column_count: float | None = None


MethodResult = ActiveSetEstimate | Stop  # an approximate method's estimate, or the status if it has none


class StallDetector:
    """Reports Stop.STALLED after more than `max_stalled_iterations` consecutive iterations without progress."""

    def __init__(self, tracker: BoundTracker, max_stalled_iterations: int) -> None:
        self.tracker = tracker
        self.max_stalled_iterations = max_stalled_iterations
        self.stalled_iteration_count = 0
        self._reference_gap = math.inf
        self._best_error = math.inf

    def check_termination(self, error: float = math.inf) -> Stop | None:
        """Return the termination status or None. Call once per iteration, with the method's error estimate."""
        gap = self.tracker.upper - max(self.tracker.lower, 0)
        if (
            gap < GAP_PROGRESS_FACTOR * self._reference_gap
            or MIN_RELEVANT_ERROR * gap < error < ERROR_PROGRESS_FACTOR * self._best_error
        ):
            self.stalled_iteration_count = 0
            self._reference_gap = gap
            self._best_error = min(error, self._best_error)
        else:
            self.stalled_iteration_count += 1
        return self.tracker.check_termination() or (
            Stop.STALLED if self.stalled_iteration_count > self.max_stalled_iterations else None
        )
