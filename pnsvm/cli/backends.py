"""List the installed backends, or run the conformance suite on one."""

from argparse import ArgumentParser, Namespace
from collections import Counter

import pnsvm
from pnsvm.cli import shared
from pnsvm.text import escape_control_characters, format_table

P_LABELS = {"LP": "1, inf (LP)", "QP": "2 (QP)", "NLP": "others (NLP)"}
DEFAULT_TOL = 1e-6
DEFAULT_TIME_BUDGET = 90.0  # seconds; each bundled backend needs under a quarter of this


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--check", metavar="NAME", help="run the conformance suite on this backend")
    parser.add_argument("--tol", type=float, help="the gap that the checks require (default: 1e-6)")
    parser.add_argument(
        "--time-budget", type=float, metavar="S", help=f"for all checks together (default: {DEFAULT_TIME_BUDGET:g})"
    )
    shared.add_backend_options(parser)


def run(arguments: Namespace) -> int:
    if arguments.check:
        return _run_checks(arguments)
    if arguments.option or arguments.tol is not None or arguments.time_budget is not None:
        raise pnsvm.InputError("--option, --tol and --time-budget require --check NAME.")
    _print_backends()
    return 0


def _print_backends() -> None:
    from pnsvm.backends.registry import get_registry

    registry, rows, messages = get_registry(), [], []
    for name, backend in registry.backends.items():
        state, message = _get_state(backend)
        ps = "any" if set(backend.programs) == set(P_LABELS) else "; ".join(map(P_LABELS.__getitem__, backend.programs))
        rows.append([name, ps, state, registry.origins[name], backend.summary])
        messages.append(message)
    for plugin in registry.broken:
        messages.append(f"Broken plugin {plugin.name!r} from {plugin.distribution}: {plugin.cause}")
    print(format_table(rows, ["backend", "p", "state", "from", "summary"], range(5)))
    print("\nby-p uses highs at p = 1 and inf, cvxopt at p = 2, and nlp otherwise.")
    print("auto, the default, does that on small data, and uses native on the rest.")
    for message in filter(None, messages):
        print(f"\n{escape_control_characters(message)}")


def _get_state(backend: pnsvm.Backend) -> tuple[str, str]:
    """Return the state, and the error that selecting the backend by its bare name would raise."""
    from pnsvm.backends.registry import check_solver_module, find_backend, get_missing_solver_reason

    try:
        with shared.redirect_plugin_output():
            check_solver_module(find_backend(backend.name)[0])
    except pnsvm.BackendError as error:
        needs_variant = backend.specialise and not get_missing_solver_reason(backend)
        return f"as {backend.name}:NAME" if needs_variant else "unavailable", str(error)
    return "ready", ""


def _run_checks(arguments: Namespace) -> int:
    from pnsvm.core.validation import validate_positive
    from pnsvm.testing import CHECKS
    from pnsvm.testing.isolated import NOT_RUN, CheckOptions, run_isolated_checks

    tol = DEFAULT_TOL if arguments.tol is None else validate_positive("--tol", arguments.tol, below=1)
    time_budget = DEFAULT_TIME_BUDGET if arguments.time_budget is None else arguments.time_budget
    options = CheckOptions(arguments.check, dict(arguments.option), tol)
    counts = Counter({"passed": 0, "failed": 0, "skipped": 0})
    printed_details = set()
    for outcome in run_isolated_checks(options, validate_positive("--time-budget", time_budget)):
        counts[outcome.verdict] += 1
        lines = [f"{outcome.verdict:8}{outcome.check:18}[{counts.total()}/{len(CHECKS)}] {outcome.reason}".rstrip()]
        if outcome.details not in printed_details:
            printed_details.add(outcome.details)
            lines += [f"        {line}" for line in outcome.details.splitlines()]
        print(*map(escape_control_characters, lines), sep="\n", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    if counts[NOT_RUN]:
        shared.print_notes([f"The check is incomplete. Increase --time-budget (now {time_budget:g} s) to finish it."])
    return int(counts["failed"] > 0 or counts["passed"] == 0)
