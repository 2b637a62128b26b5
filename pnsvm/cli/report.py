"""Merge results files into a report, figures and tables, and find regressions."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import pnsvm
from pnsvm.cli import shared
from pnsvm.text import escape_control_characters


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULTS", help="files that `pnsvm suite` wrote")
    parser.add_argument("-o", "--output", metavar="FILE.html", help="write the report")
    parser.add_argument("--figures", metavar="DIRECTORY", help="write each figure as PDF and SVG")
    parser.add_argument("--latex", metavar="FILE", help="write LaTeX tables")
    parser.add_argument("--baseline", metavar="RESULTS", help="list regressions from this file, and exit with 1 if any")
    parser.add_argument(
        "--profile-metric",
        metavar="FIELD",
        help="what the performance profiles compare: seconds (the default), solve_seconds, cpu_seconds, iterations "
        "or peak_memory_mb",
    )
    filters = parser.add_argument_group("filters (names may contain wildcards such as *)")
    filters.add_argument("--backend", type=shared.parse_names, action="extend", metavar="A,B", help="these backends")
    filters.add_argument("--data", action="append", metavar="NAME", help="this data set; may be repeated")
    filters.add_argument("--p", type=shared.parse_numbers, action="extend", metavar="P,Q", help="these values of p")


def run(arguments: Namespace) -> int:
    from pnsvm.comparison.latex import render_latex
    from pnsvm.comparison.report import prepare_records, write_figures
    from pnsvm.files import write_text

    shared.check_outputs([*arguments.results, arguments.baseline], arguments.output, arguments.latex)
    if arguments.profile_metric and not (arguments.output or arguments.figures):
        raise pnsvm.InputError("--profile-metric requires --output or --figures.")
    profile_metric = arguments.profile_metric or "seconds"
    comparison = _merge_files(arguments.results).select(arguments.backend, arguments.data, arguments.p)
    baseline = arguments.baseline and _merge_files([arguments.baseline])
    if arguments.figures:
        write_figures(comparison.rows, Path(arguments.figures), profile_metric)
    if arguments.output:
        comparison.to_html(arguments.output, profile_metric)
    if arguments.latex:
        write_text(arguments.latex, render_latex(prepare_records(comparison.rows)))
    if baseline:
        return _print_regressions(baseline, comparison)
    if not (arguments.output or arguments.figures or arguments.latex):
        print(comparison)
    return 0


def _merge_files(paths: list[str]) -> pnsvm.Comparison:
    from pnsvm.comparison.records import select_latest

    comparisons = [pnsvm.Comparison.load(path) for path in paths]
    environments = {repr(entry): entry for comparison in comparisons for entry in comparison.environments}
    records = [record for comparison in comparisons for record in comparison.rows]
    latest_records = select_latest(records)
    if superseded_count := len(records) - len(latest_records):
        shared.print_notes([f"{superseded_count} run(s) are superseded by later runs of the same task and backend."])
    return pnsvm.Comparison(latest_records, list(environments.values()))


def _print_regressions(baseline: pnsvm.Comparison, comparison: pnsvm.Comparison) -> int:
    from pnsvm.comparison.regressions import find_regressions

    messages, compared_count = find_regressions(baseline.rows, comparison.rows)
    if not compared_count:
        raise pnsvm.InputError(
            "No certified run of the baseline is in the results. Use files of the same suite, with the same `reduce`."
        )
    for message in messages:
        print(escape_control_characters(message))
    print(f"{len(messages)} of {compared_count} run(s) became worse.")
    return int(bool(messages))
