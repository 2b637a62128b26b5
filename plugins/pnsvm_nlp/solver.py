"""The adapter for POUNCE and Ipopt, which read the model as an NL file."""

import math
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from pyomo.opt import ReaderFactory
from pyomo.repn.plugins.nl_writer import NLWriter

import pnsvm
from pnsvm.kit import Formulation, OutOfTime, using_pyomo
from pnsvm_nlp.executables import find_executable

DEFAULT_OPTIONS = {
    "obj_scaling_factor": 1e4,  # the tolerance is absolute, and the optimal objective is often below 1e-3
    "bound_relax_factor": 0,
    "mu_strategy": "adaptive",
    "max_iter": 500,
    "tiny_step_tol": 0,  # a stop for tiny steps is reported as a failure, and loses the solution
}
TOLERANCE_FACTOR = 2e-4  # the solver's tolerance is on its residuals, and settings.tol is on the duality gap
GRACE_PERIOD_SECONDS = 0.5  # time after the deadline for the solver to write its last iterate


def solve(problem: pnsvm.Problem, settings: pnsvm.Settings) -> pnsvm.Candidate:
    executable = find_executable(settings.variant)
    formulation = Formulation(problem, settings)
    with tempfile.TemporaryDirectory(prefix="pnsvm-") as temporary_directory:
        model_file = Path(temporary_directory, "model.nl")
        start_time = time.perf_counter()
        with using_pyomo(), model_file.open("w", newline="") as stream:
            nl_info = NLWriter().write(formulation.model, stream, linear_presolve=False, scale_model=False)
        formulation.timings["handover"] = time.perf_counter() - start_time
        log = _run_solver(
            executable,
            model_file,
            DEFAULT_OPTIONS | {"tol": TOLERANCE_FACTOR * settings.tol} | formulation.options,
            settings,
        )
        with using_pyomo():
            results = ReaderFactory("sol")(str(model_file.with_suffix(".sol")), suffixes=["dual"])
    if not len(results.solution):
        raise pnsvm.BackendError(f"The NLP solver terminated without a solution: {results.solver.message}")
    solution = results.solution(0)
    values = {id(variable): solution.variable[f"v{index}"]["Value"] for index, variable in enumerate(nl_info.variables)}
    duals = {
        id(constraint): solution.constraint.get(f"c{index}", {}).get("Dual")
        for index, constraint in enumerate(nl_info.constraints)
    }
    iterations = re.search(r"Number of Iterations\.*: *(\d+)", log)
    return formulation.candidate(
        lambda variable: values.get(id(variable)),
        lambda constraint: duals.get(id(constraint)),
        str(results.solver.termination_condition),
        int(iterations[1]) if iterations else None,
    )


def _run_solver(executable: str, model_file: Path, options: dict[str, Any], settings: pnsvm.Settings) -> str:
    settings.check_time()
    remaining_seconds = settings.seconds_left
    has_deadline = remaining_seconds < math.inf
    if has_deadline:
        options = options | {
            "max_wall_time": min(remaining_seconds, float(options.get("max_wall_time", remaining_seconds)))
        }
    try:
        process = subprocess.run(
            [executable, str(model_file), "-AMPL", *(f"{name}={value}" for name, value in options.items())],
            cwd=model_file.parent,  # both solvers read an options file from the working directory
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=remaining_seconds + GRACE_PERIOD_SECONDS if has_deadline else None,
        )
    except subprocess.TimeoutExpired:
        raise OutOfTime from None
    if not model_file.with_suffix(".sol").exists():
        raise pnsvm.BackendError(f"The NLP solver failed: {' '.join(process.stdout.split())[-300:]}")
    return process.stdout
