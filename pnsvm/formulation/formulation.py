"""A Pyomo model for a backend, and the conversion of a solver's values to a `Candidate`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pnsvm.backends.protocol import Candidate, Settings
from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import even_alpha
from pnsvm.core.constraints import Constraints
from pnsvm.core.norms import link, norm
from pnsvm.core.problem import Problem, scale_problem
from pnsvm.formulation.builder import build_model

Lookup = Callable[[Any], float | None]


class Formulation:
    """The Pyomo model for a backend, at any p, and the conversion of a solver's values to a `Candidate`.

    Parameters
    ----------
    problem : Problem
        The problem passed to the backend.
    settings : Settings
        The settings passed to the backend. The option "form" is "dual", the default, or "primal".

    Attributes
    ----------
    model : pyomo.environ.ConcreteModel
        As from `build_model`. Write or solve it inside `using_pyomo`.
    form : str
        "dual" or "primal".
    options : dict
        The options other than "form", to pass to the solver.
    problem : Problem
        The problem in the model. For an NLP its data is rescaled, which changes neither α nor w.
    timings : dict of str to float
        Durations in seconds, which are passed to the candidate. It has "build"; a backend may add "handover".

    Raises
    ------
    InputError
        If the option "form" is not "dual" or "primal".
    BackendError
        If the model would have more than 20 million terms.
    OutOfTime
        If the deadline passes during the build, or less time remains than the build took. Let it propagate to `solve`.

    See Also
    --------
    StandardForm : The same model as matrices, for an LP or a QP.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import pnsvm
    >>> from pnsvm.kit import Formulation, using_pyomo
    >>> def solve(problem, settings):
    ...     formulation = Formulation(problem, settings)
    ...     model = formulation.model
    ...     with using_pyomo():
    ...         model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    ...         pyo.SolverFactory("highs").solve(model, options=formulation.options)
    ...     return formulation.candidate(lambda variable: variable.value, model.dual.get)
    >>> pnsvm.register_backend(pnsvm.Backend("mine", "HiGHS through Pyomo", solve, programs=["LP"]))
    >>> round(pnsvm.solve(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1), "mine").margin, 4)
    3.5
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        start_time = time.perf_counter()
        self.options = dict(settings.options)
        self.form = self.options.pop("form", "dual")
        if problem.program == "NLP":
            # The p-th powers are best conditioned if the initial v has norm 1.
            problem = scale_problem(problem, 1 / (norm(problem.sum_rows(even_alpha(problem)), problem.p) or 1.0))
        self.problem = problem
        self.model = build_model(problem, self.form, settings.check_time)
        self.timings = {"build": time.perf_counter() - start_time}
        # Pyomo's translation for the solver cannot be interrupted, and takes about as long as the build.
        settings.check_time(needed=self.timings["build"])

    def candidate(self, value: Lookup, dual: Lookup, status: str = "", iterations: int | None = None) -> Candidate:
        """Convert the solver's values and multipliers to a `Candidate`.

        Parameters
        ----------
        value : callable
            Maps a variable of `model` to its value. None is treated as zero.
        dual : callable
            Maps a constraint of `model` to its multiplier, in any sign convention. None is treated as zero. The primal
            requires multipliers. Without them the dual derives w from α, which is inexact for p ≠ 2.
        status : str, default ""
            The solver's termination status.
        iterations : int, optional
            The solver's iteration count.

        Returns
        -------
        Candidate
            α and w, with `timings`, for the backend to return.
        """
        model = self.model
        problem = self.problem
        constraints = problem.constraints
        if self.form == "dual":
            alpha = problem.caps * _gather_values(value, model.share)
            multipliers = None if constraints is None else _gather_values(value, model.multiplier)
            w = _gather_values(dual, model.hull)
            v = problem.point(alpha, multipliers)
            # Eq. 16 is the fallback for solvers that return no multipliers. It is inexact for p ≠ 2.
            w = w * np.sign(w @ _gather_values(value, model.v)) if w.any() else link(v, problem.p)
        else:
            alpha = np.abs(_gather_values(dual, model.score))
            multipliers = None if constraints is None else self._read_multipliers(dual, alpha, constraints)
            w = _gather_values(value, model.w)
        return Candidate(alpha, w, status, iterations, self.timings, multipliers=multipliers)

    def _read_multipliers(self, dual: Lookup, alpha: Floats, constraints: Constraints) -> Floats:
        """Solvers differ in the sign of an equality's multiplier, so take the one that gives the shorter v."""
        duals = _gather_values(dual, self.model.restriction)
        candidates = [np.where(constraints.is_equality, sign * duals, np.abs(duals)) for sign in (1, -1)]
        return min(candidates, key=lambda multipliers: norm(self.problem.point(alpha, multipliers), self.problem.p))


def _gather_values(lookup: Lookup, component: Any) -> Floats:
    return np.array([lookup(entry) or 0.0 for entry in component.values()], dtype=np.float64)
