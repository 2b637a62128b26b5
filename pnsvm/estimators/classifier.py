"""The scikit-learn estimator."""

from typing import Any, Self

from pnsvm.core.kernels.kernel import DEFAULT_CACHE_SIZE
from pnsvm.estimators.base import BaseClassifier
from pnsvm.estimators.fitting import fit_classifier
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.solver.options import FitSettings


class NuSVMClassifier(BaseClassifier):
    """The ν-SVM, with its margin measured in the p-norm and every hyperplane certified.

    It takes dense, sparse and DataFrame input, and any labels. Columns are used as they are, so scale them
    if their units differ.

    Parameters
    ----------
    p : float, default 2
        The norm of the margin, from 1 to ``float("inf")``. At 2 it is the classical SVM, and at infinity most
        weights are exactly zero.
    nu : float, "hard" or "auto", default "auto"
        A bound on the fraction of rows inside the margin: a larger one regularizes more. "auto" selects one for each
        hyperplane, together with class weights and the multiclass scheme, and checks the result against a reference
        model. A number that leaves no margin raises an error, which gives the range.
    fit_intercept : bool, default True
        If False, the hyperplanes pass through the origin.
    class_weight : dict or "balanced", optional
        It multiplies the sample weights.
    backend : str, default "auto"
        A name from `list_backends`, or "by-p". "auto" starts with "native", and falls back on the others.
    tol : float, optional
        The relative gap to certify for each hyperplane. By default that is 1e-3, and 1e-6 or less is reached where
        it is cheap.
    time_limit : float, optional
        Seconds per hyperplane. Those that are solved together share the sum.
    options : dict, optional
        For the backend, which must then be named.
    n_jobs : int, optional
        Threads that fit hyperplanes at once; -1 means all. The result does not depend on it.
    multi_class : {"auto", "ovo", "ovr"}, default "auto"
        A hyperplane for each pair of classes, or one for each class against the rest. "auto" means pairs if `nu` or
        `C` is given, and is otherwise part of the model selection.
    probability : bool, default False
        Whether to fit `predict_proba`, to the scores of four held-out folds. That takes about four times as long.
    C : float, optional
        Instead of `nu`, at p = 2: the cost of a unit of hinge loss, as in scikit-learn's `SVC`. Every C is valid.
    monotonic_cst : array-like of shape (columns,) or dict, optional
        For two classes: 1 where the score of ``classes_[1]`` may only rise with a column, -1 where it may only fall,
        and otherwise 0. A dict maps column names or indices to those values.
    constraints : scipy.optimize.Bounds, LinearConstraint or a list of them, optional
        For two classes: constraints on `coef_`, as for `Problem`.
    kernel : {"linear", "rbf", "poly", "precomputed"}, default "linear"
        Any other than "linear" needs p = 2 and no constraints.
    gamma : float, "scale" or "auto", default "scale"
        As in scikit-learn, but "scale" uses the weighted variance.
    degree : int, default 3
        Of "poly".
    coef0 : float, default 0
        The constant of "poly", which must not be negative.
    cache_size : float, default 512
        The megabytes of kernel values that each thread may store.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    multi_class_ : {"ovo", "ovr"}
        The scheme that was used. Two classes count as one pair.
    selection_ : SelectionRecord or None
        What ``nu="auto"`` chose: the scheme, the class weights and the position of ν in its range.
    coef_ : ndarray of shape (hyperplanes, columns)
        One row per class, or one per pair in the order (0, 1), (0, 2), ..., (1, 2), .... A positive score means the
        one class, or the pair's second class. The margins are at ±1, unless `selection_` has class weights.
    support_vectors_ : array of shape (support vectors, columns)
        With a kernel, the rows `support_`.
    dual_coef_ : array of shape (hyperplanes, support vectors)
        With a kernel, it replaces `coef_`. It is sparse for more than 64 hyperplanes.
    gamma_ : float
        With a kernel, the gamma that was used.
    intercept_ : ndarray of shape (hyperplanes,)
        The constant term of each score.
    nu_, margin_, gap_ : ndarray of shape (hyperplanes,)
        Each hyperplane's ν (0 for a hard margin) and its certificate.
    stages_ : list of tuple of Stage
        The methods that ran for each hyperplane, including every fallback.
    support_ : ndarray of int
        The rows that support any hyperplane.
    p_ : float
        The norm of the margin.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        If X had them.

    Examples
    --------
    >>> import pnsvm
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = pnsvm.NuSVMClassifier().fit(X, y)
    >>> classifier.predict(X[[0, 75, 149]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        p: float = 2,
        nu: float | str = "auto",
        fit_intercept: bool = True,
        class_weight: Any = None,
        backend: str = "auto",
        tol: float | None = None,
        time_limit: float | None = None,
        options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        multi_class: str = "auto",
        probability: bool = False,
        C: float | None = None,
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
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.backend = backend
        self.tol = tol
        self.time_limit = time_limit
        self.options = options
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.probability = probability
        self.C = C
        self.monotonic_cst = monotonic_cst
        self.constraints = constraints
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and certify the hyperplanes.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Dense, sparse, a DataFrame, a memory map, a Dask array or an array on a device.
        y : array-like of shape (rows,)
            The labels.
        sample_weight : array-like of shape (rows,), optional
            A weight of k acts as k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the data or a parameter is bad, or a given `nu` leaves no margin.
        NotCertifiedError
            If time or the backend's accuracy runs out.
        """
        # A named backend, or a method in its options, may take only dense rows.
        training = self._create_training_set(X, y, sample_weight, may_compress=self.backend == "auto")
        options = FitOptions(
            p=self.p,
            nu=self.nu,
            C=self.C,
            fit_intercept=self.fit_intercept,
            multi_class=self.multi_class,
            settings=FitSettings(self.backend, self.tol, self.time_limit, self.options),
            probability=self.probability,
        )
        fitted = fit_classifier(
            training, options, Workers(self.n_jobs, show_progress=training.kernel is not None)
        ).classifier
        self._set_fitted_attributes(fitted)
        self._warn_of_notes(fitted)
        return self
