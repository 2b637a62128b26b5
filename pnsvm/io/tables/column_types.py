"""Infer a column's type, and parse its cells as that type."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnsvm.core.arrays import Floats
from pnsvm.io.columns import ArrayColumn, CellError, Column, FactorizedColumn
from pnsvm.io.layout import MISSING_CATEGORY, NUMBER, ColumnType, DecimalSeparator, Kind
from pnsvm.io.normalization import NUMERIC_MISSING_MARKERS, fold_case
from pnsvm.io.options import Case, ReadOptions
from pnsvm.io.tables import categories, dates
from pnsvm.io.tables.number_parsing import is_number, parse_numbers
from pnsvm.text import format_truncated_list

CORRECTION_HINT = "Correct it."
INFERENCE_HINT = "Correct it, or list the column in `ignore`, `categorical` or `text`."
KIND_BY_DTYPE: dict[str, Kind] = {"M": "date", "m": "time"}

WORD = re.compile(r"(?<!\S)[^\s\w]*+[^\W\d_][^\s\d]*+(?!\S)")  # a token that has letters and no digits
MIN_MEAN_WORD_COUNT = 2.5  # names and most categories have one or two words
MAX_PHRASE_CATEGORIES = 50  # a column with more distinct phrases is free text, even if they repeat
TEXT_SAMPLE_SIZE = 1000


class ParsedColumn(NamedTuple):
    type: ColumnType
    values: NDArray[Any]
    notes: tuple[str, ...] = ()


def infer_column(column: Column, decimal: DecimalSeparator | None, options: ReadOptions) -> ParsedColumn:
    """If at least half of the non-missing cells are numbers, dates or times, all must be, so that typos are errors."""
    if kind := _get_array_kind(column):
        return parse_column(column, ColumnType(kind), decimal, options)
    if decimal and (numbers := column.parse_plain_numbers(decimal)) is not None:
        return ParsedColumn(NUMBER, _check_finite(numbers))
    cells = column.factorize()
    if (timestamps := dates.parse_iso_dates(cells)) is not None:
        return _create_date_column(timestamps, ColumnType("date"), options)
    if kind := _detect_majority_kind(cells):
        return _parse_cells(cells, ColumnType(kind), decimal, options, INFERENCE_HINT)
    values = categories.parse_categories(cells, categories.find_literal_markers(cells))
    if _is_free_text(values, cells):
        return ParsedColumn(ColumnType("text"), _expand_to_rows(values, cells))
    return create_category_column(cells, values, options.case)


def parse_column(
    column: Column, column_type: ColumnType, decimal: DecimalSeparator | None, options: ReadOptions
) -> ParsedColumn:
    """Parse a column whose type is known from the model, the source or the options."""
    if isinstance(column, ArrayColumn) and _get_array_kind(column) == column_type.kind:
        values = column.values.astype(f"{column.values.dtype.kind}8[us]")
        if column_type.kind == "date":
            return _create_date_column(values, column_type, options)
        return ParsedColumn(column_type, values)
    if column_type.kind == "number" and decimal and (numbers := column.parse_plain_numbers(decimal)) is not None:
        return ParsedColumn(column_type, _check_finite(numbers))
    cells = column.factorize()
    if column_type.kind == "date" and (timestamps := dates.parse_iso_dates(cells)) is not None:
        return _create_date_column(timestamps, column_type, options)
    return _parse_cells(cells, column_type, decimal, options, CORRECTION_HINT)


def create_category_column(
    cells: FactorizedColumn, values: categories.Categories, case: Case | None, is_explicit: bool = False
) -> ParsedColumn:
    values, replacements, conflicts = categories.merge_case_variants(values, cells, case)
    names = {MISSING_CATEGORY if value is None else value for value in values}
    sorted_names = tuple(sorted(names, key=lambda name: (fold_case(name), name)))
    notes = [f"Read {format_truncated_list(replacements)}."] if replacements else []
    if conflicts:
        groups = format_truncated_list(" and ".join(map(repr, variants)) for variants in conflicts)
        notes.append(f"Kept {groups} separate, since each is common. To merge them, set `case='fold'`.")
    return ParsedColumn(ColumnType("category", sorted_names, is_explicit), _expand_to_rows(values, cells), tuple(notes))


def _parse_cells(
    cells: FactorizedColumn, column_type: ColumnType, decimal: DecimalSeparator | None, options: ReadOptions, hint: str
) -> ParsedColumn:
    match column_type.kind:
        case "number":
            return ParsedColumn(column_type, _check_finite(parse_numbers(cells, decimal, hint)))
        case "time":
            return ParsedColumn(column_type, dates.parse_times(cells, hint))
        case "date":
            century_start = options.century_start or column_type.century_start
            parsed = dates.parse_dates(cells, options.date_order, column_type.date_order, century_start, hint)
            column = _create_date_column(parsed.values, replace(column_type, date_order=parsed.order), options)
            if not parsed.has_two_digit_years or options.century_start or options.layout:
                return column
            note = f"Read two-digit years as {century_start} to {century_start + 99}. `century_start` changes that."
            return column._replace(notes=(*column.notes, note))
        case _:
            values = categories.parse_categories(cells, set(column_type.categories))
            return ParsedColumn(column_type, _expand_to_rows(values, cells))


def _create_date_column(values: NDArray[Any], column_type: ColumnType, options: ReadOptions) -> ParsedColumn:
    column_type = replace(column_type, century_start=options.century_start or column_type.century_start)
    is_placeholder = dates.find_placeholders(values)
    if not (column_type.masks_placeholders and is_placeholder.any()):
        return ParsedColumn(column_type, values)
    placeholders = format_truncated_list(np.unique(values[is_placeholder].astype("M8[D]")))
    note = f"Read the placeholder date {placeholders} as missing, in {np.count_nonzero(is_placeholder):,} cell(s)."
    return ParsedColumn(column_type, np.where(is_placeholder, np.datetime64("NaT", "us"), values), (note,))


def _get_array_kind(column: Column) -> Kind | None:
    return KIND_BY_DTYPE.get(column.values.dtype.kind) if isinstance(column, ArrayColumn) else None


def _detect_majority_kind(cells: FactorizedColumn) -> Kind | None:
    counts = cells.counts
    is_present = [fold_case(text) not in NUMERIC_MISSING_MARKERS for text in cells.texts]
    min_count = counts[is_present].sum() / 2
    if counts[[is_number(text) for text in cells.texts]].sum() >= min_count:
        return "number"
    kinds = [dates.detect_temporal_kind(text) for text in cells.texts]
    for kind in KIND_BY_DTYPE.values():
        if counts[[cell_kind == kind for cell_kind in kinds]].sum() >= min_count:
            return kind
    return None


def _is_free_text(values: categories.Categories, cells: FactorizedColumn) -> bool:
    """Free text has several words per cell, and too many distinct values to be categories."""
    phrases = [value for value in values if value is not None]
    present_count = cells.counts[[value is not None for value in values]].sum()
    if len(set(phrases)) <= min(MAX_PHRASE_CATEGORIES, present_count / 2):
        return False
    sample = phrases[:: len(phrases) // TEXT_SAMPLE_SIZE + 1]
    return sum(len(WORD.findall(phrase)) for phrase in sample) >= MIN_MEAN_WORD_COUNT * len(sample)


def _expand_to_rows(values: categories.Categories, cells: FactorizedColumn) -> NDArray[np.object_]:
    return np.array(values, dtype=object)[cells.codes]


def _check_finite(numbers: Floats) -> Floats:
    is_infinite = np.isinf(numbers)
    if is_infinite.any():
        raise CellError(int(is_infinite.argmax()), f"the value is infinite. {CORRECTION_HINT}")
    return numbers
