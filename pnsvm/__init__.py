"""The ν-SVM in any p-norm, with pluggable solvers and certified answers.

Public names are imported on first use, so that `import pnsvm` loads no solver and starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pnsvm.backends.protocol import Backend as Backend
    from pnsvm.backends.protocol import Candidate as Candidate
    from pnsvm.backends.protocol import Settings as Settings
    from pnsvm.backends.protocol import hookimpl as hookimpl
    from pnsvm.backends.registry import list_backends as list_backends
    from pnsvm.backends.registry import register_backend as register_backend
    from pnsvm.backends.selection import choose_backend as choose_backend
    from pnsvm.comparison.compare import compare as compare
    from pnsvm.comparison.results import Comparison as Comparison
    from pnsvm.comparison.suite import run_suite as run_suite
    from pnsvm.core.problem import Problem as Problem
    from pnsvm.core.solution import Stage as Stage
    from pnsvm.core.solution import Stop as Stop
    from pnsvm.errors import BackendError as BackendError
    from pnsvm.errors import InputError as InputError
    from pnsvm.errors import PnsvmError as PnsvmError
    from pnsvm.errors import UnfitError as UnfitError
    from pnsvm.errors import ZeroMarginError as ZeroMarginError
    from pnsvm.estimators.classifier import NuSVMClassifier as NuSVMClassifier
    from pnsvm.estimators.classifier_cv import NuSVMClassifierCV as NuSVMClassifierCV
    from pnsvm.estimators.model import Model as Model
    from pnsvm.estimators.model_file import load_model as load_model
    from pnsvm.estimators.model_file import save_model as save_model
    from pnsvm.estimators.one_class import OneClassNuSVM as OneClassNuSVM
    from pnsvm.estimators.one_class_model import OneClassModel as OneClassModel
    from pnsvm.estimators.regression_model import RegressionModel as RegressionModel
    from pnsvm.estimators.regressor import NuSVMRegressor as NuSVMRegressor
    from pnsvm.estimators.selection_record import SelectionRecord as SelectionRecord
    from pnsvm.estimators.training import fit_model as fit_model
    from pnsvm.formulation.builder import build_model as build_model
    from pnsvm.formulation.export import export_model as export_model
    from pnsvm.geometry.path_plot import plot_path as plot_path
    from pnsvm.io.dataset import Dataset as Dataset
    from pnsvm.io.reading import read_data as read_data
    from pnsvm.solver.nu_range import nu_range as nu_range
    from pnsvm.solver.nu_selection import choose_nu as choose_nu
    from pnsvm.solver.path import nu_path as nu_path
    from pnsvm.solver.result import NotCertifiedError as NotCertifiedError
    from pnsvm.solver.result import Result as Result
    from pnsvm.solver.solve import solve as solve
    from pnsvm.solver.solve import solve_c_svm as solve_c_svm

_EXPORTS = {
    "backends.protocol": "Backend Candidate Settings hookimpl",
    "backends.registry": "list_backends register_backend",
    "backends.selection": "choose_backend",
    "comparison.compare": "compare",
    "comparison.results": "Comparison",
    "comparison.suite": "run_suite",
    "core.problem": "Problem",
    "core.solution": "Stage Stop",
    "errors": "BackendError InputError PnsvmError UnfitError ZeroMarginError",
    "estimators.classifier": "NuSVMClassifier",
    "estimators.classifier_cv": "NuSVMClassifierCV",
    "estimators.model": "Model",
    "estimators.model_file": "load_model save_model",
    "estimators.one_class": "OneClassNuSVM",
    "estimators.one_class_model": "OneClassModel",
    "estimators.regression_model": "RegressionModel",
    "estimators.regressor": "NuSVMRegressor",
    "estimators.selection_record": "SelectionRecord",
    "estimators.training": "fit_model",
    "formulation.builder": "build_model",
    "formulation.export": "export_model",
    "geometry.path_plot": "plot_path",
    "io.dataset": "Dataset",
    "io.reading": "read_data",
    "solver.nu_range": "nu_range",
    "solver.nu_selection": "choose_nu",
    "solver.path": "nu_path",
    "solver.result": "NotCertifiedError Result",
    "solver.solve": "solve solve_c_svm",
}
_MODULE_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:  # type checkers cannot read a computed list, and take the names from the imports above
    __all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pnsvm")
    if name in ("kit", "geometry", "studies", "testing"):
        return import_module(f"pnsvm.{name}")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'pnsvm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"pnsvm.{_MODULE_BY_NAME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_MODULE_BY_NAME)
