"""All constraints of a problem as the rows of one matrix, C w ≥ 0. An equality is two opposite rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.core.constraints import MAX_DENSE_ENTRIES, Constraints


class InequalityRows(NamedTuple):
    """C has the sign constraints first, and then the linear rows `linear_indices` times `linear_signs`."""

    constraints: Constraints
    C: Array
    C_transposed: Array
    sign_columns: Indices
    sign_entries: Floats
    linear_indices: Indices
    linear_signs: Floats

    def sum_by_linear_row(self, values: Floats) -> Floats:
        return np.bincount(self.linear_indices, values, self.constraints.row_count).astype(np.float64)

    def compute_multipliers(self, lambdas: Floats) -> Floats:
        """Return one multiplier for each linear row of the constraints, given one for each row of C."""
        return self.sum_by_linear_row(self.linear_signs * lambdas[len(self.sign_columns) :])


def create_inequality_rows(constraints: Constraints, column_units: Floats) -> InequalityRows:
    """Each row has norm 1 on standardized columns."""
    nonnegative = np.flatnonzero(constraints.lower == 0)
    nonpositive = np.flatnonzero(constraints.upper == 0)
    columns = np.concatenate([nonnegative, nonpositive])
    entries = np.concatenate([column_units[nonnegative], -column_units[nonpositive]])
    indices = np.concatenate([np.arange(constraints.row_count), np.flatnonzero(constraints.is_equality)])
    signs = np.where(np.arange(len(indices)) < constraints.row_count, 1.0, -1.0)
    shape = len(columns), len(column_units)
    if (len(columns) + len(indices)) * len(column_units) <= MAX_DENSE_ENTRIES:
        sign_rows = np.zeros(shape)
        sign_rows[np.arange(len(columns)), columns] = entries
        C = np.concatenate([sign_rows, constraints.matrix.toarray()[indices] * signs[:, None]])
    else:
        sign_rows = sp.csr_array((entries, columns, np.arange(len(columns) + 1)), shape)
        C = sp.vstack([sign_rows, constraints.matrix[indices] * signs[:, None]], format="csr")
    return InequalityRows(constraints, C, C.T, columns, entries, indices, signs)
