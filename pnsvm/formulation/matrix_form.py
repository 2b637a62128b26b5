"""A Pyomo model with linear constraints, compiled to matrices."""

import time
from typing import Any

import numpy as np
import scipy.sparse as sp
from pyomo.repn import generate_standard_repn
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

from pnsvm.backends.protocol import Candidate
from pnsvm.core.arrays import Floats
from pnsvm.formulation.formulation import Formulation
from pnsvm.formulation.guard import using_pyomo


class MatrixForm:
    """The matrices common to `StandardForm` and `ConicForm`. `StandardForm` describes the attributes."""

    def __init__(self, formulation: Formulation) -> None:
        self._formulation = formulation
        self.options = formulation.options
        start_time = time.perf_counter()
        model = formulation.model
        with using_pyomo():
            objective = generate_standard_repn(model.objective.expr)
            model.objective.deactivate()  # the compiler rejects a quadratic objective
            compiled = LinearStandardFormCompiler().write(model, format=StandardFormFormat.MIXED_STANDARD_FORM)
        self.column_index_by_id = {id(variable): index for index, variable in enumerate(compiled.columns)}
        self.c = self._scatter_coefficients(objective.linear_vars, objective.linear_coefs)
        squared_variables = [variable for variable, _ in objective.quadratic_vars]
        self.P = sp.diags_array(
            2 * self._scatter_coefficients(squared_variables, objective.quadratic_coefs), format="csc"
        )
        bounds = np.array([variable.bounds for variable in compiled.columns], dtype=np.float64)
        self.lower = np.where(np.isnan(bounds[:, 0]), -np.inf, bounds[:, 0])
        self.upper = np.where(np.isnan(bounds[:, 1]), np.inf, bounds[:, 1])

        senses = np.array([int(row.bound_type) for row in compiled.rows])  # -1 for ≥, 0 for =, 1 for ≤
        equality_rows = np.flatnonzero(senses == 0)
        inequality_rows = np.flatnonzero(senses)
        matrix = sp.csr_array(compiled.A)
        rhs = np.asarray(compiled.rhs, dtype=np.float64)
        self.A = matrix[equality_rows].tocsc()
        self.b = rhs[equality_rows]
        self.G = (sp.diags_array(senses[inequality_rows], dtype=float) @ matrix[inequality_rows]).tocsc()
        self.h = senses[inequality_rows] * rhs[inequality_rows]
        self._row_index_by_id = {
            id(compiled.rows[row].constraint): index for index, row in enumerate([*equality_rows, *inequality_rows])
        }
        formulation.timings["handover"] = time.perf_counter() - start_time

    def _scatter_coefficients(self, variables: Any, coefficients: Any) -> Floats:
        """Return a dense vector with each coefficient at the column index of its variable."""
        values = np.zeros(len(self.column_index_by_id))
        for variable, coefficient in zip(variables, coefficients, strict=True):
            if id(variable) in self.column_index_by_id:  # the weight of a zero column is in no constraint
                values[self.column_index_by_id[id(variable)]] = coefficient
        return values

    def candidate(
        self,
        x: Any,
        equality_duals: Any,
        inequality_duals: Any,
        status: str = "",
        iterations: int | None = None,
    ) -> Candidate:
        """Convert the solver's x and multipliers to a `Candidate`.

        Parameters
        ----------
        x : array-like
            One value for each entry of `c`.
        equality_duals : array-like
            One multiplier for each row of `A`, in any sign convention.
        inequality_duals : array-like
            One multiplier for each row of `G`, in any sign convention. Those of the bounds are not needed.
        status : str, default ""
            The solver's termination status.
        iterations : int, optional
            The solver's iteration count.

        Returns
        -------
        Candidate
            α and w, with the "build" and "handover" timings, for the backend to return.
        """
        values = dict(zip(self.column_index_by_id, np.ravel(x).tolist(), strict=True))
        duals = np.concatenate([np.ravel(equality_duals), np.ravel(inequality_duals)]).tolist()
        dual_by_id = dict(zip(self._row_index_by_id, duals, strict=True))
        return self._formulation.candidate(
            lambda variable: values.get(id(variable)), lambda row: dual_by_id.get(id(row)), status, iterations
        )
