"""The adapter for any solver in Pyomo's SolverFactory."""

import math
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyomo.environ as pyo
from pyomo.common.tempfiles import TempfileManager
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

import pnsvm
from pnsvm.kit import Formulation, OutOfTime, using_pyomo
from pnsvm_pyomo.families import get_family

_versions: dict[str, str] = {}  # cached, since querying a solver can start a process


def solve(problem: pnsvm.Problem, settings: pnsvm.Settings) -> pnsvm.Candidate:
    """If the solver returns no multipliers, solve both forms: the dual for α, and the primal for w."""
    formulation = Formulation(problem, settings)
    first = _solve_formulation(formulation, settings)
    if any(formulation.model.dual.values()):
        return first
    settings.check_time()
    other_form = "primal" if formulation.form == "dual" else "dual"
    other_settings = replace(settings, options={**settings.options, "form": other_form})
    second = _solve_formulation(Formulation(problem, other_settings), settings)
    dual, primal = (first, second) if other_form == "primal" else (second, first)
    return replace(dual, w=primal.w, timings=Counter(first.timings) + Counter(second.timings))


def _solve_formulation(formulation: Formulation, settings: pnsvm.Settings) -> pnsvm.Candidate:
    name, model = settings.variant, formulation.model
    family = get_family(name)
    with using_pyomo(), _remove_temporary_files():
        model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT if family.has_duals else pyo.Suffix.LOCAL)
        try:
            results = _call_solver(pyo.SolverFactory(name), formulation, settings)
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        except Exception as error:  # each solver raises a different exception class
            if family.size_limit_message and family.size_limit_message in str(error):
                raise pnsvm.UnfitError(f"The licence of {name} does not allow so large a problem.") from None
            raise
        status = str(results.solver.termination_condition)
        if not len(results.solution):
            settings.check_time()
            raise pnsvm.BackendError(f"{name} ended without a solution ({status}). Try another backend.")
        results.solver.status = pyo.SolverStatus.ok  # always load the solution, since the certificate verifies it
        model.solutions.load_from(results)
    return formulation.candidate(lambda variable: variable.value, model.dual.get, status)


def _call_solver(solver: Any, formulation: Formulation, settings: pnsvm.Settings) -> Any:
    family, keywords = get_family(settings.variant), {}
    options = dict(family.options)
    if family.threads_option:
        options[family.threads_option] = settings.threads
    if settings.deadline < math.inf and family.time_limit_option:
        options[family.time_limit_option] = settings.seconds_left
    elif settings.deadline < math.inf:
        keywords["timelimit"] = math.ceil(settings.seconds_left)
    if isinstance(solver, PersistentSolver):
        solver.set_instance(formulation.model)
    return solver.solve(formulation.model, options=options | formulation.options, load_solutions=False, **keywords)


def get_installed_version(name: str) -> str | None:
    """Return the solver's version, or None if Pyomo cannot find it."""
    if name not in _versions:
        with using_pyomo(), _remove_temporary_files():
            solver = pyo.SolverFactory(name)
            if not solver.available(exception_flag=False):
                return None
            _versions[name] = ".".join(map(str, solver.version() or ()))
    return _versions[name]


@contextmanager
def _remove_temporary_files() -> Iterator[None]:
    """Remove the files that an interrupted solver leaves."""
    outermost = TempfileManager.push()
    try:
        yield
    finally:
        while TempfileManager.pop() is not outermost:
            pass
