"""Read Excel and OpenDocument workbooks with calamine. A sheet is converted to CSV, to share its table detection."""

import csv
import io
from collections import Counter
from dataclasses import replace

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from pnsvm.errors import InputError
from pnsvm.io.columns import format_cell
from pnsvm.io.delimited.header import is_numeric, is_word
from pnsvm.io.delimited.parsing import parse_delimited
from pnsvm.io.formats.xlsx_metadata import read_sheet_metadata
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table
from pnsvm.text import format_truncated_list

Grid = list[list[str]]
MergedRange = tuple[range, range]  # row indices and column indices in a Grid


def parse_workbook(content: bytes, options: ReadOptions) -> Table:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _select_sheet(workbook, options.sheet)
        grid = [[format_cell(value, options.decimal) for value in row] for row in sheet.to_python()]
        merged_ranges = _get_merged_ranges(sheet)
    except CalamineError as error:
        raise InputError(f"it is damaged, or not a workbook ({error}). Save it again.") from None
    first_row, first_column = sheet.start or (0, 0)
    notes = [f"Read the sheet {sheet.name!r}."] if len(workbook.sheet_names) > 1 and not options.sheet else []
    metadata = read_sheet_metadata(content, sheet.name)
    for row in metadata.totals_rows:
        if 0 <= row - first_row < len(grid):
            grid[row - first_row] = [""] * sheet.width
            notes.append(f"Skipped row {row + 1}, which is the table's totals row.")
    _fill_merged_ranges(grid, merged_ranges)
    _flatten_grouped_header(grid, merged_ranges)

    text = io.StringIO()
    text.write("\n" * first_row)  # so that line numbers equal the sheet's row numbers
    csv.writer(text, lineterminator="\n").writerows([" ".join(cell.splitlines()) for cell in row] for row in grid)
    table = parse_delimited(text.getvalue(), replace(options, delimiter=","))
    column_errors = {
        column - first_column: f"has formulas without stored values, as in cell {reference}. Open and save the "
        "workbook in a spreadsheet program, or exclude the column with `ignore`."
        for column, reference in metadata.uncached_formulas.items()
    }
    return replace(table, delimiter=None, notes=notes + table.notes, column_errors=column_errors)


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _select_sheet(workbook: CalamineWorkbook, requested: str | None) -> CalamineSheet:
    if requested is not None:
        if requested not in workbook.sheet_names:
            names = format_truncated_list(workbook.sheet_names)
            raise InputError(f"it has no sheet {requested!r}. Set `sheet` to one of: {names}.")
        return _load_sheet(workbook, requested)
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = [_load_sheet(workbook, name) for name in visible or workbook.sheet_names]
    candidates = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if len(candidates) != 1:
        names = format_truncated_list(sheet.name for sheet in candidates)
        raise InputError(f"it has several sheets: {names}. Select one with `sheet`.")
    return candidates[0]


def _get_merged_ranges(sheet: CalamineSheet) -> list[MergedRange]:
    """Return the merged ranges that start inside the sheet's used area, clipped to that area."""
    try:
        corners = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return []
    first_row, first_column = sheet.start or (0, 0)
    ranges = [
        (
            range(top - first_row, min(bottom - first_row + 1, sheet.height)),
            range(left - first_column, min(right - first_column + 1, sheet.width)),
        )
        for (top, left), (bottom, right) in sorted(corners)
        if top >= first_row and left >= first_column
    ]
    return [(rows, columns) for rows, columns in ranges if rows and columns]


def _fill_merged_ranges(grid: Grid, merged_ranges: list[MergedRange]) -> None:
    """Copy each range's value to all its cells, unless it is a title: a wide range that is alone in its row."""
    for rows, columns in merged_ranges:
        first_row = grid[rows[0]]
        value = first_row[columns[0]]
        if len(columns) == 1 or sum(map(bool, first_row)) > 1:
            for row in rows:
                grid[row][columns.start : columns.stop] = [value] * len(columns)


def _flatten_grouped_header(grid: Grid, merged_ranges: list[MergedRange]) -> None:
    """Combine a row of merged group names with the row of column names below it."""
    first_data_row = next((index for index, row in enumerate(grid) if any(map(is_numeric, row))), len(grid))
    for rows, columns in merged_ranges:
        if len(columns) == 1 or rows.stop >= first_data_row:
            continue
        groups, names, body = grid[rows[-1]], grid[rows.stop], grid[rows.stop + 1 :]
        if sum(map(bool, groups)) <= 1:  # a title
            continue
        # A column name, unlike a category, does not recur in its column.
        has_names = all(is_word(names[index]) and all(row[index] != names[index] for row in body) for index in columns)
        if not has_names:
            continue
        counts = Counter(names)
        grid[rows.stop] = [
            name if name and counts[name] == 1 else f"{group} {name}".strip()
            for group, name in zip(groups, names, strict=True)
        ]
        grid[rows[-1]] = [""] * len(groups)
