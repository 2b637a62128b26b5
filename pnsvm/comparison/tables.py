"""The contents of the tables, as plain text. The terminal, the HTML report and LaTeX each render them."""

from collections.abc import Iterable
from typing import NamedTuple

from pnsvm.comparison.accuracy_statistics import (
    CONFIDENCE,
    ErrorEstimate,
    collect_experiments,
    compute_rank_tests,
    estimate_cv_error,
)
from pnsvm.comparison.formatting import (
    REDUCED_EXPLANATION,
    REDUCED_LABEL,
    format_accuracy,
    format_backend,
    format_count,
    format_nu,
    format_optional,
    format_options,
    format_p,
    format_spread,
)
from pnsvm.comparison.records import RunRecord, group_by
from pnsvm.comparison.timing_statistics import SHIFT_SECONDS, group_by_p_and_tol, rank_backends

MAX_LISTED_VALUES = 8  # a longer list in a heading is replaced by its length

type Cells = dict[str, str]  # from column name to text


class Table(NamedTuple):
    title: str
    caption: str
    sections: list[tuple[str, list[Cells]]]  # a heading and its rows

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are not empty."""
        rows = [row for _, section_rows in self.sections for row in section_rows]
        names = dict.fromkeys(name for row in rows for name in row)
        return [name for name in names if any(row.get(name) for row in rows)]


def _format_values(values: Iterable[str], noun: str) -> str:
    distinct = list(dict.fromkeys(values))
    return ", ".join(distinct) if len(distinct) <= MAX_LISTED_VALUES else format_count(len(distinct), noun)


def describe_tasks(records: list[RunRecord], short_names: dict[str, str] | None = None) -> str:
    """List the data sets and values of ν in `records`."""
    data_names = _format_values((short_names[run.data] if short_names else run.data for run in records), "data set")
    nus = _format_values(("auto" if record.auto_nu else format_nu(record) for record in records), "value")
    return f"{data_names}; ν: {nus}"


def _describe_time_limits(records: list[RunRecord]) -> str:
    limits = sorted({record.time_limit for record in records if record.time_limit})
    if not limits:
        return "time limit not recorded"
    return f"time limit {limits[0]:.4g}{f' to {limits[-1]:.4g}' if len(limits) > 1 else ''} s"


def _describe_backends(records: list[RunRecord]) -> str:
    """Describe whether the backends received the full problem, and with which options."""
    is_reduced = any(record.reduce for record in records)
    pairs = dict.fromkeys((record.backend, format_options(record.options)) for record in records)
    sentences = [f"Options of {name}: {options}." for name, options in pairs if not name.endswith(options)]
    reduction = REDUCED_EXPLANATION if is_reduced else "Every backend received the full problem."
    return " ".join([reduction, *sentences])


def _format_interval(estimate: ErrorEstimate) -> str:
    return f"{estimate.low:.1%} to {estimate.high:.1%}"


def create_means_table(records: list[RunRecord]) -> Table:
    sections, groups = [], group_by_p_and_tol(records)
    for (p, tol), summaries in rank_backends(records).items():
        group = groups[p, tol]
        task_count_text = format_count(len({record.task for record in group}), "task")
        time_limits = _describe_time_limits(group)
        heading = f"p = {format_p(p)}, tol = {tol:g}, {time_limits}. {task_count_text}: {describe_tasks(group)}"
        rows = [
            {
                "backend": summary.label,
                "certified": f"{summary.certified_count} of {summary.run_count}",
                "seconds": f"{summary.seconds:.3g}",
                "solver seconds": f"{summary.solver_seconds:.3g}",
                "ratio": format_optional(summary.ratio, ",.1f"),
                "paired tasks": str(summary.paired_count),
            }
            for summary in summaries
        ]
        sections.append((heading, rows))
    caption = (
        f"Shifted geometric means (shift {SHIFT_SECONDS:g} s) over all tasks that a backend attempted. A run that was "
        "not certified is charged its time limit. The ratio is to the first backend, over the tasks that both "
        f"attempted. Solver seconds exclude the Pyomo model and the certificate. {_describe_backends(records)}"
    )
    return Table("Mean times", caption, sections)


def create_error_table(records: list[RunRecord]) -> Table:
    sections = []
    for experiment in collect_experiments(records):
        first, fastest_runs = experiment.records[0], experiment.get_fastest_runs()
        heading = f"{first.data} ({first.rows:,} x {first.columns:,}), ν = {experiment.nu_setting}, tol = {first.tol:g}"
        rows = [
            {
                "p": format_p(p),
                "error": f"{estimate.mean:.1%}",
                f"{CONFIDENCE:.0%} interval": _format_interval(estimate),
                "evaluated on": estimate.sample,
                "evaluated backend": backend_label,
                "fastest": format_backend(fastest_runs[p]),
                "seconds": format_optional(fastest_runs[p].seconds, ".3g"),
            }
            for p, (estimate, backend_label) in experiment.errors.items()
        ]
        sections.append((heading, rows))
    caption = (
        "Error on rows that were not used for training. Over folds, the interval is the corrected resampled t "
        "interval, widened to contain the Wilson interval, and ν = auto is chosen inside each fold. Over test rows, "
        "it is the Wilson interval."
    )
    return Table("Error against p", caption, sections)


def create_rank_table(records: list[RunRecord]) -> Table:
    tests = compute_rank_tests(collect_experiments(records))
    ps = sorted({p for test in tests for p in test.mean_ranks})
    sections = [
        (
            f"ν: {nu_setting}",
            [
                {"metric": test.metric, "data sets": str(test.data_count)}
                | {f"p = {format_p(p)}": format_optional(test.mean_ranks.get(p), ".2f") for p in ps}
                | {
                    "χ²": format_optional(test.statistic, ".2f"),
                    "p-value": format_optional(test.p_value, ".2g"),
                    "CD": f"{test.critical_difference:.2f}",
                }
                for test in group
            ],
        )
        for nu_setting, group in group_by(tests, lambda test: test.nu_setting).items()
    ]
    caption = (
        "Mean rank of each p (1 is best) over the data sets that have a result at every p, with Friedman's test. "
        "Time is that of the fastest certified backend. Mean ranks that differ by more than CD, Nemenyi's critical "
        f"difference, differ at the {1 - CONFIDENCE:.0%} level."
    )
    if any(record.reduce for record in records):
        caption += f" The backends include those labelled {REDUCED_LABEL}."
    return Table("Ranks across data sets", caption, sections)


def format_accuracies(record: RunRecord) -> Cells:
    cv_error = estimate_cv_error(record)
    return {
        "held out": format_accuracy(record.held_out_accuracy, record.held_out_rows),
        "CV": f"{1 - cv_error.mean:.1%}" if cv_error else "",
        "test": format_accuracy(record.test_accuracy, record.test_rows),
    }


def create_runs_table(records: list[RunRecord]) -> Table:
    """Return a table with one row per run, limited to the columns that fit the page width."""
    sections = []
    for group in group_by(records, lambda record: record.task).values():
        first = group[0]
        heading = (
            f"{first.data} ({first.rows:,} x {first.columns:,}), p = {format_p(first.p)}, ν = {format_nu(first)}, "
            f"tol = {first.tol:g}, {_describe_time_limits(group)}{'' if first.fit_intercept else ', no intercept'}"
        )
        rows = [
            {
                "backend": format_backend(record),
                "status": record.status,
                "gap": format_optional(record.gap, ".0e"),
                "seconds": format_optional(record.seconds, ".3g") + ("†" if record.timing_warning else ""),
                "spread": format_spread(record),
                "solver s": format_optional(record.solve_seconds, ".3g"),
            }
            | format_accuracies(record)
            for record in group
        ]
        sections.append((heading, rows))
    caption = (
        "Seconds are medians. The spread is the longest minus the shortest repeat, and is empty for a run timed once. "
        "† marks a wall time that disagrees with the CPU time. Held out, CV (the mean over folds) and test are "
        f"accuracies. {_describe_backends(records)}"
    )
    return Table("Every run", caption, sections)
