"""The benchmark data: generated sets, and public sets if the shared directory exists."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

SHARED = Path(os.environ.get("PNSVM_SHARED", Path(__file__).resolve().parents[2] / "shared"))


class Case(NamedTuple):
    group: str
    nu: float
    load_data: Callable


def generate_labels(X, weights, generator, noise=0.3):
    """Return balanced ±1 labels from the standardized scores X @ weights plus Gaussian noise."""
    scores = X @ weights
    scores = (scores - np.median(scores)) / scores.std()
    return np.where(scores + noise * generator.normal(size=len(scores)) > 0, 1.0, -1.0)


def generate_gaussian(row_count, column_count, seed=0, noise=0.3):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, column_count))
    return X, generate_labels(X, generator.normal(size=column_count), generator, noise)


def generate_ill_scaled(row_count, column_count, seed=0):
    """Generate correlated columns (five latent factors) whose scales span three orders of magnitude."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, column_count))
    X += generator.normal(size=(row_count, 5)) @ generator.normal(size=(5, column_count))
    y = generate_labels(X, generator.normal(size=column_count), generator)
    return X * 10 ** generator.uniform(-1.5, 1.5, size=column_count), y


def generate_text(row_count, column_count, words_per_row=50, seed=0):
    """Generate documents with Zipf-distributed words, as TF-IDF rows of unit length."""
    generator = np.random.default_rng(seed)
    frequency = 1 / (np.arange(column_count) + 10)
    word_indices = generator.choice(column_count, size=row_count * words_per_row, p=frequency / frequency.sum()).astype(
        np.int32
    )
    X = sp.csr_array(
        (np.ones(len(word_indices)), word_indices, np.arange(row_count + 1, dtype=np.int32) * words_per_row),
        (row_count, column_count),
    )
    X.sum_duplicates()
    X.data *= np.log(1 + row_count / (1 + np.bincount(X.indices, minlength=column_count)))[X.indices]
    X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
    return X, generate_labels(X, generator.normal(size=column_count) * frequency**0.25, generator)


def convert_to_int32_csr(X):
    """Return X with 32-bit indices, which LIBLINEAR and LIBSVM require."""
    return sp.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def load_public_data(name, standardize=False):
    path = SHARED / "data" / name
    if path.suffix in (".csv", ".data", ".txt"):
        import pandas as pd

        table = pd.read_csv(path, sep=None, engine="python", header=0 if path.suffix == ".csv" else None)
        X = np.ascontiguousarray(table.iloc[:, :-1], dtype=float)
        y = table.iloc[:, -1].to_numpy()
    else:
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(str(path))
        X = convert_to_int32_csr(X)
        X = X.toarray() if X.nnz > 0.5 * np.prod(X.shape) else X
    return (X - X.mean(0)) / X.std(0) if standardize else X, np.where(y == y.max(), 1.0, -1.0)


def load_text_corpus(name):
    """Load a corpus as TF-IDF. The first classes, up to about half of the rows, form the positive class."""
    import lzma

    from sklearn.datasets import load_svmlight_file
    from sklearn.feature_extraction.text import TfidfTransformer

    with lzma.open(SHARED / "data" / f"{name}.xz") as stream:
        counts, y = load_svmlight_file(stream)
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    X = convert_to_int32_csr(X)
    classes, class_sizes = np.unique(y, return_counts=True)
    positive_classes = classes[: np.abs(class_sizes.cumsum() - len(y) / 2).argmin() + 1]
    return X, np.where(np.isin(y, positive_classes), 1.0, -1.0)


GENERATED_CASES = {
    "Gaussian 2,000 × 60": Case("small", 0.3, lambda: generate_gaussian(2_000, 60)),
    "ill-scaled 2,000 × 60": Case("small", 0.3, lambda: generate_ill_scaled(2_000, 60)),
    "Gaussian 60,000 × 40": Case("tall", 0.3, lambda: generate_gaussian(60_000, 40)),
    "ill-scaled 100,000 × 50": Case("tall", 0.3, lambda: generate_ill_scaled(100_000, 50)),
    "Gaussian 5,000 × 800": Case("medium", 0.3, lambda: generate_gaussian(5_000, 800)),
    "ill-scaled 3,000 × 400": Case("medium", 0.3, lambda: generate_ill_scaled(3_000, 400)),
    "Gaussian 150 × 5,000": Case("wide", 0.3, lambda: generate_gaussian(150, 5_000)),
    "ill-scaled 150 × 5,000": Case("wide", 0.3, lambda: generate_ill_scaled(150, 5_000)),
    "text 3,000 × 8,000": Case("sparse text", 0.3, lambda: generate_text(3_000, 8_000)),
}
PUBLIC_CASES = {
    "heart": Case("small", 0.4, lambda: load_public_data("heart_scale")),
    "spambase": Case("small", 0.3, lambda: load_public_data("spambase.data", standardize=True)),
    "a9a": Case("tall", 0.365, lambda: load_public_data("a9a")),
    "w8a": Case("tall", 0.031, lambda: load_public_data("w8a")),
    "colon": Case("wide", 0.29, lambda: load_public_data("colon_alon.csv", standardize=True)),
    "PCMAC": Case("sparse text", 0.3, lambda: load_public_data("PCMAC.svm")),
}
PUBLIC_CASES |= {
    f"{name}, ν = {nu}": Case("real text", nu, lambda name=name: load_text_corpus(name))
    for name in ("reviews", "reuters8", "news20")
    for nu in (0.1, 0.4)
}
PUBLIC_CASES["short text"] = Case("real text", 0.3, lambda: load_text_corpus("short_text"))
CASES = GENERATED_CASES | (PUBLIC_CASES if (SHARED / "data").is_dir() else {})
