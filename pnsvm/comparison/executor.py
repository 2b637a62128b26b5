"""Executing a list of runs, locally or on a Dask cluster."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from pnsvm.comparison.datasets import BenchmarkData
from pnsvm.comparison.environment import describe_environment
from pnsvm.comparison.formatting import format_backend
from pnsvm.comparison.planning import ProgressCallback, Run
from pnsvm.comparison.process import IsolatedProcess, serialize_local_backend
from pnsvm.comparison.records import RunRecord
from pnsvm.comparison.results import Comparison
from pnsvm.comparison.results_file import ResultsFile
from pnsvm.comparison.supervisor import supervise_run
from pnsvm.core.operators.cluster import connect_to_scheduler
from pnsvm.errors import BackendError

type Job = tuple[BenchmarkData, Run]

MIN_TIME_LIMIT = 1.0  # seconds; a shorter time limit gives no useful measurement
MAX_LISTED_REASONS = 3


def execute_runs(
    jobs: list[Job],
    progress: ProgressCallback | None = None,
    *,
    results_file: ResultsFile | None = None,
    rerun: bool = False,
    scheduler: str | None = None,
    deadline: float = math.inf,
) -> Comparison:
    """Execute the jobs that `results_file` lacks. After Ctrl-C, return the finished ones with `interrupted` set."""
    progress = progress or (lambda _: None)
    records = {run.record.key: run.record for _, run in jobs if run.record.status == "skipped"}
    runs = [run for _, run in jobs if run.record.key not in records]
    if not runs:
        reasons = "".join(f" {record.backend}: {record.note}." for record in [*records.values()][:MAX_LISTED_REASONS])
        raise BackendError(f"None of the selected backends supports this problem.{reasons} Select another backend.")
    if results_file and not rerun:
        records |= _reuse_records(runs, results_file, progress)
    pending = [(data, run) for data, run in jobs if run.record.key not in records]
    new_records = _execute_on_cluster(pending, scheduler) if scheduler else _execute_locally(pending, deadline)
    interrupted = False
    try:
        with closing(new_records):
            for number, record in enumerate(new_records, 1):
                records[record.key] = record
                if results_file:
                    results_file.append(record)
                duration = f" in {record.seconds:.3g} s" if record.seconds else ""
                subject = f"{record.data}, p={record.p:g}, {format_backend(record)}"
                progress(f"[{number}/{len(pending)}] {subject}: {record.status}{duration}")
    except KeyboardInterrupt:
        interrupted = True
    ordered_records = [records[run.record.key] for _, run in jobs if run.record.key in records]
    environments = results_file.environments if results_file else [describe_environment()]
    return Comparison(ordered_records, environments, interrupted)


def _reuse_records(runs: list[Run], results_file: ResultsFile, progress: ProgressCallback) -> dict[str, RunRecord]:
    stored = {record.key: record for record in results_file.records}
    latest_keys = {record.identity: record.key for record in results_file.records}
    reused = [record for run in runs if (record := stored.get(run.record.key)) and _is_reusable(record, run)]
    for record in reused:
        if latest_keys[record.identity] != record.key:
            results_file.append(record)  # reports use the last record of a task and backend
    if stored:
        failure_count = sum(record.status not in ("optimal", "skipped") for record in reused)
        failures = f", including {failure_count} that failed" if failure_count else ""
        progress(f"Reused {len(reused)} of {len(runs)} runs from {results_file.path}{failures}.")
    return {record.key: record for record in reused}


def _is_reusable(record: RunRecord, run: Run) -> bool:
    """Return whether the stored run would end the same way under the time limit of `run`."""
    stored_limit, time_limit = record.time_limit or 0, run.options.time_limit
    lacks_folds = record.is_certified and record.cv is not None and record.fold_accuracies is None
    if record.status == "time limit" or (lacks_folds and time_limit > stored_limit):
        return stored_limit >= time_limit
    return stored_limit == time_limit or (record.seconds or 0) <= time_limit


def _execute_locally(jobs: list[Job], deadline: float) -> Generator[RunRecord]:
    """With a deadline, each run gets an equal part of the remaining time, and the choices of "auto" run first."""
    if not jobs:
        return
    if deadline < math.inf:
        jobs = sorted(jobs, key=lambda job: not job[1].record.auto)
    with closing(IsolatedProcess(jobs[0][1].options.threads)) as process:
        for index, (data, run) in enumerate(jobs):
            remaining_seconds = deadline - time.monotonic()
            if remaining_seconds < MIN_TIME_LIMIT:
                note = "The total time ran out. Set a time limit per solve instead, to execute every run."
                yield replace(run.record, status="skipped", note=note)
                continue
            time_limit = min(max(remaining_seconds / (len(jobs) - index), MIN_TIME_LIMIT), run.options.time_limit)
            record, options = replace(run.record, time_limit=time_limit), replace(run.options, time_limit=time_limit)
            serialized_backend = serialize_local_backend(run.config.backend)
            yield supervise_run(process, data, Run(record, run.config, options), serialized_backend, deadline)


def _execute_in_new_process(data: BenchmarkData, run: Run, serialized_backend: bytes | None) -> RunRecord:
    with closing(IsolatedProcess(run.options.threads)) as process:
        return supervise_run(process, data, run, serialized_backend)


def _execute_on_cluster(jobs: list[Job], scheduler: str) -> Generator[RunRecord]:
    """Each Dask worker gets one run at a time, so that runs do not compete for its cores."""
    with connect_to_scheduler(scheduler) as client:
        from distributed import as_completed

        pending, futures, address_by_key = iter(jobs), as_completed(), {}

        def submit_next_job(address: str) -> None:
            if job := next(pending, None):
                arguments = *job, serialize_local_backend(job[1].config.backend)
                placement = {"workers": [address], "allow_other_workers": True}
                future = client.submit(_execute_in_new_process, *arguments, pure=False, **placement)
                address_by_key[future.key] = address
                futures.add(future)

        for address in client.nthreads():
            submit_next_job(address)
        for future in futures:
            yield future.result()
            if address_by_key[future.key] in client.nthreads() or futures.is_empty():
                submit_next_job(address_by_key[future.key])
