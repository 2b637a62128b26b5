"""Detect the delimiter."""

import itertools
import re
from collections import Counter

from pnsvm.io.delimited.records import iterate_records
from pnsvm.io.layout import Layout
from pnsvm.io.normalization import fold_name
from pnsvm.io.tables.number_parsing import is_number

DELIMITERS = ["\t", ";", "|", ",", " "]  # in order of preference: the rarest inside cells comes first
SINGLE_COLUMN_DELIMITER = "\t"  # any character that the cells do not contain
EXCEL_DIRECTIVE = re.compile(r'"?sep=(.)"?\n')
CONTENT_LINE = re.compile(r"(?m)^(?!#)[^\n\w]*+\w[^\n]*")

SAMPLE_LINE_COUNT = 30  # enough to outnumber title lines
SAMPLE_CELL_COUNT = 20  # per line, which bounds the cost for a wide table
SPACE_PENALTY = 0.25  # spaces are common inside cells, so a space must score clearly better


def detect_delimiter(text: str, layout: Layout | None) -> str:
    if directive := EXCEL_DIRECTIVE.match(text):
        return directive[1]
    lines = [match[0].strip(" ") for match in itertools.islice(CONTENT_LINE.finditer(text), SAMPLE_LINE_COUNT)]
    allowed = _list_allowed_delimiters(lines, layout) if layout else DELIMITERS
    min_line_count = max(len(lines), 1) / 2
    candidates = [delimiter for delimiter in allowed if sum(delimiter in line for line in lines) >= min_line_count]
    if not candidates:
        return "," if "," in allowed else SINGLE_COLUMN_DELIMITER
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda delimiter: _score_delimiter(lines, delimiter))


def _list_allowed_delimiters(lines: list[str], layout: Layout) -> list[str]:
    """A file for a one-column model may have no delimiter. Its spaces and commas are then part of the cells."""
    delimiters = list(dict.fromkeys([layout.delimiter or DELIMITERS[0], *DELIMITERS]))
    if len(layout.columns) > 1:
        return delimiters
    if lines and fold_name(lines[0].strip('"')) == fold_name(layout.columns[0]):
        return []
    excluded = {" "} if layout.types else {","} if layout.decimal == "," else set()
    return [delimiter for delimiter in delimiters if delimiter == layout.delimiter or delimiter not in excluded]


def _score_delimiter(lines: list[str], delimiter: str) -> float:
    """The correct delimiter gives rows of equal length and does not split numbers."""
    rows = [next(iterate_records(line, delimiter)).cells for line in lines]
    length_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not length_counts:
        return 0.0
    consistency = max(length_counts.values()) / len(rows)
    cells = [cell for row in rows for cell in row[:SAMPLE_CELL_COUNT]]
    numeric_fraction = sum(is_number(cell) and not cell.endswith(",") for cell in cells) / len(cells)
    # Splitting 1,5;a at the comma also gives a number, but leaves the real delimiter inside a cell.
    unsplit_fraction = sum("\t" in cell or ";" in cell or "|" in cell for cell in cells) / len(cells)
    return consistency + (numeric_fraction - unsplit_fraction) / 2 - SPACE_PENALTY * (delimiter == " ")


def collapse_spaces(text: str) -> str:
    """Convert space-aligned columns to columns separated by one space."""
    collapsed = re.sub(r"[ \t]{2,}|\t", " ", text)
    return collapsed.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
