"""The conformance suite in a subprocess, so that a backend that hangs or crashes fails one check only."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from pnsvm.backends.registry import find_backend
from pnsvm.comparison.process import IsolatedProcess, ProcessFailure, serialize_local_backend
from pnsvm.testing import Outcome, run_check
from pnsvm.testing.checks import CHECKS

NOT_RUN = "not run"  # the verdict of a check that the time budget did not cover
CHECK_BUDGET_FRACTION = 1 / 3  # a check that hangs leaves most of the budget to the others


class CheckOptions(NamedTuple):
    backend_name: str
    backend_options: dict[str, Any]
    tol: float


def run_isolated_checks(options: CheckOptions, time_budget: float) -> Iterator[Outcome]:
    """Yield the outcome of each check as it ends, within `time_budget` seconds in total."""
    find_backend(options.backend_name)
    deadline = time.monotonic() + time_budget
    with closing(IsolatedProcess()) as process:
        for check in CHECKS:
            yield _supervise_check(process, options, check, CHECK_BUDGET_FRACTION * time_budget, deadline)


def _supervise_check(
    process: IsolatedProcess, options: CheckOptions, check: str, timeout: float, deadline: float
) -> Outcome:
    outcome, start = Outcome(check, NOT_RUN, "the time budget ran out"), time.monotonic()
    if start >= deadline:
        return outcome
    try:
        for response in process.call(_run_check, options, check, serialize_local_backend(options.backend_name)):
            outcome = response or outcome
            if time.monotonic() > min(start + timeout, deadline):
                break
        else:
            return outcome
    except ProcessFailure as error:
        outcome = Outcome(check, "failed", str(error), process.read_output())
    process.close()
    if outcome.verdict == NOT_RUN and start + timeout < deadline:
        details = "The solver may be cycling, or ignoring settings.seconds_left. If it is only slow, raise the budget."
        return Outcome(check, "failed", f"stopped after {timeout:.3g} s, a third of the time budget", details)
    return outcome


def _run_check(options: CheckOptions, check: str) -> Iterator[Outcome]:
    yield run_check(check, *options)
