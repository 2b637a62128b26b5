"""Running one backend behind presolve, which may call it on many reduced problems."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from pnsvm.backends.protocol import BackendSolver, Candidate, Settings
from pnsvm.backends.registry import find_backend, format_error, load_solver
from pnsvm.backends.selection import get_unsupported_reason
from pnsvm.core.arrays import Floats, to_host
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.constraints import clip_multipliers
from pnsvm.core.problem import Problem
from pnsvm.core.solution import Solution, SolverOptions, Stop
from pnsvm.errors import BackendError, OutOfMemory, OutOfTime, PnsvmError, UnfitError
from pnsvm.presolve.pipeline import solve_reduced
from pnsvm.solver.tracing import SolveClock


class BackendRunner:
    """Validates a backend's candidates, turns its exceptions into `BackendError`, and sums its statistics."""

    def __init__(self, name: str, clock: SolveClock) -> None:
        self.name = name
        self.clock = clock
        self.stopped_by_tolerance = False  # if so, a smaller tolerance may close the gap
        self.timings: defaultdict[str, float] = defaultdict(float)
        self.iterations: int | None = None
        self.status = ""
        self.shape = (0, 0)

    def solve(self, problem: Problem, settings: Settings) -> Solution:
        backend, variant = find_backend(self.name)
        with self._wrap_backend_errors():
            reason = get_unsupported_reason(backend, problem)
            solver = None if reason else load_solver(backend)
        if solver is None:
            raise UnfitError(f'Backend {self.name!r} cannot solve this: {reason}. Use backend "auto".')
        call_solver = partial(self._call_solver, solver)
        settings = replace(settings, variant=variant)
        return solve_reduced(problem, settings, call_solver, backend.reduce, backend.scale_slack)

    def _call_solver(self, solver: BackendSolver, problem: Problem, options: SolverOptions) -> Solution:
        tracker = BoundTracker(problem, options)
        previous_stage_count = len(options.stages)
        # Presolve copies the options with `dataclasses.replace`, which keeps their type.
        settings = replace(cast(Settings, options), report=partial(self._update_bounds, tracker))
        try:
            settings.check_time()
            with self._wrap_backend_errors():
                candidate = self._validate_candidate(solver(problem, settings), problem)
        except OutOfTime:
            return tracker.create_solution(tracker.record_stage(self.name, Stop.OUT_OF_TIME))
        self._add_statistics(candidate, problem)
        if candidate.ended is not None and len(options.stages) > previous_stage_count:  # it recorded its stages
            return tracker.merge_solution(
                Solution(candidate.alpha, candidate.w, candidate.ended, multipliers=candidate.multipliers)
            )
        self.stopped_by_tolerance = candidate.ended is None
        self._update_bounds(tracker, candidate.alpha, candidate.w, candidate.multipliers)
        status = candidate.ended or tracker.check_termination() or Stop.STALLED
        return tracker.create_solution(tracker.record_stage(self.name, status, candidate.iterations))

    def _update_bounds(self, tracker: BoundTracker, alpha: Any, w: Any, multipliers: Any = None) -> None:
        row_count, column_count = tracker.problem.shape
        with self.clock.measure_certificate():
            tracker.update_primal(self._validate_vector("w", w, column_count))
            multipliers = self._validate_multipliers(multipliers, tracker.problem)
            tracker.update_dual(self._validate_vector("alpha", alpha, row_count), multipliers=multipliers)

    @contextmanager
    def _wrap_backend_errors(self) -> Iterator[None]:
        """Use only around the backend's code, so that an error in the core is not attributed to the backend."""
        try:
            yield
        except PnsvmError:
            raise
        except MemoryError:
            raise OutOfMemory(
                f'Backend {self.name!r} ran out of memory. Use backend "native" with reduce=True; '
                "for data near the size of memory, pass a numpy.memmap."
            ) from None
        except (Exception, SystemExit) as error:
            raise BackendError(f"Backend {self.name!r} broke: {format_error(error)}. Try another backend.") from error

    def _validate_candidate(self, candidate: Any, problem: Problem) -> Candidate:
        if not isinstance(candidate, Candidate):
            raise self._create_output_error(f"{type(candidate).__name__} instead of a pnsvm.Candidate")
        return Candidate(
            self._validate_vector("alpha", candidate.alpha, problem.shape[0]),
            self._validate_vector("w", candidate.w, problem.shape[1]),
            str(candidate.status),
            None if candidate.iterations is None else int(candidate.iterations),
            {phase: float(seconds) for phase, seconds in candidate.timings.items()},
            candidate.shape and (int(candidate.shape[0]), int(candidate.shape[1])),
            candidate.ended and Stop(candidate.ended),
            multipliers=self._validate_multipliers(candidate.multipliers, problem),
        )

    def _validate_multipliers(self, multipliers: Any, problem: Problem) -> Floats | None:
        if multipliers is None or problem.constraints is None:
            return None
        vector = self._validate_vector("multipliers", multipliers, problem.constraints.row_count)
        return clip_multipliers(problem.constraints, vector)

    def _validate_vector(self, name: str, values: Any, length: int) -> Floats:
        vector = np.asarray(to_host(values), dtype=np.float64)
        if vector.shape != (length,):
            raise self._create_output_error(f"{name} of shape {vector.shape} instead of ({length},)")
        if not np.isfinite(vector).all():
            raise self._create_output_error(f"NaN or infinity in {name}")
        return vector

    def _create_output_error(self, output: str) -> BackendError:
        return BackendError(f"Backend {self.name!r} returned {output}, so its answer is refused. Try another backend.")

    def _add_statistics(self, candidate: Candidate, problem: Problem) -> None:
        for phase, seconds in candidate.timings.items():
            self.timings[phase] += seconds
        self.status = candidate.status
        self.shape = max(self.shape, candidate.shape or problem.shape)
        if candidate.iterations is not None:
            self.iterations = (self.iterations or 0) + candidate.iterations
