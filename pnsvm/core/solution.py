"""Solver options, solutions and termination statuses. Every plugin imports this, so it has no heavy imports."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from threading import Event
from typing import Any


class Stop(StrEnum):
    """The termination status of a stage. Each member is also a string.

    Attributes
    ----------
    SOLVED
        The stage reached the requested gap.
    HANDED_OVER
        The stage produced an approximate solution for the next stage to polish.
    STALLED
        The bounds stopped improving before the requested gap was reached.
    BROKE_DOWN
        A numerical failure occurred, or the backend raised an error.
    TOO_LARGE
        The working set exceeds the size limit of the factorization.
    OUT_OF_TIME
        The time limit was reached.
    NO_MARGIN
        The stage found a point in both reduced hulls.
    NO_MARGIN_SUSPECTED
        A sample or an approximate solution has no margin. `solve` checks this, and retries if there is a margin.
    """

    SOLVED = "solved"
    HANDED_OVER = "handed over"
    STALLED = "stalled"
    BROKE_DOWN = "broke down"
    TOO_LARGE = "too large"
    OUT_OF_TIME = "out of time"
    NO_MARGIN = "no margin"
    NO_MARGIN_SUSPECTED = "no margin suspected"


FAILURE_STATUSES = (Stop.STALLED, Stop.BROKE_DOWN)  # after these, another method may succeed


@dataclass(frozen=True)
class Stage:
    """One method's run within a solve. `Result.stages` lists them in order of completion.

    Attributes
    ----------
    method : str
        A backend's name, one of `native`'s methods, a reduction, or "range of nu".
    iterations : int or None
        None for a reduction, whose iterations are the preceding stages, and for a solver that reports no count.
    seconds : float
        The elapsed time, excluding nested stages.
    gap : float
        The relative gap reached on the stage's subproblem. Infinite if none was computed.
    ended : Stop
        The termination status.
    shape : tuple of int
        The row and column counts of the stage's subproblem.
    """

    method: str
    iterations: int | None
    seconds: float
    gap: float
    ended: Stop
    shape: tuple[int, int]


@dataclass(frozen=True)
class PrimalDualPair:
    """The dual variables α, one per row, and the weights w, one per column. In a warm start, α may be None.

    `multipliers` has one entry per linear constraint. None means zeros. No reduction changes them.
    """

    alpha: Any
    w: Any
    multipliers: Any = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Solution(PrimalDualPair):
    """A solver's best α and w, and its termination status."""

    status: Stop


@dataclass(frozen=True)
class SolverOptions:
    """The options of one solve. Copies made with `dataclasses.replace` append to the same `stages` list.

    `listener` is called whenever a bound improves. Setting `cancellation` acts as reaching the deadline.
    """

    tol: float = 1e-6
    deadline: float = math.inf
    reduce: bool = True
    start: PrimalDualPair | None = None
    stages: list[Stage] = field(default_factory=list, repr=False)
    listener: Callable[[PrimalDualPair], None] | None = field(default=None, repr=False)
    cancellation: Event | None = field(default=None, repr=False, kw_only=True)

    @property
    def seconds_left(self) -> float:
        """The time until the deadline: never negative, and infinite if there is no limit."""
        if self.cancellation is not None and self.cancellation.is_set():
            return 0.0
        return max(self.deadline - time.monotonic(), 0.0)


def wrap_callback(options: SolverOptions, transform: Callable[[PrimalDualPair], PrimalDualPair]) -> SolverOptions:
    """Return options for a reduced problem, whose iterates pass through `transform` before reaching the listener."""
    listener = options.listener
    if listener is None:
        return options
    return replace(options, listener=lambda pair: listener(replace(transform(pair), multipliers=pair.multipliers)))
