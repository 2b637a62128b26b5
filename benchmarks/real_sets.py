"""Real classification data, as training and test splits. The shared directory's INDEX.tsv credits each file."""

import io
import lzma

import numpy as np
import pandas as pd
import scipy.sparse as sp
from cases import SHARED
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

DATA = SHARED / "data"
MIN_TESTED_ROWS = 2_000  # a smaller set is cross-validated, repeatedly, until about this many rows have been tested


def load_libsvm(*names, dense=False):
    """(X, y) for one file, or (X, y, test X, test y) for two."""
    contents = [(lzma.decompress if name.endswith(".xz") else bytes)((DATA / name).read_bytes()) for name in names]
    parts = datasets.load_svmlight_files([io.BytesIO(content) for content in contents])
    for index in range(0, len(parts), 2):
        X = parts[index]
        X = sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
        parts[index] = X.toarray() if dense else X
    return parts


def load_table(name, label=-1, drop=(), **read_options):
    """Text columns become one-hot columns, and a missing number becomes its column's median."""
    frame = pd.read_csv(DATA / name, na_values="?", skipinitialspace=True, **read_options)
    y = frame.iloc[:, label].astype(str).to_numpy(dtype=str)
    frame = frame.drop(columns=frame.columns[[label, *drop]])
    frame = pd.get_dummies(frame.dropna(axis=1, how="all"), dtype=float)
    return np.ascontiguousarray(frame.fillna(frame.median()), dtype=float), y


def load_arff(name, **read_options):
    lines = (DATA / name).read_text().lower().splitlines()
    return load_table(name, header=None, comment="%", skiprows=lines.index("@data") + 1, **read_options)


def load_section_embeddings(*class_ranks):
    """Return the sentence embeddings of the classes whose size rank is in `class_ranks`, or of all."""
    X, y = load_npz("sections")
    rows = np.isin(y, np.argsort(-np.bincount(y), kind="stable")[list(class_ranks)]) if class_ranks else slice(None)
    return X[rows], y[rows]


def load_npz(name):
    with np.load(DATA / f"{name}.npz") as archive:
        return archive["X"].astype(float), archive["y"]


def merge_into_two_classes(parts):
    """The first half of the classes against the rest."""
    middle = np.median(np.unique(parts[1]))
    return [part > middle if index % 2 else part for index, part in enumerate(parts)]


def create_tfidf():
    return TfidfTransformer(sublinear_tf=True)


# name: (loader, transformer factory). The default rules, except that for one-hot ids, were chosen on TUNING.
TUNING = {
    "news20": (lambda: load_libsvm("news20.xz", "news20.t.xz"), create_tfidf),
    "reviews": (lambda: load_libsvm("reviews.xz", "reviews.t.xz"), create_tfidf),
    "PCMAC": (lambda: load_libsvm("PCMAC.svm"), create_tfidf),
    "sections": (load_section_embeddings, None),
    "sections, 2 classes": (lambda: load_section_embeddings(1, 2), None),
    "pendigits, raw": (lambda: load_libsvm("pendigits", "pendigits.t", dense=True), None),
    "vowel, scaled": (lambda: load_arff("vowel.arff", drop=[0, 1, 2]), StandardScaler),
    "soybean": (lambda: load_arff("soybean.arff"), None),
    "red wine, scaled": (lambda: load_table("winequality-red.csv", sep=";"), StandardScaler),
    "glass, raw": (lambda: load_table("glass.data", drop=[0], header=None), None),
    "a9a": (lambda: load_libsvm("a9a", "a9a.t"), None),
    "mushrooms": (lambda: load_libsvm("mushrooms"), None),
    "spambase, raw": (lambda: load_table("spambase.data", header=None), None),
    "splice": (lambda: load_libsvm("splice", dense=True), None),
    "cancer, scaled": (lambda: datasets.load_breast_cancer(return_X_y=True), StandardScaler),
    "sonar": (lambda: load_libsvm("sonar_scale", dense=True), None),
    "diabetes, raw": (lambda: load_libsvm("diabetes", dense=True), None),
    "satimage, raw": (lambda: load_npz("satimage"), None),
    "car": (lambda: load_npz("car"), None),
    "mammography": (lambda: load_npz("odds_mammography"), None),
}
HELD_BACK = {
    "banking77": (lambda: load_libsvm("banking77.xz", "banking77.t.xz"), create_tfidf),
    "reuters8": (lambda: load_libsvm("reuters8.xz", "reuters8.t.xz"), create_tfidf),
    "news20, 2 classes": (lambda: merge_into_two_classes(load_libsvm("news20.xz", "news20.t.xz")), create_tfidf),
    "sections, 6 classes": (lambda: load_section_embeddings(3, 4, 5, 6, 7, 8), None),
    "letter": (lambda: load_table("letter.txt.xz", label=0, header=None, sep=r"\s+"), None),
    "digits, raw": (lambda: datasets.load_digits(return_X_y=True), None),
    "anneal, scaled": (lambda: load_arff("anneal.arff"), StandardScaler),
    "penguins, raw": (lambda: load_table("penguins.csv", label=0), None),
    "a1a": (lambda: load_libsvm("a1a", "a1a.t"), None),
    "w8a": (lambda: load_libsvm("w8a"), None),
    "Skin, raw": (lambda: load_table("Skin_NonSkin.txt", header=None, sep="\t"), None),
    "svmguide1, raw": (lambda: load_libsvm("svmguide1", "svmguide1.t", dense=True), None),
    "german, raw": (lambda: load_libsvm("german.numer", dense=True), None),
    "colon, scaled": (lambda: load_table("colon_alon.csv"), StandardScaler),
    "ionosphere": (lambda: load_libsvm("ionosphere_scale", dense=True), None),
    "heart": (lambda: load_libsvm("heart_scale", dense=True), None),
    "Wisconsin": (lambda: load_table("breast-cancer-wisconsin.data", drop=[0], header=None), None),
    "usps": (lambda: load_npz("usps"), None),
    "shuttle, scaled": (lambda: load_npz("shuttle"), StandardScaler),
    "arrhythmia, scaled": (lambda: load_npz("odds_arrhythmia"), StandardScaler),
}
SETS = TUNING | HELD_BACK


def load_splits(name, max_repeats=8):
    """A list of (X, y, test X, test y): the published split, or a fifth held out, or repeated 5-fold splits."""
    load, create_transformer = SETS[name]
    X, y, *test = load()
    if test:
        splits = [(X, y, *test)]
    elif len(y) >= 5 * MIN_TESTED_ROWS:
        X, test_X, y, test_y = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y)
        splits = [(X, y, test_X, test_y)]
    else:
        folds = RepeatedStratifiedKFold(
            n_splits=5, n_repeats=min(-(-MIN_TESTED_ROWS // len(y)), max_repeats), random_state=0
        )
        splits = [(X[train], y[train], X[test_rows], y[test_rows]) for train, test_rows in folds.split(X, y)]
    return [_transform_split(create_transformer, *split) for split in splits] if create_transformer else splits


def _transform_split(create_transformer, X, y, test_X, test_y):
    fitted = create_transformer().fit(X)
    return fitted.transform(X), y, fitted.transform(test_X), test_y
