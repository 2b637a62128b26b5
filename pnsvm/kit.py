"""Tools for backend plugins: the model in standard and conic form, and the functions that compute a certificate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pnsvm.core.certificate import even_alpha, make_feasible, margin_of, overlaps, relative_gap
from pnsvm.core.norms import link, norm, unit
from pnsvm.errors import OutOfTime
from pnsvm.formulation.guard import using_pyomo

if TYPE_CHECKING:
    from pnsvm.formulation.conic_form import ConicForm
    from pnsvm.formulation.formulation import Formulation
    from pnsvm.formulation.standard_form import StandardForm

__all__ = [
    "ConicForm",
    "Formulation",
    "OutOfTime",
    "StandardForm",
    "even_alpha",
    "link",
    "make_feasible",
    "margin_of",
    "norm",
    "overlaps",
    "relative_gap",
    "unit",
    "using_pyomo",
]

# Importing Pyomo takes longer than most solves, so the classes that need it are imported on first access.
_LAZY_MODULE_BY_NAME = {"ConicForm": "conic_form", "Formulation": "formulation", "StandardForm": "standard_form"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULE_BY_NAME:
        raise AttributeError(f"module 'pnsvm.kit' has no attribute {name!r}")
    return getattr(import_module(f"pnsvm.formulation.{_LAZY_MODULE_BY_NAME[name]}"), name)
