"""Solving one problem with a sequence of backends, until the certificate accepts a solution."""

import math
from collections import deque
from dataclasses import replace

from pnsvm.backends.protocol import Settings
from pnsvm.backends.selection import list_fallback_backends
from pnsvm.core.arrays import Floats
from pnsvm.core.bound_tracker import BoundTracker
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Stop
from pnsvm.errors import BackendError
from pnsvm.solver.backend_runner import BackendRunner
from pnsvm.solver.options import BatchOptions
from pnsvm.solver.postprocessing import SolverReport, certify_sparsest, create_problem_result, format_gap_error
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.tracing import SolveClock, Tracer
from pnsvm.solver.zero_margin import RANGE_STAGE, find_weights_near_min_nu, raise_if_zero_margin

SOLVER_TOL_FRACTION = 0.5  # of the target gap; the rest allows for feasibility repair and rounding
MIN_TARGET_TOL = 1e-9  # unless tol is smaller: the general methods stall below this, and would then retry in vain
# A solver's tolerance is not the certified gap. A solver that misses the gap is called again with a smaller one.
TOL_REDUCTION_FACTOR = 0.03
MIN_SOLVER_TOL = 1e-12
RETRY_GAP_FACTOR = 0.5  # another call follows only if the last one reduced the gap by this factor

type Failure = BackendError | NotCertifiedError


def solve_with_backends(
    problem: Problem, options: BatchOptions, settings: Settings, separating_w: Floats | None = None
) -> Result:
    """Return the first certified result. If there is none, raise the failure with the smallest gap.

    `settings` supplies the deadline, the warm start and the list of stages. `separating_w` is known to have a margin,
    so it is the start of a solver that suspects there is none.
    """
    clock = SolveClock(sum(stage.seconds for stage in settings.stages))
    tracer = Tracer(problem, clock)
    target_tol = min(max(options.target_tol, MIN_TARGET_TOL), options.tol)
    listener = tracer.record_iterate if options.trace else None
    settings = replace(settings, tol=SOLVER_TOL_FRACTION * target_tol, listener=listener)
    first = options.backend
    pending = deque([(BackendRunner(first.backend, clock), replace(settings, options=options.backend_options))])
    if options.allows_fallback:
        pending.extend(
            (BackendRunner(name, clock), settings) for name in list_fallback_backends(problem, first.backend)
        )

    failures: dict[str, Failure] = {}
    while pending and (settings.seconds_left or not failures):
        runner, settings = pending.popleft()
        tracker = BoundTracker(problem, settings)
        try:
            solution = runner.solve(problem, settings)
        except BackendError as error:
            tracker.record_stage(runner.name, Stop.BROKE_DOWN)
            failures.setdefault(runner.name, error)
            continue
        if solution.status is Stop.NO_MARGIN_SUSPECTED and settings.start is None:
            w = find_weights_near_min_nu(problem, settings) if separating_w is None else separating_w
            pending.appendleft((runner, replace(settings, start=PrimalDualPair(None, w))))
            continue

        with clock.measure_certificate() as solver_seconds:
            certificate = certify_sparsest(problem, solution, target_tol)
        if options.trace:
            tracer.record_certificate(solver_seconds, certificate)
        if certificate.lower <= 0 and settings.seconds_left:
            raise_if_zero_margin(problem, certificate.v, settings)
        failed_names = " and ".join(name for name in failures if name != runner.name)
        reason = f"{first.reason}, but {failed_names} gave no certified answer" if failed_names else first.reason
        result = create_problem_result(problem, certificate, _create_report(runner, reason, settings, tracer))
        if result.gap <= options.tol:
            return result

        status = solution.status if settings.seconds_left else Stop.OUT_OF_TIME
        status = Stop.STALLED if status is Stop.SOLVED else status
        failure = NotCertifiedError(format_gap_error(problem, result, options.tol, status), result, status)
        previous = failures.get(runner.name, failure)
        failures[runner.name] = min(failure, previous, key=_get_gap)
        is_improving = previous is failure or result.gap < RETRY_GAP_FACTOR * _get_gap(previous)
        if runner.stopped_by_tolerance and is_improving and certificate.lower > 0 and settings.tol > MIN_SOLVER_TOL:
            pending.appendleft((runner, replace(settings, tol=TOL_REDUCTION_FACTOR * settings.tol)))
    raise min(failures.values(), key=_get_gap)


def _get_gap(failure: Failure) -> float:
    return failure.result.gap if isinstance(failure, NotCertifiedError) else math.inf


def _create_report(runner: BackendRunner, reason: str, settings: Settings, tracer: Tracer) -> SolverReport:
    timings = {phase: runner.timings[phase] for phase in ("build", "handover")}
    timings["certify"] = runner.clock.certificate_seconds
    timings["range"] = sum((stage.seconds for stage in settings.stages if stage.method == RANGE_STAGE), 0.0)
    timings["solve"] = runner.clock.get_elapsed_seconds() - sum(timings.values())
    stages = tuple(settings.stages)
    trace = tuple(tracer.trace)
    return SolverReport(runner.name, reason, runner.status, runner.iterations, runner.shape, timings, stages, trace)
