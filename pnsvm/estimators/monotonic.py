"""scikit-learn's `monotonic_cst` parameter."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.errors import InputError


def parse_monotonic_signs(monotonic_cst: Any, column_count: int, names: Any) -> Floats:
    """Return 1, -1 or 0 for each column, given one value per column, or a mapping from names or positions."""
    values = monotonic_cst
    if isinstance(monotonic_cst, Mapping):
        index_by_name = {} if names is None else {name: index for index, name in enumerate(names)}
        values = [0] * column_count
        for key, value in monotonic_cst.items():
            index = key if isinstance(key, Integral) else index_by_name.get(key, -1)
            if not 0 <= int(index) < column_count:
                reason = "X has no such column" if index_by_name or isinstance(key, Integral) else "X has no names"
                raise InputError(f"monotonic_cst has the key {key!r}, but {reason}. Use a column's name or index.")
            values[int(index)] = value
    signs = np.asarray(values, dtype=object)
    if signs.shape != (column_count,):
        raise InputError(
            f"monotonic_cst has shape {signs.shape}, but X has {column_count} columns. Give one value each."
        )
    if invalid := [value for value in signs.tolist() if value not in (-1, 0, 1)]:
        raise InputError(f"monotonic_cst must contain only -1, 0 and 1; got {invalid[0]!r}.")
    return signs.astype(np.float64)
