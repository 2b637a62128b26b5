"""The scikit-learn regressor."""

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from pnsvm.core.arrays import Floats
from pnsvm.core.kernels.kernel import DEFAULT_CACHE_SIZE
from pnsvm.estimators.base import BaseSVM
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.prediction import compute_predictions
from pnsvm.regression.fitting import fit_regressor
from pnsvm.regression.options import DEFAULT_NU, RegressionOptions
from pnsvm.solver.options import FitSettings


class NuSVMRegressor(RegressorMixin, BaseSVM):  # type: ignore[misc]
    """ν-regression, with its weights penalized in the conjugate of the p-norm, and a certified objective.

    It minimizes ‖w‖_q² / 2 + C · (ν N ε + Σ max(0, |residual| - ε)) over the weights, the intercept and ε. At p = 2
    that is scikit-learn's ``NuSVR(kernel="linear")``. Columns are used as they are: scale them if their units differ.

    Parameters
    ----------
    p : float, default 2
        From 1 to ``float("inf")``. At infinity, the weights of irrelevant features tend to be exactly zero.
    nu : float, default 0.8
        The fraction of rows outside the tube of half-width ε. At 1, the loss is the absolute error.
    C : float or "auto", default "auto"
        The cost of a unit of loss: a larger one regularizes less. "auto" does not depend on the target's units.
    fit_intercept : bool, default True
        If False, the intercept is zero.
    backend : str, default "auto"
        A name from `list_backends`, or "by-p". "auto" starts with "native", and falls back on the others.
    tol : float, optional
        The relative gap to certify for the objective. By default that is 1e-3, and less where it is cheap.
    time_limit : float, optional
        Seconds for the fit.
    options : dict, optional
        For the backend, which must then be named.
    monotonic_cst, constraints, kernel, gamma, degree, coef0, cache_size
        As for `NuSVMClassifier`. The directions are those of the target. A kernel needs the backend "native".

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
        The weights.
    support_vectors_, dual_coef_, gamma_
        With a kernel, as for `NuSVMClassifier`. They replace `coef_`.
    intercept_ : float
        The constant term.
    C_ : float
        The C that was used.
    epsilon_ : float
        The half-width of the tube, in the target's units.
    gap_ : float
        The objective exceeds its minimum by at most this fraction.
    stages_ : tuple of Stage
        The methods that ran, including every fallback.
    support_ : ndarray of int
        The rows on the tube's boundary or outside it.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        If X had them.

    Examples
    --------
    >>> import pnsvm
    >>> regressor = pnsvm.NuSVMRegressor().fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> regressor.predict([[10]]).round(3)
    array([21.])
    """

    def __init__(
        self,
        p: float = 2,
        nu: float = DEFAULT_NU,
        C: float | str = "auto",
        fit_intercept: bool = True,
        backend: str = "auto",
        tol: float | None = None,
        time_limit: float | None = None,
        options: dict[str, Any] | None = None,
        monotonic_cst: Any = None,
        constraints: Any = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = DEFAULT_CACHE_SIZE,
    ) -> None:
        self.p = p
        self.nu = nu
        self.C = C
        self.fit_intercept = fit_intercept
        self.backend = backend
        self.tol = tol
        self.time_limit = time_limit
        self.options = options
        self.monotonic_cst = monotonic_cst
        self.constraints = constraints
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and certify the function.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Dense, sparse or a DataFrame. Other arrays are loaded into memory.
        y : array-like of shape (rows,)
            The target.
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
        y = self._validate_targets(y, X.shape[0])
        kernel = self._parse_kernel()
        options = RegressionOptions(
            self.p, self.nu, self.C, self.fit_intercept, settings, self._parse_constraints(), kernel
        )
        with Workers().track_gap(is_enabled=kernel is not None) as report_gap:
            fit = fit_regressor(X, y, self._validate_sample_weight(sample_weight, len(y)), options, report_gap)
        self._regressor_ = fit.regressor
        self._set_weights(
            fit.regressor.coef if kernel is None else fit.regressor.coef[None], fit.regressor.support_vectors
        )
        self.intercept_ = fit.regressor.intercept
        self.C_ = fit.regressor.C
        self.epsilon_ = fit.regressor.epsilon
        self.gap_ = fit.regressor.gap
        self.stages_ = fit.stages
        self.support_ = fit.support
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's predicted target.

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
        return compute_predictions(X, self._get_weights().ravel(), self.intercept_, self._support_vectors_)
