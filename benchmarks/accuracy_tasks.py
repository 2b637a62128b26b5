"""The tasks of accuracy.py: each real set, its rarest and commonest class against the rest, and messy versions."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from real_sets import HELD_BACK, TUNING, load_splits

MAX_VARIANT_ROWS = 6_000  # a variant uses at most this many training rows
MIN_RARE_CLASS_ROWS = 15  # a rarer class leaves too few test rows for an AUC
STRAY_LABEL_COUNT = 5
SENTINEL = -999
SENTINEL_RATE = 1e-3
RAW_COLUMN_COUNT = 7


def select_class(splits, rank, rng):
    """Return the class of this rank in size against the rest."""
    classes, counts = np.unique(splits[0][1], return_counts=True)
    label = classes[counts >= MIN_RARE_CLASS_ROWS][np.argsort(counts[counts >= MIN_RARE_CLASS_ROWS])[rank]]
    return [(X, y == label, test_X, test_y == label) for X, y, test_X, test_y in splits]


def add_stray_labels(splits, rng):
    """Give a few training rows a label of their own, as typing errors do."""
    variants = []
    for X, y, test_X, test_y in splits:
        y = y.astype(str).astype(object)
        y[rng.choice(len(y), STRAY_LABEL_COUNT, replace=False)] = [f"typo {k}" for k in range(STRAY_LABEL_COUNT)]
        variants.append((X, y.astype(str), test_X, test_y.astype(str)))
    return variants


def append_columns(splits, create_columns):
    variants = []
    for X, y, test_X, test_y in splits:
        columns = create_columns(len(y) + len(test_y))
        is_sparse = sp.issparse(X) or sp.issparse(columns)
        stack = partial(sp.hstack, format="csr") if is_sparse else np.hstack
        convert = sp.csr_matrix if is_sparse else np.asarray
        X = stack([convert(X), convert(columns[: len(y)])])
        variants.append((X, y, stack([convert(test_X), convert(columns[len(y) :])]), test_y))
    return variants


def add_id_column(splits, rng, blank_rate=0.0, rows_per_id=1):
    """Append a one-hot encoded id without signal. Blank cells share one category."""

    def create_columns(row_count):
        ids = 1 + rng.permutation(row_count) // rows_per_id
        ids[rng.random(row_count) < blank_rate] = 0
        return sp.csr_matrix((np.ones(row_count), (np.arange(row_count), ids)))

    return append_columns(splits, create_columns)


def add_raw_columns(splits, rng):
    """Append unscaled columns without signal."""
    return append_columns(splits, lambda row_count: rng.normal(50, 15, (row_count, RAW_COLUMN_COUNT)).round())


def add_sentinels(splits, rng):
    def replace_cells(X):
        return np.where(rng.random(X.shape) < SENTINEL_RATE, SENTINEL, X)

    return [(replace_cells(X), y, replace_cells(test_X), test_y) for X, y, test_X, test_y in splits]


VARIANTS = {
    "rarest": partial(select_class, rank=0),
    "commonest": partial(select_class, rank=-1),
    "stray labels": add_stray_labels,
    "unique ids": add_id_column,
    "sparse comments": partial(add_id_column, blank_rate=0.8),
    "customer ids": partial(add_id_column, rows_per_id=3),
    "raw columns": add_raw_columns,
    "sentinels": add_sentinels,
}
MULTICLASS_SETS = [
    *["news20", "sections", "pendigits, raw", "vowel, scaled", "soybean", "red wine, scaled", "glass, raw"],
    *["satimage, raw", "car", "banking77", "reuters8", "sections, 6 classes", "letter", "digits, raw"],
    *["anneal, scaled", "penguins, raw", "usps", "shuttle, scaled"],
]
MESSY_TASKS = [
    ("vowel, scaled", "stray labels"),
    ("soybean", "stray labels"),
    ("splice", "stray labels"),
    ("PCMAC", "stray labels"),
    ("red wine, scaled", "unique ids"),
    ("cancer, scaled", "unique ids"),
    ("mammography", "sparse comments"),
    ("red wine, scaled", "rarest", "customer ids"),
    ("satimage, raw", "rarest", "sparse comments"),
    ("soybean", "raw columns"),
    ("car", "raw columns"),
    ("a9a", "raw columns"),
    ("PCMAC", "raw columns"),
    ("vowel, scaled", "sentinels"),
    ("spambase, raw", "sentinels"),
    ("letter", "stray labels"),
    ("digits, raw", "stray labels"),
    ("heart", "stray labels"),
    ("reuters8", "stray labels"),
    ("anneal, scaled", "unique ids"),
    ("german, raw", "unique ids"),
    ("w8a", "sparse comments"),
    ("letter", "rarest", "customer ids"),
    ("arrhythmia, scaled", "sparse comments"),
    ("reuters8", "raw columns"),
    ("sections, 6 classes", "raw columns"),
    ("a1a", "raw columns"),
    ("ionosphere", "raw columns"),
    ("digits, raw", "sentinels"),
    ("svmguide1, raw", "sentinels"),
]
TASKS = [(name,) for name in TUNING | HELD_BACK]
TASKS += [(name, variant) for name in MULTICLASS_SETS for variant in ("rarest", "commonest")]
TASKS += MESSY_TASKS


def load_task(task):
    """Return the task's list of (X, y, test X, test y)."""
    name, *variants = task
    rng = np.random.default_rng(0)
    splits = load_splits(name, max_repeats=2)
    if variants:
        samples = [np.sort(rng.permutation(len(y))[:MAX_VARIANT_ROWS]) for _, y, *_ in splits]
        splits = [(X[rows], y[rows], *test) for rows, (X, y, *test) in zip(samples, splits, strict=True)]
    for variant in variants:
        splits = VARIANTS[variant](splits, rng=rng)
    return splits
