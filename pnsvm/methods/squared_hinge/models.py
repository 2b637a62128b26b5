"""The result of a squared-hinge fit, and the standardization of the columns that its penalty refers to."""

from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats

CONSTANT_COLUMN_TOL = 1e-10  # a variance below this fraction of the mean square is rounding error


class LinearModels(NamedTuple):
    """One row of weights and one intercept per problem."""

    w: Floats
    intercept: Floats


def compute_inverse_scales(variances: Floats, mean_squares: Floats) -> Floats:
    """Return one over each column's standard deviation, or 0 for a constant column."""
    return np.asarray(1 / np.sqrt(np.where(variances > CONSTANT_COLUMN_TOL * mean_squares, variances, np.inf)))
