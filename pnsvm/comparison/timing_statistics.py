"""Aggregates of run times. All functions take attempted runs only, that is, no skipped ones."""

import math
from typing import Any, NamedTuple

import numpy as np

from pnsvm.comparison.formatting import format_backend
from pnsvm.comparison.planning import DEFAULT_TIME_LIMIT
from pnsvm.comparison.records import TASK_FIELDS, RunRecord, group_by

SHIFT_SECONDS = 0.01  # of the geometric mean, so that differences between very short times have little weight
PHASES = ("build", "handover", "solve", "certify")
# For each field that a performance profile can use: its label, and the least value that can be told from zero.
PROFILE_METRICS = {
    "seconds": ("time", 1e-6),
    "solve_seconds": ("solver time", 1e-6),
    "cpu_seconds": ("CPU time", 1e-6),
    "iterations": ("iteration count", 1.0),
    "peak_memory_mb": ("peak memory", 1.0),
}


class BackendSummary(NamedTuple):
    """One backend at one p and tolerance."""

    label: str
    run_count: int
    certified_count: int
    seconds: float
    solver_seconds: float
    ratio: float | None  # to the best backend, over the tasks that both attempted
    paired_count: int


def compute_mean_seconds(records: list[RunRecord], field: str = "seconds") -> float:
    """Return the shifted geometric mean of `field`, with each failure charged its time limit."""
    seconds = [
        (getattr(record, field) or 0.0) if record.is_certified else (record.time_limit or DEFAULT_TIME_LIMIT)
        for record in records
    ]
    return float(np.exp(np.log(np.add(seconds, SHIFT_SECONDS)).mean()) - SHIFT_SECONDS)


def compute_time_ratio(records: list[RunRecord], reference: list[RunRecord]) -> tuple[float | None, int]:
    """Return the ratio of two backends' mean times over the tasks that both attempted, and the number of those."""
    reference_by_task = {record.task: record for record in reference}
    paired = [record for record in records if record.task in reference_by_task]
    if not paired:
        return None, 0
    paired_reference = [reference_by_task[record.task] for record in paired]
    return compute_mean_seconds(paired) / compute_mean_seconds(paired_reference), len(paired)


def rank_backends(records: list[RunRecord]) -> dict[tuple[float, float], list[BackendSummary]]:
    """For each (p, tol), summarize the backends: most certified runs first, then the least time."""
    rankings = {}
    for setting, setting_records in group_by_p_and_tol(records).items():
        groups = sorted(
            group_by(setting_records, format_backend).values(),
            key=lambda group: (-_count_certified(group), compute_mean_seconds(group)),
        )
        rankings[setting] = [
            BackendSummary(
                format_backend(group[0]),
                len(group),
                _count_certified(group),
                compute_mean_seconds(group),
                compute_mean_seconds(group, "solve_seconds"),
                *compute_time_ratio(group, groups[0]),
            )
            for group in groups
        ]
    return rankings


def group_by_p_and_tol(records: list[RunRecord]) -> dict[tuple[float, float], list[RunRecord]]:
    ordered = sorted(records, key=lambda record: (-record.tol, record.p))
    return group_by(ordered, lambda record: (record.p, record.tol))


def _count_certified(records: list[RunRecord]) -> int:
    return sum(record.is_certified for record in records)


class PhaseMeans(NamedTuple):
    p: float
    label: str
    certified_count: int
    seconds: list[float] | None  # one mean per phase; None unless every common problem was certified


def compute_phase_means(records: list[RunRecord]) -> tuple[list[PhaseMeans], list[RunRecord]]:
    """Average each (p, backend) over the same problems: those that some backend certified at every p.

    `records` must have one tolerance. Also returns one record for each of these common problems.
    """
    certified = [record for record in records if record.is_certified]
    all_ps = {record.p for record in certified}
    common = {
        key: group[0]
        for key, group in group_by(certified, _get_task_without_p).items()
        if {record.p for record in group} == all_ps
    }
    means = []
    for (p, label), group in sorted(group_by(records, lambda record: (record.p, format_backend(record))).items()):
        rows = [
            [getattr(record, f"{phase}_seconds") or 0.0 for phase in PHASES]
            for record in group
            if record.is_certified and _get_task_without_p(record) in common
        ]
        is_complete = 0 < len(rows) == len(common)
        means.append(PhaseMeans(p, label, len(rows), np.mean(rows, axis=0).tolist() if is_complete else None))
    return means, list(common.values())


def _get_task_without_p(record: RunRecord) -> tuple[Any, ...]:
    return tuple(getattr(record, name) for name in TASK_FIELDS if name != "p")


def compute_profile_ratios(records: list[RunRecord], metric: str) -> dict[str, list[float]]:
    """For each backend, the sorted ratios of `metric` to its task's best value, over the certified runs."""
    resolution = PROFILE_METRICS[metric][1]
    ratios: dict[str, list[float]] = {format_backend(record): [] for record in records}
    measured = [record for record in records if record.is_certified and getattr(record, metric) is not None]
    for group in group_by(measured, lambda record: record.task).values():
        values = {format_backend(record): max(getattr(record, metric), resolution) for record in group}
        for label, value in values.items():
            ratios[label].append(value / min(values.values()))
    return {label: sorted(values) for label, values in ratios.items()}


class GrowthCurve(NamedTuple):
    """One backend's time as a function of one dimension of a family of generated data sets."""

    family: str
    dimension: str  # "rows" or "columns"
    label: str
    p: float
    sizes: list[int]
    seconds: list[float]

    @property
    def exponent(self) -> float:
        return float(np.polyfit(np.log(self.sizes), np.log(self.seconds), 1)[0])


def compute_growth_curves(records: list[RunRecord]) -> list[GrowthCurve]:
    """Fix the other dimension at its largest value, and the tolerance at its smallest."""
    min_tol = min((record.tol for record in records), default=math.inf)
    generated = [record for record in records if record.family and record.tol == min_tol]
    curves = []
    for family, family_records in group_by(generated, lambda record: record.family).items():
        for dimension, fixed_dimension in (("rows", "columns"), ("columns", "rows")):
            fixed_size = max(getattr(record, fixed_dimension) for record in family_records)
            selected = [record for record in family_records if getattr(record, fixed_dimension) == fixed_size]
            for (label, p), group in group_by(selected, lambda record: (format_backend(record), record.p)).items():
                seconds = _compute_seconds_by_size(group, dimension)
                if len(seconds) > 1:
                    curves.append(GrowthCurve(family, dimension, label, p, [*seconds], [*seconds.values()]))
    return curves


def _compute_seconds_by_size(records: list[RunRecord], dimension: str) -> dict[int, float]:
    """Take the median over ν, at the sizes where every ν was certified."""
    return {
        size: float(np.median([record.seconds or 0.0 for record in group]))
        for size, group in sorted(group_by(records, lambda record: getattr(record, dimension)).items())
        if _count_certified(group) == len(group)
    }
