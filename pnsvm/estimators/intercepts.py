"""Refitting an intercept that automatic class weights have biased."""

import numpy as np

from pnsvm.core.arrays import Floats

TIED_ERROR_TOL = 1e-12  # of the total weight


def find_best_intercept(products: Floats, signed_weights: Floats, intercept: float, row_weight: float) -> float:
    """Return the intercept with the least weight of errors that is nearest to `intercept`.

    Each is charged one standard error of its gain over always predicting the heavier class, since a weak signal's best
    threshold fits noise. `row_weight` is the mean weight of a distinct row.
    """
    has_weight = signed_weights != 0
    values, inverse = np.unique(products[has_weight], return_inverse=True)
    weights = signed_weights[has_weight]
    errors = np.append(0, np.bincount(inverse, weights).cumsum())  # up to a constant
    weights_below = np.append(0, np.bincount(inverse, np.abs(weights)).cumsum())
    total_weight = weights_below[-1]
    minority_predictions = weights_below if weights.sum() > 0 else total_weight - weights_below
    errors = errors + np.sqrt(row_weight * minority_predictions)
    thresholds = np.concatenate([[values[0] - 1], (values[1:] + values[:-1]) / 2, [values[-1] + 1]])
    best = thresholds[errors <= errors.min() + TIED_ERROR_TOL * total_weight]
    return -float(best[np.abs(best + intercept).argmin()])
