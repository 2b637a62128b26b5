"""What the scikit-learn classifiers share: validating input, storing a fit, and predicting."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from pnsvm.core.arrays import Array, Floats, is_device_array, to_host
from pnsvm.core.constraints import Constraints, create_sign_constraints, intersect_constraints, parse_constraints
from pnsvm.core.kernels.kernel import Kernel, parse_kernel
from pnsvm.core.kernels.support_vectors import SupportVectors
from pnsvm.core.norms import compute_conjugate_exponent, norm
from pnsvm.core.operators.factory import compress_if_mostly_zero
from pnsvm.core.validation import is_number, validate_array, validate_vector, validate_weights
from pnsvm.errors import InputError
from pnsvm.estimators.fitted_classifier import FittedClassifier
from pnsvm.estimators.hyperplane import Hyperplane, format_hyperplane_notes, list_support
from pnsvm.estimators.labels import compute_balanced_weights, encode_labels
from pnsvm.estimators.monotonic import parse_monotonic_signs
from pnsvm.estimators.prediction import Predictor
from pnsvm.estimators.training_set import TrainingSet

EMPTY: Any = np.empty(0, np.intp)


class BaseSVM(BaseEstimator):  # type: ignore[misc]
    """Input validation that leaves data on disk, on a cluster or on a device where it is."""

    n_features_in_: int
    kernel: str = "linear"
    gamma: float | str
    degree: int
    coef0: float
    cache_size: float
    constraints: Any
    monotonic_cst: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "gap_" in vars(self)

    @property
    def penalty(self) -> str:
        """The penalty as scikit-learn names it: "l1" at p = ∞, where `SelectFromModel` keeps the nonzero weights."""
        p = vars(self).get("p_", vars(self).get("p", 2))
        return "l1" if p in (math.inf, "inf") else "l2" if p == 2 else "lq"

    def _clear_fit(self) -> None:
        """Delete the fitted attributes, so that a failed fit leaves the estimator unfitted."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _parse_kernel(self) -> Kernel | None:
        return parse_kernel(self.kernel, self.gamma, self.degree, self.coef0, self.cache_size)

    def _parse_constraints(self) -> Constraints | None:
        """Call this after `_validate_rows`, which stores the column names."""
        parts = [parse_constraints(self.constraints, self.n_features_in_)]
        if self.monotonic_cst is not None:
            names = vars(self).get("feature_names_in_")
            parts.append(create_sign_constraints(parse_monotonic_signs(self.monotonic_cst, self.n_features_in_, names)))
        self._constraints_ = intersect_constraints(parts)
        return self._constraints_

    def _set_weights(self, coef: Array, support_vectors: SupportVectors | None) -> None:
        self._support_vectors_ = support_vectors
        if support_vectors is None:
            self.coef_ = coef
            return
        self.dual_coef_ = coef
        self.support_vectors_ = support_vectors.vectors
        self.gamma_ = support_vectors.kernel.gamma

    def _get_weights(self) -> Array:
        return self.coef_ if self._support_vectors_ is None else self.dual_coef_

    def _validate_rows(self, X: Any, reset: bool) -> Array:
        """NaN is found later, by the first pass over the data.

        scikit-learn's checks take longer than a small fit, so they are skipped for arrays that would pass them.
        """
        is_numeric = (type(X) is np.ndarray or sp.issparse(X)) and X.dtype.kind in "biuf" and X.ndim == 2
        is_external = hasattr(X, "__dask_graph__") or is_device_array(X) or isinstance(X, np.memmap)
        try:
            if not (is_external or (is_numeric and 0 not in X.shape)):
                return validate_array(validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False))
            array = validate_array(X)
            if hasattr(X, "columns"):  # a Dask frame, whose empty `_meta` has the column names
                validate_data(self, X._meta, reset=reset, skip_check_array=True)
            elif reset:
                self.n_features_in_ = array.shape[1]
            elif array.shape[1] != self.n_features_in_ or "feature_names_in_" in vars(self):
                validate_data(self, array, reset=False, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from None
        return array

    def _validate_targets(self, y: Any, row_count: int) -> Any:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        try:
            is_vector = type(y) is np.ndarray and y.ndim == 1
            return validate_vector("y", y if is_vector else column_or_1d(to_host(y), warn=True), row_count)
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None

    def _validate_sample_weight(self, sample_weight: Any, row_count: int) -> Floats | None:
        return validate_weights(
            np.full(row_count, sample_weight) if is_number(sample_weight) else sample_weight, row_count
        )


class BaseClassifier(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    class_weight: Any
    fit_intercept: bool
    probability: bool

    @property
    def planes_(self) -> list[Hyperplane]:
        """The hyperplanes with their certificates, as `Model.planes` has them."""
        if self._support_vectors_ is not None:
            return self._hyperplanes_
        coef = self.coef_
        return [replace(hyperplane, coef=row) for hyperplane, row in zip(self._hyperplanes_, coef, strict=True)]

    def decision_function(self, X: Any) -> Floats:
        """Each row's score for each class.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            For two classes, one score, positive for ``classes_[1]``. For more, each class's score if
            `multi_class_` is "ovr"; otherwise its votes, with ties broken by the pairs' scores.
        """
        return self._get_predictor().compute_class_scores(self._validate_rows(X, reset=False))

    def predict(self, X: Any) -> Any:
        """Each row's class.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows,)
            Values from `classes_`.
        """
        class_indices = self._get_predictor().predict_class_indices(self._validate_rows(X, reset=False))
        return self.classes_[class_indices]

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class. It needs ``probability=True``.

        The most probable class differs from `predict`'s where calibration moves a boundary: for rows near one, and for
        more with class weights or a rare class.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        predictor = self._get_predictor()
        if self.calibration_ is None:
            raise NotFittedError("It was fitted with probability=False. Fit it again.")
        return predictor.compute_probabilities(self._validate_rows(X, reset=False), self.calibration_)

    def distance(self, X: Any) -> Floats:
        """Each row's signed p-distance from each hyperplane.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            With the training columns.

        Returns
        -------
        ndarray of shape (rows,) or (rows, hyperplanes)
            One column for each hyperplane, if there are several.
        """
        scores = self._get_predictor().compute_hyperplane_scores(self._validate_rows(X, reset=False))
        q = compute_conjugate_exponent(self.p_)
        distances: Floats = scores / np.array([each.w_norm or norm(each.coef, q) or np.nan for each in self.planes_])
        return distances[:, 0] if len(self.classes_) == 2 else distances

    def _get_predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return Predictor(
            self._get_weights(), self.intercept_, len(self.classes_), self.multi_class_, self._support_vectors_
        )

    def _create_training_set(self, X: Any, y: Any, sample_weight: Any, may_compress: bool = False) -> TrainingSet:
        """With `may_compress`, a linear model's dense X may be stored as a sparse matrix."""
        self._clear_fit()
        X = self._validate_rows(X, reset=True)
        kernel = self._parse_kernel()
        X = compress_if_mostly_zero(X) if may_compress and kernel is None else X
        y = self._validate_labels(y, X.shape[0])
        weights = sample_weights = self._validate_sample_weight(sample_weight, len(y))
        if self.class_weight is not None:
            weights = validate_weights(self._apply_class_weight(y, sample_weights), len(y))
        return TrainingSet(X, y, weights, sample_weights, self.fit_intercept, self._parse_constraints(), kernel)

    def _validate_labels(self, y: Any, row_count: int) -> Any:
        y = self._validate_targets(y, row_count)
        is_integral = y.dtype.kind == "f" and np.isfinite(y).all() and (y == y.round()).all()
        if not (y.dtype.kind in "biuU" or is_integral):
            try:
                # Each label twice, or scikit-learn warns that so many distinct labels look like a regression target.
                check_classification_targets(np.tile(np.unique(y), 2))
            except (ValueError, TypeError) as error:
                raise InputError(str(error)) from None
        return y

    def _apply_class_weight(self, y: Any, weights: Floats | None) -> Floats:
        classes, class_indices = encode_labels(y, weights)
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return compute_balanced_weights(class_indices, weights)
        try:
            factors = compute_class_weight(self.class_weight, classes=classes, y=y[class_indices >= 0])
        except ValueError as error:
            raise InputError(str(error)) from None
        return np.asarray(factors[class_indices] * (1.0 if weights is None else weights))

    def _set_fitted_attributes(self, fitted: FittedClassifier) -> None:
        hyperplanes = fitted.hyperplanes
        self.classes_ = fitted.classes
        coef, self.intercept_, _, self.multi_class_, support_vectors = fitted.predictor
        self._set_weights(coef, support_vectors)
        self.n_features_in_ = (coef if support_vectors is None else support_vectors.vectors).shape[1]
        self.p_ = fitted.p
        self.selection_ = fitted.selection
        self.calibration_ = fitted.calibration
        self.nu_ = np.array([0.0 if hyperplane.nu == "hard" else hyperplane.nu for hyperplane in hyperplanes])
        self.margin_ = np.array([hyperplane.margin for hyperplane in hyperplanes])
        self.gap_ = np.array([hyperplane.gap for hyperplane in hyperplanes])
        self.stages_ = [hyperplane.stages for hyperplane in hyperplanes]
        self.support_ = list_support(hyperplanes)
        if support_vectors is None:  # a pickle would otherwise hold the weights twice
            hyperplanes = [replace(hyperplane, coef=EMPTY, support=EMPTY) for hyperplane in hyperplanes]
        self._hyperplanes_ = hyperplanes

    def _warn_of_notes(self, fitted: FittedClassifier) -> None:
        for note in format_hyperplane_notes(fitted.hyperplanes, self.classes_, self.multi_class_):
            warnings.warn(note, UserWarning, stacklevel=3)
