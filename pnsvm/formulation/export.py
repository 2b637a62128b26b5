"""Exports the Pyomo model as an LP, MPS or NL file."""

from pathlib import Path
from typing import Any

from pnsvm.core.problem import Problem
from pnsvm.errors import InputError
from pnsvm.files import PathLike, replace_atomically
from pnsvm.formulation.guard import using_pyomo

PROGRAMS_BY_FORMAT = {"lp": ("LP", "QP"), "mps": ("LP", "QP"), "nl": ("LP", "QP", "NLP")}


def _get_export_format(path: PathLike, program: str) -> str:
    """Return the format for the suffix of `path`. Raise InputError if it is unknown or does not support `program`."""
    file_format = Path(path).suffix.lower().lstrip(".")
    if file_format not in PROGRAMS_BY_FORMAT:
        raise InputError(f"Cannot infer a format from the file name {path}. Use the suffix .lp, .mps or .nl.")
    if program not in PROGRAMS_BY_FORMAT[file_format]:
        raise InputError(
            f"The {file_format.upper()} format supports only p = 1, 2 and inf. For other p, write a .nl file."
        )
    return file_format


def export_model(problem: Any, path: PathLike, form: str | None = None) -> None:
    """Write the model of `build_model` as an LP, MPS or NL file.

    Parameters
    ----------
    problem : Problem or pyomo.environ.ConcreteModel
        The problem to write, or a model from `build_model`, which you may have extended.
    path : str or path-like
        The suffix selects the format. ".lp" and ".mps" support p = 1, 2 and ∞ and keep the component names; ".nl"
        supports any p and omits the names. An existing file is replaced atomically.
    form : {"dual", "primal"}, optional
        For a problem: eq. 15, the default, or eq. 14. HiGHS's active-set QP solver can cycle on the dual
        at p = 2, so use the primal with it.

    Raises
    ------
    InputError
        If the suffix or `form` is unknown, the format does not support p, or the file cannot be written.
    BackendError
        If the model would have more than 20 million terms.

    Examples
    --------
    >>> import pnsvm
    >>> pnsvm.export_model(pnsvm.Problem([[3, 4], [0, 0]], [1, 0], p=1), "model.mps")
    """
    from pnsvm.formulation.builder import build_model

    if isinstance(problem, Problem):
        file_format = _get_export_format(path, problem.program)
        model = build_model(problem, "dual" if form is None else form)
    elif form is None and hasattr(problem, "component_data_objects"):
        file_format = _get_export_format(path, _classify_program(problem))
        model = problem
    else:
        raise InputError("problem must be a Problem or a Pyomo model, and form must be None for a Pyomo model.")
    options = {} if file_format == "nl" else {"symbolic_solver_labels": True}  # for NL, names would be extra files
    if file_format == "mps":  # GLPK rejects an OBJSENSE section, and without one every solver minimizes
        options["skip_objective_sense"] = all(
            objective.is_minimizing() for objective in _get_active_components(model, "Objective")
        )
    with replace_atomically(path) as temporary_path, using_pyomo():
        model.write(str(temporary_path), format=file_format, io_options=options)


def _get_active_components(model: Any, component_type: str) -> list[Any]:
    import pyomo.environ as pyo

    return list(model.component_data_objects(getattr(pyo, component_type), active=True))


def _classify_program(model: Any) -> str:
    """Return "QP" if no objective or constraint has a degree above 2, and "NLP" otherwise."""
    expressions = [objective.expr for objective in _get_active_components(model, "Objective")]
    expressions += [constraint.body for constraint in _get_active_components(model, "Constraint")]
    return "QP" if all(expression.polynomial_degree() in (0, 1, 2) for expression in expressions) else "NLP"
