"""Seeded ill-conditioned problems, for the reliability tests and the stress benchmark."""

import math

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint

import pnsvm

PS = (1, 1, 2, 2, math.inf, math.inf, 1.0001, 1.1, 1.5, 3, 10, 1e6)
KINDS = (
    "standard",
    "scaled",
    "mixed scales",
    "one ill-scaled column",
    "offsets",
    "constant and duplicate columns",
    "duplicate and contradictory rows",
    "two rows",
    "wide",
    "imbalanced",
    "weights",
    "sparse",
    "binary",
    "several ill-scaled columns",
)
# One problem in MEDIUM_INTERVAL is large enough for `native` to select a method other than the interior-point method.
MEDIUM_INTERVAL = 50
MEDIUM_SHAPES = {"medium, tall": (1_500, 12), "medium, wide": (30, 600), "medium, sparse": (610, 620)}


CONSTRAINT_KINDS = ("signs", "ordering", "dense rows", "redundant", "no margin")


def generate_constraints(kind, X, y, generator):
    """Return SciPy constraints of this kind. Dense rows have the columns' scales, as differences of means do."""
    X = X.toarray() if sp.issparse(X) else X
    column_count = X.shape[1]
    signs = generator.choice([-1, 0, 1], column_count)
    rows = generator.normal(size=(3, column_count)) * X.std(axis=0)
    if kind == "no margin":  # w must have a negative product with the difference of the class means
        return [LinearConstraint(X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0), -np.inf, 0)]
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    if kind == "signs" or column_count == 1:
        return [bounds]
    if kind == "ordering":
        return [LinearConstraint(np.diff(np.eye(min(column_count, 5), column_count), axis=0), 0, np.inf)]
    if kind == "dense rows":
        return [LinearConstraint(rows, [0, 0, -np.inf], [0, np.inf, 0])]
    redundant = np.array([rows[0], 2 * rows[0], rows[1], -rows[1], rows[2], rows[2] + rows[1], 0 * rows[0]])
    upper_limits = np.where(np.arange(len(redundant)) < 2, 0, np.inf)
    return [LinearConstraint(redundant, 0, upper_limits), Bounds(np.where(signs > 0, 0, -np.inf)[-1:], np.inf)]


def generate_stress_problem(seed, is_constrained=False):
    """Return (kind, keyword arguments of a Problem)."""
    generator = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    if seed % MEDIUM_INTERVAL == MEDIUM_INTERVAL - 1:
        kind = list(MEDIUM_SHAPES)[seed // MEDIUM_INTERVAL % len(MEDIUM_SHAPES)]
    fixed_shapes = MEDIUM_SHAPES | {"two rows": (2, 4), "wide": (8, 120), "imbalanced": (1001, 3)}
    row_count, column_count = fixed_shapes.get(kind, (generator.integers(10, 80), generator.integers(1, 9)))
    X = generator.normal(size=(row_count, column_count))
    if kind == "binary":
        X = (X > 0.3).astype(float)
    if kind == "medium, sparse":
        X *= generator.random(X.shape) < 0.005
    scores = X @ generator.normal(size=column_count) + generator.choice([0.01, 0.5, 1]) * generator.normal(
        size=row_count
    )
    positive_count = 1 if kind == "imbalanced" else max(int(row_count * generator.uniform(0.2, 0.5)), 1)
    y = np.where(scores >= np.sort(scores)[-positive_count], 1, -1)
    weights = None
    fit_intercept = bool(generator.random() < 0.75)
    if kind == "scaled":
        X *= 10 ** generator.uniform(-15, 15)
    elif kind == "mixed scales":
        X *= 10 ** generator.uniform(-4, 4, column_count)
    elif kind == "one ill-scaled column":
        X[:, 0] *= 1e7
    elif kind == "several ill-scaled columns":
        X = np.column_stack(
            [X, generator.normal(size=(row_count, generator.integers(1, 6))) * 10 ** generator.uniform(8, 13)]
        )
    elif kind == "medium, sparse":
        X = sp.csr_array(X)
    elif kind == "offsets":
        X = X + 10 ** generator.uniform(0, 10, column_count)
        fit_intercept = True
    elif kind == "constant and duplicate columns":
        X = np.column_stack([X, np.full(row_count, 3.7), np.zeros(row_count), X[:, 0]])
    elif kind == "duplicate and contradictory rows":
        X = np.vstack([X, X[:5], X[5:7]])
        y = np.concatenate([y, y[:5], -y[5:7]])
    elif kind == "weights":
        weights = 10 ** generator.uniform(-4, 4, row_count) * (generator.random(row_count) > 0.1)
        weights[[y.argmax(), y.argmin()]] += 1
    elif kind == "sparse":
        X = sp.csr_array(X * (generator.random(X.shape) < 0.5))
    data = {"X": X, "y": y, "fit_intercept": fit_intercept, "sample_weight": weights}
    if is_constrained:
        data["constraints"] = generate_constraints(generator.choice(CONSTRAINT_KINDS), X, y, generator)
    min_nu, max_nu = pnsvm.nu_range(**data)
    range_fraction = generator.choice([0.0, 1e-6, 1e-3, 0.1, 0.3, 0.5, 0.9, 1 - 1e-9, 1.0])
    nu = min(min_nu + range_fraction * (max_nu - min_nu), max_nu) or "hard"
    return kind, data | {"p": PS[generator.integers(len(PS))], "nu": nu}
