"""`read_data`: detect a source's format and call its reader. Each reader is imported on first use."""

import lzma
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pnsvm.errors import InputError
from pnsvm.io.dataset import Dataset, is_frame
from pnsvm.io.decoding import decode_text
from pnsvm.io.delimited.parsing import parse_delimited
from pnsvm.io.formats import detection
from pnsvm.io.layout import DateOrder, DecimalSeparator, Layout
from pnsvm.io.options import Case, ColumnKey, ReadOptions, Task
from pnsvm.io.sources import STANDARD_INPUT, Source, open_source, read_content
from pnsvm.io.tables.conversion import create_dataset

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
BINARY_SUFFIXES = (".parquet", ".pq", ".npz", ".npy")
DIALECT_OPTIONS = ("header", "encoding", "delimiter", "sheet")
# The exceptions that NumPy, the decompressors and the JSON and XML parsers raise on a corrupt file.
CORRUPTION_ERRORS = (
    EOFError,
    ValueError,
    LookupError,
    RecursionError,
    NotImplementedError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)

ColumnKeys = ColumnKey | Sequence[ColumnKey]


def read_data(
    path: Any,
    label: ColumnKey | None = None,
    ignore: ColumnKeys = (),
    categorical: ColumnKeys = (),
    header: bool | None = None,
    layout: Layout | None = None,
    *,
    weight: ColumnKey | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: DecimalSeparator | None = None,
    date_order: DateOrder | None = None,
    case: Case | None = None,
    sheet: str | None = None,
    text: ColumnKeys = (),
    keep: ColumnKeys = (),
    century_start: int | None = None,
    task: Task = "classification",
) -> Dataset:
    """Read a data file or a DataFrame. docs/data.md has the rules.

    It takes delimited text, LIBSVM, ARFF, JSON Lines, spreadsheets, Parquet, .npy and .npz, compressed or not.
    A column is given by its name, or by its number from 1. An option left as None is detected from the file.

    Parameters
    ----------
    path : str, path-like, pandas.DataFrame or polars.DataFrame
        The data. "-" is standard input.
    label : str or int, optional
        The label column. By default, the last.
    ignore : sequence of str or int, optional
        Columns to exclude, such as an id.
    categorical : sequence of str or int, optional
        Columns to encode as categories, whatever their values.
    header : bool, optional
        Whether the first row holds names.
    layout : Layout, optional
        A model's columns and their types. `Model.read` passes it.
    weight : str or int, optional
        The column that holds each row's weight.
    encoding : str, optional
        The text's encoding, such as "cp1250".
    delimiter : str, optional
        The character between the cells.
    decimal : {".", ","}, optional
        The decimal separator.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/2024.
    case : {"keep", "fold"}, optional
        Whether labels and categories that differ only in case are different, or the same.
    sheet : str, optional
        The name of a workbook's sheet, if more than one has a table.
    text : sequence of str or int, optional
        Columns of free text, to encode as TF-IDF features.
    keep : sequence of str or int, optional
        Columns to copy to `Dataset.kept`, as they were written.
    century_start : int, optional
        The earliest year that a two-digit year denotes. By default, 1969.
    task : {"classification", "regression", "one-class"}, default "classification"
        For regression, the label column is parsed as numbers, like a numeric feature.

    Returns
    -------
    Dataset
        With `X`, `y`, `weights`, `columns` and `notes`.

    Raises
    ------
    InputError
        If the data cannot be read, or can be read in two ways. The message names the location and the fix.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> frame = pd.DataFrame({"sold": ["no", "yes"], "price": ["$1,200.50", "$80"]})
    >>> pnsvm.read_data(frame, label="sold").X["price"].tolist()
    [1200.5, 80.0]
    """
    options = ReadOptions(
        label=label,
        ignore=list_column_keys(ignore),
        categorical=list_column_keys(categorical),
        text=list_column_keys(text),
        keep=list_column_keys(keep),
        header=header,
        layout=layout,
        weight=weight,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        date_order=date_order,
        century_start=century_start,
        case=case,
        sheet=sheet,
        task=task,
    )
    if is_frame(path):
        from pnsvm.io.formats.frames import convert_frame

        with _add_error_context("the data"):
            options.reject(*DIALECT_OPTIONS, source="a DataFrame")
            return create_dataset(convert_frame(path, options), options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The data must be a file path or a pandas or polars DataFrame; got {type(path).__name__}.")
    name = os.fspath(path)
    with _add_error_context("standard input" if name == STANDARD_INPUT else name):
        return _read_path(name, options)


def list_column_keys(keys: ColumnKeys | None) -> list[ColumnKey]:
    if keys is None:
        return []
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


@contextmanager
def _add_error_context(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(f"{name}: {message[0].lower()}{message[1:]}") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path and the file.") from None
    except CORRUPTION_ERRORS as error:
        raise InputError(f"Cannot read {name}: it is damaged, or its suffix is wrong ({error}).") from None


def _read_path(path: str, options: ReadOptions) -> Dataset:
    if Path(path).is_dir():
        from pnsvm.io.formats.parquet import read_parquet_directory

        options.reject(*DIALECT_OPTIONS, source="a directory")
        return read_parquet_directory(path, options)
    with open_source(path) as source:
        if source.suffix in BINARY_SUFFIXES:
            return _read_binary(source, path, options)
        if source.suffix in WORKBOOK_SUFFIXES:
            from pnsvm.io.formats.spreadsheets import parse_workbook

            options.reject("encoding", "delimiter", source="a workbook")
            return create_dataset(parse_workbook(read_content(source.stream), options), options)
        return _read_text(source, options)


def _read_binary(source: Source, path: str, options: ReadOptions) -> Dataset:
    from pnsvm.io.formats.arrays import read_array, read_npz

    options.reject(*DIALECT_OPTIONS, source=f"a {source.suffix} file")
    if source.suffix == ".npz":
        return read_npz(source.stream, options)
    is_uncompressed = path.lower().endswith(source.suffix)
    if source.suffix == ".npy":
        if is_uncompressed:
            return read_array(np.load(path, mmap_mode="r", allow_pickle=False), options)
        return read_array(np.load(source.stream, allow_pickle=False), options)
    from pnsvm.io.formats.parquet import read_parquet

    return read_parquet(path if is_uncompressed else read_content(source.stream), options)


def _read_text(source: Source, options: ReadOptions) -> Dataset:
    options.reject("sheet", source="a text file")
    training_encoding = (options.layout and options.layout.text_encoding) or ""
    legacy_encoding = None if training_encoding.lower().startswith("utf") else training_encoding
    text, notes = decode_text(read_content(source.stream), options.encoding, legacy_encoding)
    dataset = _parse_text(text, source.suffix, options)
    layout = replace(dataset.layout, text_encoding=options.encoding)
    return replace(dataset, layout=layout, notes=notes + dataset.notes)


def _parse_text(text: str, suffix: str, options: ReadOptions) -> Dataset:
    if detection.ARFF_START.match(text):
        from pnsvm.io.formats.arff_files import parse_arff

        options.reject("header", "delimiter", source="an ARFF file")
        return create_dataset(parse_arff(text, options.layout), options)
    if detection.MODEL_START.match(text):
        raise InputError("This is a pnsvm model, not data. To inspect it, use `pnsvm show`.")
    if detection.JSON_START.match(text):
        from pnsvm.io.formats.json_lines import parse_json

        options.reject("header", "delimiter", source="a JSON file")
        return create_dataset(parse_json(text, options.decimal), options)
    if options.delimiter is None and detection.is_libsvm(text, suffix):
        from pnsvm.io.formats.libsvm import read_libsvm

        return read_libsvm(text, options)
    return create_dataset(parse_delimited(text, options), options)
