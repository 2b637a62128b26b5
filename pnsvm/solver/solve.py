"""`solve` and `solve_c_svm`: each validates its arguments and solves a batch of one problem."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pnsvm.backends.selection import choose_backend
from pnsvm.core.batch import BatchSolution, ProblemBatch
from pnsvm.core.certificate import certify
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair, Stage, Stop
from pnsvm.core.validation import validate_positive
from pnsvm.errors import InputError, ZeroMarginError
from pnsvm.solver.batch import solve_batch
from pnsvm.solver.c_search import rescale_to_c
from pnsvm.solver.options import NATIVE, BatchOptions, validate_options, validate_time_limit
from pnsvm.solver.postprocessing import SolverReport, create_problem_result
from pnsvm.solver.result import Result

C_SVM_TOL_FACTOR = 1e-3  # the error in w is about √gap, so a C-SVM aims for tol times this


def solve(
    problem: Problem,
    backend: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    options: Mapping[str, Any] | None = None,
    reduce: bool = True,
    start: Result | None = None,
    trace: bool = False,
) -> Result:
    """Find a hyperplane whose margin is certified to be within `tol` of the optimum, or raise.

    Parameters
    ----------
    problem : Problem
        What to solve.
    backend : str, default "auto"
        "auto", "by-p" or a name from `list_backends`. Only "auto" falls back on another backend.
    tol : float, default 1e-6
        The relative gap to certify, the same for every backend.
    time_limit : float, optional
        Seconds for the whole call.
    options : mapping, optional
        For the backend, which must then be named.
    reduce : bool, default True
        False gives the backend every row, instead of a working set.
    start : Result, optional
        The result of a nearby problem on the same data, as a warm start.
    trace : bool, default False
        Whether to certify each iterate that the backend reports, for `Result.trace`.

    Returns
    -------
    Result

    Raises
    ------
    ZeroMarginError
        If this ν leaves no margin. It gives the range that does.
    NotCertifiedError
        If time or the backend's accuracy ran out. It holds the best bounds reached.
    BackendError
        If the backend is unknown, not installed, does not support the problem, or failed.

    Examples
    --------
    >>> import pnsvm
    >>> result = pnsvm.solve(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=2, nu="hard"), "native")
    >>> result.w.round(3), round(result.margin, 5)
    (array([0.6, 0.8]), 2.5)
    """
    if not isinstance(problem, Problem):
        raise InputError("solve takes a Problem: pnsvm.solve(pnsvm.Problem(X, y, p=2, nu=0.5)).")
    if start is not None and (not isinstance(start, Result) or (len(start.alpha), len(start.w)) != problem.shape):
        raise InputError("start must be the Result of a problem with the same rows and columns.")
    tol = validate_positive("tol", tol, below=1)
    batch_options = BatchOptions(
        backend=choose_backend(problem, backend),
        allows_fallback=backend == "auto",
        tol=tol,
        target_tol=tol,
        time_limit=validate_time_limit(time_limit),
        backend_options=validate_options(options, backend),
        reduce=bool(reduce),
        trace=bool(trace),
    )
    batch = ProblemBatch.from_problem(problem)
    if start is None:
        return solve_batch(batch, batch_options)[0]
    constraint_count = 0 if problem.constraints is None else problem.constraints.row_count
    if (
        start.multipliers is not None and len(start.multipliers) != constraint_count
    ):  # it solved a problem with other constraints
        start = replace(start, multipliers=None)
    batch_start = BatchSolution.from_pair(PrimalDualPair(start.alpha, start.w, multipliers=start.multipliers))
    return _certify_start(problem, start, batch_options) or solve_batch(batch, batch_options, batch_start)[0]


def solve_c_svm(
    X: Any, y: Any, C: float = 1.0, fit_intercept: bool = True, backend: str = "auto", tol: float = 1e-6
) -> Result:
    """Solve the classical soft-margin SVM: minimize ‖w‖²/2 + C Σ ξ_n.

    Parameters
    ----------
    X, y, fit_intercept
        As for `Problem`.
    C : float, default 1
        The cost of a unit of hinge loss. ``float("inf")`` gives the hard-margin SVM.
    backend, tol
        As for `solve`. "native" takes C directly; any other backend needs a search over ν.

    Returns
    -------
    Result
        The classical weights are ``w / beta``, and the intercept is ``intercept / beta``. `gap` is this
        problem's relative duality gap, and `nu` is the equivalent ν.

    Examples
    --------
    >>> import pnsvm
    >>> result = pnsvm.solve_c_svm([[3, 4], [0, 0]], [1, 0], C=10, backend="native")
    >>> (result.w / result.beta).round(3)
    array([0.24, 0.32])
    """
    problem = Problem(X, y, p=2, nu="hard", fit_intercept=fit_intercept)
    if isinstance(C, float) and math.isinf(C) and C > 0:
        return solve(problem, backend, tol)
    C = validate_positive("C", C)
    tol = validate_positive("tol", tol, below=1)
    options = BatchOptions(choose_backend(problem, backend), backend == "auto", tol, C_SVM_TOL_FACTOR * tol)
    (result,) = solve_batch(ProblemBatch.from_problem(problem).replace_parameters(2, C=C), options)
    if not result.w.any():
        raise ZeroMarginError(
            "For every C the solution on this data is w = 0, which predicts one class. "
            'Use NuSVMClassifier with nu="auto", which then gives the classes equal weight.',
            problem.nu_max,
            problem.nu_max,
        )
    result, gap = rescale_to_c(problem, result, C)
    return replace(result, gap=gap)


def _certify_start(problem: Problem, start: Result, options: BatchOptions) -> Result | None:
    """Return the start as `native`'s result if it already solves the problem."""
    is_same_problem = (start.p, start.nu) == (problem.p, problem.nu) and problem.kernel is None
    if options.backend.backend != NATIVE or options.trace or not is_same_problem:
        return None
    start_time = time.perf_counter()
    certificate = certify(problem, start.alpha, start.w, options.tol, start.multipliers)
    if certificate.gap > options.tol:
        return None
    seconds = time.perf_counter() - start_time
    stage = Stage("warm start", 0, 0.0, certificate.gap, Stop.SOLVED, problem.shape)
    report = SolverReport(NATIVE, options.backend.reason, Stop.SOLVED, 0, problem.shape, {"certify": seconds}, (stage,))
    return create_problem_result(problem, certificate, report)
