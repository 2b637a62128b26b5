"""The parameters of a fit."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from pnsvm.core.validation import validate_flag, validate_nu, validate_p, validate_positive
from pnsvm.errors import InputError
from pnsvm.solver.options import FitSettings

MULTI_CLASS_VALUES = ("auto", "ovo", "ovr")


@dataclass(frozen=True)
class FitOptions:
    """The estimators' parameters, validated, followed by those that model selection and `fit_model` set."""

    p: float = 2
    nu: Any = "auto"
    C: float | None = None
    fit_intercept: bool = True
    multi_class: str = "auto"
    settings: FitSettings = field(default_factory=FitSettings)
    probability: bool = False
    class_weight_exponent: float = 0.0  # each hyperplane's smaller side is weighted by (the sides' ratio) ** this
    range_fraction: float | None = None  # the position of each ν in its range; None for the rule of `choose_nu`
    excludes_outliers: bool = False  # whether rows with an extreme cell get weight zero
    reports_nu_range: bool = False  # estimate the range even if ν is given

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", validate_p(self.p))
        validate_flag("fit_intercept", self.fit_intercept)
        validate_flag("probability", self.probability)
        if not (isinstance(self.multi_class, str) and self.multi_class in MULTI_CLASS_VALUES):
            raise InputError(f'`multi_class` must be "auto", "ovo" or "ovr", not {self.multi_class!r}.')
        is_nu_given = not (isinstance(self.nu, str) and self.nu == "auto")
        if is_nu_given:
            validate_nu(self.nu, math.inf)
        if self.C is not None:
            validate_positive("C", self.C)
            if is_nu_given:
                raise InputError(f"`C` is an alternative to `nu`, but both are given: C={self.C}, nu={self.nu}.")
            if self.p != 2:
                raise InputError(f"`C` is defined for p=2 only, not for p={self.p:g}. Set `nu` instead.")

    def replace_tol(self, tol: float | None) -> FitOptions:
        return replace(self, settings=replace(self.settings, tol=tol))

    @property
    def has_auto_nu(self) -> bool:
        return self.C is None and isinstance(self.nu, str) and self.nu == "auto"
