"""The figures of the report. All functions take attempted runs only, that is, no skipped ones."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, ScalarFormatter

from pnsvm.comparison.accuracy_statistics import CONFIDENCE, Experiment
from pnsvm.comparison.formatting import format_backend, format_count, format_nu, format_p
from pnsvm.comparison.records import RunRecord, group_by
from pnsvm.comparison.tables import describe_tasks
from pnsvm.comparison.timing_statistics import (
    PHASES,
    PROFILE_METRICS,
    GrowthCurve,
    compute_phase_means,
    compute_profile_ratios,
    group_by_p_and_tol,
)
from pnsvm.text import escape_plot_label

PHASE_STYLES = (("#4c78a8", ""), ("#9ecae9", "////"), ("#f58518", ""), ("#a6d99b", "xxxx"))  # (color, hatch)
# These cycles have coprime lengths, so that series also differ when printed in grayscale.
COLOR_COUNT, MARKERS, LINE_STYLES = 10, "os^DvP*<>ph", ("-", "--", ":")
PANEL_WIDTH, PANEL_HEIGHT, MAX_PANEL_COLUMNS = 3.2, 2.7, 3  # inches, inches, count
MAX_NAME_LENGTH = 26  # characters that fit in the width of a panel
MAX_CAPTION_LENGTH = 72  # characters that fit in the width of a single chart
MIN_PROFILE_RATIO = 10  # the right end of the axis, so that a near tie looks like one

type Styles = dict[str, dict[str, Any]]


def _create_styles(labels: Iterable[str]) -> Styles:
    return {
        label: {
            "label": _wrap_text(label, MAX_NAME_LENGTH),
            "color": f"C{index % COLOR_COUNT}",
            "marker": MARKERS[index % len(MARKERS)],
            "linestyle": LINE_STYLES[index % len(LINE_STYLES)],
            "markersize": 5,
        }
        for index, label in enumerate(dict.fromkeys(labels))
    }


def _wrap_text(text: str, width: int) -> str:
    return "\n".join(map(escape_plot_label, textwrap.wrap(text, width)))


def shorten_names(names: Iterable[str]) -> dict[str, str]:
    """Drop directories and elide the middle of long names. Names that then collide are numbered."""
    short_names = {}
    for name in names:
        short_name = name if len(name) <= MAX_NAME_LENGTH else name.rpartition("/")[2]
        if len(short_name) > MAX_NAME_LENGTH:
            half_length = MAX_NAME_LENGTH // 2 - 2
            short_name = f"{short_name[:half_length]}…{short_name[-half_length:]}"
        short_names[name] = short_name
    counts = Counter(short_names.values())
    return {
        name: short_name if counts[short_name] == 1 else f"{short_name} #{number}"
        for number, (name, short_name) in enumerate(short_names.items(), 1)
    }


def _create_panels(count: int, rows_per_panel: int = 1, sharey: bool = True) -> tuple[Figure, list[Any]]:
    """Return a figure and `count` panels. A panel is a list of `rows_per_panel` stacked axes."""
    column_count = 2 if count == 4 else min(count, MAX_PANEL_COLUMNS)
    row_count = math.ceil(count / column_count)
    size = PANEL_WIDTH * max(column_count, 2), PANEL_HEIGHT * row_count * math.sqrt(rows_per_panel) + 1
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(row_count * rows_per_panel, column_count, sharey=sharey, squeeze=False)
    panels = grid.reshape(row_count, rows_per_panel, column_count).transpose(0, 2, 1).reshape(-1, rows_per_panel)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels[count:].flat:
        axes.remove()
    return figure, panels[:count].tolist()


def _add_legend(figure: Any) -> None:
    """Add one legend for all panels, below them."""
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    column_count = round(figure.get_figwidth() / PANEL_WIDTH) + 1
    figure.legend(
        handles.values(), [*handles], loc="outside lower center", ncols=column_count, frameon=False, fontsize=9
    )


def _use_log_scale(axes: Any, axis_name: str) -> None:
    """Label multiples of 1, 2 and 5 on a short axis, and only powers of 10 on a long one, so that none overlap."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    low, high = axis.get_view_interval()
    if high < 4 * low:  # so that at least two ticks are labelled
        axes.set(**{f"{axis_name}lim": (low / 2, high * 2)})
    locator = LogLocator(subs=(1, 2, 5)) if high < 30 * low else LogLocator(numticks=6)
    axis.set(major_locator=locator, minor_formatter=NullFormatter())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def plot_phases(records: list[RunRecord]) -> Figure:
    """Plot the mean time by phase, with one panel per tolerance. All bars of a panel average the same problems."""
    groups = {tol: compute_phase_means(group) for tol, group in group_by(records, lambda record: record.tol).items()}
    names = shorten_names(record.data for record in records)
    heights = [1.4 + 0.24 * len(means) for means, _ in groups.values()]
    figure = Figure(figsize=(3 * PANEL_WIDTH, sum(heights) + 0.4), layout="constrained")
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=heights).flat
    for axes, (tol, (means, problems)) in zip(panels, groups.items(), strict=True):
        seconds = np.array([mean.seconds or [0.0] * len(PHASES) for mean in means])
        ends, positions = seconds.cumsum(axis=1), -np.arange(len(means))
        for phase, (color, hatch), widths, end in zip(PHASES, PHASE_STYLES, seconds.T, ends.T, strict=True):
            axes.barh(positions, widths, left=end - widths, color=color, hatch=hatch, label=phase)
        for mean, position, total in zip(means, positions, ends[:, -1], strict=True):
            text = f"{total:.2g}" if mean.seconds else f"no mean: {mean.certified_count} of {len(problems)} certified"
            axes.annotate(f" {text}", (total, position), va="center", fontsize=8)
        axes.set_yticks(positions, [escape_plot_label(f"p = {format_p(mean.p)}, {mean.label}") for mean in means])
        scope = f"every bar is the mean over the same {format_count(len(problems), 'problem')}"
        title = f"{scope}: {describe_tasks(problems, names)}" if problems else "no problem was certified at every p"
        axes.set_title(_wrap_text(f"tol = {tol:g}; {title}", MAX_CAPTION_LENGTH), fontsize=10)
        axes.set(xlabel="seconds", xlim=(0, 1.12 * ends.max() or 1), ymargin=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    _add_legend(figure)
    return figure


def plot_gaps(records: list[RunRecord]) -> Figure:
    """Plot each run's certified gap against its time. A run that missed its tolerance has a hollow marker."""
    figure, ((axes,),) = _create_panels(1)
    styles = _create_styles(map(format_backend, records))
    measured = [record for record in records if record.seconds and 0 < (record.gap or 0) < math.inf]
    for (label, is_certified), group in group_by(measured, lambda run: (format_backend(run), run.is_certified)).items():
        style = styles[label] | {"linestyle": "none"}
        if not is_certified:
            style |= {"fillstyle": "none", "label": f"{style['label']}\n (not certified)"}
        axes.plot([record.seconds for record in group], [record.gap for record in group], **style)
    for tol in {record.tol for record in records}:
        axes.axhline(tol, color="gray", linestyle=":", linewidth=1)
    axes.set(xlabel="seconds", ylabel="certified gap")
    if measured:
        _use_log_scale(axes, "x")
        _use_log_scale(axes, "y")
        _add_legend(figure)
    return figure


def plot_profiles(records: list[RunRecord], metric: str) -> Figure:
    """Plot one performance profile for each p and tolerance."""
    groups, styles = group_by_p_and_tol(records), _create_styles(map(format_backend, records))
    figure, panels = _create_panels(len(groups))
    for (axes,), ((p, tol), group) in zip(panels, groups.items(), strict=True):
        task_count = len({record.task for record in group})
        ratios_by_label = compute_profile_ratios(group, metric)
        max_ratio = max([MIN_PROFILE_RATIO, *(2 * ratios[-1] for ratios in ratios_by_label.values() if ratios)])
        for label, ratios in ratios_by_label.items():
            fractions = np.arange(len(ratios) + 1) / task_count
            style = styles[label] | {"where": "post", "markevery": slice(1, None)}
            axes.step([1, *ratios, max_ratio], [*fractions, fractions[-1]], **style)
        axes.set_title(f"p = {format_p(p)}, tol = {tol:g}, {format_count(task_count, 'task')}", fontsize=10)
        axes.set(xlabel=f"{PROFILE_METRICS[metric][0]} relative to the best", ylim=(-0.04, 1.04))
        _use_log_scale(axes, "x")
    figure.supylabel("fraction of tasks certified", fontsize=10)
    _add_legend(figure)
    return figure


def plot_convergence(records: list[RunRecord]) -> Figure:
    """Plot the certified gap against time. Each p has a panel, for its largest task that has traces."""
    traced = sorted((run for run in records if run.trace), key=lambda run: (run.rows * run.columns, -run.tol))
    largest_by_p = {record.p: record for record in traced}
    styles, names = _create_styles(map(format_backend, records)), shorten_names(record.data for record in records)
    figure, panels = _create_panels(len(largest_by_p))
    for (axes,), (p, largest) in zip(panels, sorted(largest_by_p.items()), strict=True):
        for record in (record for record in traced if record.task == largest.task):
            seconds, gaps = np.array(record.trace).T
            axes.step(seconds, np.minimum.accumulate(gaps), where="post", **styles[format_backend(record)])
        title = f"{escape_plot_label(names[largest.data])}\np = {format_p(p)}, ν = {format_nu(largest)}"
        axes.set_title(title, fontsize=10)
        axes.set(xlabel="seconds", yscale="log")
        _use_log_scale(axes, "x")
    figure.supylabel("certified gap", fontsize=10)
    _add_legend(figure)
    return figure


def plot_growth(curves: list[GrowthCurve], records: list[RunRecord]) -> Figure:
    """Plot the curves of one family and dimension, with one panel per p."""
    groups, styles = group_by(curves, lambda curve: curve.p), _create_styles(map(format_backend, records))
    figure, panels = _create_panels(len(groups))
    for (axes,), (p, group) in zip(panels, sorted(groups.items()), strict=True):
        for curve in group:
            label = f"{styles[curve.label]['label']}: slope {curve.exponent:.2f}"
            axes.loglog(curve.sizes, curve.seconds, **styles[curve.label] | {"label": label})
        axes.set_title(f"p = {format_p(p)}", fontsize=10)
        axes.set_xlabel({"rows": "rows N", "columns": "columns M"}[group[0].dimension])
        axes.set_xticks(sorted({size for curve in curves for size in curve.sizes}))
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.legend(fontsize=9, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.25))
    figure.set_figheight(1.2 * figure.get_figheight())  # for the legends
    figure.supylabel("seconds", fontsize=10)
    return figure


def plot_generalization(experiments: list[Experiment]) -> Figure:
    """Plot the error above the time, both against p, with one panel for each data set and ν."""
    records = [record for experiment in experiments for record in experiment.records]
    styles, names = _create_styles(map(format_backend, records)), shorten_names(record.data for record in records)
    ps = sorted({record.p for record in records})
    figure, panels = _create_panels(len(experiments), rows_per_panel=2, sharey=False)
    for (error_axes, time_axes), experiment in zip(panels, experiments, strict=True):
        estimates = [estimate for estimate, _ in experiment.errors.values()]
        means, lows, highs = 100 * np.array([estimate[:3] for estimate in estimates]).T
        style = {"fmt": "o", "color": "black", "capsize": 3, "label": f"error, with {CONFIDENCE:.0%} interval"}
        error_axes.errorbar([*map(ps.index, experiment.errors)], means, np.abs([lows - means, highs - means]), **style)
        name = escape_plot_label(names[experiment.records[0].data])
        error_axes.set_title(f"{name}\nν = {experiment.nu_setting}, {estimates[0].sample}", fontsize=10)
        certified = [record for record in experiment.records if record.is_certified]
        for label, group in group_by(certified, format_backend).items():
            seconds = {record.p: record.seconds for record in group}
            time_axes.plot([seconds.get(p, math.nan) for p in ps], **styles[label])
        _use_log_scale(time_axes, "y")
        for axes in (error_axes, time_axes):
            axes.set(xticks=range(len(ps)), xticklabels=[*map(format_p, ps)], xlim=(-0.4, len(ps) - 0.6))
        error_axes.set(ylabel="error (%)", xticklabels=[])
        time_axes.set(xlabel="p", ylabel="seconds")
    _add_legend(figure)
    return figure
