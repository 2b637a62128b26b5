"""Parse dates, times of day and durations.

A lenient parser would accept "May" or "3-4" as a date, and choose the order of day and month for each cell separately.
These patterns accept only complete dates, and one order must be valid for the entire column.
"""

import datetime
import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnsvm.io.columns import FactorizedColumn
from pnsvm.io.layout import DateOrder, Kind
from pnsvm.io.normalization import NUMERIC_MISSING_MARKERS, fold_case

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
YEAR = r"(?P<year>\d{4}|\d\d)"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
CLOCK = r"(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?:(?P<meridiem>[ap])\.?m\.?)?"
ZONE = r" ?(?:z|utc|gmt)?(?:(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
DATE_FORMATS = [
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<separator>[-/]|\. ?)(?P<middle>\d\d?)(?P=separator)(?P<last>\d{4})",
    r"(?P<first>\d\d?)(?P<separator>[-/])(?P<middle>\d\d?)(?P=separator)(?P<last>\d\d)",
    r"(?P<first>\d\d)(?P<separator>\.)(?P<middle>\d\d)\.(?P<last>\d\d)",  # excludes versions such as 1.2.10
    rf"{DAY}[-/ ]?{MONTH},?[-/ ]?{YEAR}",
    rf"{MONTH}[-/ ]{DAY},?[-/ ]{YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{MONTH}[-/ ]{DAY}",
    # A month denotes its first day.
    r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])",
    rf"{MONTH}(?:[-/]| ?'| (?=\d{{4}})){YEAR}",
]
TIME = re.compile(rf"(?:(?P<days>-?\d{{1,6}}) days?,? \+?|(?P<minus>-))?{CLOCK}", re.ASCII)
YEAR_OR_MINUTE = re.compile(r"[-/.:' a-z]\d\d|\d{4}")  # a fast filter: every date has a match, and most words do not
ISO_LINES = re.compile(r"(?:(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?)?\n)*+", re.ASCII)

# Databases write dates outside this range, such as 9999-12-31 and 0001-01-01, to mean "no date".
MIN_REAL_DATE = np.datetime64("0002-01-01")
MAX_REAL_DATE = np.datetime64("2999-01-01")
EPOCH = datetime.date(1970, 1, 1)
MICROSECONDS_PER_SECOND = 1_000_000
SECONDS_PER_DAY = 86_400
NAT = np.iinfo(np.int64).min  # NumPy's NaT as an integer

Fields = dict[str, Any]  # the named groups of a match


class ParsedDates(NamedTuple):
    values: NDArray[np.datetime64]
    order: DateOrder | None  # None unless the cells determine or confirm one
    has_two_digit_years: bool


@cache
def _compile_date_patterns() -> list[re.Pattern[str]]:
    """Compile on first use, since that takes longer than reading a small file without dates."""
    return [re.compile(rf"{WEEKDAY}{date}(?:(?:t|,? | at ){CLOCK}{ZONE})?", re.ASCII) for date in DATE_FORMATS]


def _match_date(folded: str) -> Fields | None:
    if YEAR_OR_MINUTE.search(folded):
        for pattern in _compile_date_patterns():
            if match := pattern.fullmatch(folded):
                return match.groupdict()
    return None


def detect_temporal_kind(cell: str) -> Kind | None:
    """Return "date" or "time" if the cell has such a format."""
    folded = fold_case(cell)
    if TIME.fullmatch(folded):
        return "time"
    return "date" if _match_date(folded) else None


def find_placeholders(values: NDArray[np.datetime64]) -> NDArray[np.bool_]:
    return (values < MIN_REAL_DATE) | (values >= MAX_REAL_DATE)


def _compute_clock_microseconds(fields: Fields) -> int:
    """Return the time since midnight, in UTC if there is a zone."""
    if fields["hour"] is None:
        return 0
    hour = int(fields["hour"])
    if fields["meridiem"]:
        hour = hour % 12 + 12 * (fields["meridiem"] == "p")
    minutes = 60 * hour + int(fields["minute"])
    if fields.get("zone_sign"):
        offset = 60 * int(fields["zone_hours"]) + int(fields["zone_minutes"] or 0)
        minutes -= offset if fields["zone_sign"] == "+" else -offset
    seconds = 60 * minutes + float((fields["second"] or "0").replace(",", "."))
    return round(seconds * MICROSECONDS_PER_SECOND)


def _compute_timestamp(fields: Fields | None, order: DateOrder, century_start: int) -> int | None:
    """Return microseconds since 1970, or None if the day or hour does not exist."""
    if fields is None or int(fields["hour"] or 0) > (12 if fields["meridiem"] == "a" else 24):
        return None
    if "first" in fields:
        by_letter = dict(zip(order, (fields["first"], fields["middle"], fields["last"]), strict=True))
        year, month, day = by_letter["y"], by_letter["m"], by_letter["d"]
    else:
        year, month, day = fields["year"], fields["month"], fields.get("day", "1")
    year_number = int(year) if len(year) == 4 else century_start + (int(year) - century_start) % 100
    month_number = int(month) if month.isdigit() else MONTHS.index(month[:3]) + 1
    if year_number == month_number == int(day) == 0:  # MySQL's null date
        return NAT
    try:
        days = (datetime.date(year_number, month_number, int(day)) - EPOCH).days
    except ValueError:
        return None
    return days * SECONDS_PER_DAY * MICROSECONDS_PER_SECOND + _compute_clock_microseconds(fields)


def _parse_time(folded: str) -> int | None:
    if not (match := TIME.fullmatch(folded)):
        return NAT if folded in NUMERIC_MISSING_MARKERS else None
    clock = _compute_clock_microseconds(match.groupdict())
    return -clock if match["minus"] else clock + int(match["days"] or 0) * SECONDS_PER_DAY * MICROSECONDS_PER_SECOND


def parse_times(cells: FactorizedColumn, hint: str) -> NDArray[np.timedelta64]:
    times = [_parse_time(fold_case(text)) for text in cells.texts]
    cells.raise_for_first_invalid_row([time is None for time in times], f"is not a time like the others. {hint}")
    return np.array(times, dtype=np.int64).view("m8[us]")[cells.codes]


def parse_iso_dates(cells: FactorizedColumn) -> NDArray[np.datetime64] | None:
    """The fast path for a column of ISO 8601 timestamps. Return None for any other column."""
    if not any(cells.texts) or not ISO_LINES.fullmatch("\n".join(cells.texts) + "\n"):
        return None
    try:
        return np.array(cells.texts, dtype="M8[us]")[cells.codes]
    except ValueError:
        return None


def parse_dates(
    cells: FactorizedColumn,
    requested_order: DateOrder | None,
    training_order: DateOrder | None,
    century_start: int,
    hint: str,
) -> ParsedDates:
    folded = [fold_case(text) for text in cells.texts]
    matches = [_match_date(text) for text in folded]
    unordered = [fields for fields in matches if fields and "first" in fields]
    orders = [requested_order] if requested_order else _list_candidate_orders(unordered, training_order)
    timestamps_by_order = {
        order: [
            NAT if text in NUMERIC_MISSING_MARKERS else _compute_timestamp(fields, order, century_start)
            for text, fields in zip(folded, matches, strict=True)
        ]
        for order in orders
    }
    best_order = min(orders, key=lambda order: timestamps_by_order[order].count(None))
    timestamps = timestamps_by_order[best_order]
    cells.raise_for_first_invalid_row([value is None for value in timestamps], f"is not a date like the others. {hint}")
    valid_orders = [order for order in orders if None not in timestamps_by_order[order]]
    if best_order != training_order:
        for order in valid_orders:
            cells.raise_for_first_invalid_row(
                [best != other for best, other in zip(timestamps, timestamps_by_order[order], strict=True)],
                "does not show the order of day and month, nor does any other. Set `date_order` to dmy, mdy or ymd.",
            )
    is_determined = bool(unordered) and (len(valid_orders) == 1 or best_order == training_order)
    return ParsedDates(
        np.array(timestamps, dtype=np.int64).view("M8[us]")[cells.codes],
        best_order if is_determined else None,
        any(len(fields.get("year") or fields["last"]) == 2 for fields in matches if fields),
    )


def _list_candidate_orders(unordered: list[Fields], training_order: DateOrder | None) -> list[DateOrder]:
    """The training order comes first, so that it is selected on a tie."""
    if not unordered:
        return ["ymd"]
    orders: list[DateOrder] = [training_order] if training_order else []
    orders += ["dmy", "mdy"]
    if all(fields["separator"] == "-" and len(fields["last"]) == 2 for fields in unordered):
        orders.append("ymd")
    return list(dict.fromkeys(orders))
