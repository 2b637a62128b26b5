"""The parameters of a regression."""

from dataclasses import dataclass
from typing import Any

from pnsvm.core.constraints import Constraints
from pnsvm.core.kernels.kernel import Kernel, check_kernel_settings
from pnsvm.core.validation import is_number, validate_flag, validate_p, validate_positive
from pnsvm.errors import InputError
from pnsvm.solver.options import FitSettings

DEFAULT_NU = 0.8  # close to the absolute error, which is ν = 1, and with fewer support vectors


@dataclass(frozen=True)
class RegressionOptions:
    p: float
    nu: float
    C: Any
    fit_intercept: bool
    settings: FitSettings
    constraints: Constraints | None
    kernel: Kernel | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "p", validate_p(self.p))
        if not (is_number(self.nu) and 0 < self.nu <= 1):
            raise InputError(f"For regression, `nu` must be a number above 0 and at most 1; got {self.nu!r}.")
        if not self.has_auto_c:
            validate_positive("C", self.C)
        validate_flag("fit_intercept", self.fit_intercept)
        check_kernel_settings(self.kernel, self.p, self.constraints is not None)

    @property
    def has_auto_c(self) -> bool:
        return isinstance(self.C, str) and self.C == "auto"
