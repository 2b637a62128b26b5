"""From rows to the hyperplanes' scores, and from those to classes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from pnsvm.core.arrays import Array, Floats, Indices, Mask, is_device_array, to_device, to_host
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.operators.factory import create_matrix
from pnsvm.errors import InputError
from pnsvm.estimators.hyperplane import Hyperplane, MultiClass
from pnsvm.estimators.probabilities import Calibration

BLOCK_SCORES = 1 << 18  # rows are scored in blocks of this many scores, which stay in the processor's cache
LARGE_BLOCK_SCORES = 1 << 21  # where each block has a fixed cost: a copy of sparse rows, or a kernel launch
MAX_DENSE_HYPERPLANES = 64  # with more, each support vector belongs to few enough for a sparse product to be faster
MAX_CONVERTED_ENTRIES = 1 << 23  # of a block that must be converted to float64


class Predictor(NamedTuple):
    """The hyperplanes of a classifier, as arrays."""

    coef: Array  # one row per hyperplane, in Fortran order, which a sparse product would otherwise copy it to
    intercept: Floats
    class_count: int
    multi_class: MultiClass
    support_vectors: SupportVectors | None = None  # with a kernel; `coef` then has a column for each, and may be CSC

    @classmethod
    def from_hyperplanes(
        cls,
        hyperplanes: list[Hyperplane],
        class_count: int,
        multi_class: MultiClass,
        support_vectors: SupportVectors | None = None,
    ) -> Predictor:
        if support_vectors is None:
            coef = np.array([hyperplane.coef for hyperplane in hyperplanes], order="F")
        else:
            coef = _stack_dual_coefficients(hyperplanes, support_vectors.rows)
        intercept = np.array([hyperplane.intercept for hyperplane in hyperplanes])
        return cls(coef, intercept, class_count, multi_class, support_vectors)

    def mask_columns(self, mask: Mask | None) -> Predictor:
        """Return the predictor with zero weights outside `mask`."""
        return self if mask is None else self._replace(coef=self.coef * mask)

    def compute_hyperplane_scores(self, X: Array) -> Floats:
        """Return one column for each hyperplane."""
        return _concatenate(list(self.iter_score_blocks(X)))

    def compute_class_scores(self, X: Array) -> Floats:
        """Return the one score of two classes; or, for more, each class's score or votes."""
        scores = _concatenate([self._combine_scores(block) for block in self.iter_score_blocks(X)])
        return scores[:, 0] if self.class_count == 2 else scores

    def predict_class_indices(self, X: Array) -> Indices:
        if self.class_count == 2:
            return (self.compute_class_scores(X) > 0).astype(np.intp)
        return _concatenate([self._combine_scores(block).argmax(axis=1) for block in self.iter_score_blocks(X)])

    def compute_probabilities(self, X: Array, calibration: Calibration) -> Floats:
        arguments = self.class_count, self.multi_class == "ovo"
        return _concatenate(
            [calibration.compute_probabilities(block, *arguments) for block in self.iter_score_blocks(X)]
        )

    def iter_score_blocks(self, X: Array) -> Iterator[Floats]:
        """Yield the hyperplanes' scores for consecutive blocks of rows."""
        row_count, column_count = X.shape
        is_native = sp.issparse(X) or (type(X) is np.ndarray and X.dtype == np.float64)
        hyperplane_count = len(self.intercept)
        if hyperplane_count == 1 and self.support_vectors is None:
            yield self._add_intercept(
                (X @ self.coef[0] if is_native else create_matrix(X).matvec(self.coef[0]))[:, None]
            )
            return
        block_scores = (
            LARGE_BLOCK_SCORES if sp.issparse(X) or is_device_array(X) or self.support_vectors else BLOCK_SCORES
        )
        block_rows = max(block_scores // hyperplane_count, 1)
        if not is_native or (self.support_vectors and not sp.issparse(X)):
            block_rows = min(block_rows, MAX_CONVERTED_ENTRIES // column_count + 1)
        for start in range(0, row_count, block_rows):
            block = X if block_rows >= row_count else X[start : min(start + block_rows, row_count), :]
            block = block if is_native else create_matrix(block).load()
            if self.support_vectors is None:
                yield self._add_intercept(to_host(block @ to_device(block, self.coef.T)))
            else:
                yield self._add_intercept(self.support_vectors.multiply(to_host(block), self.coef.T))

    def _add_intercept(self, products: Floats) -> Floats:
        products += self.intercept
        if not np.isfinite(products).all():
            raise InputError("X contains NaN or infinity. Impute those entries or remove their rows.")
        return products

    def _combine_scores(self, scores: Floats) -> Floats:
        """Return one-vs-one votes, changed by less than a third by each class's summed scores, which breaks ties."""
        if self.class_count == 2 or self.multi_class == "ovr":
            return scores
        incidence = _create_incidence_matrix(self.class_count)
        scores_by_pair = np.ascontiguousarray(scores.T)
        sums = (incidence @ scores_by_pair).T
        # Class k is the negative class of all but k of its pairs, and has those votes unless their score is positive.
        votes = (incidence @ (scores_by_pair > 0)).T + np.arange(self.class_count - 1, -1, -1)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))


def _stack_dual_coefficients(hyperplanes: list[Hyperplane], rows: Indices) -> Array:
    starts = np.cumsum([0, *(len(hyperplane.support) for hyperplane in hyperplanes)])
    columns = rows.searchsorted(np.concatenate([hyperplane.support for hyperplane in hyperplanes]))
    values = np.concatenate([hyperplane.coef for hyperplane in hyperplanes])
    coef = sp.csr_array((values, columns, starts), (len(hyperplanes), len(rows)))
    return coef.tocsc() if len(hyperplanes) > MAX_DENSE_HYPERPLANES else coef.toarray(order="F")


def _concatenate(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


@lru_cache(maxsize=4)
def _create_incidence_matrix(class_count: int) -> Any:
    """Return the sparse matrix with 1 at (positive class, pair) and -1 at (negative class, pair)."""
    negative_classes, positive_classes = np.triu_indices(class_count, 1)
    pairs = np.arange(len(positive_classes))
    coordinates = np.append(positive_classes, negative_classes), np.append(pairs, pairs)
    return sp.csr_array((np.repeat([1.0, -1.0], len(pairs)), coordinates))


def compute_predictions(X: Array, coef: Floats, intercept: float, support_vectors: SupportVectors | None) -> Floats:
    """Return the scores of one hyperplane, as a regressor or an outlier detector has."""
    return Predictor(coef[None], np.array([intercept]), 2, "ovo", support_vectors).compute_class_scores(X)
