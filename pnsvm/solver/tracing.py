"""Certified bounds on the original problem as a function of time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pnsvm.core.certificate import Certificate, certify, relative_gap
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair


@dataclass(frozen=True)
class Bounds:
    """The best certified bounds at one moment of a solve. `Result.trace` lists them.

    Attributes
    ----------
    seconds : float
        The time since the solve began, excluding the time spent on certificates.
    margin, upper_bound : float
        As in `Result`, in the caller's units.
    """

    seconds: float
    margin: float
    upper_bound: float

    @property
    def gap(self) -> float:
        """The relative difference of the bounds."""
        return relative_gap(self.margin, self.upper_bound)


class SolveClock:
    """Measures the time of a solve, and separately the time of its certificates."""

    def __init__(self, elapsed_seconds: float = 0.0) -> None:
        self.start_time = time.perf_counter() - elapsed_seconds
        self.certificate_seconds = 0.0
        self._paused_solver_seconds: float | None = None  # set while a certificate is computed

    def get_elapsed_seconds(self) -> float:
        return time.perf_counter() - self.start_time

    @contextmanager
    def measure_certificate(self) -> Iterator[float]:
        """Count the block's time as certificate time, and yield the solver's time so far. Blocks may nest."""
        if self._paused_solver_seconds is not None:
            yield self._paused_solver_seconds
            return
        solver_seconds = self.get_elapsed_seconds() - self.certificate_seconds
        self._paused_solver_seconds = solver_seconds
        try:
            yield solver_seconds
        finally:
            self.certificate_seconds = self.get_elapsed_seconds() - solver_seconds
            self._paused_solver_seconds = None


class Tracer:
    def __init__(self, problem: Problem, clock: SolveClock) -> None:
        self.problem = problem
        self.clock = clock
        self.trace: list[Bounds] = []

    def record_iterate(self, iterate: PrimalDualPair) -> None:
        with self.clock.measure_certificate() as seconds:
            certificate = certify(self.problem, iterate.alpha, iterate.w, math.inf, iterate.multipliers)
            self.record_certificate(seconds, certificate)

    def record_certificate(self, seconds: float, certificate: Certificate) -> None:
        """Append the bounds if either has improved. The first lower bound is 0, the margin of w = 0."""
        last = self.trace[-1] if self.trace else Bounds(0.0, 0.0, math.inf)
        if certificate.lower > last.margin or certificate.upper < last.upper_bound:
            margin = max(certificate.lower, last.margin)
            upper_bound = min(certificate.upper, last.upper_bound)
            self.trace.append(Bounds(max(seconds, last.seconds), margin, upper_bound))
