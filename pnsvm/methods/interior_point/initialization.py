"""The initial iterate, for a cold or a warm start."""

import numpy as np

from pnsvm.core.arrays import Floats, compute_positive_median
from pnsvm.core.certificate import compute_reduced_costs, even_alpha, make_feasible, margin_of
from pnsvm.core.norms import norm, unit
from pnsvm.core.operators.in_memory import InMemoryMatrix
from pnsvm.core.problem import Problem
from pnsvm.core.solution import PrimalDualPair
from pnsvm.methods.central_path import ComplementaryPairs
from pnsvm.methods.constraint_block import create_initial_block, interpolate_block
from pnsvm.methods.interior_point.iterate import Iterate
from pnsvm.methods.interior_point.newton_system import create_newton_system

MIN_UPPER_SLACK = 1e-12  # relative to α: at the largest ν the feasible set has no interior
MULTIPLIER_SHIFT = 0.3  # multipliers start above zero by this fraction of the typical reduced cost
NORM_FLOOR = 0.1  # the minimum typical reduced cost, as a fraction of that implied by the norm's complementarity
THRESHOLD_FLOOR = 1e-3  # the same minimum, as a fraction of the threshold
OUTLIER_THRESHOLD = 3  # times the median row norm: a longer row would dominate v and shorten the first steps
OUTLIER_EXPONENT = 0.6  # its α is divided by this power of the ratio; 1 would slow rows that end at their upper bound
MAX_MOVED_FRACTION = 0.5  # of a group's sum, moved from outliers to the other rows
MAX_ALPHA_REDUCTION = 1 - 1e-9  # α must stay positive
MAX_SLACK_RATIO = 10  # times α: a more distant upper bound, as for a hard margin, must not dominate the mean product

MAX_WARM_START_GAP = 3  # relative to the cold start's complementarity; a worse warm start is ignored
WARM_COMPLEMENTARITY_RATIO = 10  # the cold start is mixed in until complementarity is this many times the gap
MIN_COLD_FRACTION = 1e-6  # keeps the iterate interior
MAX_COLD_FRACTION = 0.1  # keeps it near the warm start


def create_cold_start(problem: Problem, robust: bool) -> Iterate:
    """Return the iterate at the uniform α, reduced on outlier rows, with multipliers consistent with an initial w."""
    alpha = even_alpha(problem)
    factors = _compute_outlier_factors(problem, alpha)
    alpha *= factors
    upper_slacks = np.maximum(problem.caps - alpha, MIN_UPPER_SLACK * alpha)
    block = create_initial_block(problem, alpha, scale_down=not robust)
    scores = problem.scores(block.w)
    beta = np.array([alpha[group] @ scores[group] for group in problem.groups]) / problem.mass
    reduced_costs = compute_reduced_costs(problem, scores, beta)
    norm_product = block.pairs.compute_complementarity() / max(len(block.pairs.slacks), 1)
    mean_reduced_cost = float(np.abs(reduced_costs) @ factors) / len(alpha)
    typical_reduced_cost = max(
        mean_reduced_cost, NORM_FLOOR * norm_product * len(alpha), THRESHOLD_FLOOR * abs(beta.mean())
    )
    multipliers = _compute_row_multipliers(reduced_costs)
    multipliers[: len(alpha)] += MULTIPLIER_SHIFT * typical_reduced_cost / factors
    multipliers[len(alpha) :] += MULTIPLIER_SHIFT * typical_reduced_cost
    multipliers[len(alpha) :] *= np.minimum(1, MAX_SLACK_RATIO * alpha / upper_slacks)
    pairs = _concatenate_pairs(np.concatenate([alpha, upper_slacks]), multipliers, block.pairs)
    return Iterate(problem, create_newton_system(problem, robust), pairs, block, beta)


def _compute_outlier_factors(problem: Problem, uniform_alpha: Floats) -> Floats:
    """Return factors that reduce the uniform α on outlier rows, using at most half of the other rows' slack."""
    row_norms = np.sqrt(InMemoryMatrix(problem.matrix.load()).compute_row_squares())
    norm_limit = OUTLIER_THRESHOLD * compute_positive_median(row_norms)
    reductions = 1 - (norm_limit / np.maximum(row_norms, norm_limit)) ** OUTLIER_EXPONENT
    factors = np.ones(len(uniform_alpha))
    for group in problem.groups:
        if (requested_fraction := float(uniform_alpha[group] @ reductions[group]) / problem.mass) > 0:
            fill_ratio = min(problem.mass / float(problem.caps[group].sum()), 1)
            moved_fraction = min(requested_fraction, MAX_MOVED_FRACTION, (1 - fill_ratio) / (1 + fill_ratio))
            group_reductions = moved_fraction / requested_fraction * reductions[group] * MAX_ALPHA_REDUCTION
            factors[group] = (1 - group_reductions) / (1 - moved_fraction * MAX_ALPHA_REDUCTION)
    return factors


def create_warm_start(cold: Iterate, start: PrimalDualPair) -> Iterate:
    """Return a convex combination of `start` and the interior point `cold`, or `cold` if `start` has a large gap."""
    problem = cold.problem
    if start.alpha is None or not start.w.any():
        return cold
    alpha = make_feasible(problem, start.alpha)
    w = unit(problem.project(start.w), problem.q)
    v = problem.point(alpha, start.multipliers)
    scores = problem.scores(w)
    lower, thresholds = margin_of(problem, scores)
    w_norm = cold.block.compute_optimal_w_norm(v)
    gap = w_norm * (norm(v, problem.p) - lower) / cold.pairs.compute_complementarity()
    if not (gap < MAX_WARM_START_GAP and w.any()):
        return cold
    cold_fraction = min(max(WARM_COMPLEMENTARITY_RATIO * gap, MIN_COLD_FRACTION), MAX_COLD_FRACTION)

    def interpolate(warm_values: Floats, cold_values: Floats) -> Floats:
        return (1 - cold_fraction) * warm_values + cold_fraction * cold_values[: len(warm_values)]

    optimum = PrimalDualPair(alpha, w, multipliers=start.multipliers)
    block = interpolate_block(problem, cold.block, optimum, v, cold_fraction)
    slacks = interpolate(np.concatenate([alpha, problem.caps - alpha]), cold.pairs.slacks)
    reduced_costs = w_norm * compute_reduced_costs(problem, scores, thresholds)
    multipliers = interpolate(_compute_row_multipliers(reduced_costs), cold.pairs.multipliers)
    beta = interpolate(w_norm * thresholds, cold.beta)
    return Iterate(problem, cold.system, _concatenate_pairs(slacks, multipliers, block.pairs), block, beta)


def _compute_row_multipliers(reduced_costs: Floats) -> Floats:
    """Return the multipliers of α ≥ 0, then those of α ≤ upper bound, at an optimum with these reduced costs."""
    return np.concatenate([reduced_costs, -reduced_costs]).clip(min=0)


def _concatenate_pairs(
    row_slacks: Floats, row_multipliers: Floats, norm_pairs: ComplementaryPairs
) -> ComplementaryPairs:
    slacks = np.concatenate([row_slacks, norm_pairs.slacks])
    return ComplementaryPairs(slacks, np.concatenate([row_multipliers, norm_pairs.multipliers]))
