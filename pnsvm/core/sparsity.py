"""Recovery of exact zeros in w at p = ∞."""

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.problem import Problem


def zero_inactive_weights(problem: Problem, w: Floats, v: Floats) -> Floats:
    """Return w with exact zeros in the columns that appear inactive.

    By complementary slackness, each column has w_i = 0 or |v_i| = ‖v‖_∞ at the optimum. Near the optimum, whichever of
    the weight and the slack is relatively smaller is assumed to converge to zero.
    """
    scaled_w = np.abs(w) * problem.column_scale
    abs_v = np.abs(v)
    max_abs_v = abs_v.max()
    return np.where(scaled_w * max_abs_v < (max_abs_v - abs_v) * scaled_w.max(), 0.0, w)
