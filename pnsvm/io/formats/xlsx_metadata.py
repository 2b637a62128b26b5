"""Read the parts of an .xlsx sheet that calamine does not expose: totals rows, and formulas without cached values."""

import io
import posixpath
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

from pnsvm.io.sources import read_content

WORKBOOK_PART = "xl/workbook.xml"
CELL_REFERENCE = re.compile(r"([A-Z]+)(\d+)")
FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >/]")


class SheetMetadata(NamedTuple):
    totals_rows: list[int]  # row indices from 0
    uncached_formulas: dict[int, str]  # for each column index from 0, its first such cell, as in "C2"


def read_sheet_metadata(content: bytes, sheet_name: str) -> SheetMetadata:
    """Return empty metadata for a workbook in any other format."""
    if not content.startswith(b"PK"):
        return SheetMetadata([], {})
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if WORKBOOK_PART not in archive.namelist():
            return SheetMetadata([], {})
        workbook = ElementTree.fromstring(_read_part(archive, WORKBOOK_PART))
        sheets = {sheet.get("name"): sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet")}
        attributes = {key.rpartition("}")[2]: value for key, value in sheets[sheet_name].items()}
        sheet_part = _read_relationships(archive, WORKBOOK_PART, "worksheet").get(attributes["id"])
        if sheet_part is None:
            return SheetMetadata([], {})
        totals_rows = _find_totals_rows(archive, sheet_part)
        needs_calculation = any(
            settings.get("fullCalcOnLoad") in ("1", "true") for settings in workbook.iterfind("{*}calcPr")
        )
        uncached = _find_uncached_formulas(_read_part(archive, sheet_part), totals_rows, needs_calculation)
        return SheetMetadata(totals_rows, uncached)


def _read_part(archive: zipfile.ZipFile, part: str) -> bytes:
    with archive.open(part) as stream:
        return read_content(stream)


def _read_relationships(archive: zipfile.ZipFile, part: str, target_type: str) -> dict[str, str]:
    """Return the archive paths of the parts of one type that `part` refers to, by relationship id."""
    directory, name = posixpath.split(part)
    path = f"{directory}/_rels/{name}.rels"
    if path not in archive.namelist():
        return {}
    return {
        element.attrib["Id"]: posixpath.normpath(posixpath.join(directory, element.attrib["Target"])).lstrip("/")
        for element in ElementTree.fromstring(_read_part(archive, path))
        if element.attrib["Type"].endswith(f"/{target_type}")
    }


def _find_totals_rows(archive: zipfile.ZipFile, sheet_part: str) -> list[int]:
    parts = _read_relationships(archive, sheet_part, "table").values()
    tables = [ElementTree.fromstring(_read_part(archive, part)) for part in parts]
    ranges = [table.attrib["ref"] for table in tables if table.get("totalsRowCount", "0") != "0"]
    return [_parse_reference(cell_range.rpartition(":")[2])[0] for cell_range in ranges]


def _find_uncached_formulas(xml: bytes, totals_rows: list[int], needs_calculation: bool) -> dict[int, str]:
    """openpyxl writes no cached value. XlsxWriter writes 0 for every formula, and requests a calculation on load."""
    if not FORMULA_TAG.search(xml):
        return {}
    empty_cells: dict[int, str] = {}
    zero_cells: dict[int, str] = {}
    has_result = False
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        for cell in element.iterfind("{*}c[@r]"):
            if cell.find("{*}f") is None:
                continue
            row, column = _parse_reference(cell.attrib["r"])
            value = cell.findtext("{*}v")
            if value not in (None, "", "0") or cell.get("t") == "str":
                has_result = True
            elif row not in totals_rows:
                (zero_cells if value else empty_cells).setdefault(column, cell.attrib["r"])
        element.clear()
    return zero_cells | empty_cells if needs_calculation and not has_result else empty_cells


def _parse_reference(reference: str) -> tuple[int, int]:
    """Convert a reference such as "C2" to (row, column) indices from 0."""
    ((letters, digits),) = CELL_REFERENCE.findall(reference)
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(digits) - 1, column - 1
