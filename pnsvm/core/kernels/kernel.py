"""A kernel function and its parameters."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.validation import is_number, validate_positive
from pnsvm.errors import InputError

TABULAR_KERNEL_NAMES = ("linear", "rbf", "poly")
KERNEL_NAMES = (*TABULAR_KERNEL_NAMES, "precomputed")
DEFAULT_CACHE_SIZE = 512.0  # in MB
MAX_DEGREE = 100  # a higher power overflows on almost any data
NYSTROEM_HINT = "Omit `kernel`, and use sklearn.kernel_approximation.Nystroem to compute features instead."


@dataclass(frozen=True)
class Kernel:
    """scikit-learn's exp(-gamma ‖x - z‖²) or (gamma x'z + coef0)^degree, or values that the user supplies.

    `gamma` can be "scale" or "auto" until `resolve_gamma` has seen the data. `cache_size` limits the megabytes of
    kernel values that a solver stores.
    """

    name: str
    gamma: Any = "scale"
    degree: int = 3
    coef0: float = 0.0
    cache_size: float = DEFAULT_CACHE_SIZE

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name in KERNEL_NAMES):
            raise InputError(f"`kernel` must be one of {', '.join(KERNEL_NAMES)}; got {self.name!r}.")
        is_rule = isinstance(self.gamma, str) and self.gamma in ("scale", "auto")
        if not (is_rule or (is_number(self.gamma) and 0 < self.gamma < math.inf)):
            raise InputError(f'`gamma` must be a positive number, "scale" or "auto"; got {self.gamma!r}.')
        if not (isinstance(self.degree, Integral) and 1 <= self.degree <= MAX_DEGREE):
            raise InputError(f"`degree` must be an integer from 1 to {MAX_DEGREE}; got {self.degree!r}.")
        if not (is_number(self.coef0) and math.isfinite(self.coef0)):
            raise InputError(f"`coef0` must be a finite number; got {self.coef0!r}.")
        if self.name == "poly" and self.coef0 < 0:
            raise InputError(
                f"With `coef0={self.coef0:g}` the poly kernel is not positive semidefinite, so the problem is not "
                "convex and has no certificate. Use a `coef0` of at least 0."
            )
        validate_positive("cache_size", self.cache_size)

    @property
    def is_precomputed(self) -> bool:
        return self.name == "precomputed"

    @property
    def cache_bytes(self) -> int:
        return int(self.cache_size * 2**20)

    def resolve_gamma(self, X: Array, weights: Floats | None) -> Kernel:
        """Return the kernel with a numeric gamma. "scale" is 1 / (columns · the weighted variance of all entries)."""
        gamma = self.gamma
        if self.is_precomputed or gamma == "auto":
            gamma = 1 / X.shape[1]
        elif gamma == "scale":
            variance = _compute_entry_variance(X, weights)
            gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
        return Kernel(self.name, float(gamma), int(self.degree), float(self.coef0), float(self.cache_size))


def parse_kernel(
    kernel: Any, gamma: Any = "scale", degree: Any = 3, coef0: Any = 0.0, cache_size: Any = DEFAULT_CACHE_SIZE
) -> Kernel | None:
    """Validate the parameters. The linear kernel is None, since linear problems need no kernel operator."""
    parsed = kernel if isinstance(kernel, Kernel) else Kernel(kernel, gamma, degree, coef0, cache_size)
    return None if parsed.name == "linear" else parsed


def parse_tabular_kernel(
    name: str, gamma: Any, degree: Any, coef0: Any, cache_size: Any = DEFAULT_CACHE_SIZE
) -> Kernel | None:
    """Validate the parameters for tabular data. Reject a non-default one that the kernel `name` does not use."""
    if name not in TABULAR_KERNEL_NAMES:
        hint = " Pass a precomputed kernel to an estimator or a Problem." if name == "precomputed" else ""
        raise InputError(f"`kernel` must be one of {', '.join(TABULAR_KERNEL_NAMES)}; got {name!r}.{hint}")
    kernel = Kernel(name, gamma, degree, coef0, cache_size)
    defaults = vars(Kernel(name))
    unused = {"linear": ("gamma", "degree", "coef0", "cache_size"), "rbf": ("degree", "coef0"), "poly": ()}[name]
    if given := [f"`{parameter}`" for parameter in unused if getattr(kernel, parameter) != defaults[parameter]]:
        raise InputError(f"The {name} kernel does not take {' or '.join(given)}. Omit that, or set `kernel`.")
    return parse_kernel(kernel)


def check_kernel_settings(kernel: Kernel | None, p: float, has_constraints: bool) -> None:
    if kernel is not None and p != 2:
        raise InputError(
            f"A kernel needs p=2, not p={p:g}: its inner products determine only the 2-norm. {NYSTROEM_HINT}"
        )
    if kernel is not None and has_constraints:
        raise InputError(f"A kernel has no weight per column, so it takes no constraints. {NYSTROEM_HINT}")


def _compute_entry_variance(X: Array, weights: Floats | None) -> float:
    if not sp.issparse(X):
        deviations = X - np.average(X.mean(axis=1, dtype=np.float64), weights=weights)
        return float(np.average(np.vecdot(deviations, deviations), weights=weights) / X.shape[1])
    matrix = InMemoryMatrix(X)
    row_weights = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    return float(matrix.compute_column_squares(row_weights).mean() - matrix.rmatvec(row_weights).mean() ** 2)
