"""Read Parquet files and directories. A large numeric file is copied to a memory map instead of being loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pnsvm.core.arrays import Mask
from pnsvm.errors import InputError
from pnsvm.io.arrow_arrays import create_reader
from pnsvm.io.columns import Column, TextColumn, create_column
from pnsvm.io.dataset import Dataset
from pnsvm.io.formats.frames import convert_pandas
from pnsvm.io.formats.memory_maps import (
    compute_batch_size,
    create_temporary_array,
    iterate_row_batches,
    should_memory_map,
)
from pnsvm.io.imputation import compute_median, format_imputation_notes, impute_in_place
from pnsvm.io.layout import Kind
from pnsvm.io.normalization import NUMERIC_MISSING_MARKERS, fold_case
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table, find_nested_columns
from pnsvm.io.tables.conversion import create_dataset
from pnsvm.io.tables.roles import ColumnIndex, Roles, assign_roles

MEDIAN_SAMPLE_SIZE = 1000  # a complete column needs its median only for later files, so a sample is sufficient


@contextmanager
def _wrap_arrow_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError:  # ArrowMemoryError is also an ArrowException
        raise
    except pa.ArrowException as error:
        raise InputError(f"it is damaged, or not Parquet ({error}). Write it again.") from None


def read_parquet(source: str | bytes, options: ReadOptions) -> Dataset:
    """`source` is the path of an uncompressed file, or the content."""
    with _wrap_arrow_errors(), pa.OSFile(source) if isinstance(source, str) else create_reader(source) as stream:
        file = pq.ParquetFile(stream)
        schema = file.schema_arrow
        header = _list_data_columns(schema)
        if should_memory_map(file.metadata.num_rows, len(header)):
            roles, pandas_types = assign_roles(header, options), _get_pandas_types(schema)
            has_other_kinds = roles.requested_kinds or (options.layout and options.layout.types)
            fields = [schema.field(header[index]) for index in roles.features]
            if not has_other_kinds and all(_is_numeric(field, pandas_types) for field in fields):
                return _read_memory_mapped(file, header, roles, options)
        return create_dataset(_convert_table(file.read(header), header, schema), options)


def read_parquet_directory(path: str, options: ReadOptions) -> Dataset:
    """Read a partitioned data set, as Spark and pandas write it."""
    import pyarrow.dataset

    if not any(Path(path).glob("**/*.parquet")) and not path.rstrip("/\\").lower().endswith((".parquet", ".pq")):
        raise InputError("it is a directory without Parquet files. Pass the path of a file.")
    with _wrap_arrow_errors():
        source = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
        if not source.files:
            raise InputError("it has no rows.")
        stored_names = pq.read_schema(source.files[0]).names
        # Partition keys come first, so that the default label is the last stored column.
        header = sorted(_list_data_columns(source.schema), key=lambda name: name in stored_names)
        return create_dataset(_convert_table(source.to_table(header), header, source.schema), options)


def _list_data_columns(schema: Any) -> list[str]:
    index_columns = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name not in index_columns]


def _get_pandas_types(schema: Any) -> dict[str, str]:
    """Return "category" or "period" for columns of those pandas types, which Parquet stores as plain integers."""
    types = {}
    for column in (schema.pandas_metadata or {}).get("columns", []):
        if column["pandas_type"] == "categorical":
            types[column["field_name"]] = "category"
        elif str(column["numpy_type"]).startswith("period"):
            types[column["field_name"]] = "period"
    return types


def _is_numeric(field: Any, pandas_types: dict[str, str]) -> bool:
    return field.name not in pandas_types and (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))


def _convert_table(table: Any, header: list[str], schema: Any) -> Table:
    pandas_types = _get_pandas_types(schema)
    columns: list[Column] = []
    arrays, categorical = {}, []
    for index, (name, column) in enumerate(zip(header, table.columns, strict=True)):
        if pa.types.is_dictionary(column.type) or pandas_types.get(name) == "category":
            categorical.append(index)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        is_string = column.type in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_())
        if pandas_types.get(name) == "period":
            single_column = table.select([index]).replace_schema_metadata(schema.metadata)
            columns.append(create_column(convert_pandas(single_column.to_pandas()[name])))
        elif is_string or (pa.types.is_integer(column.type) and column.null_count):  # float64 would merge large ids
            columns.append(TextColumn(column.cast(pa.large_string())))
        else:
            arrays[index] = column.to_numpy()
            columns.append(create_column(arrays[index]))
    declared_kinds: dict[int, Kind] = dict.fromkeys(categorical, "category")
    return Table(header, columns, declared_kinds=declared_kinds, column_errors=find_nested_columns(arrays))


def _read_memory_mapped(file: Any, header: list[str], roles: Roles, options: ReadOptions) -> Dataset:
    names, layout = [header[index] for index in roles.features], roles.create_layout()
    dataset = _read_non_feature_columns(file, header, roles, options)
    is_selected = np.ones(file.metadata.num_rows, dtype=bool)
    if roles.label is not None and dataset.rows < len(is_selected):  # regression skips the rows without a target
        is_selected = _find_labelled_rows(file, header[roles.label])
    X, missing_counts = _copy_to_memory_map(file, names, is_selected)
    if options.layout:
        layout = replace(layout, imputed_values=options.layout.imputed_values)
    else:
        sample = np.array(X[:: len(X) // MEDIAN_SAMPLE_SIZE + 1])
        medians = [
            compute_median(
                file.read([name]).column(0).to_numpy()[is_selected] if missing_counts[index] else sample[:, index]
            )
            for index, name in enumerate(names)
        ]
        layout = replace(layout, imputed_values=dict(zip(layout.columns, medians, strict=True)))
    if missing_counts.any():
        for batch in iterate_row_batches(*X.shape):
            impute_in_place(X[batch], layout)
    notes = dataset.notes + format_imputation_notes(layout, missing_counts)
    return replace(dataset, values=X, layout=layout, notes=notes)


def _find_labelled_rows(file: Any, label: str) -> Mask:
    cells = _convert_table(file.read([label]), [label], file.schema_arrow).columns[0].factorize()
    return np.array([fold_case(text) not in NUMERIC_MISSING_MARKERS for text in cells.texts])[cells.codes]


def _copy_to_memory_map(file: Any, names: list[str], is_selected: Mask) -> tuple[Any, Any]:
    """Return the selected rows of these columns as a temporary array, and the count of missing cells in each."""
    X = create_temporary_array(int(is_selected.sum()), len(names), np.dtype(np.float64))
    missing_counts = np.zeros(len(names), dtype=np.intp)
    read_count = written_count = 0
    for batch in file.iter_batches(compute_batch_size(len(names)), columns=names):
        block = np.column_stack([column.to_numpy(zero_copy_only=False) for column in batch.columns])
        if len(X) < len(is_selected):
            block = block[is_selected[read_count : read_count + len(batch)]]
        missing_counts += np.isnan(block).sum(axis=0)
        X[written_count : written_count + len(block)] = block
        read_count += len(batch)
        written_count += len(block)
    return X, missing_counts


def _read_non_feature_columns(file: Any, header: list[str], roles: Roles, options: ReadOptions) -> Dataset:
    """Read the label, weight and kept columns as an ordinary table, with the one feature that a table requires."""
    feature = header[roles.features[0]]
    label, weight = (None if index is None else header[index] for index in (roles.label, roles.weight))
    keep = [header[ColumnIndex(header).find_column(key)] for key in options.keep]
    names = [name for name in dict.fromkeys([feature, weight, label, *keep]) if name is not None]
    if options.layout:
        layout = replace(options.layout, columns=[feature], label=label, has_header=True)
        subset_options = ReadOptions(layout=layout, keep=keep)
    else:
        ignore = [name for name in keep if name not in (feature, weight, label)]
        subset_options = ReadOptions(
            label=label, weight=weight, case=options.case, keep=keep, ignore=ignore, task=options.task
        )
    return create_dataset(_convert_table(file.read(names), names, file.schema_arrow), subset_options)
