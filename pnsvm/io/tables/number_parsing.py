"""Parse formatted numbers: either decimal separator, digit grouping, currencies and percentages."""

import math
import re

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.io.columns import FactorizedColumn
from pnsvm.io.layout import DecimalSeparator
from pnsvm.io.normalization import BOOLEAN_DIGITS, NUMERIC_MISSING_MARKERS, fold_case

EXPONENT = r"(e[+-]?\d+)?"
NUMBER_PATTERNS: dict[DecimalSeparator, re.Pattern[str]] = {
    ".": re.compile(rf"[+-]?(((\d+|[1-9]\d{{0,2}}(,\d{{3}})+)(\.\d*)?|\.\d+){EXPONENT}|inf(inity)?)", re.ASCII),
    ",": re.compile(rf"[+-]?(((\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d*)?|,\d+){EXPONENT}|inf(inity)?)", re.ASCII),
}
THOUSANDS_SEPARATORS = {".": ",", ",": "."}
UNIT = re.compile(r"\s*([$€£¥₹%]|\b(usd|eur|gbp|chf)\b)\s*")
INNER_UNIT = re.compile(rf"\d{UNIT.pattern}\d")  # removing the unit from 12€50 would give 1250
DIGIT_GROUPING = re.compile(r"(?<=\d)[ '’_](?=\d{3}(?!\d))")
UNFORMATTED_NUMBER = re.compile(r"[-+.,\de]*\d")
SIMPLE_NUMBER = re.compile(r"-?\d+(\.\d*)?", re.ASCII)  # the common case, which this matches five times faster


def _strip_formatting(folded: str) -> str:
    if UNFORMATTED_NUMBER.fullmatch(folded) or INNER_UNIT.search(folded):
        return folded
    text = DIGIT_GROUPING.sub("", UNIT.sub("", folded)).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):  # accounting notation for a negative number
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text


def list_valid_separators(cell: str) -> list[DecimalSeparator]:
    """Return the decimal separators with which the cell is a number: both for 12 and 1,250, and none for a word."""
    stripped = _strip_formatting(fold_case(cell))
    return [decimal for decimal, pattern in NUMBER_PATTERNS.items() if pattern.fullmatch(stripped)]


def is_number(cell: str) -> bool:
    return bool(SIMPLE_NUMBER.fullmatch(cell) or list_valid_separators(cell))


def parse_number(folded: str, decimal: DecimalSeparator) -> float | None:
    stripped = _strip_formatting(folded)
    if not NUMBER_PATTERNS[decimal].fullmatch(stripped):
        return None
    number = float(stripped.replace(THOUSANDS_SEPARATORS[decimal], "").replace(",", "."))
    return number / 100 if "%" in folded else number


def parse_numbers(cells: FactorizedColumn, decimal: DecimalSeparator | None, hint: str) -> Floats:
    """Return each row's value, with NaN for a missing cell. `decimal` is None if the separator is ambiguous."""
    if decimal is None:
        cells.raise_for_first_invalid_row(
            [("." in text or "," in text) and len(list_valid_separators(text)) == 2 for text in cells.texts],
            "has a separator that may mark thousands or decimals. Set `decimal='.'` or `decimal=','`",
        )
    numbers = [
        math.nan if text in NUMERIC_MISSING_MARKERS else parse_number(BOOLEAN_DIGITS.get(text, text), decimal or ".")
        for text in map(fold_case, cells.texts)
    ]
    cells.raise_for_first_invalid_row(
        [number is None for number in numbers], f"is not a number like the others. {hint}"
    )
    return np.array(numbers, dtype=np.float64)[cells.codes]
