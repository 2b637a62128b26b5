"""Time the native backend against baseline solvers, and write the tables and plot of docs/performance.md.

python benchmarks/solver_comparison.py                # all cases
python benchmarks/solver_comparison.py --only a9a     # one case; writes no files
python benchmarks/solver_comparison.py --pnsvm-only   # no baselines; prints geometric means and writes no files

Only the public API is used, so the script also runs against an earlier release of pnsvm.
"""

import argparse
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import scipy.sparse as sp
import sklearn.svm  # noqa: F401  (imported before forking, so that child processes do not import it again)
from baselines import BASELINES, MULTITHREADED_BASELINES, Task, select_baselines
from cases import CASES
from solver_comparison_report import NO_BASELINE, format_native_times, write_report
from threadpoolctl import threadpool_limits
from timing import measure_time

import pnsvm
from pnsvm.kit import margin_of, norm

PS = (1, 1.5, 2, 3, math.inf)
TOLERANCES = (1e-6, 1e-3)
WARM_UP_TOL = 0.1  # enough to load and run the solver's code
NATIVE_TIMEOUT_SECONDS = 40
REFERENCE_TOL = 5e-8  # well below min(TOLERANCES), so that the reference margin adds little error
REFERENCE_SOLVE_THRESHOLD_SECONDS = 1  # slower cases use the timed solve as the reference
MAX_RUN_COUNT = 7
NATIVE_TIME_BUDGET_SECONDS = 0.3  # runs are repeated until their total time exceeds the budget
BASELINE_TIME_BUDGET_SECONDS = 0.1
TALL_TIMEOUT_FACTOR = 2  # baselines need longer on the cases with the most rows
TEXT_LP_TIMEOUT_FACTOR = 3  # and on the largest LPs
MIN_TIMEOUT_RATIO = 3  # of the baseline timeout to native's time, so that a timeout is a conclusive result
POLL_TIMEOUT_FACTOR = 1.1  # a baseline is terminated once it is this much slower than the fastest one
POLL_OVERHEAD_SECONDS = 0.2  # covers repeated runs and inter-process communication
MAX_SLOWDOWN = 1.2  # beyond this ratio to the fastest baseline, tighter tolerances are not tried
STALL_THRESHOLD_SECONDS = 0.5  # Clarabel is stopped if a run this long repeats the previous w


@dataclass
class BaselineResults:
    """The best baseline results for one task, over all thread counts tried so far."""

    # For each tolerance, the (seconds, name) of the fastest baseline that reached it.
    fastest: dict = field(default_factory=lambda: dict.fromkeys(TOLERANCES, (math.inf, NO_BASELINE)))
    min_termination_seconds: float = math.inf

    def get_fastest(self, tol):
        """Return (seconds, name). If no baseline reached `tol`, the earliest termination is the time."""
        seconds, name = self.fastest[tol]
        return self.min_termination_seconds if name == NO_BASELINE else seconds, name


def repeat_within_budget(run, budget_seconds):
    """Repeat `run() -> (seconds, value)`, and return the minimum time and the last value."""
    runs = [run()]
    while len(runs) < MAX_RUN_COUNT and sum(seconds for seconds, _ in runs) < budget_seconds:
        runs.append(run())
    return min(seconds for seconds, _ in runs), runs[-1][1]


def build_problem(task):
    return pnsvm.Problem(task.X, task.y, p=task.p, nu=task.nu, fit_intercept=task.fit_intercept)


def solve_native(task, tol):
    try:
        return pnsvm.solve(build_problem(task), "native", tol=tol, time_limit=NATIVE_TIMEOUT_SECONDS)
    except pnsvm.NotCertifiedError as error:
        return error.result


def measure_native(task):
    """Return (seconds, result) for each tolerance."""
    solve_native(task, WARM_UP_TOL)
    return {
        tol: repeat_within_budget(partial(measure_time, solve_native, task, tol), NATIVE_TIME_BUDGET_SECONDS)
        for tol in TOLERANCES
    }


def compute_margin_error(problem, optimal_margin, w):
    """Return the relative suboptimality of w or -w, since solvers differ in the sign of their multipliers."""
    if not np.isfinite(w).all() or not w.any():
        return math.inf
    margin = max(margin_of(problem, problem.scores(sign * w))[0] for sign in (1, -1))
    return 1 - margin / norm(w, problem.q) / optimal_margin


def run_baseline_worker(name, task, thread_count, connection):
    """Run a baseline at decreasing tolerances. Send None before each run, and (seconds, w) after it."""
    prepare_solver, solver_tolerances = BASELINES[name]
    run_solver = prepare_solver(task, thread_count=thread_count)
    for solver_tolerance in solver_tolerances:
        connection.send(None)
        connection.send(repeat_within_budget(partial(run_solver, solver_tolerance), BASELINE_TIME_BUDGET_SECONDS))


def measure_baseline(name, task, thread_count, compute_error, results, timeout):
    """Run a baseline in a child process, and record its times in `results`."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=run_baseline_worker, args=(name, task, thread_count, sender))
    worker.start()
    sender.close()
    pending_tolerances = set(TOLERANCES)
    max_seconds = 0.0
    previous_w = None
    try:
        while pending_tolerances:
            receiver.recv()
            best_seconds = max(results.fastest[tol][0] for tol in pending_tolerances)
            if not receiver.poll(min(POLL_TIMEOUT_FACTOR * best_seconds + POLL_OVERHEAD_SECONDS, timeout)):
                max_seconds = timeout
                break
            seconds, w = receiver.recv()
            max_seconds = max(max_seconds, seconds)
            error = compute_error(w)
            for tol in [tol for tol in pending_tolerances if error <= tol]:
                results.fastest[tol] = min(results.fastest[tol], (seconds, name))
                pending_tolerances.remove(tol)
            pending_tolerances = {tol for tol in pending_tolerances if seconds < MAX_SLOWDOWN * results.fastest[tol][0]}
            if name.startswith("Clarabel") and seconds > STALL_THRESHOLD_SECONDS and np.array_equal(w, previous_w):
                break
            previous_w = w
    except EOFError:
        pass  # the worker has tried every tolerance, or crashed
    worker.kill()
    worker.join()
    results.min_termination_seconds = min(results.min_termination_seconds, max_seconds or timeout)


def measure_baselines(task, native_run, thread_count, results, timeout):
    """Run every applicable baseline, and evaluate its w against native's optimal margin."""
    native_seconds, reference = native_run
    if native_seconds < REFERENCE_SOLVE_THRESHOLD_SECONDS:
        reference = solve_native(task, REFERENCE_TOL)
    task.C = reference.equivalent_c if task.p == 2 else None
    compute_error = partial(compute_margin_error, build_problem(task), reference.margin)
    timeout = max(timeout, MIN_TIMEOUT_RATIO * native_seconds)
    for name in select_baselines(task):
        if thread_count == 1 or name in MULTITHREADED_BASELINES:
            measure_baseline(name, task, thread_count, compute_error, results, timeout)


def get_timeout_factor(group, p):
    if group == "real text" and p in (1, math.inf):
        return TEXT_LP_TIMEOUT_FACTOR
    return TALL_TIMEOUT_FACTOR if group == "tall" else 1


def print_record(record):
    seconds = record["native_seconds"]
    intercept = "" if record["fit_intercept"] else "no intercept"
    line = f"{record['case']:24} p={record['p']:<4g}{intercept:13}{record['tol']:<7g}{seconds:8.4f} s"
    if "baseline" in record:
        baseline_seconds = record["baseline_seconds"]
        line += f"  {record['baseline']:22}{baseline_seconds:8.4f} s {baseline_seconds / seconds:8.1f}×"
    print(line if record["certified"] else f"{line}  not certified", flush=True)


def measure_task(case_name, task, arguments):
    """Yield one record for each thread count and tolerance."""
    group = CASES[case_name].group
    timeout = arguments.limit * get_timeout_factor(group, task.p)
    baseline_results = BaselineResults()
    for thread_count in sorted({1, arguments.threads}):
        with threadpool_limits(thread_count):
            native_runs = measure_native(task)
            if not arguments.pnsvm_only:
                measure_baselines(task, native_runs[min(TOLERANCES)], thread_count, baseline_results, timeout)
        for tol, (seconds, result) in native_runs.items():
            record = {
                "case": case_name,
                "group": group,
                "nnz": task.X.nnz if sp.issparse(task.X) else task.X.size,
                "p": task.p,
                "fit_intercept": task.fit_intercept,
                "thread_count": thread_count,
                "tol": tol,
                "native_seconds": seconds,
                "certified": result.gap <= tol,
            }
            if not arguments.pnsvm_only:
                baseline_seconds, baseline_name = baseline_results.get_fastest(tol)
                record |= {"baseline": baseline_name, "baseline_seconds": baseline_seconds}
            print_record(record)
            yield record


def measure_case(case_name, arguments):
    """Return the records of one case: every p with an intercept, and p = 2 without one if that has a margin."""
    case = CASES[case_name]
    X, y = case.load_data()
    tasks = [Task(X, y, p, case.nu, fit_intercept=True) for p in PS]
    if case.nu > pnsvm.nu_range(X, y, fit_intercept=False)[0]:
        tasks.append(Task(X, y, 2, case.nu, fit_intercept=False))
    return [record for task in tasks for record in measure_task(case_name, task, arguments)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="run only the cases whose name contains this text")
    parser.add_argument("--pnsvm-only", action="store_true", help="skip the baselines; print means by group")
    parser.add_argument("--threads", type=int, default=1, help="repeat the measurements with this many threads")
    parser.add_argument("--jobs", type=int, default=1, help="number of cases to run in parallel")
    parser.add_argument("--limit", type=float, default=4, help="timeout for a baseline, in seconds")
    arguments = parser.parse_args()
    case_names = [name for name in reversed(CASES) if arguments.only in name]  # the slowest cases first
    if not case_names:
        parser.error(f"no case name contains {arguments.only!r}")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        records_by_case = list(pool.map(partial(measure_case, arguments=arguments), case_names))
    records = [record for case_records in reversed(records_by_case) for record in case_records]
    if arguments.pnsvm_only:
        print(format_native_times(records))
    elif not arguments.only:
        write_report(records)


if __name__ == "__main__":
    main()
