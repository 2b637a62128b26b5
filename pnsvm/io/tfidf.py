"""TF-IDF features, as scikit-learn's TfidfVectorizer computes them. scikit-learn is imported only on use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from pnsvm.core.arrays import Array, Floats
from pnsvm.errors import InputError
from pnsvm.io.scaling import load_into_memory

# Word pairs add about a point of accuracy on short reviews. Beyond this much text, they make the model too large.
MAX_BIGRAM_CHARACTERS = 1 << 20


class Vocabulary(NamedTuple):
    """The terms of one text column, and each term's inverse document frequency."""

    terms: list[str]
    idf: Floats

    def transform(self, cells: Sequence[Any]) -> Any:
        from sklearn.feature_extraction.text import CountVectorizer

        has_bigrams = any(" " in term for term in self.terms)
        vectorizer = CountVectorizer(vocabulary=self.terms, ngram_range=(1, 2 if has_bigrams else 1))
        return apply_idf(vectorizer.transform(_to_documents(cells)), self.idf)


def fit_vocabulary(name: str, cells: Sequence[Any], weights: Floats | None) -> Vocabulary:
    from sklearn.feature_extraction.text import CountVectorizer

    documents = _to_documents(cells)
    has_bigrams = sum(map(len, documents)) <= MAX_BIGRAM_CHARACTERS
    vectorizer = CountVectorizer(ngram_range=(1, 2 if has_bigrams else 1))
    try:
        counts = vectorizer.fit_transform(documents)
    except ValueError:
        raise InputError(
            f"Column {name!r} has no word of two or more characters. List it in `categorical` or `ignore`."
        ) from None
    return Vocabulary(vectorizer.get_feature_names_out().tolist(), compute_idf(counts, weights))


def _to_documents(cells: Sequence[Any]) -> list[str]:
    return [cell if isinstance(cell, str) else "" for cell in cells]


def compute_idf(counts: Array, weights: Floats | None) -> Floats:
    """Return ln((1 + n) / (1 + df)) + 1. TfidfTransformer has the same formula, but does not take row weights."""
    counts = _validate_counts(counts)
    weights = np.ones(counts.shape[0]) if weights is None else weights
    document_frequencies = weights @ (counts > 0)
    return np.asarray(np.log((1 + weights.sum()) / (1 + document_frequencies)) + 1)


def apply_idf(counts: Array, idf: Floats) -> Any:
    """Multiply each column by its idf, and normalize each row to unit Euclidean length."""
    from sklearn.preprocessing import normalize

    return sp.csr_array(normalize(_validate_counts(counts) @ sp.diags_array(idf), copy=False))


def _validate_counts(counts: Array) -> Any:
    matrix = sp.csr_array(load_into_memory(counts), dtype=np.float64)
    if not (np.isfinite(matrix.data) & (matrix.data >= 0)).all():
        raise InputError("`tfidf` requires counts, but the data has negative or non-finite values.")
    return matrix
