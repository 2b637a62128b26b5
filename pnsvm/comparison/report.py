"""A comparison as an HTML page and as figure files. Names from users are escaped in both."""

import base64
import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from pnsvm.comparison import charts, formatting, tables
from pnsvm.comparison.accuracy_statistics import collect_experiments
from pnsvm.comparison.records import RunRecord, group_by, select_attempted, select_latest
from pnsvm.comparison.timing_statistics import PROFILE_METRICS, compute_growth_curves, rank_backends
from pnsvm.errors import InputError
from pnsvm.files import replace_atomically

TRUETYPE_FONTS = 42  # Matplotlib's default is Type 3, which publishers reject


def prepare_records(records: list[RunRecord]) -> list[RunRecord]:
    """Drop superseded records. If one backend name has several sets of options, append them to the name."""
    records = select_latest(records)
    groups = group_by(records, lambda record: record.backend)
    option_counts = {name: len({formatting.format_options(run.options) for run in groups[name]}) for name in groups}
    return [
        replace(record, backend=f"{record.backend} {formatting.format_options(record.options)}")
        if record.options and option_counts[record.backend] > 1
        else record
        for record in records
    ]


def render_html(
    records: list[RunRecord], environments: list[dict[str, Any]], interrupted: bool, profile_metric: str
) -> str:
    records = prepare_records(records)
    attempted = select_attempted(records)
    figures, growth_figures = create_figures(attempted, profile_metric)
    templates = jinja2.Environment(loader=jinja2.PackageLoader("pnsvm.comparison", "."), autoescape=True)
    templates.filters["optional"] = formatting.format_optional
    return templates.get_template("report.html").render(
        records=records,
        environments=environments,
        interrupted=interrupted,
        tasks=group_by(records, lambda record: record.task).values(),
        rankings=rank_backends(attempted),
        means_table=tables.create_means_table(attempted),
        error_table=tables.create_error_table(attempted),
        rank_table=tables.create_rank_table(attempted),
        images={name: _encode_image(figure) for name, figure in figures.items()},
        growth_images={key: _encode_image(figure) for key, figure in growth_figures.items()},
        formatting=formatting,
        format_accuracies=tables.format_accuracies,
    )


def write_figures(records: list[RunRecord], output_directory: Path, profile_metric: str) -> None:
    attempted = select_attempted(prepare_records(records))
    figures, growth_figures = create_figures(attempted, profile_metric)
    for number, ((_, dimension), figure) in enumerate(growth_figures.items(), 1):
        figures[f"growth-{number}-{dimension}"] = figure
    try:
        output_directory.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the directory {output_directory}: {error.strerror}.") from None
    for name, figure in figures.items():
        for file_format in ("pdf", "svg"):
            with replace_atomically(output_directory / f"{name}.{file_format}") as temporary_path:
                _save_figure(figure, temporary_path, file_format)


def create_figures(
    records: list[RunRecord], profile_metric: str
) -> tuple[dict[str, Figure], dict[tuple[str, str], Figure]]:
    """Return the figures by name, and the growth figures by (family, dimension)."""
    if profile_metric not in PROFILE_METRICS:
        raise InputError(f"profile_metric must be one of {', '.join(PROFILE_METRICS)}; got {profile_metric!r}.")
    figures = {}
    if records:
        figures["phases"] = charts.plot_phases(records)
        figures["accuracy"] = charts.plot_gaps(records)
        figures["profile"] = charts.plot_profiles(records, profile_metric)
    if any(record.trace for record in records):
        figures["convergence"] = charts.plot_convergence(records)
    if experiments := collect_experiments(records):
        figures["generalization"] = charts.plot_generalization(experiments)
    curves = group_by(compute_growth_curves(records), lambda curve: (curve.family, curve.dimension))
    return figures, {key: charts.plot_growth(group, records) for key, group in curves.items()}


def _save_figure(figure: Figure, target: Any, file_format: str) -> None:
    no_date = {"Date" if file_format == "svg" else "CreationDate": None}  # so that the output is reproducible
    # A name may contain glyphs that the font lacks, each of which gives a warning.
    with warnings.catch_warnings(action="ignore"), mpl.rc_context({"pdf.fonttype": TRUETYPE_FONTS}):
        figure.savefig(target, format=file_format, metadata=no_date)


def _encode_image(figure: Figure) -> str:
    stream = io.BytesIO()
    _save_figure(figure, stream, "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
