"""The conformance suite, on the bundled backends and on faulty ones."""

import os
import shutil
import time
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice

import numpy as np
import pytest
from pnsvm_native.solver import solve as solve_native

import pnsvm
from pnsvm.core.problem import replace_rows
from pnsvm.testing import check_backend, conformance_test, run_check
from pnsvm.testing.isolated import CheckOptions, run_isolated_checks


def skip_unless_installed(is_installed, test):
    return pytest.mark.skipif(not is_installed, reason="that solver is not installed")(test)


test_highs = conformance_test("highs")
test_cvxopt = conformance_test("cvxopt")
test_nlp = conformance_test("nlp")
test_native = conformance_test("native")
test_native_descent = conformance_test("native", {"method": "descent"})
test_glpk = skip_unless_installed(shutil.which("glpsol"), conformance_test("pyomo:glpk"))
test_cbc = skip_unless_installed(shutil.which("cbc"), conformance_test("pyomo:cbc"))
test_ipopt = skip_unless_installed(shutil.which("ipopt"), conformance_test("pyomo:ipopt"))
test_nlp_ipopt = skip_unless_installed(shutil.which("ipopt"), conformance_test("nlp:ipopt"))
test_clarabel = skip_unless_installed(find_spec("pnsvm_clarabel"), conformance_test("clarabel", tol=1e-4))
test_piqp = skip_unless_installed(find_spec("pnsvm_piqp"), conformance_test("piqp"))


def solve_with_negated_w(problem, settings):
    candidate = solve_native(problem, settings)
    return replace(candidate, w=-candidate.w)


def solve_ignoring_weights(problem, settings):
    uniform_bounds = np.full(len(problem.y), problem.caps.mean())
    return solve_native(replace_rows(problem, problem.matrix, problem.y, uniform_bounds), replace(settings, start=None))


def solve_ignoring_intercept(problem, settings):
    nu = problem.nu if problem.nu == "hard" else min(problem.nu, 1)
    return solve_native(pnsvm.Problem(problem.X, problem.y, problem.p, nu, False, problem.caps), pnsvm.Settings())


def solve_and_print(problem, settings):
    print("iteration 1")
    return solve_native(problem, settings)


@pytest.mark.parametrize(
    ("solver", "failing", "passing"),
    [
        (solve_with_negated_w, "closed_forms", "time_limit"),
        (solve_ignoring_weights, "weights", "closed_forms"),
        (solve_ignoring_intercept, "every_claimed_p", "no_intercept"),
        (solve_and_print, "closed_forms", None),
    ],
)
def test_checks_detect_subtle_faults(register, solver, failing, passing):
    register("faulty", solver, programs=["QP"])
    verdicts = {outcome.check: outcome.verdict for outcome in check_backend("faulty")}
    assert (verdicts[failing], verdicts.get(passing, "passed")) == ("failed", "passed")


def test_check_exits_with_failure(cli, register):
    register("faulty", solve_with_negated_w, programs=["QP"])
    assert cli("backends", "--check", "faulty")[0] == 1
    assert cli("backends", "--check", "native")[0] == 0


@pytest.mark.parametrize(
    ("solver", "cause"),
    [
        (solve_with_negated_w, "wrong sign"),
        (lambda *_: 1 / 0, "Traceback"),
        (solve_ignoring_intercept, "problem.groups"),
    ],
)
def test_a_failed_check_gives_its_likely_cause(register, solver, cause):
    register("faulty", solver, programs=["QP"])
    assert cause in run_check("every_claimed_p", "faulty").details


@pytest.mark.parametrize(("check", "tol"), [("intercepts", 1e-6), ("intercept", 2)])
def test_invalid_arguments_raise_instead_of_failing_the_check(check, tol):
    with pytest.raises(pnsvm.InputError):
        run_check(check, "highs", tol=tol)


def test_checks_continue_after_a_hang_or_a_crash(register):
    def hang_or_crash(problem, settings):
        if problem.shape == (1, 2):
            time.sleep(100)
        if problem.shape == (2, 2):
            os._exit(3)
        return solve_native(problem, settings)

    register("faulty", hang_or_crash, programs=["QP"])
    with closing(run_isolated_checks(CheckOptions("faulty", {}, 1e-3), time_budget=15)) as outcomes:
        hang, success, crash = islice(outcomes, 3)
    assert [outcome.verdict for outcome in (hang, success, crash)] == ["failed", "passed", "failed"]
    assert "stopped after 5 s" in hang.reason
    assert "exit status 3" in crash.reason


def test_checks_beyond_the_time_budget_are_not_failures(cli, register, monkeypatch):
    register("slow", lambda *_: time.sleep(100))
    monkeypatch.setattr("pnsvm.testing.isolated.CHECK_BUDGET_FRACTION", 2)
    _, output, errors = cli("backends", "--check", "slow", "--time-budget", 0.5)
    assert f"0 failed, 0 skipped, {len(pnsvm.testing.CHECKS)} not run" in output
    assert "Increase --time-budget" in errors
