"""Run the comparisons that a TOML file describes. Stored runs are reused."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import pnsvm
from pnsvm.cli import shared
from pnsvm.cli.comparison_output import add_comparison_outputs, show_comparison


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE.toml")
    parser.add_argument("-o", "--output", metavar="FILE", help="the results file (default: SUITE.jsonl, here)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    parser.add_argument("--rerun", action="store_true", help="repeat the runs that the results file already has")
    add_comparison_outputs(parser)


def run(arguments: Namespace) -> int:
    from pnsvm.comparison.suite import list_input_files

    results = arguments.output or f"{Path(arguments.suite).stem}.jsonl"
    shared.check_outputs(list_input_files(arguments.suite), results, arguments.csv, arguments.report)
    with shared.redirect_plugin_output():
        comparison = pnsvm.run_suite(
            arguments.suite, results, arguments.scheduler, shared.print_message, rerun=arguments.rerun
        )
    shared.print_message(f"The results are in {results}.")
    return show_comparison(comparison, arguments)
