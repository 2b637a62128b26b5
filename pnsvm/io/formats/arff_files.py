"""Parse Weka's ARFF with liac-arff. This module adds dates, row weights and space separators."""

import datetime
import re
from typing import Any

import arff
import numpy as np

from pnsvm.errors import InputError
from pnsvm.io.columns import ArrayColumn, Column, create_column
from pnsvm.io.layout import Kind, Layout
from pnsvm.io.table import Table

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
DECLARATION = re.compile(rf"@attribute\s+(?P<name>{QUOTED}|[^\s{{]+)\s*(?P<type>.*)", re.IGNORECASE)
COMMA_SEPARATED_VALUE = re.compile(rf"{QUOTED}|[^,\s](?:[^,]*[^,\s])?")
TOKEN = re.compile(rf"{QUOTED}|[^,\s]+")
WEIGHT = re.compile(r"(?<=[^\s,])[\s,]+\{\s*(\d+\.?\d*(?:[eE][+-]?\d{1,2})?|\.\d+)\s*\}$")
BEFORE_COMMENT = re.compile(rf"(?:{QUOTED}|[^%]|(?<=[^\s}}])%)*+")
NUMERIC_TYPES = ("numeric", "real", "integer")

# Java's SimpleDateFormat fields as strptime directives. A run of letters that is absent here uses its first letter.
JAVA_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
STRPTIME_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"},
}


def parse_arff(text: str, layout: Layout | None) -> Table:
    lines = [_strip_comment(line).strip() for line in text.split("\n")]
    data_start = next((index + 1 for index, line in enumerate(lines) if line.lower().startswith("@data")), len(lines))
    declared_types = [match["type"] for line in lines[:data_start] if (match := DECLARATION.fullmatch(line))]
    rows, weights, line_numbers = [], [], []
    for line_number, line in enumerate(lines[data_start:], data_start + 1):
        row, weight = _split_weight(line)
        rows.append(_normalize_separators(row, len(declared_types)))
        if line:
            weights.append(weight)
            line_numbers.append(line_number)
    content = _load([*map(_normalize_declaration, lines[:data_start]), *rows], lines)

    columns: list[Column] = []
    kinds: dict[int, Kind] = {}
    for index, values in enumerate(zip(*content["data"], strict=True)):
        name, value_type = content["attributes"][index]
        date_format = _translate_date_pattern(declared_types[index])
        if isinstance(value_type, list):
            kinds[index] = "category"
        elif date_format and (layout is None or layout.get_type(name).kind in ("date", "time")):
            kinds[index] = "date" if re.search("%[yYmbBdj]", date_format) else "time"
            values = tuple(_parse_date(value, date_format, kinds[index]) for value in values)
        columns.append(ArrayColumn(np.array(values, float)) if value_type == "NUMERIC" else create_column(values))
    return Table(
        [name for name, _ in content["attributes"]],
        columns,
        lambda row: f"line {line_numbers[row]}",
        declared_kinds=kinds,
        weights=np.array(weights) if set(weights) - {1.0} else None,
        allows_missing_labels=True,
    )


def _load(normalized_lines: list[str], lines: list[str]) -> Any:
    remaining = iter(normalized_lines)
    try:
        return arff.load(remaining)
    except arff.ArffException, ValueError:
        line = len(lines) - len(list(remaining))  # some of the library's errors have no line number
        raise InputError(
            f"line {line} is not valid ARFF, or does not match the declared attributes: "
            f"{lines[line - 1][:60]!r}. Correct it."
        ) from None


def _strip_comment(line: str) -> str:
    """A comment starts at a % outside quotes, unless that is part of a value such as 50%."""
    match = BEFORE_COMMENT.match(line) if "%" in line else None
    return match[0] if match else line


def _normalize_declaration(line: str) -> str:
    """Rewrite a declaration for liac-arff, which truncates values of an integer attribute and rejects dates."""
    if line.lower().startswith("@relation"):
        return "@relation data"
    match = DECLARATION.fullmatch(line)
    if match is None:
        return line
    value_type = match["type"]
    if value_type.startswith("{") and value_type.endswith("}"):
        values = (COMMA_SEPARATED_VALUE if "," in value_type else TOKEN).findall(value_type[1:-1])
        value_type = "{" + ",".join(value if value[0] in "'\"" else repr(value) for value in values) + "}"
    elif value_type.lower().startswith(NUMERIC_TYPES):
        value_type = "numeric"
    else:
        value_type = "string" if value_type.lower().startswith(("string", "date")) else "unknown"
    return f"@attribute {match['name']} {value_type}"


def _normalize_separators(row: str, attribute_count: int) -> str:
    """Any run of commas, tabs and spaces separates values in ARFF, but liac-arff accepts only one comma."""
    if row.startswith("{") and row.endswith("}"):
        tokens = TOKEN.findall(row[1:-1])
        if len(tokens) % 2:
            return row
        return "{" + ",".join(f"{index} {value}" for index, value in zip(tokens[::2], tokens[1::2], strict=True)) + "}"
    if row.count(",") == attribute_count - 1:
        return row
    tokens = TOKEN.findall(row)
    return ",".join(tokens) if len(tokens) == attribute_count else row


def _split_weight(line: str) -> tuple[str, float]:
    match = WEIGHT.search(line) if line.endswith("}") else None
    return (line[: match.start()], float(match[1])) if match else (line, 1.0)


def _translate_date_pattern(declared_type: str) -> str | None:
    """Return the strptime format of a type such as `date "yyyyMMdd"`, or None if it declares no pattern."""
    if not declared_type.lower().startswith("date") or not (pattern := declared_type[len("date") :].strip()):
        return None
    if pattern[0] == pattern[-1] and pattern[0] in "'\"":
        pattern = pattern[1:-1].replace("\\'", "'")

    def translate_field(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1]
        return STRPTIME_DIRECTIVES.get(field[0]) or STRPTIME_DIRECTIVES.get(field[2], field[0])

    return JAVA_DATE_FIELD.sub(translate_field, pattern.replace("%", "%%"))


def _parse_date(value: str | None, date_format: str, kind: Kind) -> str | None:
    """Return the value in ISO format. One that does not match is returned unchanged, for the column parser to check."""
    try:
        parsed = datetime.datetime.strptime(value or "", date_format)
    except ValueError, re.PatternError:
        return value
    return parsed.isoformat() if kind == "date" else parsed.time().isoformat()
