"""The Pyomo model as a conic program, for any p."""

import time
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from pnsvm.backends.protocol import Candidate, Settings
from pnsvm.core.problem import Problem
from pnsvm.formulation.formulation import Formulation
from pnsvm.formulation.guard import using_pyomo
from pnsvm.formulation.matrix_form import MatrixForm


class ConicForm:
    """The model as a conic program: minimize ½ x'Px + c'x subject to b - A x in a product of cones.

    The cones come in the order that Clarabel and SCS use: zeros, non-negative entries, and then power cones.

    Parameters
    ----------
    problem : Problem
        The problem passed to the backend, at any p.
    settings : Settings
        The settings passed to the backend. The option "form" selects the dual or the primal.

    Attributes
    ----------
    P, A : scipy.sparse.csc_array
        P is diagonal, and zero except at p = 2.
    c, b : ndarray
        The linear costs and the right-hand side.
    zeros, nonnegatives : int
        The numbers of rows of A in the zero cone and in the non-negative cone.
    powers : list of float
        For each subsequent triple of rows (x, y, z), the exponent a in  x^a y^(1-a) ≥ |z|.  Empty at p = 1, 2 and ∞.
    options : dict
        The options other than "form", to pass to the solver.

    Examples
    --------
    >>> import pnsvm
    >>> from pnsvm.kit import ConicForm
    >>> ConicForm(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=4), pnsvm.Settings()).powers
    [0.25, 0.25]
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        formulation = Formulation(problem, settings)
        start_time = time.perf_counter()
        model = formulation.model
        is_dual = formulation.form == "dual"
        self.options = formulation.options
        self.powers: list[float] = []
        if problem.program == "NLP":
            _replace_norm_with_cones(model, is_dual)
            self.powers = [1 / (problem.p if is_dual else problem.q)] * problem.shape[1]
        self._matrix_form = matrix_form = MatrixForm(formulation)
        identity = sp.eye_array(len(matrix_form.c), format="csr")
        lower_indices = np.flatnonzero(np.isfinite(matrix_form.lower))
        upper_indices = np.flatnonzero(np.isfinite(matrix_form.upper))
        row_blocks = [matrix_form.A, matrix_form.G, -identity[lower_indices], identity[upper_indices]]
        rhs_blocks = [matrix_form.b, matrix_form.h, -matrix_form.lower[lower_indices], matrix_form.upper[upper_indices]]
        self.zeros = len(matrix_form.b)
        self.nonnegatives = sum(map(len, rhs_blocks[1:]))
        if self.powers:
            # Each cone holds (part, the bound on the norm, size). The primal's bound is the constant 1.
            triples = [
                (model.part[i], model.radius if is_dual else model.part[i], model.size[i]) for i in model.columns
            ]
            is_constant = np.tile([0.0, not is_dual, 0.0], len(triples))
            selection_matrix = identity[
                [matrix_form.column_index_by_id[id(variable)] for triple in triples for variable in triple]
            ]
            row_blocks.append(sp.diags_array(is_constant - 1) @ selection_matrix)
            rhs_blocks.append(is_constant)
        self.P = matrix_form.P
        self.c = matrix_form.c
        self.A = sp.vstack(row_blocks, format="csc")
        self.b = np.concatenate(rhs_blocks)
        formulation.timings["handover"] = time.perf_counter() - start_time

    def candidate(self, x: Any, duals: Any, status: str = "", iterations: int | None = None) -> Candidate:
        """Convert the solver's solution to a `Candidate`.

        Parameters
        ----------
        x : array-like
            One value for each column of A.
        duals : array-like
            One multiplier for each row of A, in any sign convention.
        status, iterations : optional
            As for `Candidate`.

        Returns
        -------
        Candidate
        """
        duals = np.ravel(duals)
        matrix_form = self._matrix_form
        inequality_duals = duals[self.zeros : self.zeros + len(matrix_form.h)]
        return matrix_form.candidate(x, duals[: self.zeros], inequality_duals, status, iterations)


def _replace_norm_with_cones(model: Any, is_dual: bool) -> None:
    """Replace the norm by the linear part of its power-cone representation.

    ‖size‖_r ≤ bound if and only if some vector `part` has Σ part ≤ bound and part^(1/r) bound^(1-1/r) ≥ size.
    """
    with using_pyomo():
        model.part = pyo.Var(model.columns)
        model.parts = pyo.Constraint(expr=pyo.quicksum(model.part.values()) <= (model.radius if is_dual else 1))
        if is_dual:
            model.objective.set_value(model.radius)
        else:
            model.ball.deactivate()
