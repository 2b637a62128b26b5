"""Finding the runs that became worse relative to a baseline."""

from typing import Any

from pnsvm.comparison.formatting import format_backend, format_task
from pnsvm.comparison.records import RunRecord

# A slowdown must exceed the sum of both spreads and also these, since a spread over few repeats understates noise.
MIN_SLOWDOWN_FRACTION, MIN_SLOWDOWN_SECONDS = 0.25, 0.005


def find_regressions(baseline: list[RunRecord], records: list[RunRecord]) -> tuple[list[str], int]:
    """Return one message per run that is no longer certified or is slower, and the number of runs compared."""
    old_records = {_get_match_key(record): record for record in baseline if record.is_certified}
    pairs = [(old, new) for new in records if (old := old_records.get(_get_match_key(new)))]
    messages = [
        f"{format_backend(new)} on {format_task(new)}: {regression}"
        for old, new in pairs
        if (regression := _describe_regression(old, new))
    ]
    return messages, len(pairs)


def _get_match_key(run: RunRecord) -> tuple[Any, ...]:
    return run.data_hash, run.fit_intercept, run.nu, run.p, run.tol, run.backend, run.reduce, run.threads


def _describe_regression(old: RunRecord, new: RunRecord) -> str:
    if not new.is_certified:
        return f"no longer certified ({new.status})"
    old_seconds, new_seconds = old.seconds or 0.0, new.seconds or 0.0
    spread = (old.seconds_spread or 0) + (new.seconds_spread or 0)
    if new_seconds - old_seconds <= max(spread, MIN_SLOWDOWN_FRACTION * old_seconds, MIN_SLOWDOWN_SECONDS):
        return ""
    suffix = ", on another machine" if old.machine and new.machine and old.machine != new.machine else ""
    return f"slower, {new_seconds:.3g} s against {old_seconds:.3g} s{suffix}"
