"""Certified results along ν."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from pnsvm.core.problem import Problem
from pnsvm.core.validation import Nu, validate_nu
from pnsvm.errors import InputError
from pnsvm.solver.nu_selection import estimate_nonempty_nu_range
from pnsvm.solver.result import Result
from pnsvm.solver.solve import solve


def nu_path(
    X: Any,
    y: Any,
    p: float = 2,
    nus: int | Sequence[float] = 10,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    constraints: Any = None,
    backend: str = "native",
    tol: float = 1e-6,
) -> list[Result]:
    """Solve at many values of ν, each warm-started from the previous solution.

    At p = ∞ the features enter one after another as ν falls, which is a way to select them. `plot_path` shows that.

    Parameters
    ----------
    X, y, p, fit_intercept, sample_weight, constraints
        As for `Problem`.
    nus : int or sequence of float, default 10
        The values, or a count to spread over those that are known to leave a margin, more densely at the low end.
    backend : str, default "native"
        As for `solve`.
    tol : float, default 1e-6
        The gap to certify at each ν.

    Returns
    -------
    list of Result
        In the order of `nus`; for a count, from the largest ν down.

    Examples
    --------
    >>> import pnsvm
    >>> path = pnsvm.nu_path([[0], [2], [6], [8]], [0, 0, 1, 1], nus=[1, 0.5])
    >>> [round(result.margin, 4) for result in path]
    [3.0, 2.0]
    """
    problem = Problem(X, y, p, "hard", fit_intercept, sample_weight, constraints)
    values = parse_nus(nus, problem.nu_max)
    if values is None:
        estimate = estimate_nonempty_nu_range(problem)
        values = [float(estimate.select_nu(fraction)[0]) for fraction in create_range_fractions(nus)]
    results: dict[Nu, Result] = {}
    previous = None
    for nu in sort_nus_descending(values):
        results[nu] = previous = solve(problem.replace(nu=nu), backend, tol, start=previous)
    return [results[nu] for nu in values]


def parse_nus(nus: Any, nu_max: float) -> list[Nu] | None:
    """Return the validated values, or None if `nus` is a count."""
    if isinstance(nus, Integral) and int(nus) > 0:
        return None
    if np.ndim(nus) != 1 or not len(nus):
        raise InputError(f"nus must be a positive count or a list of values, not {nus!r}.")
    return [validate_nu(nu, nu_max) for nu in nus]


def create_range_fractions(count: Any) -> list[float]:
    """Return decreasing positions in the range of ν, denser at the low end, where the solution changes fastest."""
    return [(index / (count + 0.5)) ** 2 for index in range(count, 0, -1)]


def sort_nus_descending(nus: list[Nu]) -> list[Nu]:
    return sorted(nus, key=lambda nu: 0.0 if nu == "hard" else -nu)
