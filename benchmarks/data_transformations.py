"""Transformations that add the properties of real tables and texts to generated data.

Each entry of TRANSFORMATIONS is a function (generator, X) -> (X, y).
"""

import numpy as np
import scipy.sparse as sp
from cases import generate_text


def generate_dense(row_count, column_count):
    return np.random.default_rng(0).normal(size=(row_count, column_count))


def generate_one_hot(row_count, column_count):
    """Generate eight one-hot variables with Zipf-distributed categories and geometrically decreasing cardinalities."""
    generator = np.random.default_rng(0)
    blocks = []
    for category_count in (column_count // 2 ** np.minimum(np.arange(1, 9), 7)).tolist():
        frequencies = 1 / np.arange(1, category_count + 1)
        blocks.append(
            sp.eye_array(category_count, format="csr")[
                generator.choice(category_count, row_count, p=frequencies / frequencies.sum())
            ]
        )
    return sp.hstack(blocks, format="csr")


def generate_documents(row_count, column_count):
    return generate_text(row_count, column_count)[0]


# family: (generator function, medium shape, large shape)
FAMILIES = {
    "dense": (generate_dense, (3_000, 40), (50_000, 100)),
    "one-hot": (generate_one_hot, (5_000, 500), (20_000, 2_000)),
    "text": (generate_documents, (1_000, 4_000), (4_000, 16_000)),
}


def generate_labels(generator, X, noise=0.5, positive_fraction=0.5):
    scores = X @ generator.normal(size=X.shape[1])
    scores = (scores - scores.mean()) / scores.std() + noise * generator.normal(size=len(scores))
    return scores > np.quantile(scores, 1 - positive_fraction)


def keep_unchanged(generator, X):
    return X, generate_labels(generator, X)


def make_value_transformation(transform_values):
    """Return a transformation that modifies X. The labels are generated from the original X."""
    return lambda generator, X: (transform_values(generator, X), generate_labels(generator, X))


def make_label_transformation(**settings):
    return lambda generator, X: (X, generate_labels(generator, X, **settings))


def make_column_replacement(*column_generators):
    """Return a transformation that replaces the last columns by unscaled columns that are independent of y."""

    def transform_values(generator, X):
        new_columns = np.column_stack([generate_column(generator, X.shape[0]) for generate_column in column_generators])
        retained_columns = X[:, : -len(column_generators)]
        return (
            sp.hstack([retained_columns, new_columns], format="csr")
            if sp.issparse(X)
            else np.hstack([retained_columns, new_columns])
        )

    return make_value_transformation(transform_values)


def generate_epoch_milliseconds(generator, row_count):
    return 1.7e12 + generator.integers(0, 10**11, row_count)


def generate_epoch_seconds(generator, row_count):
    return 1.7e9 + generator.integers(0, 10**8, row_count)


def generate_incomes(generator, row_count):
    return generator.lognormal(10.5, 0.8, row_count).round()


def generate_years(generator, row_count):
    return generator.integers(2010, 2026, row_count).astype(float)


def generate_lengths(generator, row_count):
    return generator.lognormal(6, 0.9, row_count).round()


def generate_row_numbers(_, row_count):
    return np.arange(row_count, dtype=float)


def duplicate_rows(generator, X):
    X = X[generator.zipf(1.3, X.shape[0]) % (X.shape[0] // 50)]
    return X, generate_labels(generator, X)


def sort_by_label(generator, X):
    y = generate_labels(generator, X)
    return X[np.argsort(y)], np.sort(y)


def leak_label(generator, X):
    y = generate_labels(generator, X)
    return np.column_stack([X[:, 1:], y]), y


def sparsify_columns(generator, X):
    return X * (generator.random(X.shape) < np.logspace(0, -3.5, X.shape[1]))


def convert_to_counts(generator, X):
    """Convert to integer counts, with log-normal document lengths."""
    X = sp.diags_array(generator.lognormal(2, 1, X.shape[0])) @ X
    X.data = np.ceil(X.data)
    return X


def make_timestamp_replacement(derive_columns):
    """Return a transformation that replaces the last columns by timestamps derived from one time in seconds."""

    def transform_values(generator, X):
        new_columns = np.column_stack(derive_columns(generator, generate_epoch_seconds(generator, len(X))))
        return np.hstack([X[:, : -new_columns.shape[1]], new_columns])

    return make_value_transformation(transform_values)


def derive_start_duration_and_end(generator, seconds):
    durations = generator.integers(0, 10**10, len(seconds))
    return 1000 * seconds, durations, 1000 * seconds + durations


def make_id_replacement(rows_per_id, **label_settings):
    """Return a transformation that keeps five columns, and replaces the others by a one-hot id."""

    def transform(generator, X):
        id_count = X.shape[0] // rows_per_id
        ids = sp.eye_array(id_count, format="csr")[generator.integers(0, id_count, X.shape[0])]
        return sp.hstack([X[:, :5], ids], format="csr"), generate_labels(generator, X[:, :5], **label_settings)

    return transform


def empty_most_rows(generator, X):
    return sp.diags_array(1.0 * (generator.random(X.shape[0]) < 0.2)) @ X


def truncate_documents(generator, X):
    X = X.copy()
    X.data *= generator.random(X.nnz) < 5 * X.shape[0] / X.nnz
    X.eliminate_zeros()
    return X, generate_labels(generator, X, positive_fraction=0.05)


TRANSFORMATIONS = {
    "dense": {
        "a time in milliseconds": make_column_replacement(generate_epoch_milliseconds),
        "an income, a year and a row number": make_column_replacement(
            generate_incomes, generate_years, generate_row_numbers
        ),
        "a time, and a day later": make_timestamp_replacement(lambda rng, t: (1000 * t, 1000 * (t + 86_400))),
        "a time in two units": make_timestamp_replacement(lambda rng, t: (t, 1000 * t)),
        "a start, a duration and an end": make_timestamp_replacement(derive_start_duration_and_end),
        "a one-hot id": make_id_replacement(3),
        "a rare class and a one-hot id": make_id_replacement(10, noise=1.5, positive_fraction=0.03),
        "low rank": make_value_transformation(lambda rng, X: X[:, :3] @ rng.normal(size=(3, X.shape[1]))),
        "mostly zeros": make_value_transformation(lambda rng, X: np.maximum(X - 1.5, 0)),
        "powers of one column": make_value_transformation(lambda rng, X: np.tanh(X[:, :1]) ** np.arange(X.shape[1])),
        "mixed units": make_value_transformation(lambda rng, X: X * 10 ** rng.uniform(-3, 3, X.shape[1])),
        "far from zero": make_value_transformation(lambda rng, X: X + 10 ** rng.uniform(0, 6, X.shape[1])),
        "heavy tails": make_value_transformation(lambda rng, X: X / rng.normal(size=X.shape)),
        "log-normal": make_value_transformation(lambda rng, X: np.exp(2 * X)),
        "sentinels": make_value_transformation(lambda rng, X: np.where(rng.random(X.shape) < 2e-4, 999_999, X)),
        "outlying rows": make_value_transformation(
            lambda rng, X: X * np.where(rng.random((len(X), 1)) < 0.005, 1e3, 1)
        ),
        "spectra": make_value_transformation(lambda rng, X: X.cumsum(axis=1).cumsum(axis=1)),
        "duplicate columns": make_value_transformation(lambda rng, X: X[:, np.arange(X.shape[1]) // 2 * 2]),
        "ratings": make_value_transformation(lambda rng, X: (X + 3).round().clip(1, 5)),
        "fractions with sum 1": make_value_transformation(
            lambda rng, X: np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
        ),
        "rare columns": make_value_transformation(sparsify_columns),
        "duplicate rows": duplicate_rows,
        "sorted by label": sort_by_label,
        "a leaked label": leak_label,
        "separable": make_label_transformation(noise=0),
        "nearly all noise": make_label_transformation(noise=10),
        "a rare class": make_label_transformation(positive_fraction=0.01),
    },
    "one-hot": {
        "an income and a time": make_column_replacement(generate_incomes, generate_epoch_seconds),
        "a rare, noisy class": make_label_transformation(noise=1.5, positive_fraction=0.05),
        "duplicate rows": duplicate_rows,
        "separable": make_label_transformation(noise=0),
        "mostly empty rows": make_value_transformation(empty_most_rows),
    },
    "text": {
        "mostly empty rows": make_value_transformation(empty_most_rows),
        "five words each, and a rare class": truncate_documents,
        "a length and a year": make_column_replacement(generate_lengths, generate_years),
        "raw counts": make_value_transformation(convert_to_counts),
        "duplicate rows": duplicate_rows,
        "a rare class": make_label_transformation(positive_fraction=0.02),
        "nearly all noise": make_label_transformation(noise=10),
    },
}
