"""Read LIBSVM and SVMlight files. Unlike scikit-learn's reader, this accepts ids in any order and up to 2**64."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from numpy.typing import NDArray

from pnsvm.core.arrays import Floats, Indices
from pnsvm.errors import InputError
from pnsvm.io.arrow_arrays import create_mask, create_strings, to_numpy
from pnsvm.io.columns import FactorizedColumn, TextColumn
from pnsvm.io.dataset import Dataset
from pnsvm.io.layout import Layout
from pnsvm.io.options import ReadOptions
from pnsvm.io.tables.labels import parse_test_labels, parse_training_labels
from pnsvm.io.tables.number_parsing import parse_number

UNSUPPORTED_OPTIONS = ("label", "categorical", "text", "keep", "weight", "decimal", "date_order", "century_start")
MAX_LOOKUP_TABLE_SIZE = 1 << 22  # smaller ids are renumbered with a lookup table, and larger ones by sorting
WEIGHT_HINT = " A line must start with its label; the form label:weight is not supported."


def read_libsvm(text: str, options: ReadOptions) -> Dataset:
    options.reject(*UNSUPPORTED_OPTIONS, *(["header"] if options.header else []), source="a LIBSVM file")
    if "#" in text or "qid:" in text:
        text = re.sub(r"#.*|qid:\S*", "", text)
    line_numbers, labels, indptr, pairs = _tokenize(text)
    hint = "" if all(labels.texts) else WEIGHT_HINT
    if any(is_multilabel := ["," in label for label in labels.texts]):
        line = line_numbers[np.array(is_multilabel)[labels.codes].argmax()]
        raise InputError(f"line {line} has several labels, and a classifier takes one per row. Keep one of them.")

    def reject_entry(entry: int, reason: str) -> NoReturn:
        row = np.searchsorted(indptr, entry, side="right") - 1
        raise InputError(f"line {line_numbers[row]}: {reason}{hint}")

    parsed = _cast_pairs(pairs)
    if parsed is None:
        entry = _find_invalid_pair(pairs)
        reject_entry(entry, f"{pairs[entry].as_py()[:40]!r} is not of the form id:number, or is out of range.")
    ids, values = parsed
    used_ids, indices = _renumber_ids(ids)
    X = sp.csr_array((values, indices, indptr.astype(indices.dtype)), shape=(len(line_numbers), len(used_ids)))
    X.sort_indices()
    if not X.has_canonical_format:
        entry = np.setdiff1d(np.flatnonzero(np.diff(X.indices) == 0) + 1, X.indptr)[0]
        reject_entry(entry, f"the id {used_ids[X.indices[entry]]} appears twice. Keep one of them.")
    dataset = Dataset(X, None, Layout(list(map(str, used_ids.tolist())), has_feature_ids=True))
    if any(labels.texts):
        _add_labels(dataset, labels, line_numbers, options)
    return _drop_ids(dataset, set(map(str, options.ignore))) if options.ignore else dataset


def _tokenize(text: str) -> tuple[Indices, FactorizedColumn, Indices, Any]:
    """Return the non-empty lines' numbers, their labels ("" if absent), the CSR indptr, and the id:value tokens."""
    trim, split = pc.ascii_trim_whitespace, pc.ascii_split_whitespace
    if not text.isascii():  # the Unicode kernels are slower
        trim, split = pc.utf8_trim_whitespace, pc.utf8_split_whitespace
    lines = trim(pc.split_pattern(create_strings([text]), "\n").flatten())
    has_content = to_numpy(pc.binary_length(lines), np.int64) > 0
    if not has_content.any():
        raise InputError("it has no rows.")
    rows = split(lines.filter(create_mask(has_content)))
    offsets, tokens = to_numpy(rows.offsets, np.int64), rows.flatten()
    first_tokens = tokens.take(rows.offsets[:-1])
    lacks_label = pc.match_substring(first_tokens, ":")
    labels = pc.if_else(lacks_label, pa.nulls(len(rows), tokens.type), first_tokens)
    has_label = ~to_numpy(lacks_label, bool)
    is_pair = np.ones(len(tokens), dtype=bool)
    is_pair[offsets[:-1]] = ~has_label
    indptr = offsets - np.append(0, has_label.cumsum())
    label_column = TextColumn(pa.chunked_array([labels]))
    return np.flatnonzero(has_content) + 1, label_column.factorize(), indptr, tokens.filter(create_mask(is_pair))


def _cast_pairs(pairs: Any) -> tuple[NDArray[np.uint64], Floats] | None:
    """Return the ids and values, or None if any pair is invalid."""
    parts = pc.split_pattern(pairs, ":")
    if (np.diff(to_numpy(parts.offsets, np.int64)) != 2).any():
        return None
    characters = bytes(pairs.buffers()[2] or b"")  # a slice shares its parent's buffer, so this is only a fast filter
    if (b"x" in characters or b"X" in characters) and pc.any(pc.match_substring_regex(pairs, "[xX]")).as_py():
        return None  # Arrow's cast would accept a hexadecimal id
    fields = parts.flatten()
    is_id = np.tile([True, False], len(pairs))
    with suppress(pa.ArrowInvalid):
        ids = to_numpy(fields.filter(create_mask(is_id)), np.uint64)
        values = to_numpy(fields.filter(create_mask(~is_id)), np.float64)
        if np.isfinite(values).all():
            return ids, values
    return None


def _find_invalid_pair(pairs: Any) -> int:
    """Bisect for the first pair that `_cast_pairs` rejects, since Arrow's error does not give its index."""
    start, stop = 0, len(pairs)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if _cast_pairs(pairs[start:middle]) is None else (middle, stop)
    return start


def _renumber_ids(ids: Any) -> tuple[Any, Any]:
    """Return the distinct ids and each entry's index among them, so that memory is independent of the largest id."""
    index_dtype = np.int32 if len(ids) < 2**31 else np.int64
    if ids.max(initial=0) >= MAX_LOOKUP_TABLE_SIZE:
        used_ids, indices = np.unique(ids, return_inverse=True)
        return used_ids, indices.astype(index_dtype)
    is_used = np.bincount(ids.view(np.int64)) > 0
    return np.flatnonzero(is_used), (is_used.cumsum(dtype=index_dtype) - 1)[ids.view(np.int64)]


def _add_labels(dataset: Dataset, cells: FactorizedColumn, line_numbers: Indices, options: ReadOptions) -> None:
    if options.task == "regression":  # the rules for classes would keep 1e2, or 1.1 together with 1.10, as text
        targets = np.array([parse_number(text.lower(), ".") for text in cells.texts], dtype=np.float64)
        if np.isfinite(targets).all():
            dataset.y = targets[cells.codes]
            return
    if options.layout:
        dataset.y = parse_test_labels(cells)
        return
    labels = parse_training_labels(cells, options.case)
    if not labels.is_present.all():
        line = line_numbers[labels.is_present.argmin()]
        raise InputError(f"line {line} has no label. Add one, or remove the line.{WEIGHT_HINT}")
    dataset.y, dataset.notes = labels.values, labels.notes


def _drop_ids(dataset: Dataset, ignored: set[str]) -> Dataset:
    if absent := sorted(ignored - set(dataset.columns)):
        raise InputError(f"`ignore` lists the id {absent[0]}, which the file does not have.")
    indices = [index for index, name in enumerate(dataset.columns) if name not in ignored]
    layout = replace(dataset.layout, columns=[dataset.columns[index] for index in indices])
    return replace(dataset, values=dataset.values[:, indices], layout=layout)
