"""Constraints that users state by column, and the record of which ones bind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.core.constraints import (
    Constraints,
    check_two_classes,
    compute_relative_slacks,
    create_linear_constraints,
    create_sign_constraints,
    intersect_constraints,
)
from pnsvm.core.operators.factory import create_matrix
from pnsvm.errors import InputError
from pnsvm.io.dataset import Dataset
from pnsvm.io.encoding import Encoding
from pnsvm.io.options import ColumnKey
from pnsvm.io.positive_class import select_positive_class
from pnsvm.io.tables.roles import ColumnIndex

MAX_PARITY_GROUPS = 100  # more indicate a measurement, and would leave the model little freedom
MAX_PARITY_FRACTION = 1 / 3  # of the features: more equalities get a note
EQUAL_MEANS_TOL = 1e-12  # relative to the means: a smaller difference is rounding error
BINDING_TOL = 1e-3  # of Σ |a_i w_i|: an inequality with less slack binds, at the default gap


@dataclass(frozen=True)
class ConstraintRecord:
    """One constraint of a model. A direction refers to the positive class, or to the target of a regression."""

    kind: Literal["increasing", "decreasing", "parity", "linear"]
    name: str  # of the column, or the index of the linear row
    binds: bool


@dataclass(frozen=True)
class ColumnConstraints:
    """Columns, each by its name or its position in the file from 1."""

    increasing: Sequence[ColumnKey] = ()
    decreasing: Sequence[ColumnKey] = ()
    parity: Sequence[ColumnKey] = ()

    def __bool__(self) -> bool:
        return bool(self.increasing or self.decreasing or self.parity)

    def create_constraints(self, dataset: Dataset, encoding: Encoding, X: Array, direction: int) -> Constraints | None:
        """Return the constraints on the encoded features `X`. With a `direction` of -1, positive means a low score."""
        if not self:
            return None
        signs = np.zeros(X.shape[1])
        signs[self._find_features("increasing", dataset, encoding)] = direction
        decreasing = self._find_features("decreasing", dataset, encoding)
        if len(repeated := decreasing[signs[decreasing] != 0]):
            name = encoding.features[repeated[0]]
            raise InputError(f"Column {name!r} is in both `increasing` and `decreasing`. Remove it from one.")
        signs[decreasing] = -direction
        parities = [_create_parity(dataset, name, X) for name in self.list_parity_columns(dataset)]
        return intersect_constraints([create_sign_constraints(signs), *parities])

    def create_for_classes(self, dataset: Dataset, encoding: Encoding, X: Array, positive: Any) -> Constraints | None:
        """Return the constraints of a classifier, whose directions refer to `positive` or its default."""
        if not self:
            return None
        classes, class_indices = np.unique(dataset.labels, return_inverse=True)
        check_two_classes(len(classes))
        is_reversed = select_positive_class(classes, class_indices, dataset.weights, positive) == classes[0]
        return self.create_constraints(dataset, encoding, X, direction=-1 if is_reversed else 1)

    def list_parity_columns(self, dataset: Dataset) -> list[str]:
        return _find_names(dataset, self.parity)

    def create_records(self, dataset: Dataset, encoding: Encoding, w: Floats) -> list[ConstraintRecord]:
        records = [
            ConstraintRecord(kind, encoding.features[index], bool(w[index] == 0))
            for kind in ("increasing", "decreasing")
            for index in self._find_features(kind, dataset, encoding)
        ]
        return records + [ConstraintRecord("parity", name, True) for name in self.list_parity_columns(dataset)]

    def _find_features(self, parameter: str, dataset: Dataset, encoding: Encoding) -> Indices:
        index_by_name = {name: index for index, name in enumerate(encoding.layout.numeric_columns)}
        names = _find_names(dataset, getattr(self, parameter))
        for name in names:
            if name not in index_by_name:
                cause = "has categories or text, which have no order" if name in dataset.columns else "is not a feature"
                raise InputError(f"Column {name!r} is in `{parameter}`, but it {cause}. List only numeric features.")
        return np.array([index_by_name[name] for name in names], dtype=np.intp)


def describe_constraints(constraints: Constraints | None, features: list[str], w: Floats) -> list[ConstraintRecord]:
    """Return the records of an estimator's constraints."""
    if constraints is None:
        return []
    records = [
        ConstraintRecord(kind, features[index], bool(w[index] == 0))  # type: ignore[arg-type]
        for kind, bounds in (("increasing", constraints.lower), ("decreasing", constraints.upper))
        for index in np.flatnonzero(bounds == 0)
    ]
    slacks = compute_relative_slacks(constraints, w).tolist()
    return records + [ConstraintRecord("linear", str(row), slack < BINDING_TOL) for row, slack in enumerate(slacks)]


def _find_names(dataset: Dataset, keys: Sequence[ColumnKey]) -> list[str]:
    if not keys:
        return []
    lookup = ColumnIndex(dataset.layout.all_columns or dataset.columns)
    return list(dict.fromkeys(lookup.names[lookup.find_column(key)] for key in keys))


def _create_parity(dataset: Dataset, name: str, X: Array) -> Constraints:
    """Return the equalities that give each group of the column the first group's mean score."""
    group_indices = _index_groups(dataset, name)
    weights = np.ones(len(group_indices)) if dataset.weights is None else dataset.weights
    groups = np.unique(group_indices[(group_indices >= 0) & (weights > 0)])
    if not 2 <= len(groups) <= MAX_PARITY_GROUPS:
        raise InputError(
            f"`parity` needs a column with 2 to {MAX_PARITY_GROUPS} groups, but {name!r} has {len(groups):,} "
            "distinct value(s). Name a column of categories."
        )
    group_weights = (group_indices == groups[:, None]) * weights
    means = create_matrix(X).rmatmat(group_weights / group_weights.sum(axis=1, keepdims=True))
    differences = means[1:] - means[0]
    differences[np.abs(differences) <= EQUAL_MEANS_TOL * np.abs(means[0])] = 0
    if len(differences) > max(MAX_PARITY_FRACTION * X.shape[1], 1):
        dataset.notes.append(
            f"Parity among the {len(groups)} groups of {name!r} fixes {len(differences)} directions of {X.shape[1]} "
            "features, which can leave a poor model. Merge the small groups, or evaluate against a fit without it."
        )
    is_bounded = np.ones(len(differences), bool)
    return create_linear_constraints(differences, is_bounded, is_bounded)


def _index_groups(dataset: Dataset, name: str) -> Indices:
    """Return each row's group, or -1 where the cell is missing."""
    if name in dataset.columns and dataset.is_table:
        cells = dataset.column(name).tolist()
    elif name in dataset.columns:
        column = dataset.values[:, [dataset.columns.index(name)]]
        cells = (column.toarray() if sp.issparse(column) else np.asarray(column)).ravel().tolist()
    elif name in dataset.kept:
        cells = [cell.strip().casefold() or None for cell in dataset.kept[name]]
    else:
        raise InputError(f"Column {name!r} is in `parity`, so it must be a feature, or be read with `keep`.")
    index_by_cell = {
        cell: index for index, cell in enumerate(dict.fromkeys(cells)) if cell is not None and cell == cell
    }
    return np.array([index_by_cell.get(cell, -1) for cell in cells], dtype=np.intp)
