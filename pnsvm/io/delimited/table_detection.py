"""Locate the table in delimited text: its column count, the title lines above it, its header and its first row."""

from collections import Counter
from typing import NamedTuple

from pnsvm.errors import InputError
from pnsvm.io.delimited.header import contains_model_columns, detect_header, is_numeric, is_word
from pnsvm.io.delimited.records import Record, check_quotes, create_cell_count_error, iterate_records
from pnsvm.io.layout import Layout
from pnsvm.io.normalization import fold_name
from pnsvm.io.options import ReadOptions
from pnsvm.io.tables.number_parsing import is_number

# The sample is long enough for a rare category to recur, but has few records if the table is wide.
SAMPLE_CHARACTER_COUNT = 50_000
MIN_SAMPLE_RECORD_COUNT = 20
MAX_PADDED_TITLE_COUNT = 10  # title lines that have as many cells as the table
MAX_HEADER_LENGTH_ERROR = 2  # a line of words this close to the column count is a malformed header, not a title


class TableStart(NamedTuple):
    header: list[str]  # "" for a column without a name
    first_row: Record  # may be blank
    title_count: int
    sample_cells: set[str]  # the first and last cells of the sampled records, for `check_quotes`


def locate_table(text: str, delimiter: str, options: ReadOptions) -> TableStart:
    sample = _read_sample(text, delimiter)
    records = [record for record in sample if not record.is_blank]
    length_counts = Counter(len(record.cells) for record in records)
    column_count = max(length_counts, key=lambda length: (length > 1, length_counts[length], length))
    sample_cells = {record.cells[index].strip() for record in records for index in (0, -1)}
    for record in records:
        check_quotes(text, record, delimiter, column_count, sample_cells)
    title_count = _count_titles(records, column_count, options.layout)
    titles, first = records[:title_count], records[title_count]
    rows = [record.cells for record in records[title_count:] if len(record.cells) == column_count]
    has_header = detect_header(rows, options.layout)

    # A line with numbers is a malformed row. Above a header, it can be a title such as "Year,2024" if it has few.
    max_title_numbers = max(column_count // 2, 1) if has_header or options.header else 0
    for title in titles:
        if sum(map(is_number, title.cells)) > max_title_numbers and not title.cells[0].startswith("#"):
            raise create_cell_count_error(title, delimiter, column_count)

    could_be_above = titles and options.header is not False and not has_header
    if could_be_above and (names := _parse_uneven_header(titles[-1], rows, options.layout)):
        header_end, title_count = titles[-1].end, title_count - 1
    elif _resolve_header(has_header, options.header, first):
        if first is records[-1]:
            raise InputError("it has a header but no rows.")
        names, header_end = _parse_names(first), first.end
    else:
        titles_end = titles[-1].end if titles else 0
        first = next(record for record in sample if record.start >= titles_end and len(record.cells) == column_count)
        return TableStart([""] * column_count, first, title_count, sample_cells)
    first_row = next(record for record in sample if record.start >= header_end)
    return TableStart(names, first_row, title_count, sample_cells)


def _read_sample(text: str, delimiter: str) -> list[Record]:
    sample, content_count = [], 0
    for record in iterate_records(text, delimiter):
        if record.start > SAMPLE_CHARACTER_COUNT and content_count >= MIN_SAMPLE_RECORD_COUNT:
            break
        sample.append(record)
        content_count += not record.is_blank
    if not content_count:
        raise InputError("it has no rows.")
    return sample


def _count_titles(records: list[Record], column_count: int, layout: Layout | None) -> int:
    """Return the index of the table's first record. Spreadsheets pad titles, so the cell count does not decide it."""
    rows = {index: record.cells for index, record in enumerate(records) if len(record.cells) == column_count}
    candidates = list(rows)[:MAX_PADDED_TITLE_COUNT]
    filled_counts = {index: sum(bool(cell.strip()) for cell in rows[index]) for index in candidates}
    uncommented = [index for index in candidates if not rows[index][0].startswith("#")]
    fullest = max(uncommented or candidates, key=filled_counts.__getitem__)
    # Metadata such as "Exported by;me" fills fewer cells than the header below it.
    follows_metadata = fullest != candidates[0] and not any(map(is_numeric, rows[fullest]))
    if follows_metadata and detect_header([rows[index] for index in rows if index >= fullest], layout):
        return fullest
    for index in candidates:
        first_cell = rows[index][0].strip()
        is_title = filled_counts[index] == 1 < filled_counts[fullest] and is_word(first_cell)
        if not is_title or (layout and any(first_cell in values for values in layout.categories.values())):
            return index
    return fullest


def _resolve_header(detected: bool | None, requested: bool | None, first: Record) -> bool:
    if requested is not None:
        return requested
    if detected is None:
        raise InputError(f"line {first.line} may be a header or a row. Set `header=True` or `header=False`.")
    return detected


def _parse_names(record: Record) -> list[str]:
    first, *others = (cell.strip() for cell in record.cells)
    return [first.removeprefix("# "), *others]  # NumPy writes its header as a comment


def _parse_uneven_header(record: Record, rows: list[list[str]], layout: Layout | None) -> list[str] | None:
    """Return the column names if `record` is a header whose length differs from that of `rows`."""
    names, column_count = _parse_names(record), len(rows[0])
    if names[0] == "#" and len(names) == column_count + 1:  # NumPy's header, separated by spaces
        return names[1:]
    while names and not names[-1]:
        names.pop()
    has_similar_length = len(names) > 1 and abs(len(names) - column_count) <= MAX_HEADER_LENGTH_ERROR
    if not ((has_similar_length and not any(map(is_number, names))) or contains_model_columns(names, layout)):
        return None
    if len(names) <= column_count and not any(cell.strip() for row in rows for cell in row[len(names) :]):
        return names + [""] * (column_count - len(names))  # only the header or only the rows have trailing delimiters
    if len(names) == column_count - 1 and _are_row_names([row[0] for row in rows]):  # R's write.table
        return ["", *names]
    if layout and layout.label and [fold_name(name) for name in names[column_count:]] == [fold_name(layout.label)]:
        return names[:column_count]
    raise InputError(
        f"line {record.line} has {len(names)} names but the rows have {column_count} cells. Correct it, set "
        "`delimiter` or, if it is a title, set `header=False`."
    )


def _are_row_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(cell.isdecimal() or not is_number(cell) for cell in cells)
