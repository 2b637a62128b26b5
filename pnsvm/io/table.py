"""The result of every table parser."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.io.columns import Column
from pnsvm.io.layout import Kind

NESTED_TYPES = (list, tuple, dict, set, bytes, np.ndarray)


def format_row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Table:
    header: list[str]  # "" for a column without a name
    columns: list[Column]
    format_location: Callable[[int], str] = format_row_number  # from a row index to, for example, "line 7"
    delimiter: str | None = None  # None for a typed format
    notes: list[str] = field(default_factory=list)
    declared_kinds: dict[int, Kind] = field(default_factory=dict)  # by column index; these are not inferred
    column_errors: dict[int, str] = field(default_factory=dict)  # by column index; raised unless it is ignored
    weights: Floats | None = None
    allows_missing_labels: bool = False


def find_nested_columns(values_by_index: Mapping[int, Any]) -> dict[int, str]:
    """Return `Table.column_errors` for the columns of Python objects that are not scalars."""
    return {
        index: "holds lists, objects or bytes. Exclude it with `ignore`."
        for index, values in values_by_index.items()
        if not (isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind != "O")
        and any(issubclass(value_type, NESTED_TYPES) for value_type in set(map(type, values)))
    }
