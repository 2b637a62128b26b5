"""Solve ill-conditioned problems with every backend and with unwrapped solvers, and verify each solution exactly.

python benchmarks/stress.py --problems 10000
"""

import argparse
import math
import multiprocessing
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from baselines import Task, build_dual_program
from tabulate import tabulate
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.exact_certificate import compute_exact_bounds
from support.kernel_verification import verify_kernel_backends
from support.stress_problems import generate_stress_problem
from support.stress_verification import Status, verify_backends

import pnsvm

RAW_SOLVER_TOL = 1e-4  # looser than pnsvm's tolerance, because raw solvers run with their default settings
PROGRESS_INTERVAL = 1000  # problems between intermediate tables
CHUNK_SIZE = 20  # problems per message to a worker process


def solve_with_highs(task):
    from scipy.optimize import linprog

    program = build_dual_program(task)
    G = program["G"]
    bounds = np.column_stack([program["lower"], program["upper"]])
    result = linprog(
        program["c"], G, np.zeros(G.shape[0]), program["A"], program["b"], bounds, options={"time_limit": 2}
    )
    return result.eqlin.marginals[: task.X.shape[1]] if result.success else None


def solve_with_cvxopt(task):
    import cvxopt

    program = build_dual_program(task)
    row_count = len(task.y)
    alpha_selection = np.eye(row_count, len(program["c"]))
    G = np.vstack([alpha_selection, -alpha_selection])
    h = np.repeat([1.0, 0.0], row_count)
    arrays = program["P"].toarray(), program["c"], G, h, program["A"].toarray(), program["b"]
    result = cvxopt.solvers.qp(*map(cvxopt.matrix, arrays), options={"show_progress": False})
    return np.ravel(result["y"])[: task.X.shape[1]] if result["status"] == "optimal" else None


def solve_with_nusvc(task):
    from sklearn.svm import NuSVC

    X = task.X.toarray() if sp.issparse(task.X) else task.X.copy()
    estimator = NuSVC(kernel="linear", nu=task.nu, max_iter=10**6).fit(X, task.y)
    return estimator.coef_[0] if estimator.fit_status_ == 0 else None


def select_raw_solvers(problem_arguments):
    """Return the applicable raw solvers by name. Each maps a task to w, or to None if it reports a failure."""
    problem = pnsvm.Problem(**problem_arguments)
    if problem.program == "NLP" or problem.nu == "hard" or problem_arguments["sample_weight"] is not None:
        return {}
    if problem.program == "LP":
        return {"raw HiGHS": solve_with_highs}
    return {"raw cvxopt": solve_with_cvxopt} | ({"raw NuSVC": solve_with_nusvc} if problem.fit_intercept else {})


def verify_raw_solver(solver, problem_arguments, reference):
    """Return the solver's status. WRONG means that it reported success with an error above RAW_SOLVER_TOL."""
    task = Task(*(problem_arguments[key] for key in ("X", "y", "p", "nu", "fit_intercept")))
    try:
        with warnings.catch_warnings(action="ignore"):
            w = solver(task)
    except ValueError, ArithmeticError:
        return Status.ERROR
    if w is None or not np.isfinite(w).all():
        return Status.ERROR
    margin = max(compute_exact_bounds(problem_arguments, reference.alpha, sign * w)[0] for sign in (1, -1))
    return Status.CERTIFIED if margin >= reference.margin * (1 - RAW_SOLVER_TOL) else Status.WRONG


def verify_solvers(family, seed):
    """Return (seed, problem kind, status by solver name)."""
    if family == "kernel":
        return seed, *verify_kernel_backends(seed, ["auto", "cvxopt"])
    kind, problem_arguments = generate_stress_problem(seed, is_constrained=family == "constrained")
    statuses, reference = verify_backends(seed, kind, problem_arguments)
    if reference and family == "linear":
        for name, solver in select_raw_solvers(problem_arguments).items():
            statuses[name] = verify_raw_solver(solver, problem_arguments, reference)
    return seed, kind, statuses


def print_summary(counts):
    solvers = sorted({solver for solver, _ in counts}, key=lambda name: ("raw" in name, name))
    rows = [[solver, *(counts[solver, status] for status in Status)] for solver in solvers]
    print(tabulate(rows, ["", *Status], "github"))
    problem_count = sum(counts["auto", status] for status in Status if status != Status.ZERO_MARGIN)
    fraction = counts["auto", Status.CERTIFIED] / (problem_count or math.nan)
    print(f"auto certified {fraction:.2%} of the problems that it did not prove to have a zero margin.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=10_000, help="number of problems")
    parser.add_argument("--processes", type=int, help="number of worker processes (default: one per core)")
    parser.add_argument(
        "--family", choices=["linear", "constrained", "kernel"], default="linear", help="(default: linear)"
    )
    arguments = parser.parse_args()
    counts = Counter()
    with multiprocessing.Pool(arguments.processes, threadpool_limits, [1]) as pool:
        results = pool.imap_unordered(partial(verify_solvers, arguments.family), range(arguments.problems), CHUNK_SIZE)
        for completed_count, (seed, kind, statuses) in enumerate(results):
            if completed_count and completed_count % PROGRESS_INTERVAL == 0:
                print(f"After {completed_count:,} problems:")
                print_summary(counts)
            counts.update(statuses.items())
            for solver, status in statuses.items():
                if (status == Status.WRONG and "raw" not in solver) or (solver, status) == ("auto", Status.ERROR):
                    print(f"seed {seed} ({kind}): {solver}: {status}", flush=True)
    print_summary(counts)


if __name__ == "__main__":
    main()
