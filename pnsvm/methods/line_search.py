"""The line search, damping update and smoothing schedule of the primal and dual Newton methods."""

import math
from collections.abc import Callable

SLOPE_TOL = 0.3  # the strong Wolfe curvature condition: accept |slope| below this fraction of the initial slope
MAX_TRIALS = 12  # each trial evaluates the slope once
SECANT_SAFEGUARD = 0.2  # a secant step stays this fraction of the bracket away from both ends
SHORT_STEP_THRESHOLD = 0.5  # Levenberg-Marquardt rule: a shorter step shows that the model is inaccurate
DAMPING_INCREASE = 3.0  # after a short step
DAMPING_DECREASE = 0.2  # after a full step
SMOOTHING_GAP_FRACTION = 0.5  # the target for the gap caused by smoothing, relative to the Newton decrement
MIN_SMOOTHING_REDUCTION = 0.25  # a smaller factor leaves too few terms in the quadratic region for the next Hessian


def search_step_length(compute_slope: Callable[[float], float], decrement: float, max_step: float) -> float:
    """Return a step length up to `max_step` at which the slope, initially -decrement, is close to zero.

    The last call of `compute_slope` is at the returned length, so the caller can reuse its intermediate results.
    """
    length = min(max_step, 1.0)
    low = 0.0
    low_slope = -decrement
    high = high_slope = None
    for _ in range(MAX_TRIALS):
        slope = compute_slope(length)
        if abs(slope) < SLOPE_TOL * decrement or (slope < 0 and length >= max_step):
            return length
        if slope > 0:
            high = length
            high_slope = slope
        else:
            low = length
            low_slope = slope
        if high is None or high_slope is None:
            length = min(2 * length, max_step)
        else:
            secant = low_slope / (low_slope - high_slope)
            length = low + (high - low) * min(max(secant, SECANT_SAFEGUARD), 1 - SECANT_SAFEGUARD)
    compute_slope(length)
    return length


def update_damping(damping: float, step_fraction: float) -> float:
    """Return the next damping, after a step of this fraction of the full step."""
    if step_fraction < SHORT_STEP_THRESHOLD:
        return damping * DAMPING_INCREASE
    return damping * DAMPING_DECREASE if step_fraction >= 1 else damping


def compute_smoothing_reduction(decrement: float, smoothing_gap: float) -> float:
    """Return the factor on the smoothing parameter. The gap caused by smoothing is proportional to its square."""
    if smoothing_gap <= 0:
        return 1.0
    factor = math.sqrt(SMOOTHING_GAP_FRACTION * max(decrement, 0) / smoothing_gap)
    return min(max(factor, MIN_SMOOTHING_REDUCTION), 1.0)
