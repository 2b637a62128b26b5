"""The scikit-learn estimator that chooses p and ν by cross-validation."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from pnsvm.core.kernels.kernel import DEFAULT_CACHE_SIZE
from pnsvm.estimators.base import BaseClassifier
from pnsvm.estimators.fitting import fit_classifier
from pnsvm.estimators.grid_search import GridSearch, GridSearchResult, create_splitter
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.solver.options import FitSettings

DEFAULT_PS = (2, 1, math.inf)


class NuSVMClassifierCV(BaseClassifier):
    """`NuSVMClassifier`, with the p and ν that have the best cross-validated score.

    Ties go to the earlier p and the larger ν. It has all the attributes of `NuSVMClassifier`, and those below.

    Parameters
    ----------
    ps : sequence of float, default (2, 1, inf)
        The norms to try.
    nus : int or sequence of float, default 10
        A count is spread over each fold's and hyperplane's range, more densely at the low end. A list is used as it
        is, and a value that is out of range in some fold is skipped.
    cv : int, splitter or iterable of splits, default 5
        As in scikit-learn. A count gives shuffled stratified folds, with a fixed seed.
    fit_intercept, class_weight, backend, multi_class, probability
        As for `NuSVMClassifier`.
    tol : float, optional
        For the final fit, as for `NuSVMClassifier`. Folds are only scored, so they need not meet a smaller one.
    n_jobs : int, optional
        Threads that fit folds at once.
    scoring : str or callable, optional
        One of scikit-learn's scorers, such as "roc_auc" or "f1_macro". By default, the accuracy.
    monotonic_cst, constraints, kernel, gamma, degree, coef0, cache_size
        As for `NuSVMClassifier`. With a kernel, the default of `ps` means 2 alone.

    Attributes
    ----------
    p_ : float
        The chosen norm.
    best_score_ : float
        Its mean score on the held-out rows.
    best_index_, best_params_
        Its index in `cv_results_`, and its entry of "params".
    cv_results_ : dict
        In scikit-learn's layout. Also "p"; "nu", which for a count is the mean over folds and hyperplanes; and then the
        position in the range, as "share".

    Examples
    --------
    >>> import pnsvm
    >>> from sklearn.datasets import load_iris
    >>> search = pnsvm.NuSVMClassifierCV(ps=[2], nus=3).fit(*load_iris(return_X_y=True))
    >>> search.best_score_ > 0.95
    True
    """

    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # the splitter consumes it

    def __init__(
        self,
        ps: Sequence[float] = DEFAULT_PS,
        nus: int | Sequence[float] = 10,
        cv: Any = 5,
        fit_intercept: bool = True,
        class_weight: Any = None,
        backend: str = "auto",
        tol: float | None = None,
        n_jobs: int | None = None,
        multi_class: str = "auto",
        probability: bool = False,
        scoring: Any = None,
        monotonic_cst: Any = None,
        constraints: Any = None,
        kernel: str = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        cache_size: float = DEFAULT_CACHE_SIZE,
    ) -> None:
        self.ps = ps
        self.nus = nus
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.backend = backend
        self.tol = tol
        self.n_jobs = n_jobs
        self.multi_class = multi_class
        self.probability = probability
        self.scoring = scoring
        self.monotonic_cst = monotonic_cst
        self.constraints = constraints
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every setting on every fold, and fit the best to all the rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `NuSVMClassifier.fit`.
        groups : array-like of shape (rows,), optional
            For a splitter that keeps groups together.

        Returns
        -------
        self
        """
        training = self._create_training_set(X, y, sample_weight)
        options = FitOptions(
            fit_intercept=self.fit_intercept,
            multi_class=self.multi_class,
            settings=FitSettings(self.backend, self.tol),
            probability=self.probability,
        )
        has_default_ps = isinstance(self.ps, tuple) and self.ps == DEFAULT_PS
        ps = [2] if training.kernel is not None and has_default_ps else self.ps
        search = GridSearch(ps, self.nus, self.cv, self.scoring, groups)
        fitted, search_result = fit_classifier(training, options, Workers(self.n_jobs), search)
        assert search_result is not None
        self.cv_results_ = _create_cv_results(search_result)
        self.best_index_ = search_result.best_index
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self._set_fitted_attributes(fitted)
        self._warn_of_notes(fitted)
        return self

    def get_metadata_routing(self) -> Any:
        """Describe to scikit-learn that `fit` passes `groups` on to the splitter.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
        """
        router = MetadataRouter(owner=self).add_self_request(self)
        splitter = self.cv if hasattr(self.cv, "split") else create_splitter(None)  # listed splits need no metadata
        return router.add(splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split"))


def _create_cv_results(result: GridSearchResult) -> dict[str, Any]:
    candidates = result.candidates
    has_listed_nus = candidates[0].range_fraction is None
    ps = [candidate.p for candidate in candidates]
    nus = [candidate.nu for candidate in candidates] if has_listed_nus else result.mean_nus.tolist()
    return {
        "params": [{"p": p, "nu": nu} for p, nu in zip(ps, nus, strict=True)],
        "param_p": np.array(ps),
        "param_nu": np.array(nus, dtype=object if "hard" in nus else float),
        **{f"split{index}_test_score": scores for index, scores in enumerate(result.scores.T)},
        "mean_test_score": result.scores.mean(axis=1),
        "std_test_score": result.scores.std(axis=1),
        "rank_test_score": rankdata(np.nan_to_num(-result.mean_scores, nan=np.inf), method="min").astype(int),
        "p": np.array(ps),
        "nu": nus,
        **({} if has_listed_nus else {"share": [candidate.range_fraction for candidate in candidates]}),
    }
