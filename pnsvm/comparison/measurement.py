"""Performing and measuring one run. This code executes in the worker process."""

import math
import os
import statistics
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from pnsvm.backends.registry import find_backend, format_error, load_solver
from pnsvm.backends.selection import choose_backend
from pnsvm.comparison.datasets import BenchmarkData
from pnsvm.comparison.environment import describe_machine
from pnsvm.comparison.planning import Run, create_problem
from pnsvm.comparison.records import RunRecord
from pnsvm.comparison.splits import Split, create_folds, create_held_out_split, prepare_split
from pnsvm.core.arrays import Array, Floats
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Stop
from pnsvm.errors import OutOfMemory, PnsvmError, UnfitError
from pnsvm.io.generated import generate
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.solve import solve

PHASES = ("build", "handover", "solve", "certify", "range")
TRACE_TOLERANCES = (1e-1, 1e-2, 1e-4)  # solves at these replace the trace of a backend that reports no iterates
MAX_TRACE_POINTS = 100  # keeps results files small
DEFAULT_REPEATS = 3  # the fewest that have a robust median
SUFFICIENT_SECONDS = 0.2  # default repeats stop at this total, where timer noise is negligible
WARM_UP_ROWS, WARM_UP_NU = 12, 0.4  # a separable problem that any solver finishes in milliseconds

_warmed_up: set[tuple[str, str]] = set()


class Step(Enum):
    SETUP = auto()
    TIMED = auto()
    HELD_OUT = auto()
    CROSS_VALIDATION = auto()
    TRACE = auto()


class Checkpoint(NamedTuple):
    """The step that is about to start and the record so far, so that a crash in the step loses no earlier result."""

    step: Step
    record: RunRecord
    is_solve: bool = True  # the time limit applies to solves only


class Sample(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    result: Result


def measure_run(data: BenchmarkData, run: Run) -> Iterator[Checkpoint]:
    """Fill in `run.record`, yielding a checkpoint before each step and one at the end."""
    record = run.record
    record.machine = describe_machine()  # on a cluster, not the machine that planned the run
    try:
        yield from Measurement(data, run).run_steps()
    except UnfitError as error:
        record.status, record.note = "skipped", str(error)
    except (Exception, SystemExit) as error:
        record.status = "out of memory" if isinstance(error, MemoryError | OutOfMemory) else "error"
        record.note = str(error) if isinstance(error, PnsvmError) else format_error(error)
    yield Checkpoint(Step.SETUP, record, is_solve=False)


class Measurement:
    def __init__(self, data: BenchmarkData, run: Run) -> None:
        self.data, self.run, self.record, self.options = data, run, run.record, run.options
        self.problem = create_problem(data, run.options, run.record.p, run.record.nu)

    def run_steps(self) -> Iterator[Checkpoint]:
        backend = find_backend(choose_backend(self.problem, self.run.config.backend).backend)[0]
        load_solver(backend)
        if backend.warm_up:
            backend.warm_up(self.problem)
        with threadpool_limits(self.options.threads):
            yield Checkpoint(Step.SETUP, self.record)
            self._warm_up()
            yield from self._time_solves()
            if self.options.cv and self.record.is_certified:
                yield from self._cross_validate(self.options.cv)
            if self.options.held_out and self.record.is_certified:
                yield from self._score_held_out_rows()
            if self.options.trace:
                with suppress(PnsvmError):
                    yield from self._record_trace()

    def _solve(self, problem: Problem, tol: float | None = None, trace: bool = False) -> Result:
        config = self.run.config
        backend = find_backend(choose_backend(problem, config.backend).backend)[0]
        # A backend that declares reduce=False has internal working sets, which solve(reduce=False) would disable.
        reduce = config.reduce or not backend.reduce
        tol = tol or self.record.tol
        return solve(problem, config.backend, tol, self.options.time_limit, config.options, reduce, trace=trace)

    def _warm_up(self) -> None:
        key = self.run.config.name, self.problem.program
        if key not in _warmed_up:
            _warmed_up.add(key)
            with suppress(PnsvmError):
                X, y = generate(WARM_UP_ROWS, 2, "gaussian", 0)
                self._solve(Problem(X, y, self.record.p, WARM_UP_NU, self.options.fit_intercept))

    def _time_solves(self) -> Iterator[Checkpoint]:
        samples: list[Sample] = []
        for _ in range(self.options.repeats or DEFAULT_REPEATS):
            yield Checkpoint(Step.TIMED, self.record)
            wall_start, cpu_start = time.perf_counter(), _get_cpu_seconds()
            try:
                result, self.record.status = self._solve(self.problem), "optimal"
            except NotCertifiedError as error:
                is_late = time.perf_counter() - wall_start >= self.options.time_limit or error.ended is Stop.OUT_OF_TIME
                result, self.record.status = error.result, "time limit" if is_late else "not certified"
            samples.append(Sample(time.perf_counter() - wall_start, _get_cpu_seconds() - cpu_start, result))
            self._store_times(samples)
            self._store_result(result)
            total_seconds = sum(sample.wall_seconds for sample in samples)
            if not self.record.is_certified or (self.options.repeats is None and total_seconds > SUFFICIENT_SECONDS):
                break

    def _store_times(self, samples: list[Sample]) -> None:
        record = self.record
        wall_seconds, cpu_seconds, results = zip(*samples, strict=True)
        record.repeats = len(samples)
        record.seconds = statistics.median(wall_seconds)
        record.seconds_spread = max(wall_seconds) - min(wall_seconds) if len(samples) > 1 else None
        record.cpu_seconds = statistics.median(cpu_seconds)
        for phase in PHASES:
            setattr(record, f"{phase}_seconds", statistics.median(result.timings[phase] for result in results))
        record.note = record.timing_warning

    def _store_result(self, result: Result) -> None:
        record, data = self.record, self.data
        record.solver_status, record.iterations = result.solver_status, result.iterations
        record.margin, record.upper_bound, record.gap = result.margin, result.upper_bound, result.gap
        record.solved_rows, record.solved_columns = result.solved_shape
        record.w = result.w.tolist() if data.kernel is None else None
        record.training_accuracy = _compute_accuracy(result, data.X, data.y)
        if data.X_test is not None and record.is_certified:
            record.test_accuracy = _compute_accuracy(result, data.X_test, data.y_test)
            record.test_rows = len(data.y_test)

    def _score_split(self, step: Step, split: Split) -> Generator[Checkpoint, None, tuple[float, float | str]]:
        """Solve on the split's training rows. Return the accuracy on its validation rows, and the ν used."""
        yield Checkpoint(step, self.record, is_solve=False)
        problem, X_validation = prepare_split(self.data, self.run, split)
        yield Checkpoint(step, self.record)
        return _compute_accuracy(self._solve(problem), X_validation, self.data.y[split[1]]), problem.nu

    def _score_held_out_rows(self) -> Iterator[Checkpoint]:
        if split := create_held_out_split(self.data.y):
            try:
                self.record.held_out_accuracy, _ = yield from self._score_split(Step.HELD_OUT, split)
                self.record.held_out_rows = len(split[1])
            except PnsvmError as error:
                self.record.add_note(f"No held-out accuracy. {error}")

    def _cross_validate(self, fold_count: int) -> Iterator[Checkpoint]:
        """Store the accuracies of all folds or of none, since a mean over the easier folds would be biased."""
        yield Checkpoint(Step.CROSS_VALIDATION, self.record, is_solve=False)
        accuracies, nus = [], []
        for number, split in enumerate(create_folds(self.data.y, fold_count, self.options.cv_repeats), 1):
            try:
                accuracy, nu = yield from self._score_split(Step.CROSS_VALIDATION, split)
            except PnsvmError as error:
                self.record.add_note(f"No cross-validation accuracy. Fold {number}: {error}")
                return
            accuracies.append(accuracy)
            nus.append(nu)
        self.record.fold_accuracies, self.record.fold_nus = accuracies, nus

    def _record_trace(self) -> Iterator[Checkpoint]:
        yield Checkpoint(Step.TRACE, self.record)
        trace = self._solve_with_trace(self.record.tol)
        if len(trace) <= len(TRACE_TOLERANCES):
            for tol in (tol for tol in TRACE_TOLERANCES if tol > self.record.tol):
                self.record.trace = trace
                yield Checkpoint(Step.TRACE, self.record)
                trace = sorted(trace + self._solve_with_trace(tol)[-1:])
        stride = len(trace) // MAX_TRACE_POINTS + 1
        self.record.trace = trace[(len(trace) - 1) % stride :: stride]  # keeps the last point

    def _solve_with_trace(self, tol: float) -> list[tuple[float, float]]:
        try:
            result = self._solve(self.problem, tol, trace=True)
        except NotCertifiedError as error:
            result = error.result
        return [(bounds.seconds, bounds.gap) for bounds in result.trace if math.isfinite(bounds.gap)]


def _get_cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _compute_accuracy(result: Result, X: Array, y: Floats) -> float:
    return float(np.mean((result.distance(X) > 0) == (y > 0)))
