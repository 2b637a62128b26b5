"""The checks. A certified margin needs no reference value; closed forms also verify w and the intercept."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint

from pnsvm.backends.registry import find_backend
from pnsvm.backends.selection import get_unsupported_reason
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem
from pnsvm.errors import ZeroMarginError
from pnsvm.io.generated import generate
from pnsvm.solver.result import NotCertifiedError, Result
from pnsvm.solver.solve import solve

PS_BY_PROGRAM: dict[str, list[float]] = {"LP": [1, math.inf], "QP": [2], "NLP": [1.5, 3]}
EXTREME_PS = [1.1, 10]
HARD_MARGIN_NO_INTERCEPT: dict[str, Any] = {"nu": "hard", "fit_intercept": False}
TIME_LIMIT = 0.5
MAX_OVERRUN_SECONDS = 3.0  # allows for building a model, which cannot be interrupted


class UnsupportedCheck(Exception):
    """The backend supports none of a check's problems."""


class BackendTester:
    """Solves problems with the backend under test."""

    def __init__(self, name: str, options: dict[str, Any] | None, tol: float) -> None:
        self.name, self.options, self.backend = name, options, find_backend(name)[0]
        self.ps: list[float] = [p for program in self.backend.programs for p in PS_BY_PROGRAM[program]]
        self.tol = tol
        self.last_problem: Problem | None = None

    def create_problems(self, X: Any, y: Any, ps: list[float] | None = None, **settings: Any) -> list[Problem]:
        """Return the problem at each p that the backend supports."""
        problems = [Problem(X, y, p, **settings) for p in ps or self.ps]
        reasons = [get_unsupported_reason(self.backend, problem) for problem in problems]
        if all(reasons):
            raise UnsupportedCheck(*reasons[:1])
        return [problem for problem, reason in zip(problems, reasons, strict=True) if not reason]

    def solve(self, problem: Problem, **settings: Any) -> Result:
        self.last_problem = problem
        return solve(problem, self.name, self.tol, options=self.options, **settings)

    def assert_close(self, name: str, actual: Any, expected: Any, tolerance: float | None = None) -> None:
        """`tolerance` is relative, and by default the sum of the gaps of two solves."""
        if not np.allclose(actual, expected, rtol=0, atol=(tolerance or 2 * self.tol) * np.abs(expected).max()):
            raise AssertionError(f"{name} is {actual}, but should be {expected}")

    def assert_certified(self, X: Any, y: Any, ps: list[float] | None = None, **settings: Any) -> None:
        for problem in self.create_problems(X, y, ps, **settings):
            self.solve(problem)


Check = Callable[[BackendTester], None]
CHECKS: dict[str, Check] = {}


def register_check(function: Check) -> Check:
    CHECKS[function.__name__.removeprefix("check_")] = function
    return function


def create_sample_data() -> tuple[Any, Any]:
    """Overlapping classes, shifted from the origin so that the intercept matters."""
    X, y = generate(80, 5, flips=0.05, seed=1)
    return X + 0.5, y


@register_check
def check_closed_forms(tester: BackendTester) -> None:
    for problem in tester.create_problems([[3, 4]], [1], **HARD_MARGIN_NO_INTERCEPT):
        tester.assert_close("the margin", tester.solve(problem).margin, norm(np.array([3.0, 4.0]), problem.p))
    for problem in tester.create_problems([[1, 0], [0, 0.5]], [1, 1], **HARD_MARGIN_NO_INTERCEPT):
        result, normal = tester.solve(problem), np.array([1.0, 2.0])
        tester.assert_close("the margin", result.margin, 1 / norm(normal, problem.q))
        if problem.p > 1:  # at p = 1 the optimal w is not unique
            tester.assert_close("w", result.w, normal / norm(normal, problem.q), math.sqrt(tester.tol))
    for upper_bound, margin in ((1 / 3, 5 / 3), (0.4, 1.2)):
        for problem in tester.create_problems(
            [[-1], [2], [4], [9]], [1] * 4, nu=1 / (4 * upper_bound), fit_intercept=False
        ):
            tester.assert_close("the margin", tester.solve(problem).margin, margin)


@register_check
def check_every_claimed_p(tester: BackendTester) -> None:
    tester.assert_certified(*create_sample_data(), tester.ps + EXTREME_PS * ("NLP" in tester.backend.programs), nu=0.5)


@register_check
def check_intercept(tester: BackendTester) -> None:
    for problem in tester.create_problems([[4, 5], [1, 1]], [1, -1], nu="hard"):
        result = tester.solve(problem)
        tester.assert_close("the margin", result.margin, norm(np.array([1.5, 2.0]), problem.p))
        tester.assert_close(
            "the distances", result.distance(problem.X), [result.margin, -result.margin], 10 * tester.tol
        )


@register_check
def check_no_intercept(tester: BackendTester) -> None:
    tester.assert_certified(*create_sample_data(), nu=0.7, fit_intercept=False)


@register_check
def check_weights(tester: BackendTester) -> None:
    (X, y), counts = create_sample_data(), np.random.default_rng(0).integers(0, 4, size=80)
    for problem in tester.create_problems(X, y, nu=0.5, sample_weight=counts):
        repeated = Problem(X.repeat(counts, axis=0), y.repeat(counts), problem.p, 0.5)
        tester.assert_close("the margin", tester.solve(problem).margin, tester.solve(repeated).margin)


@register_check
def check_largest_nu(tester: BackendTester) -> None:
    X, y = create_sample_data()
    tester.assert_certified(X, y, nu=Problem(X, y, nu="hard").nu_max)


@register_check
def check_sparse_data(tester: BackendTester) -> None:
    X, y = create_sample_data()
    tester.assert_certified(sp.csr_array(X * (np.abs(X) > 0.8)), y, nu=0.7)


@register_check
def check_wide_data(tester: BackendTester) -> None:
    tester.assert_certified(*generate(12, 90), nu="hard")


@register_check
def check_tall_data(tester: BackendTester) -> None:
    tester.assert_certified(*generate(3000, 3), nu=0.4)


@register_check
def check_bad_scales(tester: BackendTester) -> None:
    X, y = create_sample_data()
    for scaled in (X * 1e-12, X * 1e12, X * [1, 1, 1, 1, 1e7], X + np.array([0, 0, 0, 0, 1.7e9])):
        tester.assert_certified(scaled, y, nu=0.6)


@register_check
def check_redundant_data(tester: BackendTester) -> None:
    X, y = create_sample_data()
    X = np.column_stack([X, X[:, 0], np.full(80, 3.0), np.zeros(80)])
    tester.assert_certified(np.vstack([X, X[:6]]), np.concatenate([y, y[:3], -y[3:6]]), nu=0.6)


@register_check
def check_constraints(tester: BackendTester) -> None:
    for problem in tester.create_problems([[3, -4]], [1], constraints=Bounds(0, math.inf), **HARD_MARGIN_NO_INTERCEPT):
        tester.assert_close("the margin", tester.solve(problem).margin, 3)
    for upper_limit in (0, math.inf):  # w_0 ≥ w_1 binds, so w is a multiple of (1, 1)
        ordering = LinearConstraint([1, -1], 0, upper_limit)
        for problem in tester.create_problems([[1, 5]], [1], constraints=ordering, **HARD_MARGIN_NO_INTERCEPT):
            tester.assert_close("the margin", tester.solve(problem).margin, 6 / norm(np.ones(2), problem.q))
    rows = [[1, 1, 0, 0, 0], [2, 2, 0, 0, 0], [0, 0, 1, -1, 0]]
    redundant = [LinearConstraint(rows, 0, [0, 0, math.inf]), Bounds([-math.inf] * 4 + [0], math.inf)]
    tester.assert_certified(*create_sample_data(), nu=0.85, constraints=redundant)


@register_check
def check_zero_margin(tester: BackendTester) -> None:
    for problem in tester.create_problems(*generate(80, 3, flips=0.3), nu=0.1):
        with suppress(ZeroMarginError):
            tester.solve(problem)
            raise AssertionError("a margin was reported where there is none")


@register_check
def check_time_limit(tester: BackendTester) -> None:
    problem, start = tester.create_problems(*generate(4000, 40), nu=0.4)[0], time.monotonic()
    with suppress(NotCertifiedError):
        tester.solve(problem, time_limit=TIME_LIMIT, reduce=False)
    if (seconds := time.monotonic() - start) > TIME_LIMIT + MAX_OVERRUN_SECONDS:
        raise AssertionError(
            f"it took {seconds:.1f} s with time_limit={TIME_LIMIT}. Pass settings.seconds_left to the solver"
        )
