"""`compare`: every backend on one data set."""

import math
from collections.abc import Sequence
from typing import Any

from pnsvm.comparison.datasets import BenchmarkData
from pnsvm.comparison.executor import execute_runs
from pnsvm.comparison.planning import (
    DEFAULT_PS,
    DEFAULT_TIME_LIMIT,
    BenchmarkOptions,
    ProgressCallback,
    plan_runs,
    resolve_backends,
    to_list,
)
from pnsvm.comparison.results import Comparison
from pnsvm.core.kernels.kernel import parse_tabular_kernel
from pnsvm.core.validation import validate_flag, validate_positive
from pnsvm.solver.options import compute_deadline


def compare(
    X: Any,
    y: Any,
    p: float | Sequence[float] = DEFAULT_PS,
    nu: Any = "auto",
    backends: Sequence[str] | None = None,
    *,
    fit_intercept: bool = True,
    constraints: Any = None,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    tol: float | Sequence[float] = 1e-6,
    time_limit: float = DEFAULT_TIME_LIMIT,
    reduce: bool = False,
    repeats: int | None = None,
    threads: int = 1,
    held_out: bool = True,
    cv: int | None = None,
    cv_repeats: int = 1,
    cv_scale: str = "none",
    X_test: Any = None,
    y_test: Any = None,
    memory_limit_mb: float | None = None,
    trace: bool = False,
    total_time: float | None = None,
    name: str = "data",
    progress: ProgressCallback | None = None,
) -> Comparison:
    """Solve with each backend at each p, in a separate process, and measure load and accuracy.

    A run that fails, times out or crashes becomes a row with its reason. Ctrl-C returns the finished rows, with
    `interrupted` set.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, columns)
        The data. It is copied into the worker process.
    y : array-like of shape (rows,)
        The labels, of two classes.
    p : float or sequence of float, default (1, 1.5, 2, 3, inf)
        The norms to try, each from 1 to inf.
    nu : float, "auto", "hard" or a sequence of them, default "auto"
        The values of ν to try. "auto" is that of `choose_nu`, and "hard" is the hard margin.
    backends : sequence of str, optional
        Names of backends, or the rules "auto" and "by-p". One that does not support some p gets a "skipped" row.
        By default, each installed backend runs at each p that it supports.
    fit_intercept : bool, default True
        If False, the hyperplane passes through the origin.
    constraints, kernel, gamma, degree, coef0
        As for `Problem`, except for a precomputed kernel. With a kernel, the default `p` means 2 alone. A backend that
        does not declare `supports_constraints` is "skipped" on a constrained problem.
    tol : float or sequence of float, default 1e-6
        The relative gaps to certify, each between 0 and 1.
    time_limit : float, default 60.0
        Seconds for each solve. A run that exceeds it by a second is killed.
    reduce : bool, default False
        If True, pnsvm's row and column reduction runs in front of each backend, which then solves a few small
        subproblems. By default, each backend receives the full problem.
    repeats : int, optional
        The number of timed solves per run. By default three, stopping once they have taken 0.2 s.
    threads : int, default 1
        The number of threads that a run's numerical libraries may use.
    held_out : bool, default True
        Whether to solve once more without a fifth of each class, and measure the accuracy on that fifth.
    cv : int, optional
        The number of stratified cross-validation folds. With ``nu="auto"``, ν is chosen inside each fold.
    cv_repeats : int, default 1
        The number of times that cross-validation is repeated, each with different folds.
    cv_scale : {"none", "auto", "standard", "minmax", "maxabs"}, default "none"
        The scaling to refit on the training rows of each fold and of the held-out split. If you scaled `X`, name
        that scaling, so that validation rows do not influence it.
    X_test : array-like or sparse matrix of shape (test rows, columns), optional
        A test set, on which each timed solution is scored.
    y_test : array-like of shape (test rows,), optional
        The labels of `X_test`.
    memory_limit_mb : float, optional
        A run that exceeds it is killed. By default 80% of the available memory limit.
    trace : bool, default False
        Whether to solve again, untimed, for the report's convergence curves.
    total_time : float, optional
        Approximate seconds for all runs together. It is divided among them, and runs beyond it are "skipped".
    name : str, default "data"
        The name of the data in tables.
    progress : callable, optional
        Called with one line of text as each run ends, for example `print`.

    Returns
    -------
    Comparison
        One row for each ν, p, tolerance and backend. Print it for a table.

    Raises
    ------
    InputError
        If the data or a parameter is invalid. For a ν without a margin, it is a `ZeroMarginError`.
    BackendError
        If a named backend is unknown or not installed, or no selected backend supports any run.

    See Also
    --------
    run_suite : Many data sets, solver options, and a file to resume from.

    Examples
    --------
    >>> import pnsvm
    >>> comparison = pnsvm.compare([[3, 4], [0, 0]], [1, 0], p=[1, 2], nu="hard", backends=["highs"])
    >>> [(row.p, row.status) for row in comparison.rows]
    [(1.0, 'optimal'), (2.0, 'skipped')]
    >>> round(comparison.rows[0].margin, 4)
    3.5
    """
    if total_time not in (None, math.inf):
        validate_positive("total_time", total_time)
    deadline = compute_deadline(total_time)
    options = BenchmarkOptions(
        fit_intercept, time_limit, repeats, threads, held_out, memory_limit_mb, trace, cv, cv_repeats
    )
    names = None if backends is None else to_list("backends", backends)
    configs = resolve_backends(names, validate_flag("reduce", reduce), progress)
    data = BenchmarkData(name, X, y, X_test=X_test, y_test=y_test, cv_scale=cv_scale, constraints=constraints)
    data.kernel = parse_tabular_kernel(kernel, gamma, degree, coef0)
    runs = plan_runs(data, p, nu, tol, configs, options, keep_unsupported=backends is not None)
    return execute_runs([(data, run) for run in runs], progress, deadline=deadline)
