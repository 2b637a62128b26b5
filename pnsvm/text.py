"""Format users' text for terminals, spreadsheets and plots, so that it is never interpreted."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

FORMULA_START = re.compile(r"\s*(=.|[-+@].*\w)", re.DOTALL)
SIGNED_NUMBER = re.compile(r"\s*[-+][$€£]?[\d.,]+(e[-+]?\d+)? ?[%$€£]?\s*", re.IGNORECASE)


def escape_control_characters(text: object) -> str:
    """Replace each character that a terminal would interpret with its Python escape sequence."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(text))


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a CSV cell that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and FORMULA_START.match(cell) and not SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def escape_plot_label(text: object) -> str:
    """Escape a label for Matplotlib.

    Matplotlib hides a label that starts with an underscore, parses dollar signs as mathtext, and copies control
    characters into SVG output, which makes the file invalid.
    """
    return " " + escape_control_characters(text).replace("$", r"\$")


def format_truncated_list(items: Iterable[Any], max_count: int = 8) -> str:
    """Join the first `max_count` items with commas, and append the count of the others."""
    texts = [str(item) for item in items]
    omitted_count = len(texts) - max_count
    return ", ".join(texts[:max_count]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names`, after a space; or "" if none is close."""
    matches = difflib.get_close_matches(name, valid_names, 1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def serialize_p(p: float) -> float | Literal["inf"]:
    """Return p as a strict JSON value, which cannot be an infinite number."""
    return "inf" if p == math.inf else float(p)


def format_table(rows: Sequence[Sequence[Any]], header: Sequence[Any], left: Collection[int] = (0,)) -> str:
    """Format a table for the terminal. Columns are right-aligned unless their index is in `left`."""
    from tabulate import tabulate

    alignments = ["left" if index in left else "right" for index in range(len(header))]
    names = [escape_control_characters(name) for name in header]
    cells = [[escape_control_characters(cell) for cell in row] for row in rows]
    return str(tabulate(cells, names, colalign=alignments, disable_numparse=True))
