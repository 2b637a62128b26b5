"""Recognizing a table with a one-hot id: a few common columns, and many that are nonzero in a handful of rows.

Such data is wide by its shape, but its rows differ mainly in the common columns.
"""

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.operators.base import Matrix
from pnsvm.core.operators.in_memory import InMemoryMatrix

MIN_COMMON_DENSITY = 0.02
MIN_COMMON_ROWS = 5.5  # distinct rows; it is between integers, so that rounding error cannot decide
MAX_RARE_ENTRIES_PER_ROW = 2.5  # two one-hot ids; text has far more
MIN_COLUMNS_PER_ROW = 0.05  # with fewer, the data is tall however its columns are counted


def find_common_columns(matrix: Matrix, weights: Floats | None, distinct_row_count: int) -> Indices | None:
    """Return the common columns, or None for any other kind of data. A weight of k acts as k copies of the row."""
    min_column_count = MIN_COLUMNS_PER_ROW * distinct_row_count
    if not isinstance(matrix, InMemoryMatrix) or not matrix.in_memory or matrix.shape[1] < min_column_count:
        return None
    if not matrix.sparse and 2 * np.count_nonzero(matrix.array[0]) > matrix.shape[1]:  # this saves a pass
        return None
    densities = matrix.compute_column_densities(weights)
    is_common = densities > max(MIN_COMMON_DENSITY, MIN_COMMON_ROWS / distinct_row_count)
    common_columns = np.flatnonzero(is_common)
    common_entries = densities[common_columns].sum()
    rare_entries = densities.sum() - common_entries
    has_many_rare_columns = np.count_nonzero(densities) > max(2 * len(common_columns), min_column_count)
    has_few_rare_entries = rare_entries < min(MAX_RARE_ENTRIES_PER_ROW, common_entries)
    return common_columns if has_many_rare_columns and has_few_rare_entries else None
