"""The conformance suite for backends. `pnsvm backends --check NAME` runs it, and so can pytest.

`CHECKS` maps each check's name to its function. For pytest, put this in a test file::

    test_conformance = pnsvm.testing.conformance_test("mine")
"""

import ctypes
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from pnsvm.backends.registry import find_backend, format_error
from pnsvm.core.validation import validate_positive
from pnsvm.errors import InputError, PnsvmError, UnfitError
from pnsvm.solver.result import NotCertifiedError
from pnsvm.testing.checks import CHECKS, BackendTester, UnsupportedCheck
from pnsvm.testing.diagnosis import diagnose_failure

__all__ = ["CHECKS", "Outcome", "check_backend", "conformance_test", "run_check"]

OUTPUT_EXCERPT_LENGTH = 80  # characters


@dataclass(frozen=True)
class Outcome:
    """The result of one check.

    Attributes
    ----------
    check : str
        The check's name, a key of `CHECKS`.
    verdict : {"passed", "failed", "skipped"}
        "skipped" means that the backend declines the check's problems.
    reason : str
        Why it failed or was skipped. Empty if it passed.
    details : str
        For the author of a backend that failed: the likely cause, or the traceback.
    """

    check: str
    verdict: str
    reason: str = ""
    details: str = field(default="", repr=False)


def check_backend(name: str, options: dict[str, Any] | None = None, tol: float = 1e-6) -> Iterator[Outcome]:
    """Run every check in `CHECKS`, at each kind of p that the backend declares.

    They cover closed forms, the intercept, weights, the largest ν, sparse, wide, tall and redundant data, bad
    scales, constraints, a zero margin, the time limit, and an empty standard output.

    Parameters
    ----------
    name : str
        An installed or registered backend, such as "native" or "pyomo:glpk".
    options : dict, optional
        The backend's options, for every solve.
    tol : float, default 1e-6
        The gap that each solution must certify. A first-order method needs a looser one.

    Returns
    -------
    iterator of Outcome
        One for each check. A check runs only when the iterator reaches it.

    Raises
    ------
    BackendError
        If the backend is unknown or cannot run. A failed check raises nothing.

    Examples
    --------
    >>> from pnsvm.testing import check_backend
    >>> next(check_backend("highs"))
    Outcome(check='closed_forms', verdict='passed', reason='')
    """
    find_backend(name)
    return (run_check(check, name, options, tol) for check in CHECKS)


def run_check(check: str, name: str, options: dict[str, Any] | None = None, tol: float = 1e-6) -> Outcome:
    """Run one check of the conformance suite.

    Each check also requires an empty standard output, which is captured for the entire process while it runs.

    Parameters
    ----------
    check : str
        A key of `CHECKS`.
    name : str
        An installed or registered backend.
    options : dict, optional
        The backend's options, for every solve.
    tol : float, default 1e-6
        The gap that each solution must certify. A first-order method needs a looser one.

    Returns
    -------
    Outcome
        An error or an exit inside the solver is a "failed" outcome.

    Raises
    ------
    InputError
        If the check is unknown, or `tol` is not between 0 and 1.
    BackendError
        If the backend is unknown or cannot run.

    Examples
    --------
    >>> from pnsvm.testing import run_check
    >>> run_check("intercept", "highs").verdict
    'passed'
    """
    if check not in CHECKS:
        raise InputError(f"There is no check {check!r}. Choose from: {', '.join(CHECKS)}.")
    tester = BackendTester(name, options, validate_positive("tol", tol, below=1))
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            with _redirect_standard_output(output):
                CHECKS[check](tester)
        except (UnsupportedCheck, UnfitError) as reason:
            return Outcome(check, "skipped", str(reason))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, AssertionError | PnsvmError) else format_error(error)
            return Outcome(
                check,
                "failed",
                f"{tester.last_problem or 'before any solve'}: {cause}",
                _get_failure_details(tester, error),
            )
        output.seek(0)
        printed = output.read(OUTPUT_EXCERPT_LENGTH)
    if printed:
        return Outcome(check, "failed", f"it wrote to standard output: {printed!r}")
    return Outcome(check, "passed")


def _get_failure_details(tester: BackendTester, error: BaseException) -> str:
    if isinstance(error, NotCertifiedError) and tester.last_problem is not None:
        with suppress(PnsvmError):  # the problem may have no margin to compare with
            return diagnose_failure(tester.last_problem, error.result)
    return "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""


def conformance_test(name: str, options: dict[str, Any] | None = None, tol: float = 1e-6) -> Callable[[str], None]:
    """Make a pytest test with one case for each check. It needs pytest.

    Parameters
    ----------
    name : str
        The backend. It is looked up when the test runs.
    options : dict, optional
        The backend's options, for every solve.
    tol : float, default 1e-6
        The gap that each solution must certify. A first-order method needs a looser one.

    Returns
    -------
    callable
        The test. In a test file, give it a name that starts with `test_`.

    Examples
    --------
    >>> import pnsvm.testing
    >>> test_conformance = pnsvm.testing.conformance_test("native")
    """
    import pytest

    @pytest.mark.parametrize("check", CHECKS)
    def test(check: str) -> None:
        outcome = run_check(check, name, options, tol)
        if outcome.verdict == "skipped":
            pytest.skip(outcome.reason)
        if outcome.verdict == "failed":
            pytest.fail(f"{outcome.reason}\n{outcome.details}".strip())

    return test


@contextmanager
def _redirect_standard_output(file: IO[str]) -> Iterator[None]:
    """Redirect file descriptor 1 as well as sys.stdout, since compiled solvers bypass the latter."""
    sys.stdout.flush()
    original_descriptor = os.dup(1)
    os.dup2(file.fileno(), 1)
    try:
        with redirect_stdout(file):
            yield
    finally:
        file.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(original_descriptor, 1)
        os.close(original_descriptor)
