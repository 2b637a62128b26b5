"""The validated arguments of `read_data`."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pnsvm.errors import InputError
from pnsvm.io.layout import DateOrder, DecimalSeparator, Layout

ColumnKey = str | int  # a name, or a position from 1
Case = Literal["keep", "fold"]
Task = Literal["classification", "regression", "one-class"]
CENTURY_STARTS = range(1000, 9900)  # so that every year has four digits


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`read_data` documents the fields. None means that the value is detected from the file."""

    label: ColumnKey | None = None
    ignore: Sequence[ColumnKey] = ()
    categorical: Sequence[ColumnKey] = ()
    text: Sequence[ColumnKey] = ()
    keep: Sequence[ColumnKey] = ()
    header: bool | None = None
    layout: Layout | None = None
    weight: ColumnKey | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: DecimalSeparator | None = None
    date_order: DateOrder | None = None
    century_start: int | None = None
    case: Case | None = None
    sheet: str | None = None
    task: Task = "classification"

    def __post_init__(self) -> None:
        choices_by_name = {"decimal": DecimalSeparator, "date_order": DateOrder, "case": Case, "task": Task}
        for name, choices in choices_by_name.items():
            value = getattr(self, name)
            if value not in (None, *get_args(choices)):
                raise InputError(f"`{name}` must be {' or '.join(map(repr, get_args(choices)))}; got {value!r}.")
        if self.header not in (None, True, False):
            raise InputError(f"header must be True, False or None; got {self.header!r}.")
        if self.century_start is not None and self.century_start not in CENTURY_STARTS:
            raise InputError(f"`century_start` must be a four-digit year such as 1930; got {self.century_start!r}.")
        if self.delimiter is not None and not _is_valid_delimiter(self.delimiter):
            raise InputError(f"`delimiter` must be one character, such as ';' or a tab; got {self.delimiter!r}.")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError, TypeError:
                raise InputError(f"There is no encoding {self.encoding!r}. Use a name such as cp1250.") from None

    def reject(self, *names: str, source: str) -> None:
        """Raise if any of these options is set, because it does not apply to this kind of source."""
        if given := [f"`{name}`" for name in names if getattr(self, name) not in (None, (), [])]:
            raise InputError(f"it is {source}. Omit {' and '.join(given)}.")


def _is_valid_delimiter(delimiter: object) -> bool:
    return isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n\0'
