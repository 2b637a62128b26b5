"""Expanding data × ν × p × tolerances × backends into validated runs."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np

from pnsvm.backends.registry import BUNDLED, RULES, find_backend, format_error, list_backends
from pnsvm.backends.selection import NO_CONSTRAINTS_REASON, choose_backend, get_unsupported_reason
from pnsvm.comparison.code_hash import compute_code_hash
from pnsvm.comparison.datasets import BenchmarkData, format_labels
from pnsvm.comparison.environment import describe_machine, describe_versions
from pnsvm.comparison.records import RunRecord, serialize_options
from pnsvm.core.arrays import Array
from pnsvm.core.problem import Problem
from pnsvm.core.validation import validate_array, validate_flag, validate_p, validate_positive
from pnsvm.errors import BackendError, InputError
from pnsvm.io.scaling import SCALINGS
from pnsvm.memory import get_memory_status
from pnsvm.solver.nu_selection import estimate_kernel_nu, estimate_nonempty_nu_range, require_any_margin
from pnsvm.solver.options import compute_deadline

type ProgressCallback = Callable[[str], None]

DEFAULT_PS = (1, 1.5, 2, 3, math.inf)
DEFAULT_TIME_LIMIT = 60.0
DATA_COPY_COUNT = 3  # the pickle, the worker's array, and a solver's working copy
AUTO_NU_DIGITS = 3  # after the leading digit of the width of the range of ν


@dataclass(frozen=True)
class BackendConfig:
    """A backend with its options. `name` is what the tables show."""

    name: str
    backend: str
    options: dict[str, Any]
    reduce: bool
    versions: str
    code_hash: str


@dataclass(frozen=True)
class BenchmarkOptions:
    """The options that all runs of a comparison have in common. `compare` documents them."""

    fit_intercept: bool = True
    time_limit: float = DEFAULT_TIME_LIMIT
    repeats: int | None = None
    threads: int = 1
    held_out: bool = True
    memory_limit_mb: float | None = None
    trace: bool = False
    cv: int | None = None
    cv_repeats: int = 1

    def __post_init__(self) -> None:
        validate_positive("time_limit", self.time_limit)
        validate_flag("held_out", self.held_out)
        _validate_count("threads", self.threads)
        _validate_count("cv_repeats", self.cv_repeats)
        if self.memory_limit_mb is not None:
            validate_positive("memory_limit_mb", self.memory_limit_mb)
        if self.repeats is not None:
            _validate_count("repeats", self.repeats)
        if self.cv is not None:
            _validate_count("cv", self.cv, minimum=2)
        elif self.cv_repeats > 1:
            raise InputError(f"cv_repeats={self.cv_repeats} requires `cv`, the number of folds.")


def _validate_count(name: str, count: object, minimum: int = 1) -> None:
    if type(count) is not int or count < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}; got {count!r}.")


@dataclass(frozen=True)
class Run:
    record: RunRecord  # the fields that are known before the run
    config: BackendConfig
    options: BenchmarkOptions


def create_problem(data: BenchmarkData, options: BenchmarkOptions, p: float = 2, nu: Any = "hard") -> Problem:
    """Construct the problem of a task, or of one split of it. All problems on the user's data come from here."""
    return Problem(data.X, data.y, p, nu, options.fit_intercept, None, data.constraints, kernel=data.kernel or "linear")


def select_auto_nu(problem: Problem) -> float:
    """Return the automatic ν, rounded so that run keys do not depend on a machine's rounding errors."""
    if problem.kernel is not None:
        return min(float(f"{estimate_kernel_nu(problem):.{AUTO_NU_DIGITS}g}"), problem.nu_max)
    estimate = estimate_nonempty_nu_range(problem)
    digit_count = AUTO_NU_DIGITS - math.floor(math.log10(estimate.high[0] - estimate.low[0]))
    return round(float(estimate.select_nu()[0]), digit_count)


def resolve_backends(
    names: Sequence[str] | None, reduce: bool, progress: ProgressCallback | None = None
) -> list[BackendConfig]:
    """Return a configuration for each of `names`, or with None for each backend that can be selected."""
    configs = []
    for name in [backend.name for backend in list_backends()] if names is None else dict.fromkeys(names):
        try:
            if name not in RULES:
                find_backend(name)
            configs.append(BackendConfig(name, name, {}, reduce, describe_versions(name), compute_code_hash(name)))
        except BackendError as error:
            if names is not None:
                raise
            if progress and name not in BUNDLED:
                progress(f"Omitting a plugin. {error}")
    return configs


def plan_runs(
    data: BenchmarkData,
    ps: Any,
    nus: Any,
    tols: Any,
    configs: Sequence[BackendConfig],
    options: BenchmarkOptions,
    keep_unsupported: bool,
) -> Iterator[Run]:
    """Yield every run on one data set. Invalid parameters raise here, before anything is timed."""
    ps = to_list("p", ps)
    if data.kernel is not None and tuple(ps) == DEFAULT_PS:
        ps = [2]
    ps = dict.fromkeys(map(validate_p, ps))
    tols = dict.fromkeys(validate_positive("tol", tol, below=1) for tol in to_list("tol", tols))
    base_problem = create_problem(data, options)
    _prepare_data(data, base_problem, options)
    is_auto_by_nu = {_resolve_nu(base_problem, nu, options.time_limit): nu == "auto" for nu in to_list("nu", nus)}
    machine = describe_machine()
    for nu, p, tol, config in product(is_auto_by_nu, ps, tols, configs):
        problem = base_problem.replace(p=p, nu=nu)
        record = RunRecord(
            key="",
            data=data.name,
            family=data.family,
            data_hash=data.digest,
            rows=problem.shape[0],
            columns=data.X.shape[1],
            backend=config.name,
            program=problem.program,
            p=p,
            nu=nu,
            tol=tol,
            reduce=config.reduce,
            auto=choose_backend(problem).backend == config.name,
            threads=options.threads,
            fit_intercept=options.fit_intercept,
            time_limit=options.time_limit,
            machine=machine,
            versions=config.versions,
            options=serialize_options(config.options),
            code_hash=config.code_hash,
            auto_nu=is_auto_by_nu[nu],
            cv=options.cv,
        )
        record.key = _compute_key(record, data, config, options)
        if reason := _get_skip_reason(config, problem):
            record.status, record.note = "skipped", reason
        if keep_unsupported or not reason or reason == NO_CONSTRAINTS_REASON:
            yield Run(record, config, options)


def to_list(name: str, values: Any) -> list[Any]:
    """Return a scalar or a non-empty sequence as a list."""
    items = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    if not items:
        raise InputError(f"{name} is an empty list. Give at least one value.")
    return items


def _compute_key(record: RunRecord, data: BenchmarkData, config: BackendConfig, options: BenchmarkOptions) -> str:
    """Hash all that determines the run's result, except the time limit: a record can be valid under several."""
    inputs = [
        record.task,
        record.auto_nu,
        data.test_digest,
        data.cv_scale,
        asdict(config),
        asdict(options) | {"time_limit": None},
    ]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def _prepare_data(data: BenchmarkData, problem: Problem, options: BenchmarkOptions) -> None:
    """Validate `data`, and convert it in place to plain arrays with labels ±1, which any worker can unpickle."""
    if isinstance(problem.X, np.memmap) and DATA_COPY_COUNT * problem.X.nbytes > get_memory_status().available:
        raise InputError("X is too large to copy into the worker process. Compare on a sample of its rows.")
    if data.cv_scale not in SCALINGS:
        raise InputError(f"cv_scale must be one of {', '.join(SCALINGS)}; got {data.cv_scale!r}.")
    min_class_size = np.unique(problem.y, return_counts=True)[1].min()
    if options.cv and options.cv > min_class_size:
        raise InputError(f"`cv={options.cv}` exceeds the {min_class_size} row(s) of the smaller class. Reduce it.")
    if (data.X_test is None) != (data.y_test is None):
        raise InputError("X_test and y_test must be given together.")
    if data.X_test is not None:
        data.X_test, data.y_test = _validate_test_set(data, problem)
    data.X, data.y = problem.X, problem.y


def _validate_test_set(data: BenchmarkData, problem: Problem) -> tuple[Array, Any]:
    X_test = validate_array(data.X_test)
    if np.shape(data.y_test) != X_test.shape[:1] or X_test.shape[1] != problem.X.shape[1]:
        raise InputError(
            f"X_test must have {problem.X.shape[1]} columns, and y_test one label per row; "
            f"got the shapes {X_test.shape} and {np.shape(data.y_test)}."
        )
    if not np.isfinite(X_test.sum()):
        raise InputError("X_test contains NaN or infinity. Impute those values or remove their rows.")
    labels, classes = format_labels(data.y_test), format_labels(problem.classes)
    if unknown_labels := sorted(set(labels) - set(classes)):
        raise InputError(f"The test label {unknown_labels[0]!r} is not a training class: {' or '.join(classes)}.")
    return X_test, np.where(np.array(labels) == classes[-1], problem.y.max(), problem.y.min())


def _get_skip_reason(config: BackendConfig, problem: Problem) -> str | None:
    try:
        return None if config.backend in RULES else get_unsupported_reason(find_backend(config.backend)[0], problem)
    except (Exception, SystemExit) as error:
        return f"its `declines` function raised {format_error(error)}"


def _resolve_nu(base_problem: Problem, nu: Any, time_limit: float) -> Any:
    if nu == "auto":
        return select_auto_nu(base_problem)
    problem = base_problem.replace(nu=nu)
    require_any_margin(problem, compute_deadline(time_limit))  # a zero margin is an input error, not a backend failure
    return problem.nu
