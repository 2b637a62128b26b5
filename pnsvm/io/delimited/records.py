"""Scan delimited text record by record, with line numbers. This serves dialect detection and error messages."""

import csv
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from pnsvm.errors import InputError
from pnsvm.io.tables.number_parsing import is_number

LINE = re.compile(r"[^\n]*\n|[^\n]+")

# The default limit of 128 KiB per cell is too small for documents. The csv module has only this global setting.
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


class Record(NamedTuple):
    line: int  # its first line, from 1; a quoted cell may span several
    start: int  # character offsets in the text
    end: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


def iterate_records(text: str, delimiter: str, start: int = 0, line: int = 1) -> Iterator[Record]:
    """Lazily yield the records, including blank ones, from the offset `start`, which is on `line`."""
    end, first_line = start, line

    def iterate_lines() -> Iterator[str]:
        nonlocal end
        for match in LINE.finditer(text, start):
            end = match.end()
            yield match[0]

    reader = csv.reader(iterate_lines(), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield Record(line, start, end, cells)
        line, start = first_line + reader.line_num, end


def check_quotes(text: str, record: Record, delimiter: str, column_count: int, known_cells: Container[str]) -> None:
    """Raise if a multi-line record results from a stray quote, and so contains other rows.

    That is so if the quote is unbalanced, or if most of the lines are rows: they have `column_count` cells, and
    a number or a value from `known_cells`. The last condition accepts prose that has commas and line breaks.
    """
    if text.find("\n", record.start, record.end - 1) < 0:
        return
    lines = [line for line in text[record.start : record.end].split("\n") if line.strip()]
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise _create_quote_error(record.line) from None
    outer_index = 0 if "\n" in record.cells[-1] else -1
    row_count = 0
    for index, line in enumerate(lines):
        cells = [cell.strip(' "') for cell in line.split(delimiter)]
        numeric_candidates = cells if index else [cells[outer_index]]  # the first line starts outside the quote
        is_row = cells[outer_index] in known_cells or any(map(is_number, numeric_candidates))
        row_count += len(cells) == column_count and is_row
    if row_count > max(1, len(lines) / 2):
        raise _create_quote_error(record.line)


def _create_quote_error(line: int) -> InputError:
    return InputError(f"line {line} opens a quotation mark that encloses the following rows. Close or remove it.")


def create_cell_count_error(record: Record, delimiter: str, column_count: int) -> InputError:
    count = len(record.cells)
    return InputError(
        f"line {record.line} has {count} cell{'s' * (count != 1)} but the table has {column_count} columns, "
        f"separated by {delimiter!r}. Correct or remove that line."
    )
