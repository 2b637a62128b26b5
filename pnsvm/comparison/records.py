"""The record of one run. Its field names are the keys of the results file."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pnsvm.text import serialize_p

# A task is a problem with a tolerance, a machine and a thread count. Runs of one task have comparable times.
TASK_FIELDS = ["data", "data_hash", "fit_intercept", "nu", "p", "tol", "machine", "threads"]

CPU_CLOCK_RESOLUTION = 0.02  # seconds; the CPU time of subprocesses is counted in scheduler ticks
MAX_CPU_TO_WALL_RATIO = 1.3  # per allowed thread; a higher ratio means that the thread limit was ignored
MAX_WALL_TO_CPU_RATIO = 2.0  # a higher ratio means that the process mostly waited, typically for a busy core


@dataclass
class RunRecord:
    """One backend on one task. The docstring of `Comparison` describes each field."""

    key: str
    data: str
    family: str  # shared by generated data sets that differ only in size
    data_hash: str
    rows: int
    columns: int
    backend: str
    program: str  # the problem class: LP, QP or NLP
    p: float
    nu: float | str
    tol: float
    reduce: bool  # whether working sets were allowed
    auto: bool  # whether backend="auto" selects this backend
    status: str = "not run"
    note: str = ""
    solver_status: str = ""
    margin: float | None = None
    upper_bound: float | None = None
    gap: float | None = None
    angle_degrees: float | None = None
    training_accuracy: float | None = None
    held_out_accuracy: float | None = None
    seconds: float | None = None
    seconds_spread: float | None = None
    repeats: int = 0
    build_seconds: float | None = None
    handover_seconds: float | None = None  # for transferring the Pyomo model to the solver
    solve_seconds: float | None = None
    certify_seconds: float | None = None
    cpu_seconds: float | None = None
    peak_memory_mb: float | None = None
    iterations: int | None = None
    solved_rows: int | None = None  # of the largest subproblem
    solved_columns: int | None = None
    threads: int = 1
    fit_intercept: bool = True
    # Added in format version 2.
    time_limit: float | None = None
    machine: str = ""
    versions: str = ""
    range_seconds: float | None = None  # for computing the valid range of ν
    trace: list[tuple[float, float]] | None = field(default=None, repr=False)  # (seconds, gap) pairs
    w: list[float] | None = field(default=None, repr=False)
    # Added in format version 3.
    options: dict[str, Any] | None = None
    code_hash: str = ""
    auto_nu: bool = False
    held_out_rows: int | None = None
    test_accuracy: float | None = None
    test_rows: int | None = None
    cv: int | None = None
    fold_accuracies: list[float] | None = None
    fold_nus: list[float | str] | None = None

    @property
    def task(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in TASK_FIELDS)

    @property
    def problem(self) -> tuple[Any, ...]:
        """The task without its tolerance."""
        return tuple(getattr(self, name) for name in TASK_FIELDS if name != "tol")

    @property
    def identity(self) -> tuple[Any, ...]:
        """A record supersedes the earlier records with the same identity."""
        return self.task, self.backend, self.reduce

    @property
    def is_certified(self) -> bool:
        return self.status == "optimal"

    @property
    def timing_warning(self) -> str:
        """Why `seconds` is unreliable, or an empty string."""
        if not self.seconds or self.cpu_seconds is None:
            return ""
        if self.cpu_seconds > MAX_CPU_TO_WALL_RATIO * self.threads * self.seconds + CPU_CLOCK_RESOLUTION:
            core_count = self.cpu_seconds / self.seconds
            return f"The solver used {core_count:.1f} cores with threads={self.threads}, so its time is too low."
        if self.seconds > MAX_WALL_TO_CPU_RATIO * self.cpu_seconds + CPU_CLOCK_RESOLUTION:
            return (
                f"The wall time, {self.seconds:.2g} s, is far above the CPU time, {self.cpu_seconds:.2g} s: "
                "the machine was busy, or the solver waited."
            )
        return ""

    def add_note(self, text: str) -> None:
        self.note = f"{self.note} {text}".strip()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as strict JSON values: p = ∞ becomes "inf", and other non-finite numbers None."""
        values = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in vars(self).items()
        }
        return values | {"p": serialize_p(self.p)}


def group_by[Item, Key](items: Iterable[Item], get_key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group `items`, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[get_key(item)].append(item)
    return dict(groups)


def select_attempted(records: Iterable[RunRecord]) -> list[RunRecord]:
    return [record for record in records if record.status != "skipped"]


def select_latest(records: Iterable[RunRecord]) -> list[RunRecord]:
    """Drop each record that a later record of the same task and backend supersedes."""
    return list({record.identity: record for record in records}.values())


def serialize_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with the values that strict JSON lacks, such as inf and dates, converted to strings."""
    serialized: dict[str, Any] = json.loads(json.dumps(options, default=str), parse_constant=str)
    return serialized
