"""The roles and types of a training file's columns. A model stores them, and applies them to new data."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "date", "time", "category", "text"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalSeparator = Literal[".", ","]

MISSING_CATEGORY = "(missing)"
DEFAULT_CENTURY_START = 1969  # as in POSIX, two-digit years are 1969 to 2068


@dataclass(frozen=True)
class ColumnType:
    kind: Kind = "number"
    categories: tuple[str, ...] = ()
    is_explicit: bool = field(default=False, compare=False)  # named in `categorical`, so it is not checked for ids
    date_order: DateOrder | None = None  # for dates such as 01/02/2024
    century_start: int = DEFAULT_CENTURY_START  # the earliest year that two digits denote
    masks_placeholders: bool = True  # whether dates such as 9999-12-31 are missing


NUMBER = ColumnType()


@dataclass(frozen=True)
class Layout:
    columns: list[str]  # the feature columns: header names, LIBSVM ids, or positions from 1
    label: str | None = None
    weight: str | None = None
    all_columns: list[str] = field(default_factory=list)  # in file order, to match a file without a header
    has_header: bool = False
    has_feature_ids: bool = False  # LIBSVM: a column that a file does not list is zero
    types: dict[str, ColumnType] = field(default_factory=dict)  # for the columns that are not numbers
    imputed_values: dict[str, float] = field(default_factory=dict)
    # The training file's dialect, which resolves ambiguities in new files.
    decimal: DecimalSeparator | None = None
    delimiter: str | None = None
    text_encoding: str | None = None

    def get_type(self, name: str) -> ColumnType:
        return self.types.get(name, NUMBER)

    def list_columns(self, kind: Kind) -> list[str]:
        """Return the columns of one kind other than "number"."""
        return [name for name, column_type in self.types.items() if column_type.kind == kind]

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return {name: self.types[name].categories for name in self.list_columns("category")}

    @property
    def numeric_columns(self) -> list[str]:
        """The columns that give one feature each: numbers, dates and times."""
        excluded = {*self.list_columns("category"), *self.list_columns("text")}
        return [name for name in self.columns if name not in excluded]

    def match_by_position(self, column_count: int) -> list[str] | None:
        """Return the column names for a file without a header, or None if `column_count` does not fit."""
        for absent in ((), (self.label,), (self.label, self.weight)):
            names = [name for name in self.all_columns if name not in absent]
            if len(names) == column_count:
                return names
        return list(self.columns) if len(self.columns) == column_count else None
