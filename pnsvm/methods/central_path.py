"""Complementary pairs and Mehrotra's predictor-corrector, for the interior-point and primal Newton methods."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pnsvm.core.arrays import Floats

FRACTION_TO_BOUNDARY = 0.99  # keeps iterates strictly interior
MAX_REDUCTION_RATIO = 10.0  # unequal step lengths can increase complementarity, and its power must not overflow
MAX_STEP_LENGTH = 1e3  # any limit above 1 allows a full step


class Direction(NamedTuple):
    """A Newton direction, and the step lengths at which it reaches the boundary. u holds w, then the thresholds."""

    slacks: Floats
    multipliers: Floats
    u: Floats
    tau: float
    max_primal_step: float
    max_dual_step: float


class ComplementaryPairs(NamedTuple):
    """Positive slacks and their multipliers. On the central path, all their products are equal."""

    slacks: Floats
    multipliers: Floats

    def compute_complementarity(self) -> float:
        """Return the sum of the products, which is the duality gap at a feasible point."""
        return float(self.slacks.dot(self.multipliers))

    def slice_from(self, start: int) -> ComplementaryPairs:
        return ComplementaryPairs(self.slacks[start:], self.multipliers[start:])

    def compute_residual(self, targets: Floats | None) -> Floats:
        """Return the complementarity residual divided by the slacks: targets - multipliers. None means zero targets."""
        return -self.multipliers if targets is None else targets - self.multipliers

    def compute_direction(
        self, pair_residual: Floats, dslacks: Floats, du: Floats, dtau: float, tau: float
    ) -> Direction:
        """Complete a Newton direction with the multiplier steps, from d(slack · multiplier) = slack · pair_residual."""
        relative_dslacks = dslacks / self.slacks
        dmultipliers = pair_residual - self.multipliers * relative_dslacks
        primal_step = min(_compute_max_step(relative_dslacks), -tau / dtau if dtau < 0 else math.inf)
        dual_step = _compute_max_step(dmultipliers / self.multipliers)
        return Direction(dslacks, dmultipliers, du, dtau, primal_step, dual_step)

    def take_step(self, direction: Direction, primal_step: float, dual_step: float) -> ComplementaryPairs:
        return ComplementaryPairs(
            self.slacks + primal_step * direction.slacks, self.multipliers + dual_step * direction.multipliers
        )


def _compute_max_step(relative_changes: Floats) -> float:
    return -1 / min(float(relative_changes.min()), -1 / MAX_STEP_LENGTH)


def compute_corrector_targets(
    pairs: ComplementaryPairs,
    compute_direction: Callable[[Floats | None], Direction],
    floor: float = 0.0,
    inexact: bool = False,
) -> Floats:
    """Return Mehrotra's target for each multiplier, given the Newton direction as a function of the targets.

    The predictor aims at zero complementarity. The less it reduces complementarity, the larger the centering parameter.
    The corrector also cancels the predictor's second-order error. The target complementarity is at least `floor`, or
    the current value if that is lower. An `inexact` Newton model gets more centering, and its second-order term is
    scaled by the predictor's step length.
    """
    predictor = compute_direction(None)
    primal_step = min(predictor.max_primal_step, 1.0)
    dual_step = min(predictor.max_dual_step, 1.0)
    complementarity = pairs.compute_complementarity()
    reduction_ratio = pairs.take_step(predictor, primal_step, dual_step).compute_complementarity() / complementarity
    reduction_ratio = min(abs(reduction_ratio), MAX_REDUCTION_RATIO)
    target = max(complementarity * reduction_ratio ** (2 if inexact else 3), min(complementarity, floor))
    second_order = predictor.slacks * predictor.multipliers
    if inexact:
        second_order *= min(primal_step, dual_step)
    targets: Floats = (target / len(pairs.slacks) - second_order) / pairs.slacks
    return targets
