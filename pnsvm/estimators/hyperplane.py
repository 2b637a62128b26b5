"""One fitted hyperplane, and the classes that it separates. Prediction needs no other part of training."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal

import numpy as np

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.solution import Stage

MultiClass = Literal["ovo", "ovr"]
MAX_NAMED_HYPERPLANES = 8  # in one note


@dataclass(frozen=True)
class Hyperplane:
    """The score `X @ coef + intercept` is positive for a pair's second class, or for the class against the rest.

    With a kernel, `coef` has one entry for each row of `support`, and the kernel's values take the place of X.
    """

    coef: Floats
    intercept: float
    nu: float | str
    margin: float
    gap: float
    backend: str
    nu_range: tuple[float, float] | None = None  # values proved to have a margin, if they were estimated
    note: str = ""  # a warning for the user
    class_weight_exponent: float = 0.0  # as in `FitOptions`; if positive, the intercept was refitted
    support: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    stages: tuple[Stage, ...] = ()
    w_norm: float | None = None  # with a kernel, the norm of the weights in its feature space


def list_support(hyperplanes: list[Hyperplane]) -> Indices:
    """Return the sorted rows that support any hyperplane."""
    return np.flatnonzero(np.bincount(np.concatenate([hyperplane.support for hyperplane in hyperplanes])))


def list_hyperplane_classes(class_count: int, multi_class: MultiClass) -> list[tuple[int, ...]]:
    """Return each hyperplane's pair of class indices, or its one class index."""
    return list(combinations(range(class_count), 1 if multi_class == "ovr" else 2))


def format_hyperplane_classes(classes: Any, indices: tuple[int, ...]) -> str:
    return f"{classes[indices[0]]} and {classes[indices[1]] if len(indices) > 1 else 'the rest'}"


def format_hyperplane_notes(hyperplanes: list[Hyperplane], classes: Any, multi_class: MultiClass) -> list[str]:
    """Return each distinct note once, with the classes that it concerns."""
    names_by_note: dict[str, list[str]] = {}
    for indices, hyperplane in zip(list_hyperplane_classes(len(classes), multi_class), hyperplanes, strict=True):
        if hyperplane.note:
            names_by_note.setdefault(hyperplane.note, []).append(format_hyperplane_classes(classes, indices))
    return [f"Classes {_join_names(names)}: {note}." for note, names in names_by_note.items()]


def _join_names(names: list[str]) -> str:
    omitted_count = len(names) - MAX_NAMED_HYPERPLANES
    return "; ".join(names[:MAX_NAMED_HYPERPLANES]) + (f"; and {omitted_count:,} more" if omitted_count > 0 else "")
