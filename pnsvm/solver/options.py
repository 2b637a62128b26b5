"""The options of `solve_batch`."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from pnsvm.backends.selection import Choice, choose_backend
from pnsvm.core.problem import Problem
from pnsvm.core.validation import validate_positive
from pnsvm.errors import InputError

NATIVE = "native"

# The tolerances of a classifier or regressor without `tol`.
DEFAULT_FIT_TOL = 1e-3  # a smaller gap changes almost no prediction
MAX_TINY_ENTRIES = 2_500  # on such data, the solver continues to TINY_TARGET_TOL, which costs little
TINY_TARGET_TOL = 1e-12
MAX_TINY_KERNEL_ROWS = 64
MAX_SMALL_KERNEL_ROWS = 2_000
SMALL_KERNEL_TARGET_TOL = 2e-5  # about the least that float32 kernel values reach
MAX_MEAN_WEIGHT = 10.0  # an automatic C for a kernel acts as if the mean weight of a row were between 1 and this


@dataclass(frozen=True)
class BatchOptions:
    """`tol` must be certified. Solvers aim for `target_tol`, which can be smaller.

    Without `requires_exact_c`, a C-SVM that its solver does not finish is solved at the ν reached so far.
    """

    backend: Choice
    allows_fallback: bool
    tol: float
    target_tol: float
    time_limit: float | None = None  # seconds per problem; a batch shares the sum
    backend_options: Mapping[str, Any] = field(default_factory=dict)
    reduce: bool = True
    trace: bool = False
    requires_exact_c: bool = True
    cancellation: Event | None = None
    report_gap: Callable[[float], None] | None = None  # called with the estimated gap during a kernel solve

    @property
    def allows_batch_method(self) -> bool:
        """Whether `native` is free to choose its method, and need not report iterates."""
        return self.backend.backend == NATIVE and not self.backend_options and not self.trace


@dataclass(frozen=True)
class FitSettings:
    """The solver's parameters that every estimator has, validated."""

    backend: str = "auto"
    tol: float | None = None
    time_limit: float | None = None
    options: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        validate_options(self.options, self.backend)
        validate_time_limit(self.time_limit)
        if self.tol is not None:
            validate_positive("tol", self.tol, below=1)

    def create_batch_options(self, problem: Problem, default_target_tol: float) -> BatchOptions:
        """Here "auto" starts with `native` at any size, since a fit makes many solves."""
        is_auto = self.backend == "auto"
        return BatchOptions(
            backend=Choice(NATIVE, "a fit makes many solves") if is_auto else choose_backend(problem, self.backend),
            allows_fallback=is_auto,
            tol=self.tol or DEFAULT_FIT_TOL,
            target_tol=self.tol or default_target_tol,
            time_limit=validate_time_limit(self.time_limit),
            backend_options=self.options or {},
        )


def get_kernel_target_tol(row_count: int) -> float:
    if row_count <= MAX_TINY_KERNEL_ROWS:
        return TINY_TARGET_TOL
    return SMALL_KERNEL_TARGET_TOL if row_count <= MAX_SMALL_KERNEL_ROWS else DEFAULT_FIT_TOL


def compute_weight_factor(total_weight: float, distinct_count: float) -> float:
    """Return the factor on an automatic C that protects it from weights on an unusual scale, such as a sum of 1."""
    mean_weight = total_weight / distinct_count
    return min(max(mean_weight, 1), MAX_MEAN_WEIGHT) / mean_weight


def validate_options(options: Mapping[str, Any] | None, backend: str) -> dict[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"options must be a dictionary, not {options!r}.")
    if options and backend == "auto":
        raise InputError('options belong to one backend, and backend="auto" may pick any. Name the backend too.')
    return dict(options or {})


def validate_time_limit(time_limit: float | None) -> float | None:
    return None if time_limit in (None, math.inf) else validate_positive("time_limit", time_limit)


def compute_deadline(time_limit: float | None) -> float:
    time_limit = validate_time_limit(time_limit)
    return math.inf if time_limit is None else time.monotonic() + time_limit
