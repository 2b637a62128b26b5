"""Choosing p and ν by cross-validation."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from pnsvm.core.arrays import Floats
from pnsvm.core.validation import validate_p
from pnsvm.errors import InputError, NuRangeError, PnsvmError
from pnsvm.estimators.calibration import calibrate
from pnsvm.estimators.fitted_classifier import create_fitted_classifier
from pnsvm.estimators.folds import Fold, Split
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.scoring import FoldClassifier, accepts_sample_weight, create_scorer
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.solver.path import create_range_fractions, parse_nus, sort_nus_descending

TIE_DECIMALS = 12  # mean scores that agree to this many decimals are equal


@dataclass(frozen=True)
class GridSearchResult:
    candidates: list[FitOptions]
    scores: Floats  # by candidate and fold; NaN where a listed ν is outside a fold's range
    mean_nus: Floats  # by candidate, over folds and hyperplanes

    @property
    def mean_scores(self) -> Floats:
        return np.asarray(self.scores.mean(axis=1).round(TIE_DECIMALS))

    @property
    def best_index(self) -> int:
        """Among equals the first: the earliest p, and the largest ν, which is the most regularized."""
        return int(np.nanargmax(self.mean_scores))

    @property
    def best_options(self) -> FitOptions:
        return self.candidates[self.best_index]


class GridSearch:
    """`nus` is a list of values, or a count of positions in each hyperplane's range. `cv` is as in scikit-learn."""

    def __init__(self, ps: Any, nus: Any, cv: Any, scoring: Any, groups: Any = None, positive: Any = None) -> None:
        if not np.size(ps):
            raise InputError("`ps` must list at least one p.")
        self.ps = [validate_p(p) for p in (ps if np.ndim(ps) else [ps])]
        values = parse_nus(nus, 1.0)
        self.has_auto_nu = values is None
        self.nu_settings: list[dict[str, Any]] = (
            [{"range_fraction": fraction} for fraction in create_range_fractions(nus)]
            if values is None
            else [{"nu": nu} for nu in sort_nus_descending(values)]
        )
        self.splitter = create_splitter(cv)
        self.scoring = scoring
        self.groups = groups
        self.positive = positive

    def run(self, training: TrainingSet, options: FitOptions, workers: Workers) -> GridSearchResult:
        """A given C leaves one candidate, which is only scored."""
        settings = self.nu_settings if options.C is None else [{}]
        candidates = [replace(options, p=p, **setting) for p in self.ps for setting in settings]
        scorer = create_scorer(self.scoring, training, self.positive)
        is_weighted = training.sample_weights is not None and accepts_sample_weight(scorer)
        if training.sample_weights is not None and not is_weighted:
            warnings.warn("The scorer takes no sample_weight, so each test row counts once.", stacklevel=4)
        score_fold = partial(_score_fold, training, candidates, scorer, is_weighted, workers.create_nested())
        scores, nus = np.stack(workers.map(score_fold, self._split(training), "folds"), axis=-1)
        if np.isnan(scores.mean(axis=1)).all():
            raise InputError("No listed nu is valid in every fold and pair. Give nus a count, to use each one's range.")
        return GridSearchResult(candidates, scores, nus.mean(axis=1))

    def _split(self, training: TrainingSet) -> list[Split]:
        rows = np.arange(len(training.all_class_indices))
        try:
            splits = self.splitter.split(np.empty((len(rows), 0)), training.all_class_indices, self.groups)
            splits = [(rows[train], rows[test]) for train, test in splits]
        except (ValueError, IndexError) as error:
            raise InputError(f"Cannot make the folds: {error}") from None
        weights = np.ones(len(rows)) if training.weights is None else training.weights
        splits = [(train, test) for train, test in splits if weights[test].any()]
        if not splits:
            raise InputError("No fold holds out a row with weight. Give `cv` a count, such as 5.")
        return splits


def create_splitter(cv: Any) -> Any:
    """A count gives stratified folds, shuffled because files are often sorted."""
    cv = 5 if cv is None else cv
    try:
        return StratifiedKFold(cv, shuffle=True, random_state=0) if isinstance(cv, Integral) else check_cv(cv)
    except ValueError as error:
        raise InputError(f"Cannot make the folds: {error}") from None


def _score_fold(
    training: TrainingSet, candidates: list[FitOptions], scorer: Any, is_weighted: bool, workers: Workers, split: Split
) -> Floats:
    """Return each candidate's score and mean ν. Class weights affect the fits only."""
    fold = Fold(training, split, workers)
    labels = training.classes[fold.test_class_indices]
    weighting = {"sample_weight": training.sample_weights[fold.test]} if is_weighted else {}  # type: ignore[index]
    results = np.full((2, len(candidates)), np.nan)
    for index, candidate in enumerate(candidates):
        with suppress(NuRangeError):
            model = fold.fit(candidate)
            fitted = create_fitted_classifier(training.classes[fold.training.classes], model, 1, None)
            classifier = FoldClassifier.from_fit(fitted, partial(calibrate, fold.training, model, workers))
            try:
                score = scorer(classifier, fold.test_X, labels, **weighting)
            except PnsvmError:
                raise
            except ValueError as error:
                raise InputError(
                    f"That scoring does not suit these labels: {error} Try f1_macro or roc_auc_ovr."
                ) from None
            results[:, index] = score, classifier.nu_.mean()
    return results
