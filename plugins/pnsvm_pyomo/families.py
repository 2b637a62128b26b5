"""Capabilities and options of Pyomo's solvers. An interface such as gurobi_persistent uses those of gurobi."""

from collections.abc import Mapping
from typing import NamedTuple

LINEAR, QUADRATIC, ANY = ("LP",), ("LP", "QP"), ("LP", "QP", "NLP")


class Family(NamedTuple):
    programs: tuple[str, ...] = ANY
    time_limit_option: str = ""  # by default, Pyomo's `timelimit` keyword is used
    threads_option: str = ""
    options: Mapping[str, object] = {}  # default tolerances are too loose for the certificate
    install: str = "Install it and put it on PATH."
    size_limit_message: str = ""  # in the exception for a problem beyond the licence; solvers have no common class
    has_duals: bool = True
    wheel_interface: str = ""  # if the plain name needs an executable, the interface that the wheel provides


CONDA_INSTALL = "Run: conda install -c conda-forge "
FAMILIES = {
    "glpk": Family(LINEAR, install=CONDA_INSTALL + "glpk"),
    "cbc": Family(
        LINEAR, options={"primalTolerance": 1e-10, "dualTolerance": 1e-10}, install=CONDA_INSTALL + "coin-or-cbc"
    ),
    "highs": Family(  # its active-set method can cycle indefinitely on these quadratic programs
        LINEAR, "time_limit", options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    ),
    "ipopt": Family(
        options={"tol": 1e-10, "obj_scaling_factor": 1e4, "bound_relax_factor": 0, "mu_strategy": "adaptive"},
        install=CONDA_INSTALL + "ipopt",
    ),
    "gurobi": Family(
        QUADRATIC,
        "TimeLimit",
        "Threads",
        {"FeasibilityTol": 1e-9, "OptimalityTol": 1e-9, "BarConvTol": 1e-12},
        "Run: pip install gurobipy",
        "size-limited license",
    ),
    "cplex": Family(
        QUADRATIC,
        "timelimit",
        "threads",
        {"simplex_tolerances_feasibility": 1e-9, "simplex_tolerances_optimality": 1e-9, "barrier_convergetol": 1e-12},
        "Run: pip install cplex",
        "size limits exceeded",
        wheel_interface="cplex_direct",
    ),
    "scip": Family(
        LINEAR,
        "limits/time",
        options={"numerics/feastol": 1e-9, "numerics/dualfeastol": 1e-9},
        install="Run: pip install pyscipopt",
        has_duals=False,
        wheel_interface="scip_direct",
    ),
    "xpress": Family(QUADRATIC, "timelimit", "threads"),
    "mosek": Family(QUADRATIC, "dparam.optimizer_max_time", "iparam.num_threads"),
}


def get_family(name: str) -> Family:
    return next((FAMILIES[part] for part in name.split("_") if part in FAMILIES), Family())


def get_install_advice(name: str) -> str:
    family = get_family(name)
    if name in FAMILIES and family.wheel_interface:
        return f"Put its executable on PATH, or use pyomo:{family.wheel_interface}. For the latter: {family.install}"
    return family.install
