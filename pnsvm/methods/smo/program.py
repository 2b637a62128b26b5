"""The quadratic program that classification, one-class and regression with a kernel all have as their dual."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats, Indices, Mask
from pnsvm.core.kernels.features import Checkpoint, Features
from pnsvm.methods.compiled.smo import compute_group_gap

THRESHOLD_BISECTIONS = 16  # they locate a threshold to this many bits of the range of the violations


class Optimality(NamedTuple):
    """`gap` bounds the excess objective. `thresholds` has each variable's group's multiplier."""

    gap: float
    thresholds: Floats


class Slacks(NamedTuple):
    """How far each gradient is from moving its variable. That is at most 0 for a violator or a free variable."""

    values: Floats
    would_decrease: Mask


@dataclass(frozen=True, eq=False)
class KernelProgram:
    """Minimize  ‖Σ z_n signs_n features_n‖² / 2 + linear'z  over  lower ≤ z ≤ upper,  with a fixed sum in each group.

    Group k has the variables from `group_starts[k]` to `group_starts[k + 1]`. `signs` is None if all are 1.
    """

    features: Features
    signs: Floats | None
    linear: Floats
    lower: Floats
    upper: Floats
    group_starts: Indices
    group_sums: Floats

    def __len__(self) -> int:
        return len(self.linear)

    @cached_property
    def groups(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.group_starts.tolist())]

    def select(self, indices: Indices, dtype: type | None = None) -> KernelProgram:
        """Return the program on these sorted variables. Its group sums are unchanged."""
        return KernelProgram(
            self.features.select(indices, dtype),
            None if self.signs is None else self.signs[indices],
            self.linear[indices],
            self.lower[indices],
            self.upper[indices],
            indices.searchsorted(self.group_starts),
            self.group_sums,
        )

    def apply_signs(self, values: Floats) -> Floats:
        return values if self.signs is None else values * self.signs

    def multiply(self, other: KernelProgram, z: Floats, checkpoint: Checkpoint) -> Floats:
        """Return the change in this program's gradient that the variables `z` of `other` cause."""
        nonzero = np.flatnonzero(z)
        coefficients = other.apply_signs(z)[nonzero]
        return self.apply_signs(self.features.multiply(other.features.select(nonzero), coefficients, checkpoint))

    def check_optimality(self, z: Floats, gradient: Floats, center: Floats | float = 0.0) -> Optimality:
        """The thresholds are found more precisely if `center` is near them."""
        thresholds = np.empty(len(z))
        excess = gradient - center
        increase_slacks = self.upper - z
        decrease_slacks = z - self.lower
        gap = 0.0
        for group in self.groups:
            group_gap, thresholds[group] = compute_group_gap(
                excess[group], increase_slacks[group], decrease_slacks[group], THRESHOLD_BISECTIONS
            )
            gap += group_gap
        return Optimality(gap, thresholds + center)

    def compute_slacks(self, z: Floats, excess: Floats) -> Slacks:
        """`excess` is the gradient minus the thresholds."""
        would_decrease = (z >= self.upper) | ((z > self.lower) & (excess > 0))
        return Slacks(np.where(would_decrease, -excess, excess), would_decrease)

    def select_by_side(self, slacks: Slacks, is_candidate: Mask, count: int) -> Indices:
        """Return up to `count` candidates with the least slacks.

        Each group and each direction gets equally many, since a step needs a variable of each direction.
        """
        side_count = count // (2 * len(self.group_sums))
        parts = []
        for group in self.groups:
            candidates = group.start + np.flatnonzero(is_candidate[group])
            would_decrease = slacks.would_decrease[candidates]
            for side in (candidates[would_decrease], candidates[~would_decrease]):
                is_too_long = len(side) > side_count
                parts.append(side[slacks.values[side].argpartition(side_count)[:side_count]] if is_too_long else side)
        return np.concatenate(parts)

    def minimize_linear(self, gradient: Floats) -> Floats:
        """Return the feasible z with the least product with `gradient`."""
        z = self.lower.copy()
        for group, group_sum in zip(self.groups, self.group_sums, strict=True):
            order = gradient[group].argsort() + group.start
            widths = (self.upper - self.lower)[order]
            remaining = group_sum - self.lower[group].sum() - (widths.cumsum() - widths)
            z[order] = np.where(remaining >= widths, self.upper[order], self.lower[order] + remaining.clip(min=0))
        return z
