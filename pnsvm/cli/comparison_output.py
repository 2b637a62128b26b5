"""The output options that `pnsvm compare` and `pnsvm suite` have in common."""

from argparse import ArgumentParser, Namespace

import pnsvm
from pnsvm.cli import shared


def add_comparison_outputs(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--csv", metavar="FILE", help="also write the runs as CSV")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report")


def show_comparison(comparison: pnsvm.Comparison, arguments: Namespace) -> int:
    """Write the files, print the comparison, and return the exit status. Printing is last, since it can fail."""
    try:
        if arguments.csv:
            comparison.to_csv(arguments.csv)
        if arguments.report:
            comparison.to_html(arguments.report)
    finally:
        print(comparison.to_json() if arguments.json else comparison)
    if comparison.interrupted:
        shared.print_message("Interrupted. These are the runs that finished.")
        return 130
    if not any(row.is_certified for row in comparison.rows):
        shared.print_message("error: no run was certified. Each row gives its reason.")
        return 1
    return 0
