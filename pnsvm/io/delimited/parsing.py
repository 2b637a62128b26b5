"""Parse delimited text into a Table with Arrow's CSV reader."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from pnsvm.io.arrow_arrays import create_mask, create_reader, to_numpy
from pnsvm.io.columns import TextColumn
from pnsvm.io.delimited.delimiters import collapse_spaces, detect_delimiter
from pnsvm.io.delimited.records import check_quotes, create_cell_count_error, iterate_records
from pnsvm.io.delimited.table_detection import TableStart, locate_table
from pnsvm.io.layout import Layout
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table

MIN_BLOCK_BYTES = 1 << 21  # Arrow's threads parse one block each
BLOCK_BYTES_PER_COLUMN = 4000  # a block has some hundreds of rows, since it has a fixed cost for each column
MAX_BLOCK_BYTES = 2**31 - 1
MIN_THREADED_CHARACTERS = 1 << 22  # from this size, casting the columns in parallel is faster
UNIT_SEPARATOR = "\x1f"  # replaces a non-ASCII delimiter, which Arrow does not support


def parse_delimited(text: str, options: ReadOptions) -> Table:
    delimiter = options.delimiter or detect_delimiter(text, options.layout)
    if delimiter == " ":
        text = collapse_spaces(text)
    start = locate_table(text, delimiter, options)
    cells = _parse_body(text, delimiter, start)
    notes = [f"Skipped {start.title_count} line(s) of titles above the table."] if start.title_count else []

    is_blank = _find_blank_rows(cells)
    is_selected = ~is_blank
    if options.layout:  # each row up to the last with data gets a prediction, so the output stays aligned
        is_selected = np.logical_or.accumulate(is_selected[::-1])[::-1]
        if blank_count := np.count_nonzero(is_blank & is_selected):
            notes.append(f"{blank_count:,} row(s) are empty. They are predicted from missing values.")
    if not is_selected.all():
        cells = cells.filter(create_mask(is_selected))

    def format_location(row: int) -> str:
        records = iterate_records(text, delimiter, start.first_row.start, start.first_row.line)
        return f"line {next(itertools.islice(records, np.flatnonzero(is_selected)[row], None)).line}"

    columns = [TextColumn(column) for column in cells.columns]
    if len(text) >= MIN_THREADED_CHARACTERS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            list(pool.map(lambda column: column.direct_cast, columns))  # fills the cached property
    column_count = _count_used_columns(start.header, cells, options.layout)
    return Table(start.header[:column_count], [*columns[:column_count]], format_location, delimiter, notes)


def _parse_body(text: str, delimiter: str, start: TableStart) -> Any:
    """Return an Arrow table of strings that has one row for each record, including the blank ones."""
    offset, column_count = start.first_row.start, len(start.header)
    escaped = re.escape(delimiter)
    has_quotes = text.find('"', offset) >= 0
    source = text
    if has_quotes and any(f"{before}{padding}" in text for before in (delimiter, "\n") for padding in (' "', "  ")):
        _check_records(text, delimiter, start)
        # Arrow treats a quote that follows a space as part of the cell.
        source, offset = re.sub(rf'(?m)(?:^|(?<={escaped})) *("(?:[^"]|"")*+")', r"\1", text[offset:]), 0
    block_bytes = max(MIN_BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * column_count)
    try:
        cells = _read_csv(source, offset, delimiter, column_count, block_bytes)
    except pa.ArrowInvalid:
        _check_records(text, delimiter, start)
        # The remaining causes are a blank record of another length, and a record that is longer than a block.
        source = re.sub(rf'(?m)^(?:[^\S\n]|{escaped}|" *")++$', "", source[offset:])
        return _read_csv(source, 0, delimiter, column_count, MAX_BLOCK_BYTES)
    if has_quotes and cells.num_rows != source.count("\n", offset) + (not source.endswith("\n")):
        _check_records(text, delimiter, start)  # Arrow does not report a stray quote
    return cells


def _read_csv(text: str, offset: int, delimiter: str, column_count: int, block_bytes: int) -> Any:
    """Parse text[offset:]. Slicing the encoded buffer avoids one copy of the text."""
    if not delimiter.isascii():
        cells = _read_csv(text.replace(delimiter, UNIT_SEPARATOR), offset, UNIT_SEPARATOR, column_count, block_bytes)
        columns = [pc.replace_substring(column, UNIT_SEPARATOR, delimiter) for column in cells.columns]
        return pa.Table.from_arrays(columns, cells.column_names)
    names = [str(index) for index in range(column_count)]
    return pyarrow.csv.read_csv(
        create_reader(memoryview(text.encode())[len(text[:offset].encode()) :]),
        pyarrow.csv.ReadOptions(
            column_names=names, block_size=min(block_bytes, MAX_BLOCK_BYTES), use_threads=len(text) > block_bytes
        ),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text, ignore_empty_lines=False),
        # Every column is read as text, since Arrow's type inference would rewrite 007 and 08:00.
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )


def _check_records(text: str, delimiter: str, start: TableStart) -> None:
    """Raise for the first record that has a stray quote or the wrong number of cells."""
    column_count = len(start.header)
    for record in iterate_records(text, delimiter, start.first_row.start, start.first_row.line):
        if not record.is_blank:
            check_quotes(text, record, delimiter, column_count, start.sample_cells)
            if len(record.cells) != column_count:
                raise create_cell_count_error(record, delimiter, column_count)


def _find_blank_cells(column: Any) -> NDArray[np.bool_]:
    return to_numpy(pc.or_kleene(column.is_null(), pc.utf8_is_space(column)), bool)


def _find_blank_rows(cells: Any) -> NDArray[np.bool_]:
    is_blank = np.ones(cells.num_rows, dtype=bool)
    for column in cells.columns:
        is_blank &= _find_blank_cells(column)
        if not is_blank.any():
            break
    return is_blank


def _count_used_columns(header: list[str], cells: Any, layout: Layout | None) -> int:
    """Exclude the empty, unnamed columns that trailing delimiters create."""
    min_count = len(layout.columns) if layout else 1
    count = len(header)
    while count > min_count and not header[count - 1] and _find_blank_cells(cells.column(count - 1)).all():
        if layout and not any(header) and count == len(layout.all_columns):
            break  # this is a training column whose cells are all missing
        count -= 1
    return count
