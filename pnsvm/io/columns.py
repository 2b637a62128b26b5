"""Columns of parsed cells, before their types are known."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pnsvm.core.arrays import Floats, Indices
from pnsvm.io.arrow_arrays import create_strings, to_numpy
from pnsvm.io.layout import DecimalSeparator
from pnsvm.io.normalization import NUMERIC_MISSING_MARKERS

MAX_EXACT_INTEGER = 2**53  # float64 represents every integer below this
# A cast that fails is slow on a long column, so it is first tried on a sample.
SAMPLE_SIZE = 16
MIN_SAMPLED_LENGTH = 1000
NUMERIC_MISSING_SET = create_strings(["", *NUMERIC_MISSING_MARKERS])


class CellError(Exception):
    """An invalid cell. The caller that knows its line and column converts this to an InputError."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


class FactorizedColumn(NamedTuple):
    """A column's distinct texts, so that each is parsed once, and each row's index into them."""

    texts: list[str]
    codes: Indices

    @property
    def counts(self) -> Indices:
        return np.bincount(self.codes, minlength=len(self.texts))

    def raise_for_first_invalid_row(self, is_invalid: list[bool], reason: str) -> None:
        """Raise CellError at the first row whose text is invalid, given a flag for each text."""
        if any(is_invalid):
            row = int(np.array(is_invalid)[self.codes].argmax())
            raise CellError(row, f"{self.texts[self.codes[row]].strip()!r} {reason}")


@dataclass(frozen=True)
class TextColumn:
    """Text held by Arrow, so that the cells of a large file never become Python objects."""

    cells: Any  # a ChunkedArray of strings, with null for an empty cell

    def __len__(self) -> int:
        return len(self.cells)

    def get_text(self, row: int) -> str:
        return self.cells[row].as_py() or ""

    def factorize(self) -> FactorizedColumn:
        encoded = self.cells.dictionary_encode(null_encoding="encode").combine_chunks()
        texts = [text or "" for text in encoded.dictionary.to_pylist()]
        return FactorizedColumn(texts, to_numpy(encoded.indices, np.intp))

    def iterate_punctuated_cells(self) -> Iterator[str]:
        """Yield the cells that contain a point or a comma, which may determine the decimal separator."""
        for chunk in self.cells.chunks:
            characters = bytes(chunk.buffers()[2] or b"")
            if b"." not in characters and b"," not in characters:
                continue
            sample = chunk[:SAMPLE_SIZE].to_pylist()  # usually sufficient, so the rest is rarely searched
            yield from (cell for cell in sample if cell and ("." in cell or "," in cell))
            rest = chunk[SAMPLE_SIZE:]
            yield from (cell.as_py() for cell in rest.filter(pc.match_substring_regex(rest, "[.,]")))

    @cached_property
    def direct_cast(self) -> Floats | None:
        """The values, if every cell is empty or a finite floating-point literal."""
        if len(self) >= MIN_SAMPLED_LENGTH and _cast_to_floats(self.cells[:SAMPLE_SIZE]) is None:
            return None
        return _cast_to_floats(self.cells)

    def parse_plain_numbers(self, decimal: DecimalSeparator) -> Floats | None:
        """Return the values if every cell is missing or a number without units or digit grouping; otherwise None."""
        if decimal == "." and self.direct_cast is not None:
            return self.direct_cast
        if _cast_to_floats(_normalize_numbers(self.cells[:SAMPLE_SIZE], decimal)) is None:
            return None
        return _cast_to_floats(_normalize_numbers(self.cells, decimal))


def _normalize_numbers(cells: Any, decimal: DecimalSeparator) -> Any:
    """Strip whitespace, replace missing markers with null, and convert decimal commas to points."""
    cells = pc.ascii_trim_whitespace(cells)
    is_missing = pc.is_in(pc.ascii_lower(cells), NUMERIC_MISSING_SET)
    cells = pc.if_else(is_missing, pa.nulls(len(cells), cells.type), cells)
    if decimal == ".":
        return cells
    cells = pc.replace_substring(cells, ".", "?")  # here a point groups digits, so the cast must fail
    return pc.replace_substring(cells, ",", ".")


def _cast_to_floats(cells: Any) -> Floats | None:
    try:
        numbers = to_numpy(cells, np.float64)
    except pa.ArrowInvalid:
        return None
    if cells.null_count:
        numbers[to_numpy(cells.is_null(), bool)] = np.nan
    # Arrow also accepts spellings of NaN and infinity, which `parse_numbers` must classify.
    return numbers if np.count_nonzero(~np.isfinite(numbers)) == cells.null_count else None


@dataclass(frozen=True)
class ArrayColumn:
    """Numbers, dates or durations from a typed format. NaN and NaT are missing."""

    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.values)

    def get_text(self, row: int) -> str:
        return format_cell(self.values[row])

    def factorize(self) -> FactorizedColumn:
        values, codes = np.unique(self.values, return_inverse=True)
        return FactorizedColumn([format_cell(value) for value in values], codes)

    def iterate_punctuated_cells(self) -> Iterator[str]:
        return iter(())

    def parse_plain_numbers(self, decimal: DecimalSeparator) -> Floats | None:
        return self.values.astype(np.float64) if self.values.dtype.kind in "iuf" else None


Column = TextColumn | ArrayColumn


def create_column(values: Any, decimal: DecimalSeparator | None = None) -> Column:
    """Create a column from a NumPy array or a list. Python objects are converted with `format_cell`."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iufMm":
        return ArrayColumn(values)
    return TextColumn(pa.chunked_array([create_strings(format_cell(value, decimal) for value in values)]))


def format_cell(value: Any, decimal: DecimalSeparator | None = None) -> str:
    """Format a value as a CSV cell. Numbers use `decimal`, the separator that they will be parsed with."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and abs(float(value)) < MAX_EXACT_INTEGER and value == int(value):
        return str(int(value))
    if decimal == "," and isinstance(value, float | np.floating | Decimal):
        return str(value).replace(".", ",")
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        total_seconds = float(np.timedelta64(value) / np.timedelta64(1, "s"))
        minutes, seconds = divmod(abs(total_seconds), 60)
        duration = f"{int(minutes // 60):02}:{int(minutes % 60):02}:{seconds:09.6f}".removesuffix(".000000")
        return f"-{duration}" if total_seconds < 0 else duration
    return str(value)
