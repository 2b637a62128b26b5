"""Detect each column's decimal separator. It matters only for ambiguous cells such as 1,250."""

import itertools
from collections import Counter
from typing import NamedTuple

from pnsvm.io.columns import Column
from pnsvm.io.layout import DecimalSeparator, Layout
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table
from pnsvm.io.tables.number_parsing import list_valid_separators

SAMPLE_CELL_COUNT = 100  # a later cell that conflicts with the result is rejected, so none is misread
VOTE_COUNT = 3  # the smallest number of cells among which one typo is outvoted


class Evidence(NamedTuple):
    decimal: DecimalSeparator | None  # from the cells that are valid with only one separator
    ambiguous_cells: list[str]


def detect_decimal_separators(
    table: Table, indices: list[int], options: ReadOptions
) -> tuple[DecimalSeparator | None, dict[int, DecimalSeparator | None]]:
    """Return the file's separator, and that of each column in `indices`. None means unknown or ambiguous."""
    if options.decimal:
        return options.decimal, dict.fromkeys(indices, options.decimal)
    evidence = {index: _collect_evidence(table.columns[index]) for index in indices}
    detected = {decimal for decimal, _ in evidence.values() if decimal}
    file_decimal = detected.pop() if len(detected) == 1 else None
    return file_decimal, {
        index: _select_separator(evidence[index], file_decimal, table.delimiter, options.layout) for index in indices
    }


def _collect_evidence(column: Column) -> Evidence:
    votes: Counter[DecimalSeparator] = Counter()
    ambiguous_cells = []
    for cell in itertools.islice(column.iterate_punctuated_cells(), SAMPLE_CELL_COUNT):
        separators = list_valid_separators(cell)
        if len(separators) == 2:
            ambiguous_cells.append(cell)
        elif separators:
            votes[separators[0]] += 1
            if votes.total() == VOTE_COUNT:
                break
    return Evidence(votes.most_common(1)[0][0] if votes else None, ambiguous_cells)


def _select_separator(
    evidence: Evidence, file_decimal: DecimalSeparator | None, delimiter: str | None, layout: Layout | None
) -> DecimalSeparator | None:
    """The order of precedence is the column itself, the other columns, the training file, and convention."""
    if evidence.decimal or not evidence.ambiguous_cells:
        return evidence.decimal or file_decimal or "."
    has_only_points = not any("," in cell for cell in evidence.ambiguous_cells)
    if has_only_points and delimiter is None:  # a typed format's numbers have points, but these may be text cells
        return None if file_decimal == "," else "."
    if file_decimal:
        return file_decimal
    if layout and layout.decimal:
        # A file that was converted to comma delimiters since training no longer has decimal commas.
        was_converted = delimiter == "," and layout.delimiter != ","
        return "." if has_only_points and was_converted else layout.decimal
    # Locales that use semicolon delimiters use points to separate thousands.
    return "." if has_only_points and delimiter != ";" else None
