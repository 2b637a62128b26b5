"""Synthetic data from a linear teacher, and one built-in data set."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.errors import InputError

TEACHERS = ("gaussian", "sparse", "signs")


def draw_teacher_weights(kind: str, column_count: int, generator: np.random.Generator) -> Floats:
    """Return a w* with Gaussian entries, with three non-zero entries, or with every entry ±1."""
    if kind not in TEACHERS:
        raise InputError(f"teacher must be one of {', '.join(TEACHERS)}; got {kind!r}.")
    weights = generator.normal(size=column_count)
    if kind == "gaussian":
        return weights
    return np.sign(weights) * (np.arange(column_count) < 3 if kind == "sparse" else 1.0)


def sample_from_teacher(
    teacher: Floats, row_count: int, flips: float, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return Gaussian X and y = sign(X @ teacher), with each label flipped with probability `flips`."""
    X = generator.normal(size=(row_count, len(teacher)))
    return X, np.where((X @ teacher > 0) != (generator.random(row_count) < flips), 1.0, -1.0)


def generate(
    row_count: int, column_count: int, teacher: str = "gaussian", flips: float = 0.05, seed: int = 0
) -> tuple[Floats, Floats]:
    generator = np.random.default_rng(seed)
    return sample_from_teacher(draw_teacher_weights(teacher, column_count, generator), row_count, flips, generator)


def load_breast_cancer() -> tuple[Floats, Any]:
    """The Wisconsin diagnostic data of Wolberg, Street and Mangasarian, as scikit-learn ships it; standardised."""
    from sklearn import datasets

    X, y = datasets.load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), y
