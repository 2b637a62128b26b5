"""The scikit-learn outlier detector."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from pnsvm.core.arrays import Floats
from pnsvm.core.kernels.kernel import DEFAULT_CACHE_SIZE
from pnsvm.estimators.base import BaseSVM
from pnsvm.estimators.one_class_fit import DEFAULT_NU, fit_one_class
from pnsvm.estimators.prediction import compute_predictions
from pnsvm.solver.options import FitSettings


class OneClassNuSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
    """The one-class ν-SVM, which finds outliers, with a certified margin. Its scores are those of `OneClassSVM`.

    Columns are used as they are, so scale them if their units differ.

    Parameters
    ----------
    nu : float, default 0.1
        The fraction of the training rows that are outliers.
    kernel : {"rbf", "poly", "precomputed", "linear"}, default "rbf"
        Any but "rbf" needs data that lies to one side of the origin.
    gamma, degree, coef0, cache_size
        As for `NuSVMClassifier`.
    backend, tol, time_limit, options
        As for `NuSVMClassifier`.

    Attributes
    ----------
    offset_ : float
        `decision_function` is `score_samples` minus this.
    margin_, gap_ : float
        The certificate.
    stages_ : tuple of Stage
        The methods that ran, including every fallback.
    support_ : ndarray of int
        The rows on the boundary or outside it.
    support_vectors_, dual_coef_, gamma_
        With a kernel, as for `NuSVMClassifier`.
    coef_ : ndarray of shape (1, columns)
        Without one, the weights.

    Examples
    --------
    >>> import pnsvm
    >>> detector = pnsvm.OneClassNuSVM().fit([[0], [1], [2], [3], [4]])
    >>> detector.predict([[0], [40]])
    array([ 1, -1])
    """

    def __init__(
        self,
        nu: float = DEFAULT_NU,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = DEFAULT_CACHE_SIZE,
        backend: str = "auto",
        tol: float | None = None,
        time_limit: float | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size
        self.backend = backend
        self.tol = tol
        self.time_limit = time_limit
        self.options = options

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit and certify the boundary.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Dense, sparse or a DataFrame. Other arrays are loaded into memory.
        y : ignored
            It is accepted for scikit-learn's pipelines.
        sample_weight : array-like of shape (rows,), optional
            A weight of k acts as k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the data or a parameter is invalid.
        NotCertifiedError
            If the time limit or the backend's accuracy is reached first.
        """
        self._clear_fit()
        settings = FitSettings(self.backend, self.tol, self.time_limit, self.options)
        X = self._validate_rows(X, reset=True)
        weights = self._validate_sample_weight(sample_weight, X.shape[0])
        hyperplane, support_vectors = fit_one_class(X, weights, self.nu, self._parse_kernel(), settings)
        self._hyperplane_ = hyperplane
        self._set_weights(hyperplane.coef[None], support_vectors)
        self.offset_ = -hyperplane.intercept
        self.support_ = hyperplane.support
        self.margin_ = hyperplane.margin
        self.gap_ = hyperplane.gap
        self.stages_ = hyperplane.stages
        return self

    def score_samples(self, X: Any) -> Floats:
        """Each row's similarity to the training rows. Outliers have the lowest.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows,)
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._validate_rows(X, reset=False)
        return compute_predictions(X, self._get_weights()[0], 0.0, self._support_vectors_)

    def decision_function(self, X: Any) -> Floats:
        """Each row's score, which is negative for an outlier.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Any:
        """Return 1 for each inlier and -1 for each outlier.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of int, of shape (rows,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)
