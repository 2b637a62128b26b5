"""Solve with every backend, certify each solution, and compare them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pnsvm
from pnsvm.cli import shared
from pnsvm.cli.comparison_output import add_comparison_outputs, show_comparison

if TYPE_CHECKING:
    from pnsvm.comparison.datasets import BenchmarkData

TOTAL_SECONDS = 50  # reading the file and stopping the last run take the rest of a minute
FORWARDED_OPTIONS = (
    "fit_intercept",
    "tol",
    "reduce",
    "repeats",
    "threads",
    "held_out",
    "cv",
    "cv_repeats",
    "gamma",
    "degree",
    "coef0",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="?", metavar="DATA", help="a file (default: the breast cancer data)")
    parser.add_argument(
        "--p",
        type=shared.parse_numbers,
        action=shared.ExtendReplacingDefault,
        default="1,1.5,2,3,inf",
        help="(default: %(default)s)",
    )
    parser.add_argument(
        "--backend", type=shared.parse_names, action="extend", metavar="A,B", help="(default: all that support p)"
    )
    parser.add_argument(
        "--classes", type=shared.parse_names, metavar="A,B", help="two classes of the file (default: the two largest)"
    )
    shared.add_problem_arguments(parser)
    shared.add_variant_arguments(parser)
    parser.add_argument(
        "--tol",
        type=shared.parse_numbers,
        action=shared.ExtendReplacingDefault,
        default="1e-6",
        help="relative duality gaps to certify (default: %(default)s)",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        metavar="S",
        help="for each solve (default: about a minute for all runs together; with --cv, 60)",
    )
    parser.add_argument(
        "--reduce", action="store_true", help="run pnsvm's row and column reduction in front of backends"
    )
    parser.add_argument(
        "--no-reduce",
        "--like-for-like",
        dest="reduce",
        action="store_false",
        help="give each backend the full problem (the default)",
    )
    parser.add_argument("--repeats", type=int, metavar="K", help="timed solves per run (default: 3, or fewer if slow)")
    parser.add_argument("--threads", type=int, default=1, metavar="K", help="(default: 1)")
    parser.add_argument("--no-held-out", dest="held_out", action="store_false", help="skip the held-out solve")
    parser.add_argument("--cv", type=int, metavar="K", help="measure accuracy on K stratified folds")
    parser.add_argument("--cv-repeats", type=int, default=1, metavar="R", help="repeat --cv R times (default: 1)")
    parser.add_argument("--test", metavar="FILE", help="measure accuracy on this test file")
    add_comparison_outputs(parser)


def run(arguments: Namespace) -> int:
    shared.check_outputs([arguments.data, arguments.test], arguments.csv, arguments.report)
    data = _read_data(arguments) if arguments.data else _load_default_data(arguments)
    options: dict[str, Any] = {name: getattr(arguments, name) for name in FORWARDED_OPTIONS}
    if arguments.time_limit is not None:
        options["time_limit"] = arguments.time_limit
    elif arguments.cv is None:
        options["total_time"] = TOTAL_SECONDS
    with shared.redirect_plugin_output():
        comparison = pnsvm.compare(
            data.X,
            data.y,
            arguments.p,
            arguments.nu,
            arguments.backend,
            constraints=data.constraints,
            kernel=arguments.kernel or "linear",
            cv_scale=data.cv_scale,
            X_test=data.X_test,
            y_test=data.y_test,
            trace=bool(arguments.report),
            name=data.name,
            progress=shared.print_message,
            **options,
        )
    return show_comparison(comparison, arguments)


def _load_default_data(arguments: Namespace) -> BenchmarkData:
    from pnsvm.comparison.datasets import BenchmarkData
    from pnsvm.io.generated import load_breast_cancer

    names = "classes", "test", "increasing", "decreasing", "parity", "positive"
    shared.reject_file_options(arguments, **{name: bool(getattr(arguments, name)) for name in names})
    return BenchmarkData("breast cancer, standardised", *load_breast_cancer(), cv_scale="standard")


def _read_data(arguments: Namespace) -> BenchmarkData:
    from pnsvm.comparison.datasets import encode_data, find_largest_classes, keep_two_classes

    training_set, file_options = shared.read_training_set(arguments), shared.get_file_options(arguments)
    name = Path(arguments.data).name
    columns = shared.get_column_constraints(arguments)
    data = encode_data(name, training_set, arguments.scale, columns, arguments.positive, arguments.test, **file_options)
    shared.print_notes(training_set.notes)
    if arguments.classes:
        keep_two_classes(data, arguments.classes)
    elif classes := find_largest_classes(data.y):
        keep_two_classes(data, classes)
        shared.print_notes([f"Using the two largest classes, {' and '.join(classes)}. --classes A,B selects others."])
    return data
