"""The term ‖w‖_q² / 2 of the augmented Lagrangian method.

At p = 1 and ∞ it has kinks, so a subproblem minimizes its Moreau envelope instead, at w + widths · multipliers. The
envelope's gradient is the next subproblem's multipliers, which converge to v.
"""

import math
from typing import NamedTuple

from pnsvm.core.arrays import Floats
from pnsvm.core.jit import inner
from pnsvm.methods.compiled.rows import dense_dot

# The range of a column's effect on the scores over which its kink is smoothed, relative to the rows' smoothing.
RELATIVE_WIDTH = 0.2
RELATIVE_WIDTH_AT_P1 = 0.06
MIN_RELATIVE_WEIGHT = 1e-30  # keeps its powers finite
MIN_CURVATURE_FACTOR = 0.6  # of the secant's slope


class Regularizer(NamedTuple):
    """Each vector has one entry per column. The last three are set by `evaluate_regularizer`."""

    p: float
    widths: Floats
    multipliers: Floats
    gradient: Floats
    diagonal: Floats  # the Hessian is diag(diagonal) + coupling coupling', with a minus sign below p = 2
    coupling: Floats


@inner()
def compute_norm(values: Floats, p: float) -> float:
    if p == 2:
        return math.sqrt(dense_dot(values, values))
    total = largest = 0.0
    for value in values:
        total += abs(value) if p in (1.0, math.inf) else abs(value) ** p
        largest = max(largest, abs(value))
    return largest if p == math.inf else total ** (1 / p)


@inner()
def has_kinks(regularizer: Regularizer) -> bool:
    return regularizer.p in (1.0, math.inf)


@inner()
def compute_weight_norm(regularizer: Regularizer, w: Floats) -> float:
    return compute_norm(w, 1 / (1 - 1 / regularizer.p))


@inner()
def compute_fenchel_gap(regularizer: Regularizer, w: Floats, v: Floats, sign: float) -> float:
    """Return ‖w‖_q² / 2 + ‖v‖_p² / 2 - sign · w'v, which is this term's part of the duality gap."""
    total = 0.0
    for i in range(len(w)):
        total += (w[i] - sign * v[i]) ** 2 / 2 if regularizer.p == 2 else -sign * w[i] * v[i]
    if regularizer.p == 2:
        return total
    return total + (compute_weight_norm(regularizer, w) ** 2 + compute_norm(v[: len(w)], regularizer.p) ** 2) / 2


@inner()
def restart_regularizer(regularizer: Regularizer, w: Floats, entry_squares: Floats, smoothing: float) -> None:
    """Start a subproblem from the last gradient. An entry of v is near ‖w‖ at p = ∞, and a part of that at p = 1."""
    norm = compute_weight_norm(regularizer, w)
    scale_sum = 0.0
    for i in range(len(w)):
        scale_sum += math.sqrt(entry_squares[i])
    for i in range(len(w)):
        scale = math.sqrt(entry_squares[i])
        relative_width = RELATIVE_WIDTH_AT_P1 * scale_sum / scale if regularizer.p == 1 else RELATIVE_WIDTH
        regularizer.widths[i] = relative_width * smoothing / (norm * scale)
        regularizer.multipliers[i] = regularizer.gradient[i]


@inner()
def evaluate_regularizer(regularizer: Regularizer, u: Floats, direction: Floats, step: float) -> tuple[float, float]:
    """Differentiate at the weights in u + step · direction. Return the slope and the curvature along `direction`."""
    p, _, _, gradient, diagonal, coupling = regularizer
    for i in range(len(gradient)):
        gradient[i] = u[i] + step * direction[i]
    if has_kinks(regularizer):
        _differentiate_envelope(regularizer)
    elif p != 2:
        _differentiate_norm(regularizer)
    slope = curvature = product = 0.0
    for i in range(len(gradient)):
        slope += gradient[i] * direction[i]
        curvature += diagonal[i] * direction[i] ** 2
        product += coupling[i] * direction[i]
    return slope, curvature + product * product * (-1 if p < 2 else 1)


@inner()
def _differentiate_norm(regularizer: Regularizer) -> None:
    """Replace w in `gradient` by the gradient.

    Above p = 2 the curvature is infinite at zero, where Newton's method would overshoot. The secant's slope does not.
    """
    p, _, _, values, diagonal, coupling = regularizer
    q = p / (p - 1)
    norm = compute_norm(values, q)
    for i in range(len(values)):
        secant_slope = max(abs(values[i]) / norm, MIN_RELATIVE_WEIGHT) ** (q - 2)
        values[i] *= secant_slope
        diagonal[i] = max(q - 1, MIN_CURVATURE_FACTOR) * secant_slope
        coupling[i] = math.sqrt(abs(1 - max(q - 1, MIN_CURVATURE_FACTOR))) * values[i] / norm


@inner()
def _differentiate_envelope(regularizer: Regularizer) -> None:
    """Replace w in `gradient` by the gradient.

    At p = ∞ that is  (w + widths · multipliers) / widths,  clipped at the 1-norm of the proximal point. At p = 1 the
    proximal point is clipped instead, at the 1-norm of the gradient. Michelot's algorithm finds the limit.
    """
    p, widths, multipliers, values, diagonal, coupling = regularizer
    weights = coupling
    for i in range(len(values)):
        weights[i] = 1 / widths[i] if p == 1 else widths[i]
        values[i] = (values[i] + widths[i] * multipliers[i]) * (1 if p == 1 else 1 / widths[i])
    limit = 0.0
    while True:
        total = 0.0
        total_weight = 1.0
        for i in range(len(values)):
            weight = weights[i] * (abs(values[i]) > limit)
            total += weight * abs(values[i])
            total_weight += weight
        if not total / total_weight > limit:
            break
        limit = total / total_weight
    factor = 1 / math.sqrt(total_weight)
    for i in range(len(values)):
        is_clipped = abs(values[i]) > limit
        clipped = min(max(values[i], -limit), limit)
        diagonal[i] = (is_clipped == (p == 1)) / widths[i]
        coupling[i] = math.copysign(factor, clipped) * is_clipped * (weights[i] if p == 1 else 1.0)
        values[i] = (values[i] - clipped) / widths[i] if p == 1 else clipped


@inner(fastmath=True)
def add_regularizer_hessian(regularizer: Regularizer, hessian: Floats) -> None:
    coupling = regularizer.coupling
    for i in range(len(coupling)):
        hessian[i, i] += regularizer.diagonal[i]
        if coupling[i] != 0:
            factor = -coupling[i] if regularizer.p < 2 else coupling[i]
            for j in range(len(coupling)):
                hessian[i, j] += factor * coupling[j]


@inner()
def move_to_proximal_point(regularizer: Regularizer, w: Floats) -> None:
    """Give w the exact zeros of p = ∞, or the equal magnitudes of p = 1, that it has in the limit."""
    for i in range(len(w) * has_kinks(regularizer)):
        w[i] += regularizer.widths[i] * (regularizer.multipliers[i] - regularizer.gradient[i])
        w[i] *= regularizer.p == 1 or regularizer.coupling[i] != 0
