"""Convert a Table to a Dataset."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from pnsvm.core.arrays import Floats, Mask
from pnsvm.errors import InputError
from pnsvm.io.columns import CellError, Column, FactorizedColumn
from pnsvm.io.dataset import Dataset
from pnsvm.io.layout import NUMBER, ColumnType, DecimalSeparator
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table
from pnsvm.io.tables import categories
from pnsvm.io.tables.column_types import ParsedColumn, create_category_column, infer_column, parse_column
from pnsvm.io.tables.decimal_separators import detect_decimal_separators
from pnsvm.io.tables.labels import Labels, parse_test_labels, parse_training_labels
from pnsvm.io.tables.number_parsing import is_number
from pnsvm.io.tables.roles import ColumnIndex, Roles, assign_roles
from pnsvm.text import format_truncated_list

MAX_QUOTED_ROWS = 3
MIN_MEAN_CLASS_SIZE = 3  # with smaller classes, one that has a single row is not unusual
MAX_QUOTED_CHARACTERS = 40  # per cell


def create_dataset(table: Table, options: ReadOptions) -> Dataset:
    if not table.columns or not len(table.columns[0]):
        raise InputError("it has no rows.")
    roles = assign_roles(table.header, options)
    for index in (*roles.features, roles.weight, None if options.layout else roles.label):
        if index is not None and index in table.column_errors:
            raise InputError(f"column {roles.names[index]!r} {table.column_errors[index]}")
    file_decimal, decimals = detect_decimal_separators(table, _list_number_candidates(table, roles, options), options)
    parsed = {}
    for index in roles.features:
        with _add_cell_context(table, roles.names[index]):
            parsed[roles.names[index]] = _parse_feature(table, roles, index, decimals.get(index), options)
    types = {name: column.type for name, column in parsed.items() if column.type.kind != "number"}
    dataset = Dataset(
        values={name: column.values for name, column in parsed.items()},
        y=None,
        layout=replace(roles.create_layout(), types=types, decimal=file_decimal, delimiter=table.delimiter),
        weights=table.weights,
        notes=table.notes + [f"Column {name!r}: {note}" for name, column in parsed.items() for note in column.notes],
        kept=_copy_kept_columns(table, options),
    )
    if roles.weight is not None:
        with _add_cell_context(table, roles.names[roles.weight]):
            dataset.weights = _parse_weights(table, roles.weight, decimals.get(roles.weight), options)
    if roles.label is None:
        return dataset
    is_regression = options.task == "regression"
    if options.layout or options.task == "one-class":
        if is_regression and options.layout:
            with suppress(CellError):  # prediction needs no target, and evaluation rejects one that is text
                decimal = file_decimal or options.layout.decimal
                return replace(dataset, y=parse_column(table.columns[roles.label], NUMBER, decimal, options).values)
        return replace(dataset, y=parse_test_labels(table.columns[roles.label].factorize()))
    if is_regression:
        with _add_cell_context(table, roles.names[roles.label]):
            targets = _parse_targets(table.columns[roles.label], decimals.get(roles.label), options)
        is_present = ~np.isnan(targets)
        return _drop_unlabelled_rows(replace(dataset, y=targets[is_present]), table, is_present, allow_missing=True)
    return _add_training_labels(dataset, table, roles, roles.label, options)


def _list_number_candidates(table: Table, roles: Roles, options: ReadOptions) -> list[int]:
    if options.layout:
        return [index for index in roles.features if options.layout.get_type(roles.names[index]).kind == "number"]
    known_kinds = table.declared_kinds | roles.requested_kinds
    indices = [index for index in roles.features if index not in known_kinds]
    target = roles.label if options.task == "regression" else None
    return indices + [index for index in (roles.weight, target) if index is not None]


@contextmanager
def _add_cell_context(table: Table, name: str) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise InputError(f"{table.format_location(error.row)}, column {name!r}: {error}") from None


def _parse_feature(
    table: Table, roles: Roles, index: int, decimal: DecimalSeparator | None, options: ReadOptions
) -> ParsedColumn:
    """The type comes from the model, else the options, else the source's declaration, else the cells."""
    column = table.columns[index]
    if options.layout:
        return parse_column(column, options.layout.get_type(roles.names[index]), decimal, options)
    declared_kind = table.declared_kinds.get(index)
    kind = roles.requested_kinds.get(index, declared_kind)
    if kind is None:
        return infer_column(column, decimal, options)
    if kind != "category":
        return parse_column(column, ColumnType(kind), decimal, options)
    cells, is_explicit = column.factorize(), index in roles.requested_kinds
    if declared_kind == "category":
        values = categories.parse_declared_categories(cells)
        return create_category_column(cells, values, options.case or "keep", is_explicit)
    return create_category_column(cells, categories.parse_categories(cells), options.case, is_explicit)


def _parse_targets(column: Column, decimal: DecimalSeparator | None, options: ReadOptions) -> Floats:
    try:
        return parse_column(column, NUMBER, decimal, options).values
    except CellError as error:
        if any(map(is_number, column.factorize().texts)):
            raise
        message = "the label is not a number. To predict classes, omit `task`; or select another column with `label`."
        raise CellError(error.row, message) from None


def _copy_kept_columns(table: Table, options: ReadOptions) -> dict[str, list[str]]:
    if not options.keep:
        return {}
    lookup, kept = ColumnIndex(table.header), {}
    for index in map(lookup.find_column, options.keep):
        texts, codes = table.columns[index].factorize()
        kept[lookup.names[index]] = [texts[code] for code in codes.tolist()]
    return kept


def _parse_weights(table: Table, index: int, decimal: DecimalSeparator | None, options: ReadOptions) -> Floats:
    if table.weights is not None:
        raise InputError("its rows already have weights. Omit `weight`.")
    weights: Floats = parse_column(table.columns[index], NUMBER, decimal, options).values
    is_valid = weights >= 0
    if not is_valid.all():
        raise CellError(int(is_valid.argmin()), "the weight is missing or negative. Correct it, or remove the row.")
    return weights


def _add_training_labels(dataset: Dataset, table: Table, roles: Roles, index: int, options: ReadOptions) -> Dataset:
    cells = table.columns[index].factorize()
    _reject_repeated_header(dataset, table, cells)
    is_declared = table.declared_kinds.get(index) == "category"
    labels = parse_training_labels(cells, options.case, is_declared, index in roles.requested_kinds)
    notes = dataset.notes + labels.notes + _quote_singleton_classes(table, cells, labels)
    return _drop_unlabelled_rows(
        replace(dataset, y=labels.values, notes=notes), table, labels.is_present, table.allows_missing_labels
    )


def _drop_unlabelled_rows(dataset: Dataset, table: Table, is_present: Mask, allow_missing: bool) -> Dataset:
    """`dataset.y` already has only the rows in `is_present`."""
    if is_present.all():
        return dataset
    if not (allow_missing and is_present.any()):
        raise InputError(
            f"{table.format_location(int(is_present.argmin()))} has no label in column {dataset.label!r}. "
            "Add one, remove the row, or select another column with `label`."
        )
    rows = np.flatnonzero(is_present)
    return replace(
        dataset,
        values={name: dataset.column(name)[rows] for name in dataset.columns},
        weights=None if dataset.weights is None else dataset.weights[rows],
        kept={name: [texts[row] for row in rows] for name, texts in dataset.kept.items()},
        notes=[*dataset.notes, f"Skipped {len(is_present) - len(rows):,} row(s) without a label."],
    )


def _quote_singleton_classes(table: Table, cells: FactorizedColumn, labels: Labels) -> list[str]:
    """A class that has one row is often a totals row or a typo."""
    if len(cells.codes) < MIN_MEAN_CLASS_SIZE * len(cells.texts) or cells.counts.min() > 1:
        return []
    classes, first_indices, counts = np.unique(labels.values, return_index=True, return_counts=True)
    rows = np.flatnonzero(labels.is_present)[first_indices]
    notes = []
    for index in np.flatnonzero(counts == 1)[:MAX_QUOTED_ROWS]:
        row = int(rows[index])
        quoted = format_truncated_list(column.get_text(row)[:MAX_QUOTED_CHARACTERS] for column in table.columns)
        notes.append(
            f"The class {classes[index].item()!r} has only one row, {table.format_location(row)}: {quoted}. "
            "If that is a totals row or a typo, remove or correct it."
        )
    return notes


def _reject_repeated_header(dataset: Dataset, table: Table, labels: FactorizedColumn) -> None:
    """Concatenated files repeat their header. Without a numeric column to reject it, it would become a class."""
    if not dataset.layout.has_header or dataset.layout.numeric_columns or dataset.label not in labels.texts:
        return
    is_header = labels.codes == labels.texts.index(dataset.label)
    for name in dataset.columns:
        is_header &= dataset.column(name) == name
    if is_header.any():
        raise InputError(f"{table.format_location(int(is_header.argmax()))} repeats the header. Remove it.")
