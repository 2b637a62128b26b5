"""Enforcing a run's time and memory limits from outside its process."""

import math
import time
from dataclasses import replace

from pnsvm.comparison.datasets import BenchmarkData
from pnsvm.comparison.measurement import Checkpoint, Step, measure_run
from pnsvm.comparison.planning import Run
from pnsvm.comparison.process import IsolatedProcess, ProcessFailure
from pnsvm.comparison.records import RunRecord
from pnsvm.memory import get_memory_status

SETUP_TIMEOUT_SECONDS = 60.0  # for imports, compilation and the choice of ν, which the time limit excludes
GRACE_SECONDS = 1.0  # after the time limit, for the backend to return its best bounds
DEFAULT_MEMORY_FRACTION = 0.8  # leaves the rest for the parent process and the operating system
# A failure in one of these steps adds this note, and does not change the status of the timed solves.
OPTIONAL_STEP_NOTES = {
    Step.HELD_OUT: "No held-out accuracy.",
    Step.CROSS_VALIDATION: "No cross-validation accuracy.",
    Step.TRACE: "No convergence curve.",
}


class LimitExceeded(ProcessFailure):
    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


def supervise_run(
    process: IsolatedProcess,
    data: BenchmarkData,
    run: Run,
    serialized_backend: bytes | None,
    total_deadline: float = math.inf,
) -> RunRecord:
    """Perform `run` in `process`. A failure becomes the record's status and note.

    Optional steps are also stopped at `total_deadline`.
    """
    memory_limit_mb = run.options.memory_limit_mb or DEFAULT_MEMORY_FRACTION * get_memory_status().total / 2**20
    checkpoint, step_start = Checkpoint(Step.SETUP, replace(run.record), is_solve=False), time.monotonic()
    memory_samples, failure = [], None
    try:
        for new_checkpoint in process.call(measure_run, data, run, serialized_backend):
            if new_checkpoint is not None:
                checkpoint, step_start = new_checkpoint, time.monotonic()
            memory_mb = process.measure_memory_mb()
            if checkpoint.step is Step.TIMED:
                memory_samples.append(memory_mb)
            if memory_mb > memory_limit_mb:
                raise LimitExceeded("out of memory", f"Stopped at the memory limit of {memory_limit_mb:,.0f} MB.")
            _check_timeouts(checkpoint, time.monotonic() - step_start, run.options.time_limit, total_deadline)
    except ProcessFailure as error:
        failure = error
    record, output = checkpoint.record, process.read_output()
    if record.repeats and memory_samples:
        record.peak_memory_mb = max(memory_samples) - memory_samples[0]
    if failure:
        process.close()
        if checkpoint.step in OPTIONAL_STEP_NOTES:
            record.add_note(OPTIONAL_STEP_NOTES[checkpoint.step])
        else:
            record.status = failure.status if isinstance(failure, LimitExceeded) else "crashed"
        record.add_note(str(failure))
    if output:
        record.add_note(f"It printed: {output}")
    return record


def _check_timeouts(checkpoint: Checkpoint, step_seconds: float, time_limit: float, total_deadline: float) -> None:
    if checkpoint.is_solve and step_seconds > time_limit + GRACE_SECONDS:
        raise LimitExceeded("time limit", f"Stopped after exceeding the time limit of {time_limit:.3g} s.")
    if not checkpoint.is_solve and step_seconds > SETUP_TIMEOUT_SECONDS:
        raise LimitExceeded("error", f"The setup did not finish within {SETUP_TIMEOUT_SECONDS:g} s.")
    if checkpoint.step in OPTIONAL_STEP_NOTES and time.monotonic() > total_deadline:
        raise LimitExceeded("time limit", "The total time of the comparison ran out.")
