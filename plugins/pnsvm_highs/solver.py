"""The adapter for HiGHS."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

import pnsvm
from pnsvm.kit import StandardForm

OPTIONS = {
    "output_flag": False,
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,  # smaller entries are dropped
    "large_matrix_value": 1e30,
}
POLL_SECONDS = 0.2  # the longest delay of a Ctrl-C
MAX_SIMPLEX_VARIABLES = 1_000  # with more variables, the interior-point method is faster


def solve(problem: pnsvm.Problem, settings: pnsvm.Settings) -> pnsvm.Candidate:
    program = StandardForm(problem, settings)
    highs = highspy.Highs()
    method = "simplex" if len(program.c) <= MAX_SIMPLEX_VARIABLES else "ipm"
    presolve = "on" if problem.matrix.sparse else "off"  # on dense data it is slow and removes nothing
    problem_options = {"solver": method, "presolve": presolve, "threads": settings.threads}
    for name, value in (OPTIONS | problem_options | program.options).items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise pnsvm.BackendError(_explain_rejected_option(name, value))
    if highs.passModel(_create_lp(program)) == highspy.HighsStatus.kError:
        raise pnsvm.BackendError('HiGHS rejects the magnitudes in X. Scale the columns, or use "native".')
    settings.check_time()
    _run_interruptibly(highs, settings)

    solution, info = highs.getSolution(), highs.getInfo()
    status = highs.modelStatusToString(highs.getModelStatus())
    if not solution.value_valid:
        settings.check_time()
        raise pnsvm.BackendError(f"HiGHS ended without a solution ({status}). Try another backend.")
    counts = info.simplex_iteration_count, info.ipm_iteration_count, info.pdlp_iteration_count
    iterations = sum(max(count, 0) for count in counts)
    equality_duals, inequality_duals = np.split(np.array(solution.row_dual), [len(program.b)])
    return program.candidate(solution.col_value, equality_duals, inequality_duals, status, iterations)


def _explain_rejected_option(name: str, value: Any) -> str:
    if (name, value) == ("solver", "hipo"):
        return 'The HiGHS solver "hipo" is not installed. Run: pip install "highspy[extras]"'
    return f"HiGHS rejects the option {name}={value!r}. Check its name, type and value."


def _create_lp(program: StandardForm) -> Any:
    matrix = sp.vstack([program.A, program.G], format="csc")
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = program.c, program.lower, program.upper
    lp.row_lower_ = np.concatenate([program.b, np.full(len(program.h), -np.inf)])
    lp.row_upper_ = np.concatenate([program.b, program.h])
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    return lp


def _run_interruptibly(highs: Any, settings: pnsvm.Settings) -> None:
    """HiGHS defers signals, so it runs in a thread while this one waits for Ctrl-C."""
    highs.setOptionValue("time_limit", min(settings.seconds_left, highs.getOptionValue("time_limit")[1]))
    highs.HandleUserInterrupt = True
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(_run_and_stop_scheduler, highs)
            while not wait([future], POLL_SECONDS).done:  # on Windows, a wait without a timeout ignores Ctrl-C
                pass
            future.result()
        finally:
            highs.cancelSolve()


def _run_and_stop_scheduler(highs: Any) -> None:
    try:
        highs.run()
    finally:  # on Windows, HiGHS's worker threads deadlock if they outlive the thread that started them
        highspy.Highs.resetGlobalScheduler(False)
