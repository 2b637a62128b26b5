"""Arguments and output that several commands share."""

import argparse
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pnsvm
from pnsvm.cli.flags import format_as_flags
from pnsvm.files import PathLike, check_writable
from pnsvm.text import escape_control_characters

if TYPE_CHECKING:
    from pnsvm.core.kernels.kernel import Kernel
    from pnsvm.io.column_constraints import ColumnConstraints
    from pnsvm.io.options import Task

FILE_OPTIONS = ("header", "encoding", "delimiter", "decimal", "date_order", "century_start", "sheet")


def print_message(text: str) -> None:
    print(escape_control_characters(format_as_flags(text)), file=sys.stderr, flush=True)


def print_notes(texts: list[str]) -> None:
    for text in dict.fromkeys(texts):
        print_message(f"note: {text}")


def redirect_plugin_output() -> AbstractContextManager[Any]:
    """Send what a plugin prints to standard error, since standard output is for results."""
    return redirect_stdout(sys.stderr)


def parse_number(text: str) -> float:
    try:
        return float(text.replace("∞", "inf"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 1.5 or inf") from None


def parse_numbers(text: str) -> list[float]:
    return [parse_number(part) for part in text.split(",")]


class ExtendReplacingDefault(argparse.Action):
    """Like action="extend", but the first occurrence replaces the default."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        previous = getattr(namespace, self.dest)
        setattr(namespace, self.dest, values if previous is self.default else previous + values)


def parse_names(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


COLUMN_LIST: dict[str, Any] = {"type": parse_names, "action": "extend", "default": [], "metavar": "COLUMNS"}


def parse_nu(text: str) -> float | str:
    return text.lower() if text.lower() in ("auto", "hard") else parse_number(text)


def parse_option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def parse_delimiter(text: str) -> str:
    """Accept names for the characters that are hard to type in a shell."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)


def add_file_options(parser: ArgumentParser) -> None:
    """Add the options that describe a file's dialect."""
    group = parser.add_argument_group("file dialect (default: detected from the file)")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    group.add_argument("--encoding", metavar="NAME", help="of the text, such as cp1250")
    group.add_argument("--delimiter", type=parse_delimiter, metavar="CHAR", help="between the cells; or tab, or space")
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="CHAR", help="the decimal separator, a point or a comma"
    )
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="in dates such as 01/02/2024")
    group.add_argument("--century-start", type=int, metavar="YEAR", help="earliest two-digit year (default: 1969)")
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")


def get_file_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in FILE_OPTIONS}


def add_threshold_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--threshold", type=float, metavar="T", help="the lowest probability that predicts positive")
    parser.add_argument("--positive", metavar="CLASS", help="the positive class (default: the model's)")


def format_threshold_notes(arguments: Namespace, model: pnsvm.Model) -> list[str]:
    if arguments.threshold is None or arguments.positive is not None:
        return []
    return [f"The threshold is for {model.positive!r}, the model's positive class. `positive` selects the other."]


def add_backend_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--option", type=parse_option, action="append", default=[], metavar="NAME=VALUE", help="for the backend"
    )


def add_problem_arguments(parser: ArgumentParser, scale: str = "none") -> None:
    """Add the options that read a training file and define the problem."""
    parser.add_argument("--nu", type=parse_nu, default="auto", help="a number, hard, or auto (the default)")
    parser.add_argument("--no-intercept", dest="fit_intercept", action="store_false", help="pass through the origin")
    parser.add_argument(
        "--label", metavar="COLUMN", help="the label column's name or number from 1 (default: the last)"
    )
    parser.add_argument("--ignore", **COLUMN_LIST, help="columns to exclude, such as an id")
    parser.add_argument("--categorical", **COLUMN_LIST, help="columns to encode as categories")
    parser.add_argument("--text", **COLUMN_LIST, help="columns of free text, to encode as TF-IDF features")
    parser.add_argument("--case", choices=["keep", "fold"], help="whether the labels or categories a and A differ")
    parser.add_argument(
        "--scale",
        choices=["auto", "none", "standard", "minmax", "maxabs"],
        default=scale,
        help="rescale columns; auto standardises those of a table that are not 0/1 (default: %(default)s)",
    )
    add_file_options(parser)


def parse_gamma(text: str) -> float | str:
    return text.lower() if text.lower() in ("scale", "auto") else parse_number(text)


def add_variant_arguments(parser: ArgumentParser) -> None:
    """Add the options for constraints and kernels."""
    group = parser.add_argument_group("constraints")
    group.add_argument(
        "--increasing", **COLUMN_LIST, help="columns with which the positive class's score may only rise"
    )
    group.add_argument("--decreasing", **COLUMN_LIST, help="columns with which it may only fall")
    group.add_argument("--parity", **COLUMN_LIST, help="columns whose groups must have equal mean scores")
    group.add_argument("--positive", metavar="CLASS", help="(default: 1, true or yes; otherwise the rarer class)")
    group = parser.add_argument_group("kernel")
    group.add_argument(
        "--kernel",
        type=str.lower,
        choices=["linear", "rbf", "poly"],
        metavar="NAME",
        help="linear (the default), rbf or poly",
    )
    group.add_argument("--gamma", type=parse_gamma, default="scale", help="a number, scale (the default) or auto")
    group.add_argument("--degree", type=int, default=3, help="of poly (default: 3)")
    group.add_argument("--coef0", type=float, default=0.0, help="the constant of poly (default: 0)")


def get_column_constraints(arguments: Namespace) -> ColumnConstraints:
    from pnsvm.io.column_constraints import ColumnConstraints

    return ColumnConstraints(arguments.increasing, arguments.decreasing, arguments.parity)


def get_kernel(arguments: Namespace) -> Kernel | None:
    from pnsvm.core.kernels.kernel import parse_tabular_kernel

    return parse_tabular_kernel(arguments.kernel or "linear", arguments.gamma, arguments.degree, arguments.coef0)


def reject_file_options(arguments: Namespace, **others: bool) -> None:
    """Raise if a command that has no DATA was given a file option, or any of `others`."""
    given = {name: bool(getattr(arguments, name)) for name in ("label", "ignore", "categorical", "text", "case")}
    given |= {name: value is not None for name, value in get_file_options(arguments).items()}
    given |= {"scale": arguments.scale != "none", **others}
    if flags := [f"--{name.replace('_', '-')}" for name in given if given[name]]:
        raise pnsvm.InputError(f"{' and '.join(flags)} can only be used on a file. Give one as DATA.")


def read_training_set(arguments: Namespace, weight: str | None = None, task: Task = "classification") -> pnsvm.Dataset:
    return pnsvm.read_data(
        arguments.data,
        label=arguments.label,
        ignore=arguments.ignore,
        categorical=arguments.categorical,
        text=arguments.text,
        weight=weight,
        case=arguments.case,
        task=task,
        keep=getattr(arguments, "parity", []) if arguments.ignore else [],  # a parity column need not be a feature
        **get_file_options(arguments),
    )


def check_outputs(inputs: Sequence[PathLike | None], *outputs: str | None) -> None:
    used_paths = [Path(path).resolve() for path in inputs if path]
    for path in filter(None, outputs):
        check_writable(path)
        if Path(path).resolve() in used_paths:
            raise pnsvm.InputError(f"{path} is named twice, and would be overwritten. Choose another output file.")
        used_paths.append(Path(path).resolve())
