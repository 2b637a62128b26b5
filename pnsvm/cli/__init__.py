"""The `pnsvm` command. Each subcommand's module imports its implementation only when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import pnsvm
from pnsvm.cli import backends, compare, evaluate, export, fit, predict, report, show, study, suite
from pnsvm.cli.shared import print_message
from pnsvm.text import format_suggestion

COMMANDS = (compare, fit, predict, evaluate, show, backends, export, suite, report, study)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See `{self.prog} --help`.\n")


class PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"pnsvm {pnsvm.__version__}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="pnsvm", description="The nu-SVM in any p-norm or with a kernel, with certified answers.")
    parser.add_argument("--version", action=PrintVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def _reject_arguments(command: argparse.ArgumentParser, unknown: list[str]) -> NoReturn:
    """argparse would report them for the main parser, whose help lists none of the command's options."""
    flags = [flag for action in command._actions for flag in action.option_strings]
    hint = format_suggestion(unknown[0].partition("=")[0], flags)
    command.exit(2, f"error: unrecognized arguments: {' '.join(unknown)}.{hint} See `{command.prog} --help`.\n")


def program() -> int:
    """The console entry point. SIGTERM raises KeyboardInterrupt, so that cleanup runs as it does for Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        _reject_arguments(getattr(arguments, "parser", parser), unknown)
    if "run" not in arguments:
        parser.print_help()
        return 0
    try:
        status: int = arguments.run(arguments) or 0
        sys.stdout.flush()
    except pnsvm.PnsvmError as error:
        print_message(f"error: {error}")
        return 2 if isinstance(error, pnsvm.InputError) else 1
    except MemoryError:
        print_message("error: there is not enough memory. Save the data as .npy, which is read from disk in blocks.")
        return 1
    except KeyboardInterrupt:
        print_message("Interrupted.")
        return 130
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # otherwise the flush at exit raises again
        if isinstance(error, BrokenPipeError):
            return 141
        print_message(f"error: {error}")
        return 1
    except UnicodeEncodeError:
        print_message("error: this terminal cannot show some of the text. Set PYTHONUTF8=1.")
        return 1
    return status
