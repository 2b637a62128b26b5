"""The adapter for cvxopt, which is GPL-3: no other package imports it."""

from typing import Any

import cvxopt
import numpy as np
import scipy.sparse as sp

import pnsvm
from pnsvm.kit import StandardForm
from pnsvm_cvxopt.kkt import Inequalities, SchurComplement

# cvxopt stops on the absolute or the relative gap, so the absolute one is turned off.
DEFAULT_OPTIONS = {"show_progress": False, "abstol": 1e-30, "feastol": 1e-9, "maxiters": 100, "refinement": 1}


@np.errstate(all="ignore")  # an overflow terminates cvxopt, and the core certifies the last iterate
def solve(problem: pnsvm.Problem, settings: pnsvm.Settings) -> pnsvm.Candidate:
    program = StandardForm(problem, settings)
    options = {**DEFAULT_OPTIONS, "reltol": settings.tol / 10}
    if unknown_options := sorted(set(program.options) - set(options)):
        raise pnsvm.BackendError(
            f"cvxopt has no option {unknown_options[0]!r}. Valid options: form, {', '.join(options)}."
        )
    inequalities = Inequalities(program)
    solution = cvxopt.solvers.coneqp(
        _make_operator(program.P),
        cvxopt.matrix(program.c),
        _make_operator(inequalities.matrix),
        cvxopt.matrix(inequalities.rhs),
        {"l": len(inequalities.rhs), "q": [], "s": []},
        _make_operator(program.A),
        cvxopt.matrix(program.b, (len(program.b), 1), "d"),
        kktsolver=SchurComplement(program, inequalities, settings),
        options=options | program.options,
    )
    x, y, z = (np.array(solution[key]).ravel() for key in "xyz")
    return program.candidate(x, y, z[: len(program.h)], solution["status"], solution["iterations"])


def _make_operator(matrix: Any) -> Any:
    """Wrap a matrix as a cvxopt operator, y := alpha * matrix @ x + beta * y, which avoids converting it."""
    matrix_by_transpose_flag = {"N": sp.csr_array(matrix), "T": sp.csr_array(matrix.T)}

    def apply_matrix(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        out = np.asarray(y).ravel()
        out[:] = alpha * (matrix_by_transpose_flag[trans] @ np.asarray(x).ravel()) + (beta * out if beta else 0.0)

    return apply_matrix
