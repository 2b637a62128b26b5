"""An independent certificate in rational arithmetic. It uses no code from pnsvm."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction
from operator import mul

import numpy as np
import scipy.sparse as sp

MAX_CANCELED_COLUMNS = 8  # the limit that docs/reliability.md states for the solver's certificate
MIN_SCALE_RATIO = 1.5  # columns are canceled only if the smallest of them is this much larger than the next


def _compute_norm(values, p):
    magnitudes = [Decimal(abs(value.numerator)) / value.denominator for value in values]
    max_magnitude = max(magnitudes)
    if p == math.inf or max_magnitude == 0:
        return max_magnitude
    power_sum = sum((magnitude / max_magnitude) ** Decimal(p) for magnitude in magnitudes)
    return max_magnitude * power_sum ** (1 / Decimal(p))


def compute_exact_bounds(problem_arguments, alpha, w, constraints=None, multipliers=None):
    """Return (the margin of w, ‖v‖_p for an exactly feasible α close to `alpha`). Only the norms are rounded.

    If a nearby feasible α cancels the largest columns and gives a smaller ‖v‖_p, that value is returned instead.
    """
    X, y, p, nu = (problem_arguments[key] for key in ("X", "y", "p", "nu"))
    X = X.toarray() if sp.issparse(X) else X
    signed_rows = [[Fraction(entry) if entry else 0 for entry in row] for row in (X * y[:, None]).tolist()]
    groups = [np.flatnonzero(y > 0), np.flatnonzero(y < 0)] if problem_arguments["fit_intercept"] else [range(len(y))]
    weights = np.ones(len(y)) if problem_arguments["sample_weight"] is None else problem_arguments["sample_weight"]
    upper_bounds = _compute_upper_bounds(_convert_to_fractions(weights), nu, groups)

    w = _convert_to_fractions(w)
    scores = [sum(a * b for a, b in zip(row, w, strict=True) if a) for row in signed_rows]
    min_score_sum = _minimize_score_sum(scores, upper_bounds, groups)
    alpha = _make_feasible(_convert_to_fractions(alpha), upper_bounds, groups)
    offset = _compute_constraint_offset(_compute_hull_point(alpha, signed_rows), constraints, multipliers)
    points = [
        _compute_hull_point(alpha, signed_rows),
        *_generate_canceled_points(alpha, upper_bounds, signed_rows, groups, X, offset),
    ]
    points = [[a + b for a, b in zip(v, offset, strict=True)] for v in points]
    with localcontext(prec=40, Emin=-(10**17)):
        q = math.inf if p == 1 else 1 if p == math.inf else Decimal(p) / (Decimal(p) - 1)
        lower = Decimal(min_score_sum.numerator) / min_score_sum.denominator / _compute_norm(w, q) if any(w) else 0
        return float(lower), float(min(_compute_norm(v, p) for v in points))


def _compute_constraint_offset(v, constraints, multipliers):
    """Return the dual cone's vector that `multipliers` and the sign constraints' optimal multipliers add to v."""
    if constraints is None:
        return [0] * len(v)
    shifted = list(v)
    for index, multiplier in enumerate([] if multipliers is None else _convert_to_fractions(multipliers)):
        assert multiplier >= 0 or constraints.is_equality[index]
        row = _convert_to_fractions(constraints.matrix[[index]].toarray()[0])
        shifted = [entry + multiplier * a for entry, a in zip(shifted, row, strict=True)]
    limits = zip(shifted, constraints.lower.tolist(), constraints.upper.tolist(), strict=True)
    return [Fraction(min(max(entry, lower), upper)) - a for (entry, lower, upper), a in zip(limits, v, strict=True)]


def _convert_to_fractions(values):
    return [Fraction(value) for value in np.asarray(values).tolist()]


def _compute_upper_bounds(weights, nu, groups):
    if nu == "hard":
        return [Fraction(weight > 0) for weight in weights]
    total_weight = sum(weights)
    max_nu = min(sum(weights[n] for n in group) for group in groups) * len(groups) / total_weight
    nu = min(Fraction(float(nu)), max_nu)  # max_nu may not be representable as a float
    return [weight / (nu * total_weight) for weight in weights]


def _minimize_score_sum(scores, upper_bounds, groups):
    """Return the minimum of α'scores over feasible α."""
    score_sum = Fraction(0)
    for group in groups:
        remaining_sum = Fraction(1, len(groups))
        for n in sorted(group, key=scores.__getitem__):
            score_sum += min(upper_bounds[n], remaining_sum) * scores[n]
            remaining_sum -= min(upper_bounds[n], remaining_sum)
    return score_sum


def _make_feasible(alpha, upper_bounds, groups):
    """Clip α to its bounds, and adjust the largest entries of each group to satisfy its equality constraint."""
    alpha = [min(max(value, 0), upper_bound) for value, upper_bound in zip(alpha, upper_bounds, strict=True)]
    for group in groups:
        equality_residual = Fraction(1, len(groups)) - sum(alpha[n] for n in group)
        for n in sorted(group, key=alpha.__getitem__, reverse=True):
            step = min(max(alpha[n] + equality_residual, 0), upper_bounds[n]) - alpha[n]
            alpha[n] += step
            equality_residual -= step
    return alpha


def _compute_hull_point(alpha, signed_rows):
    return [
        sum(a * row[i] for a, row in zip(alpha, signed_rows, strict=True) if a and row[i])
        for i in range(len(signed_rows[0]))
    ]


def _generate_canceled_points(alpha, upper_bounds, signed_rows, groups, X, offset):
    """For each well-separated set of largest columns, yield v after the least-squares update of α that zeroes them."""
    column_scales = X.std(axis=0) if len(groups) == 2 else np.abs(X).mean(axis=0)
    order = np.argsort(-column_scales)
    row_weights = [min(a, upper_bound - a) ** 2 for a, upper_bound in zip(alpha, upper_bounds, strict=True)]
    # Any weights are valid, and rounding them keeps the denominators small.
    row_weights = [Fraction(float(row_weight)) for row_weight in row_weights]
    for canceled_count in range(1, min(len(order) - 1, MAX_CANCELED_COLUMNS) + 1):
        if column_scales[order[canceled_count - 1]] <= MIN_SCALE_RATIO * column_scales[order[canceled_count]]:
            continue
        constraint_rows = [[row[column] for row in signed_rows] for column in order[:canceled_count]]
        rhs = [
            -sum(a * entry for a, entry in zip(alpha, constraint_row, strict=True)) - offset[column]
            for constraint_row, column in zip(constraint_rows, order, strict=False)
        ]
        constraint_rows += [[int(n in members) for n in range(len(alpha))] for members in map(set, groups)]
        weighted_rows = [
            [row_weight * entry for row_weight, entry in zip(row_weights, constraint_row, strict=True)]
            for constraint_row in constraint_rows
        ]
        gram = [[sum(map(mul, left, right, strict=False)) for right in constraint_rows] for left in weighted_rows]
        multipliers = _solve_linear_system(gram, rhs + [0] * len(groups))
        updated_alpha = [
            a + sum(map(mul, multipliers, changes, strict=False))
            for a, *changes in zip(alpha, *weighted_rows, strict=True)
        ]
        is_within_bounds = all(
            0 <= a <= upper_bound for a, upper_bound in zip(updated_alpha, upper_bounds, strict=True)
        )
        if is_within_bounds and all(sum(updated_alpha[n] - alpha[n] for n in group) == 0 for group in groups):
            yield _compute_hull_point(updated_alpha, signed_rows)


def _solve_linear_system(matrix, rhs):
    """Solve a positive semidefinite system by Gauss-Jordan elimination. An unknown without a pivot is zero."""
    rows = [[*row, value] for row, value in zip(matrix, rhs, strict=True)]
    for k in range(len(rows)):
        pivot_row = rows[k]
        if pivot_row[k]:
            rows = [
                row
                if row is pivot_row
                else [a - b * row[k] / pivot_row[k] for a, b in zip(row, pivot_row, strict=True)]
                for row in rows
            ]
    return [row[-1] / row[k] if row[k] else 0 for k, row in enumerate(rows)]
