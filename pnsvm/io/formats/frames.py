"""Convert pandas and polars DataFrames, without importing either library."""

from typing import Any

from pnsvm.io.columns import create_column
from pnsvm.io.options import ReadOptions
from pnsvm.io.table import Table, find_nested_columns

CATEGORICAL_DTYPES = ("CategoricalDtype", "Categorical", "Enum")


def convert_frame(frame: Any, options: ReadOptions) -> Table:
    is_polars = hasattr(frame, "get_columns")
    series_list = frame.get_columns() if is_polars else [series for _, series in frame.items()]
    arrays = [_convert_polars(series) if is_polars else convert_pandas(series) for series in series_list]
    names = [str(name) for name in frame.columns]
    has_string_names = any(isinstance(name, str) for name in frame.columns)
    if options.layout and not has_string_names and set(names).isdisjoint(options.layout.columns):
        names = [""] * len(names)  # DataFrame(array) is matched to a model's named columns by position
    return Table(
        names,
        [create_column(values, options.decimal) for values in arrays],
        declared_kinds={index: "category" for index, series in enumerate(series_list) if _is_categorical(series.dtype)},
        column_errors=find_nested_columns(dict(enumerate(arrays))),
    )


def _is_categorical(dtype: Any) -> bool:
    return type(dtype).__name__ in CATEGORICAL_DTYPES or str(dtype).startswith("dictionary<")


def convert_pandas(series: Any) -> Any:
    """Return a NumPy array, with None for a missing object. Nullable integers are objects, so large ids stay exact."""
    if type(series.dtype).__name__ == "PeriodDtype":
        series = series.dt.to_timestamp()
    if series.hasnans and (series.dtype.kind in "iu" or series.to_numpy().dtype.kind == "O"):
        return series.astype(object).to_numpy(na_value=None, copy=True)
    return series.to_numpy()


def _convert_polars(series: Any) -> Any:
    return series.to_list() if series.dtype.is_integer() and series.has_nulls() else series.to_numpy()
