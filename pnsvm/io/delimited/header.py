"""Detect whether the first row of a table is a header."""

import itertools
import re
from collections.abc import Sequence

from pnsvm.io.layout import Layout
from pnsvm.io.normalization import (
    BOOLEAN_DIGITS,
    NUMERIC_MISSING_MARKERS,
    CategoryIndex,
    fold_case,
    fold_name,
    normalize_category,
)
from pnsvm.io.tables.dates import detect_temporal_kind
from pnsvm.io.tables.number_parsing import is_number, parse_number

Rows = list[list[str]]

SAMPLE_VALUE_COUNT = 10  # per column, to classify it as numeric or text
EDGE_COLUMN_COUNT = 40  # columns inspected at each end of a wide table, where ids and labels are
MAX_REPEATED_HEADER_FRACTION = 0.1  # a line that occurs more often than this is a common row
MIN_SEQUENCE_LENGTH = 4  # a shorter sequence such as 0, 1, 2 often occurs in data
MIN_SENTENCE_WORD_COUNT = 4  # few column names are this long
YEARS = range(1900, 2100)


def is_missing(cell: str) -> bool:
    return fold_case(cell) in NUMERIC_MISSING_MARKERS


def is_numeric(cell: str) -> bool:
    """Return whether the cell is a number, a date or a time."""
    return is_number(cell) or detect_temporal_kind(cell) is not None


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_numeric(cell))


def contains_model_columns(cells: list[str], layout: Layout | None) -> bool:
    return (
        layout is not None and layout.has_header and set(map(fold_name, layout.columns)) <= set(map(fold_name, cells))
    )


def detect_header(rows: Rows, layout: Layout | None) -> bool | None:
    """Return whether the first of `rows`, which have equal lengths, is a header; or None if that is ambiguous."""
    first, *body = rows
    if contains_model_columns(first, layout):
        return True
    columns = list(zip(*body, strict=True)) or [()] * len(first)
    if indices := _find_numbered_columns(first, columns):
        values = [cell for index in indices for cell in columns[index][:SAMPLE_VALUE_COUNT]]
        if len(indices) >= MIN_SEQUENCE_LENGTH:
            could_be_data = all(cell.isdecimal() and int(cell) <= len(indices) for cell in values)
            return None if could_be_data else True
        if any("." in cell for cell in values):
            return None if layout or _occurs_in(first[-1], columns[-1]) else True
    if layout:
        return _detect_from_layout(first, layout)
    if not body:
        return not any(map(is_numeric, first))
    if _has_numeric_names(first, columns):
        return None
    return _detect_from_content(first, body, columns)


def _find_numbered_columns(first: list[str], columns: Sequence[Sequence[str]]) -> list[int]:
    """Return the columns that pandas' default names 0, 1, 2, ... head. An index and a label may be adjacent."""
    if "0" not in first[:2] or (is_word(first[-1]) and _occurs_in(first[-1], columns[-1])):
        return []
    indices = [index for index, cell in enumerate(first) if is_number(cell)]
    is_sequence = all(first[index] == str(count) for count, index in enumerate(indices))
    return indices if is_sequence and len(indices) >= max(2, len(first) - 2) else []


def _has_numeric_names(first: list[str], columns: Sequence[Sequence[str]]) -> bool:
    """Return whether the row has evenly spaced integers, such as years, that are outside their columns' ranges."""
    names = {index: int(cell) for index, cell in enumerate(first) if re.fullmatch(r"\d{1,9}", cell)}
    steps = {current - previous for previous, current in itertools.pairwise(names.values())}
    is_long_enough = len(names) > 2 or all(name in YEARS for name in names.values())
    if len(steps) != 1 or steps == {0} or not is_long_enough or len(columns[0]) < SAMPLE_VALUE_COUNT:
        return False
    for index, name in itertools.islice(names.items(), 1, EDGE_COLUMN_COUNT):
        numbers = [number for cell in columns[index] if (number := parse_number(cell, ".")) is not None]
        if numbers and min(numbers) - 1 <= name <= max(numbers) + 1:
            return False
    return True


def _detect_from_layout(first: list[str], layout: Layout) -> bool | None:
    """The row is data if its cells have the types that the model expects."""
    names = layout.match_by_position(len(first))
    if names is None:
        return any(map(is_word, first))
    cells = dict(zip(names, first, strict=True))
    numeric_cells = [cells[name] for name in layout.numeric_columns[:EDGE_COLUMN_COUNT] if not is_missing(cells[name])]
    if numeric_cells:
        word_count = sum(is_word(cell) and fold_case(cell) not in BOOLEAN_DIGITS for cell in numeric_cells)
        return word_count > len(numeric_cells) / 2
    for name, categories in layout.categories.items():
        if CategoryIndex(categories).find_index(normalize_category(cells[name])) >= 0:
            return False
    return None if any(is_word(cells[name]) for name in layout.columns) else False


def _detect_from_content(first: list[str], body: Rows, columns: Sequence[Sequence[str]]) -> bool | None:
    """A header has words above numeric columns, and above categorical columns words that are not categories."""
    words, numbers = [], []  # the first row's cells above numeric columns
    has_category = has_unknown_category = has_sentence = False
    for index, (cell, column) in enumerate(zip(first, columns, strict=True)):
        if min(index, len(first) - 1 - index) >= EDGE_COLUMN_COUNT or is_missing(cell):
            continue
        if _is_numeric_column(column):
            if is_numeric(cell):
                numbers.append(cell)
            elif not _occurs_in(cell, column):
                words.append(cell)
        elif _occurs_in(cell, column):
            has_category = True
        elif len(set(column)) <= len(column) / 2:
            has_unknown_category = True
        elif len(cell.split()) >= MIN_SENTENCE_WORD_COUNT:
            has_sentence = True
    suggests_header = has_unknown_category and not has_category
    if len(words) > len(numbers) or (suggests_header and not numbers and not has_sentence):
        return True
    if not numbers:
        is_data = has_category and not has_unknown_category and not _could_be_repeated_header(first, body)
        return False if is_data else None
    # A word that contains a digit, such as 2.O, is probably a typo. Parsing its column reports it.
    if any(not re.search(r"\d", word) for word in words):
        suggests_data = has_category or _occurs_in(first[-1], columns[-1])
        return True if _is_name_sequence(numbers) and not suggests_data else None
    return None if suggests_header else False


def _is_numeric_column(column: Sequence[str]) -> bool:
    sample = list(itertools.islice(itertools.filterfalse(is_missing, column), SAMPLE_VALUE_COUNT))
    return sum(map(is_numeric, sample)) > len(sample) / 2


def _occurs_in(cell: str, column: Sequence[str]) -> bool:
    folded, candidates = fold_case(cell), set(column)
    if folded[:1].isalpha():  # skip the numbers, since folding them would dominate the run time
        candidates = {candidate for candidate in candidates if candidate[:1] not in "-0123456789"}
    return folded in map(fold_case, candidates)


def _could_be_repeated_header(first: list[str], body: Rows) -> bool:
    """In concatenated files the header recurs, but rarely and only as a complete row."""
    other_rows = [row for row in body if row != first]
    is_rare = len(body) - len(other_rows) < MAX_REPEATED_HEADER_FRACTION * len(body)
    return is_rare and not any(map(_occurs_in, first, zip(*other_rows, strict=True), strict=True))


def _is_name_sequence(cells: list[str]) -> bool:
    """Numeric column names, such as years or wavelengths, are strictly monotonic. Dates are not checked."""
    numbers = [number for cell in cells if (number := parse_number(fold_case(cell), ".")) is not None]
    is_monotonic = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    return is_monotonic and (len(numbers) >= MIN_SEQUENCE_LENGTH or all(number.is_integer() for number in numbers))
