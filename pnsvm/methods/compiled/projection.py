"""Projection onto the unit q-ball within sign constraints, in the norm defined by a diagonal preconditioner."""

import math
from typing import NamedTuple

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import entry, inner

# The projection is a Newton iteration on the multiplier, around one for each coordinate's proximal operator. Their
# tolerances are loose, because the next ADMM iteration corrects the error.
MAX_PROX_ITERATIONS = 30
PROX_TOL = 1e-3
MAX_MULTIPLIER_ITERATIONS = 12
MULTIPLIER_TOL = 1e-2
MIN_MAGNITUDE = 1e-100  # a smaller coordinate is projected to zero
PROX_RESTART_THRESHOLD = 0.3  # of the right-hand side: below this Newton's method would overshoot, so it restarts
MAX_LOG_STEP = 2.0  # the initial limit on a step in the logarithm of the multiplier
LOG_STEP_DECAY = 0.8  # the limit decays, to prevent cycling
CANCELLATION_THRESHOLD = 1 - 1e-6  # a t this close to the magnitude leaves their difference inaccurate
MIN_MULTIPLIER = 1e-30  # keeps its logarithm finite


class ProjectionState(NamedTuple):
    """The ADMM variables outside coordinate descent. The invariant is  u - base = preconditioner · F'α."""

    w: Floats
    base: Floats
    magnitudes: Floats  # |w| from the last projection
    sensitivities: Floats  # -d|w| / dlog(multiplier)
    multiplier: Floats  # one element: the multiplier of ‖w‖_q ≤ 1, which converges to the margin
    lower: Floats  # the bounds on w, each zero or infinite
    upper: Floats


@inner(inline="always")
def _solve_prox(magnitude: float, weight: float, q: float, initial_t: float) -> tuple[float, float]:
    """Return the t ≥ 0 with  t + weight · t^(q-1) = magnitude,  and  -dt / dlog(weight)."""
    if q == 1:
        return max(magnitude - weight, 0.0), weight * (magnitude > weight)
    if q == 2:
        factor = 1 / (1 + weight)
        return magnitude * factor, magnitude * factor * factor * weight
    if magnitude < MIN_MAGNITUDE:
        return 0.0, 0.0
    # Newton's method on log t, where the equation is convex. Neither term may exceed `magnitude`.
    log_magnitude = math.log(magnitude)
    offset = math.log(weight / magnitude)
    max_log_t = min(log_magnitude, -offset / (q - 1))
    log_t = min(math.log(initial_t), max_log_t) if initial_t > 0 else max_log_t
    for _ in range(MAX_PROX_ITERATIONS):
        linear_term = math.exp(log_t - log_magnitude)
        power_term = math.exp(offset + (q - 1) * log_t)
        total = linear_term + power_term
        slope = linear_term + (q - 1) * power_term
        if total < PROX_RESTART_THRESHOLD:
            log_t = max_log_t
            continue
        step = (total - 1) / slope
        log_t = min(log_t - step, max_log_t)
        if abs(total - 1) < PROX_TOL and abs(step) < PROX_TOL:
            break
    t = math.exp(log_t)
    return t, t * power_term / slope


@entry(fastmath={"reassoc", "nsz", "contract"})
def project_onto_ball(state: ProjectionState, u: Floats, preconditioner: Floats, q: float) -> None:
    """Set w to the projection of  w + preconditioner · F'α  onto the q-ball, and update u and `base` to match."""
    w, base, multiplier = state.w, state.base, state.multiplier
    magnitudes = state.magnitudes
    sensitivities = state.sensitivities
    step = 0.0
    # Newton's method on the logarithm of the multiplier.
    for iteration in range(0 if q == math.inf else MAX_MULTIPLIER_ITERATIONS):
        norm_power = 0.0
        slope = 0.0
        current_multiplier = multiplier[0]
        for i in range(len(w)):
            magnitude = abs(min(max(w[i] + u[i] - base[i], state.lower[i]), state.upper[i]))
            weight = current_multiplier * preconditioner[i]
            t, sensitivity = _solve_prox(magnitude, weight, q, magnitudes[i])
            magnitudes[i] = t
            sensitivities[i] = sensitivity
            gradient = (magnitude - t) / weight
            if t > CANCELLATION_THRESHOLD * magnitude:
                gradient = t ** (q - 1)
            norm_power += t * gradient
            slope += sensitivity * gradient
        limit = MAX_LOG_STEP * LOG_STEP_DECAY**iteration
        step = min(max(norm_power * math.log(norm_power) / (q * slope), -limit), limit) if slope > 0 else -limit
        multiplier[0] = max(current_multiplier * math.exp(step), MIN_MULTIPLIER)
        if abs(step) < MULTIPLIER_TOL:
            break
    step = step if abs(step) < MULTIPLIER_TOL else 0.0
    for i in range(len(w)):
        scaled_v = u[i] - base[i]
        target = min(max(w[i] + scaled_v, state.lower[i]), state.upper[i])
        magnitude = min(abs(target), 1.0) if q == math.inf else max(magnitudes[i] - step * sensitivities[i], 0.0)
        new_w = math.copysign(magnitude, target)
        u[i] = 2 * new_w - w[i]
        w[i] = new_w
        base[i] = u[i] - scaled_v
