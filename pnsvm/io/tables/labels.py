"""Parse the label column. Labels keep their spelling unless all are plain numbers."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pnsvm.errors import InputError
from pnsvm.io.columns import MAX_EXACT_INTEGER, FactorizedColumn
from pnsvm.io.normalization import normalize_category
from pnsvm.io.options import Case
from pnsvm.io.tables.categories import merge_case_variants, parse_categories, parse_declared_categories
from pnsvm.text import format_truncated_list

# Excludes codes such as 007 and 1E5, and the ambiguous 1,000.
PLAIN_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*|,\d\d?)?|\.\d+)([eE][+-]\d+)?", re.ASCII)
INTEGER = re.compile(r"[+-]?\d+")
MIN_NA_CLASS_FRACTION = 0.1  # a training file rarely lacks this many labels, so NA is then a class


class Labels(NamedTuple):
    values: NDArray[Any]  # only for the rows that have a label
    is_present: NDArray[np.bool_]
    notes: list[str]


def parse_training_labels(
    cells: FactorizedColumn, case: Case | None, is_declared: bool = False, is_categorical: bool = False
) -> Labels:
    """Declared labels, as in ARFF, are exact. `is_categorical` keeps codes such as 1.10 as text."""
    texts = parse_declared_categories(cells) if is_declared else parse_categories(cells, _find_literal_markers(cells))
    texts, replacements, conflicts = merge_case_variants(texts, cells, case or ("keep" if is_declared else None))
    if conflicts:
        raise InputError(
            f"the labels {conflicts[0][0]!r} and {conflicts[0][1]!r} are both common. Set `case='keep'` if they are "
            "two classes, or `case='fold'` if they are one."
        )
    notes = [f"Read the label {format_truncated_list(replacements)}."] if replacements else []
    if "NA" in texts and not is_declared:
        notes.append("Read the label NA as a class. If it marks a missing label, remove those rows.")
    is_label = np.array([text is not None for text in texts])
    labels = [text for text in texts if text is not None]
    is_text = is_categorical and not all(map(INTEGER.fullmatch, labels))
    values = np.array(labels) if is_text else _convert_labels(labels)
    is_present = is_label[cells.codes]
    label_indices = is_label.cumsum() - 1
    return Labels(values[label_indices[cells.codes[is_present]]], is_present, notes)


def parse_test_labels(cells: FactorizedColumn) -> NDArray[Any] | None:
    """Parse labels that will be matched to a model's classes. Return None if all are missing."""
    texts = [normalize_category(text) for text in cells.texts]
    return None if set(texts) <= {"", "?"} else _convert_labels(texts)[cells.codes]


def _find_literal_markers(cells: FactorizedColumn) -> set[str]:
    """Among text labels, - is a class. So is NA, if the other labels are upper-case or NA is common."""
    labels = [text for text in parse_categories(cells) if text is not None]
    if all(PLAIN_NUMBER.fullmatch(text) for text in labels):
        return set()
    na_count = cells.counts[[normalize_category(text) == "NA" for text in cells.texts]].sum()
    is_common = na_count >= MIN_NA_CLASS_FRACTION * len(cells.codes)
    return {"-", "NA"} if is_common or all(text.isupper() for text in labels) else {"-"}


def _convert_labels(texts: list[str]) -> NDArray[Any]:
    """Convert to numbers unless that loses information: 1 and +1 are one label, but 1.1 and 1.10 are two."""
    if all(PLAIN_NUMBER.fullmatch(text) for text in texts):
        numbers = np.array([float(text.replace(",", ".")) for text in texts])
        fractions = numbers[numbers != np.round(numbers)]
        if (np.abs(numbers) < MAX_EXACT_INTEGER).all() and len(set(fractions)) == len(fractions):
            return downcast_to_integers(numbers)
    return np.array(texts)


def downcast_to_integers(labels: NDArray[Any]) -> NDArray[Any]:
    """Convert float labels to int64 if all are integers, so that 1, +1 and 1.0 are printed as 1."""
    if labels.dtype.kind != "f":
        return labels
    values = labels.astype(np.float64)
    is_integer = (np.abs(values) < MAX_EXACT_INTEGER) & (values == np.round(values))
    return values.astype(np.int64) if is_integer.all() else labels
