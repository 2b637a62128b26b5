"""Encode a dataset's columns as a feature matrix."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from pnsvm.core.arrays import Array, Floats
from pnsvm.core.validation import validate_array, validate_flag, validate_weights
from pnsvm.errors import InputError
from pnsvm.io.dataset import Dataset
from pnsvm.io.id_columns import check_id_columns
from pnsvm.io.imputation import compute_median, format_imputation_notes, impute_in_place
from pnsvm.io.layout import MISSING_CATEGORY, Layout
from pnsvm.io.normalization import CategoryIndex
from pnsvm.io.scaling import SCALINGS, Scaling, fit_auto_scaling, fit_scaling
from pnsvm.io.tfidf import Vocabulary, apply_idf, compute_idf, fit_vocabulary
from pnsvm.text import format_truncated_list

MAX_QUOTED_CATEGORIES = 3
MIN_SPARSE_CATEGORIES = 200  # with this many one-hot features, a sparse matrix is faster than a dense one


@dataclass(frozen=True)
class Encoding:
    """The features are the numeric columns, then the one-hot categories, then the TF-IDF terms of the text columns.

    Dates are days since 1970-01-01, and times are hours. Each feature is then scaled to value * factor + offset.
    """

    layout: Layout
    scaling: str = "none"  # the method that was applied, so never "auto"
    factor: Floats | None = None
    offset: Floats | None = None
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)  # by text column
    idf: Floats | None = None  # set if the numeric columns are counts that are converted to TF-IDF

    @property
    def columns(self) -> list[str]:
        return self.layout.columns

    @property
    def features(self) -> list[str]:
        categories = [f"{name}={value}" for name, values in self.layout.categories.items() for value in values]
        terms = [f"{name}:{term}" for name, vocabulary in self.vocabularies.items() for term in vocabulary.terms]
        return self.layout.numeric_columns + categories + terms

    def transform(self, dataset: Dataset) -> Array:
        """Return the features before scaling. Notes on missing and unseen values are appended to the dataset's."""
        blocks = [_extract_numeric_block(dataset, self.layout)]
        if self.idf is not None:
            blocks[0] = apply_idf(blocks[0], self.idf)
        if self.layout.categories:
            blocks.append(_encode_one_hot(dataset, self.layout))
        for name, vocabulary in self.vocabularies.items():
            blocks.append(vocabulary.transform(dataset.column(name).tolist()))
            if empty_count := np.count_nonzero(np.diff(blocks[-1].indptr) == 0):
                dataset.notes.append(f"Column {name!r}: {empty_count:,} cell(s) have no word that the model knows.")
        if len(blocks) == 1:
            return blocks[0]
        if self.idf is None and not self.vocabularies and blocks[1].shape[1] < MIN_SPARSE_CATEGORIES:
            return np.hstack([blocks[0], blocks[1].toarray()])
        return sp.hstack([sp.csr_array(block) for block in blocks], format="csr")

    def scale(self, X: Array) -> Array:
        """Scale the features that `transform` returned."""
        return X if self.factor is None or self.offset is None else Scaling(self.factor, self.offset).apply(X)


def encode(dataset: Dataset, scale: str = "none", shift: bool = True, tfidf: bool = False) -> tuple[Encoding, Array]:
    """Fit an encoding to a training set, and return it with the scaled features.

    If `shift` is false, scale="auto" does not centre the columns. If `tfidf` is true, the numeric columns are counts.
    """
    if scale not in SCALINGS:
        raise InputError(f"`scale` must be one of {', '.join(SCALINGS)}; got {scale!r}.")
    weights = validate_weights(dataset.weights, dataset.rows)
    encoding = _fit_table_encoding(dataset, weights) if dataset.is_table else Encoding(dataset.layout)
    if validate_flag("tfidf", tfidf):
        encoding = replace(encoding, idf=_fit_idf(dataset, encoding.layout, weights))
    dataset.notes += _format_encoding_notes(encoding)
    X = encoding.transform(dataset)
    scaling: Scaling | None = None
    if scale == "auto":
        numeric_count = 0 if tfidf or sp.issparse(dataset.values) else len(dataset.layout.numeric_columns)
        scale, scaling = "standard", fit_auto_scaling(X, numeric_count, weights, shift)
    elif scale != "none":
        scaling = fit_scaling(X, scale, weights)
    if scaling is None:
        return encoding, X
    return replace(encoding, scaling=scale, factor=scaling.factor, offset=scaling.offset), scaling.apply(X)


def _fit_table_encoding(dataset: Dataset, weights: Floats | None) -> Encoding:
    check_id_columns(dataset)
    layout = dataset.layout
    rows = slice(None) if weights is None else weights > 0
    medians = {name: compute_median(_to_floats(dataset.column(name))[rows]) for name in layout.numeric_columns}
    vocabularies = {
        name: fit_vocabulary(name, dataset.column(name)[rows].tolist(), None if weights is None else weights[rows])
        for name in layout.list_columns("text")
    }
    return Encoding(replace(layout, imputed_values=medians), vocabularies=vocabularies)


def _fit_idf(dataset: Dataset, layout: Layout, weights: Floats | None) -> Floats:
    if temporal := layout.list_columns("date") + layout.list_columns("time"):
        raise InputError(
            f"`tfidf` requires counts, but column {temporal[0]!r} has dates or times. List it in `ignore`."
        )
    if not layout.numeric_columns:
        raise InputError("`tfidf` converts columns of counts, and there are none. For a column of words, use `text`.")
    return compute_idf(_extract_numeric_block(replace(dataset, notes=[]), layout), weights)


def _format_encoding_notes(encoding: Encoding) -> list[str]:
    layout = encoding.layout
    columns_by_template = {
        "Encoded categorical columns as one 0/1 feature per category: {}.": [
            f"{name} ({len(categories)})" for name, categories in layout.categories.items()
        ],
        "Encoded free text as TF-IDF features: {}. To encode a column as categories, list it in `categorical`.": [
            f"{name} ({len(vocabulary.terms):,} terms)" for name, vocabulary in encoding.vocabularies.items()
        ],
        "Encoded dates as days since 1970: {}.": layout.list_columns("date"),
        "Encoded times as hours: {}.": layout.list_columns("time"),
    }
    notes = [template.format(format_truncated_list(names)) for template, names in columns_by_template.items() if names]
    return notes if encoding.idf is None else [*notes, "Converted the counts to TF-IDF."]


def _extract_numeric_block(dataset: Dataset, layout: Layout) -> Array:
    if not dataset.is_table:
        return _align_array(dataset, layout)
    columns = [_to_floats(dataset.column(name)) for name in layout.numeric_columns]
    X = np.array(np.reshape(columns, (len(columns), dataset.rows)).T, order="C")
    dataset.notes += format_imputation_notes(layout, impute_in_place(X, layout))
    return X


def _to_floats(values: NDArray[Any]) -> Floats:
    """Convert a numeric column to float64, with NaN for missing values."""
    if values.dtype.kind == "M":
        return np.asarray((values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "h"))
    return np.asarray(values, dtype=np.float64)


def _align_array(dataset: Dataset, layout: Layout) -> Array:
    """Return an array's columns in training order, matched by id if the file has ids."""
    if layout.types:
        raise InputError("The model has columns of text or dates, so it requires a table such as a CSV file.")
    X = validate_array(dataset.values) if dataset.columns else dataset.values
    if dataset.columns == layout.columns:
        return X
    if not dataset.layout.has_feature_ids:
        if X.shape[1] != len(layout.columns):
            raise InputError(f"The data has {X.shape[1]} columns, but the model takes {len(layout.columns)}.")
        return X
    if not layout.has_feature_ids:
        raise InputError("This is a LIBSVM file, and the model was trained on a table. Pass a table.")
    index_by_id = {name: index for index, name in enumerate(layout.columns)}
    targets = np.array([index_by_id.get(name, -1) for name in dataset.columns], dtype=np.intp)
    if unseen := [name for name in dataset.columns if name not in index_by_id]:
        dataset.notes.append(f"Ids not seen in training have zero weight: {format_truncated_list(unseen)}.")
    sources = np.flatnonzero(targets >= 0)
    shape = len(targets), len(index_by_id)
    return X @ sp.csr_array((np.ones(len(sources)), (sources, targets[sources])), shape=shape)


def _encode_one_hot(dataset: Dataset, layout: Layout) -> Any:
    feature_columns, feature_count, missing_count = [], 0, 0
    unseen_by_column = []
    for name, categories in layout.categories.items():
        cells, lookup = dataset.column(name).tolist(), CategoryIndex(categories)
        index_by_cell = {
            cell: lookup.find_index(cell if isinstance(cell, str) else MISSING_CATEGORY) for cell in set(cells)
        }
        indices = np.fromiter(map(index_by_cell.__getitem__, cells), np.intp, len(cells))
        feature_columns.append(np.where(indices < 0, -1, feature_count + indices))
        feature_count += len(categories)
        if unseen := sorted(repr(cell) for cell, index in index_by_cell.items() if index < 0 and isinstance(cell, str)):
            unseen_by_column.append(f"{name} ({format_truncated_list(unseen, MAX_QUOTED_CATEGORIES)})")
        missing_count += cells.count(None)
    features = np.column_stack(feature_columns)
    is_known = features >= 0
    if missing_count:
        dataset.notes.append(f"Treated {missing_count:,} missing text cell(s) as the category {MISSING_CATEGORY}.")
    if unseen_count := np.count_nonzero(~is_known):
        examples = f": {format_truncated_list(unseen_by_column)}" if unseen_by_column else ""
        dataset.notes.append(
            f"{unseen_count:,} cell(s) have a category not seen in training, which has zero weight{examples}."
        )
    indptr = np.append(0, is_known.sum(axis=1).cumsum())
    return sp.csr_array((np.ones(indptr[-1]), features[is_known], indptr), shape=(len(features), feature_count))
