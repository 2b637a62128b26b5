"""The training rows that a kernel model needs for prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices, take, to_host
from pnsvm.core.kernels.features import FeatureMap, Features, PrecomputedFeatures
from pnsvm.core.kernels.kernel import Kernel
from pnsvm.core.operators.factory import create_matrix


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """`rows` are sorted indices in the training data. `vectors` has those rows, unless the kernel is precomputed."""

    kernel: Kernel
    rows: Indices
    vectors: Array

    @classmethod
    def from_rows(cls, kernel: Kernel, X: Array, rows: Indices) -> SupportVectors:
        rows = rows if len(rows) else np.zeros(1, np.intp)  # a constant function still needs a feature map
        if kernel.is_precomputed:
            return cls(kernel, rows, np.empty((0, X.shape[1])))
        return cls(kernel, rows, to_host(create_matrix(take(X, rows)).load()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kernel, self.rows, self.vectors)  # without the cached features

    def multiply(self, X: Array, coefficients: Array) -> Floats:
        """Return the kernel's values between the rows of `X` and the support vectors, times `coefficients`."""
        feature_map, features = self._features
        return feature_map.transform(X).multiply(features, coefficients)

    @cached_property
    def _features(self) -> tuple[FeatureMap, Features]:
        feature_map = FeatureMap(self.kernel, self.vectors)
        if self.kernel.is_precomputed:
            return feature_map, PrecomputedFeatures(self.vectors, self.rows)
        return feature_map, feature_map.transform(self.vectors)
