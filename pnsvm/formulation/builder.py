"""Builds the Pyomo model of a problem, for every backend. docs/model.md lists the components."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.common.gc_manager import PauseGC
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import even_alpha
from pnsvm.core.constraints import Constraints, find_redundant_equalities
from pnsvm.core.norms import norm
from pnsvm.core.problem import Problem, factor_kernel
from pnsvm.errors import InputError, UnfitError
from pnsvm.formulation.guard import using_pyomo

Model = Any  # a pyomo.environ.ConcreteModel
Checkpoint = Callable[[], None]

MAX_TERM_COUNT = 20_000_000  # each term is a Python object of about 100 bytes
TERMS_PER_ROW_OR_COLUMN = 5  # estimated terms besides the entries of X: slacks, bounds and the objective


def build_model(problem: Problem, form: str = "dual", checkpoint: Checkpoint = lambda: None) -> Model:
    """Build the Pyomo model of a problem: an LP at p = 1 and ∞, a QP at p = 2, and otherwise a convex NLP.

    The model uses the data without scaling. You can inspect it, extend it, and solve it with Pyomo, but solutions
    computed that way are not certified.

    Parameters
    ----------
    problem : Problem
        The problem to formulate. With a kernel, the columns are those of a factor of its Gram matrix.
    form : {"dual", "primal"}, default "dual"
        Eq. 15 or eq. 14.
    checkpoint : callable, optional
        Called without arguments before each data constraint is built. It may raise to abort the build.

    Returns
    -------
    pyomo.environ.ConcreteModel
        It minimizes `objective`, and has the zero-based index sets `rows`, `columns` and `groups`. With an
        intercept, group 0 is the positive class and group 1 the negative.

    Raises
    ------
    InputError
        If `form` is not "dual" or "primal".
    BackendError
        If the model would have more than 20 million terms.

    Notes
    -----
    In the dual, α_n is `cap[n] * share[n]`. The constraints `mass[g]` fix each group's sum of α, and `hull[i]` define
    `v` as Σ α_n y_n x_n; the multipliers of `hull` are w. The optimum is the margin, or at p = 2 half its square.

    The primal has the weights `w[i]`, each group's threshold `beta[g]` and the slacks `xi[n]`. The multipliers of the
    constraints `score[n]` are α, and the intercept is (`beta[1]` − `beta[0]`) / 2. The optimum is minus the dual's.

    With constraints, the primal bounds `w` and has the linear rows `restriction[k]`. The dual adds those rows times
    `multiplier[k]` to `v`, and `sign_multiplier[i]` for each column with a sign constraint.

    Where p needs them, `size`, `radius`, `above`, `below` and `ball` express the norm. docs/model.md has the details.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import pnsvm
    >>> model = pnsvm.build_model(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1, nu="hard"), form="primal")
    >>> model.ignore_first_column = pyo.Constraint(expr=model.w[0] == 0)
    >>> _ = pyo.SolverFactory("highs").solve(model)
    >>> round(pyo.value(model.objective), 6)
    -2.0
    """
    builders = {"dual": _add_dual, "primal": _add_primal}
    if form not in builders:
        raise InputError(f'form must be "dual" or "primal", not {form!r}.')
    problem = factor_kernel(problem, checkpoint)
    term_count = problem.matrix.nnz + TERMS_PER_ROW_OR_COLUMN * sum(problem.shape)
    if term_count > MAX_TERM_COUNT:
        raise UnfitError(
            f"A Pyomo model of this problem would have about {term_count:,} terms, and the limit is "
            f'{MAX_TERM_COUNT:,}. Use backend="native" or reduce=True.'
        )
    row_count, column_count = problem.shape
    signed_rows = sp.diags_array(problem.y) @ sp.csr_array(problem.X, dtype=np.float64)
    with using_pyomo(), PauseGC():
        model = pyo.ConcreteModel(name=f"nu-SVM {form}, p={problem.p:g}")
        model.rows = pyo.RangeSet(0, row_count - 1)
        model.columns = pyo.RangeSet(0, column_count - 1)
        model.groups = pyo.RangeSet(0, len(problem.groups) - 1)
        builders[form](model, problem, signed_rows, checkpoint)
    return model


def _build_linear_expression(coefficients: Floats, variables: Sequence[Any]) -> Any:
    return LinearExpression(list(map(MonomialTermExpression, zip(coefficients.tolist(), variables, strict=True))))


def _build_constraints(
    index_set: Any, matrix: Any, variables: list[Any], rule: Callable[[Any], Any], checkpoint: Checkpoint
) -> Any:
    """Return an indexed constraint with the entry `rule(row @ variables)` for each row of the sparse `matrix`."""
    matrix = sp.csr_array(matrix)
    variable_array = np.empty(len(variables), dtype=object)
    variable_array[:] = variables
    indptr = matrix.indptr.tolist()

    def build_constraint(_: Model, row_index: int) -> Any:
        checkpoint()
        row_slice = slice(indptr[row_index], indptr[row_index + 1])
        return rule(
            _build_linear_expression(matrix.data[row_slice], variable_array[matrix.indices[row_slice]].tolist())
        )

    return pyo.Constraint(index_set, rule=build_constraint)


def _build_group_indicator(problem: Problem) -> Any:
    """Return the sparse N × G indicator matrix of each row's group."""
    row_count = problem.shape[0]
    group_indices = (problem.y < 0).astype(int) * problem.fit_intercept
    indptr = np.arange(row_count + 1)
    return sp.csr_array((np.ones(row_count), group_indices, indptr), shape=(row_count, len(problem.groups)))


def _add_dual(model: Model, problem: Problem, signed_rows: Any, checkpoint: Checkpoint) -> None:
    """Add eq. 15. Each α_n is divided by its upper bound, so that solvers' absolute tolerances suit any N."""
    alpha = even_alpha(problem)
    scaled_alpha = np.divide(alpha, problem.caps, out=np.zeros_like(alpha), where=problem.caps > 0).clip(0, 1)
    v = signed_rows.T @ alpha
    model.cap = pyo.Param(model.rows, initialize=dict(enumerate(problem.caps.tolist())), within=pyo.Any)
    model.share = pyo.Var(model.rows, bounds=(0, 1), initialize=dict(enumerate(scaled_alpha.tolist())))
    model.v = pyo.Var(model.columns, initialize=dict(enumerate(v.tolist())))

    variables = [*model.share.values(), *model.v.values()]
    alpha_scale = sp.diags_array(problem.caps)
    hull_matrix = sp.hstack([(alpha_scale @ signed_rows).T, -sp.eye_array(len(v))])
    if problem.constraints is not None:
        hull_matrix = sp.hstack([hull_matrix, _add_multipliers(model, problem.constraints)])
        for row in find_redundant_equalities(problem.constraints, problem.column_units).tolist():
            model.multiplier[row].fix()
        variables += [*model.multiplier.values(), *model.sign_multiplier.values()]
    model.hull = _build_constraints(model.columns, hull_matrix, variables, lambda row: (row, 0), checkpoint)
    sum_matrix = (alpha_scale @ _build_group_indicator(problem)).T
    model.mass = _build_constraints(model.groups, sum_matrix, variables, lambda row: (row, problem.mass), checkpoint)

    p = problem.p
    if p == 2:
        objective = _build_half_squared_norm(model.v)
    elif p == math.inf:
        objective = model.radius = pyo.Var(within=pyo.NonNegativeReals)
        _add_absolute_value_bounds(model, model.v, lambda _: model.radius)
    else:
        initial_bounds = np.abs(v) + np.abs(v).max()
        model.size = pyo.Var(
            model.columns, within=pyo.NonNegativeReals, initialize=dict(enumerate(initial_bounds.tolist()))
        )
        _add_absolute_value_bounds(model, model.v, model.size.__getitem__)
        objective = pyo.quicksum(model.size.values())
        if p > 1:
            # The perspective of Σ size^p. Its minimum over the radius is the p-norm, which stays well scaled
            # where Σ size^p underflows.
            radius = model.radius = pyo.Var(within=pyo.NonNegativeReals, initialize=norm(initial_bounds, p) or 1.0)
            powers = pyo.quicksum((size / radius) ** p for size in model.size.values())
            objective = radius * powers / p + radius / problem.q
    model.objective = pyo.Objective(expr=objective)


def _add_multipliers(model: Model, constraints: Constraints) -> Any:
    """Add the multipliers of the constraints, and return their columns in the equations that define v."""
    is_equality = constraints.is_equality.tolist()
    model.multiplier = pyo.Var(
        range(constraints.row_count), bounds=lambda _, k: (None if is_equality[k] else 0, None), initialize=0.0
    )
    has_lower = constraints.lower == 0
    has_upper = constraints.upper == 0
    columns = np.flatnonzero(has_lower | has_upper)
    model.sign_multiplier = pyo.Var(
        columns.tolist(),
        bounds=lambda _, i: (None if has_upper[i] else 0, None if has_lower[i] else 0),
        initialize=0.0,
    )
    return sp.hstack([constraints.matrix.T, sp.eye_array(len(has_lower), format="csc")[:, columns]])


def _restrict_weights(model: Model, constraints: Constraints, checkpoint: Checkpoint) -> None:
    for column in np.flatnonzero(constraints.lower == 0).tolist():
        model.w[column].setlb(0)
    for column in np.flatnonzero(constraints.upper == 0).tolist():
        model.w[column].setub(0)
    upper_limits = iter([0 if is_equality else None for is_equality in constraints.is_equality])
    model.restriction = _build_constraints(
        range(constraints.row_count),
        constraints.matrix,
        list(model.w.values()),
        lambda row: (0, row, next(upper_limits)),
        checkpoint,
    )


def _add_primal(model: Model, problem: Problem, signed_rows: Any, checkpoint: Checkpoint) -> None:
    """Add eq. 14. For p ≠ 2, ‖w‖_q ≤ 1 replaces the penalty, which degenerates at p = 1 and ∞ and underflows nearby."""
    p = problem.p
    row_count, column_count = problem.shape
    model.w = pyo.Var(model.columns, bounds=(-1, 1) if p == 1 else (None, None), initialize=0.0)
    model.beta = pyo.Var(model.groups, initialize=0.0)
    model.xi = pyo.Var(model.rows, within=pyo.NonNegativeReals, initialize=0.0)
    loss_variables = [*model.beta.values(), *model.xi.values()]
    score_matrix = sp.hstack([signed_rows, -_build_group_indicator(problem), sp.eye_array(row_count)])
    variables = [*model.w.values(), *loss_variables]
    model.score = _build_constraints(model.rows, score_matrix, variables, lambda row: (0, row, None), checkpoint)
    if problem.constraints is not None:
        _restrict_weights(model, problem.constraints, checkpoint)
        for row in find_redundant_equalities(problem.constraints, problem.column_units).tolist():
            model.restriction[row].deactivate()

    objective = _build_linear_expression(
        np.concatenate([np.full(len(problem.groups), -problem.mass), problem.caps]), loss_variables
    )
    if p == 2:
        objective = objective + _build_half_squared_norm(model.w)
    elif p > 1:
        model.size = pyo.Var(model.columns, bounds=(0, 1), initialize=0.5 * column_count ** (-1 / problem.q))
        _add_absolute_value_bounds(model, model.w, model.size.__getitem__)
        powers = (size if p == math.inf else size**problem.q for size in model.size.values())
        model.ball = pyo.Constraint(expr=pyo.quicksum(powers) <= 1)
    model.objective = pyo.Objective(expr=objective)


def _build_half_squared_norm(vector: Any) -> Any:
    return pyo.quicksum(0.5 * entry**2 for entry in vector.values())


def _add_absolute_value_bounds(model: Model, vector: Any, get_bound: Callable[[int], Any]) -> None:
    """Add the constraints |vector[i]| ≤ get_bound(i)."""
    model.above = pyo.Constraint(model.columns, rule=lambda _, i: (None, vector[i] - get_bound(i), 0))
    model.below = pyo.Constraint(model.columns, rule=lambda _, i: (0, vector[i] + get_bound(i), None))
