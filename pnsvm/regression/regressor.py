"""A fitted function with its certificate. Prediction needs no other part of training."""

from dataclasses import dataclass
from typing import NamedTuple

from pnsvm.core.arrays import Floats, Indices
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.solution import Stage


@dataclass(frozen=True)
class FittedRegressor:
    """The prediction is `X @ coef + intercept`. With a kernel, its values with `support_vectors` take the place of X.

    `epsilon` is the tube's half-width, and `gap` is the objective's.
    """

    coef: Floats
    intercept: float
    p: float
    nu: float
    C: float
    epsilon: float
    gap: float
    backend: str
    support_vectors: SupportVectors | None = None


class RegressionFit(NamedTuple):
    regressor: FittedRegressor
    support: Indices
    stages: tuple[Stage, ...]
