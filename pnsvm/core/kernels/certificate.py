"""The certificate of a kernel problem. w is v itself, so one product with the Gram matrix gives both bounds."""

import math
from typing import NamedTuple

import numpy as np

from pnsvm.core.arrays import Floats
from pnsvm.core.certificate import Certificate, compute_relative_error, make_feasible, margin_of
from pnsvm.core.kernels.features import Checkpoint, Features
from pnsvm.core.problem import Problem


class KernelCertificate(NamedTuple):
    """`products` has each row's product with v. `rounding_error` is that of ‖v‖²."""

    certificate: Certificate
    products: Floats
    rounding_error: float


def bound_product_errors(features: Features, coefficients: Floats) -> Floats:
    """Return a bound on the rounding error of each entry of `features.multiply_gram(coefficients)`."""
    magnitudes = features.magnitudes
    return (
        compute_relative_error((len(features), features.dimension)) * (np.abs(coefficients) @ magnitudes) * magnitudes
    )


def certify_kernel(problem: Problem, features: Features, alpha: Floats, check: Checkpoint) -> KernelCertificate:
    """Bound the margin in float64, on all rows. `w` and `v` are coefficients of the rows' `features`."""
    alpha = make_feasible(problem, alpha)
    v = alpha * problem.y
    products = features.multiply_gram(v, check)
    errors = bound_product_errors(features, v)
    rounding_error = float(alpha @ errors)
    upper = math.sqrt(max(float(v @ products), 0.0) + rounding_error)
    divisor = upper or 1.0
    margin, thresholds = margin_of(problem, products * problem.y - errors)
    certificate = Certificate(alpha, v, upper, v / divisor, thresholds / divisor, margin / divisor)
    return KernelCertificate(certificate, products, rounding_error)


def create_trivial_certificate(problem: Problem, features: Features, alpha: Floats) -> Certificate:
    """Return bounds that need no kernel products: w = 0, and the triangle inequality for ‖v‖."""
    alpha = make_feasible(problem, alpha)
    upper = float(alpha @ np.sqrt(np.abs(features.diagonal)))
    return Certificate(alpha, alpha * problem.y, upper, np.zeros(len(alpha)), np.zeros(len(problem.groups)), 0.0)
