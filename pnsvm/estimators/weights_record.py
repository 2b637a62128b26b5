"""Weight vectors and support vectors in a model file."""

import math
from dataclasses import asdict

import numpy as np
import scipy.sparse as sp
from msgspec import Struct

from pnsvm.core.arrays import Floats
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.estimators.encoding_record import check_consistency

MAX_LISTED_WEIGHTS = 1_000  # up to this count, weights are written as a readable list of numbers


class PackedWeights(Struct, forbid_unknown_fields=True):
    """A sparse weight vector. msgspec encodes bytes as base64."""

    present: bytes  # one bit for each feature, set if its weight is not zero
    values: bytes  # those weights, as little-endian float64


class KernelRecord(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The support vectors, row by row; with `indices` and `indptr`, in CSR form. Bytes are little-endian."""

    name: str
    gamma: float
    degree: int
    coef0: float
    rows: list[int]  # in the training data
    values: bytes  # float64
    indices: bytes | None = None  # int32
    indptr: list[int] | None = None


def pack_weights(weights: Floats) -> list[float] | PackedWeights:
    if len(weights) <= MAX_LISTED_WEIGHTS:
        return list(map(float, weights))
    is_nonzero = weights != 0
    return PackedWeights(np.packbits(is_nonzero).tobytes(), weights[is_nonzero].astype("<f8").tobytes())


def unpack_weights(record: list[float] | PackedWeights, feature_count: int) -> Floats:
    if isinstance(record, list):
        check_consistency(len(record) == feature_count, "weights")
        return np.array(record)
    check_consistency(len(record.present) == math.ceil(feature_count / 8), "weights")
    is_nonzero = np.unpackbits(np.frombuffer(record.present, np.uint8), count=feature_count).view(bool)
    weights = np.zeros(feature_count)
    weights[is_nonzero] = _read_floats(record.values, int(np.count_nonzero(is_nonzero)), "weights")
    return weights


def create_kernel_record(support_vectors: SupportVectors | None) -> KernelRecord | None:
    if support_vectors is None:
        return None
    parameters = asdict(support_vectors.kernel)
    del parameters["cache_size"]
    vectors = support_vectors.vectors
    rows = support_vectors.rows.tolist()
    if not sp.issparse(vectors):
        return KernelRecord(**parameters, rows=rows, values=vectors.astype("<f8").tobytes())
    values = vectors.data.astype("<f8").tobytes()
    indices = vectors.indices.astype("<i4").tobytes()
    return KernelRecord(**parameters, rows=rows, values=values, indices=indices, indptr=vectors.indptr.tolist())


def restore_support_vectors(record: KernelRecord | None, feature_count: int) -> SupportVectors | None:
    if record is None:
        return None
    try:
        kernel = Kernel(record.name, record.gamma, record.degree, record.coef0)
        rows = np.array(record.rows, dtype=np.intp)
        shape = 0 if kernel.is_precomputed else len(rows), feature_count
        if record.indices is None:
            vectors = _read_floats(record.values, math.prod(shape), "support vectors").reshape(shape)
        else:
            indices = np.frombuffer(record.indices, "<i4").copy()
            values = _read_floats(record.values, len(indices), "support vectors")
            vectors = sp.csr_array((values, indices, record.indptr), shape)
            vectors.check_format()
        has_valid_rows = rows[0] >= 0 and (np.diff(rows) > 0).all() and (shape[0] or rows[-1] < feature_count)
        is_valid = bool(has_valid_rows) and kernel.name != "linear"
    except ValueError, TypeError, IndexError, OverflowError:
        is_valid = False
    check_consistency(is_valid, "support vectors")
    return SupportVectors(kernel, rows, vectors)


def _read_floats(content: bytes, count: int, subject: str) -> Floats:
    check_consistency(len(content) == 8 * count, subject)
    values = np.frombuffer(content, "<f8").astype(np.float64)
    check_consistency(bool(np.isfinite(values).all()), subject)
    return values
