"""From a dataset to a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from pnsvm.core.arrays import Array, Floats, Indices
from pnsvm.core.kernels.kernel import DEFAULT_CACHE_SIZE, parse_tabular_kernel
from pnsvm.core.validation import validate_p, validate_vector, validate_weights
from pnsvm.errors import InputError
from pnsvm.estimators.fitted_classifier import FittedClassifier
from pnsvm.estimators.fitting import fit_classifier
from pnsvm.estimators.hyperplane import format_hyperplane_notes
from pnsvm.estimators.labels import compute_balanced_weights, encode_labels
from pnsvm.estimators.model import Model
from pnsvm.estimators.one_class_fit import DEFAULT_NU as ONE_CLASS_NU
from pnsvm.estimators.one_class_fit import fit_one_class
from pnsvm.estimators.one_class_model import OneClassModel
from pnsvm.estimators.options import FitOptions
from pnsvm.estimators.parallel import Workers
from pnsvm.estimators.regression_model import RegressionModel
from pnsvm.estimators.training_set import TrainingSet
from pnsvm.io.column_constraints import ColumnConstraints
from pnsvm.io.dataset import Dataset
from pnsvm.io.encoding import Encoding, encode
from pnsvm.io.options import Task
from pnsvm.io.positive_class import select_positive_class
from pnsvm.io.reading import ColumnKeys, list_column_keys, read_data
from pnsvm.regression.options import DEFAULT_NU as REGRESSION_NU
from pnsvm.regression.options import RegressionOptions
from pnsvm.solver.options import FitSettings

SEARCHED_NU_COUNT = 10  # as in NuSVMClassifierCV
MAX_NUMERIC_CLASSES = 50  # more distinct numbers are checked for being measurements
MAX_CODE_SPACING = 2  # class codes are nearly consecutive integers
MIN_SINGLETON_FRACTION = 0.02  # of the values of a measurement, at least this fraction occurs once
MAX_UNCHECKED_CLASSES = 10  # this many are accepted even in a tiny file, where most rows have a unique label


def fit_model(
    dataset: Any,
    p: float | Sequence[float] = 2,
    nu: float | str = "auto",
    scale: str = "auto",
    cv: int | None = None,
    balanced: bool = False,
    fit_intercept: bool = True,
    backend: str = "auto",
    tol: float | None = None,
    time_limit: float | None = None,
    options: dict[str, Any] | None = None,
    *,
    label: str | int | None = None,
    multi_class: str = "auto",
    n_jobs: int | None = None,
    probability: bool = False,
    scoring: Any = None,
    progress: bool = False,
    positive: Any = None,
    ignore: ColumnKeys = (),
    text: ColumnKeys = (),
    categorical: ColumnKeys = (),
    tfidf: bool = False,
    C: float | None = None,
    task: Task | None = None,
    increasing: ColumnKeys = (),
    decreasing: ColumnKeys = (),
    parity: ColumnKeys = (),
    kernel: str | None = None,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    cache_size: float = DEFAULT_CACHE_SIZE,
) -> Any:
    """Encode a dataset and train on it, as `pnsvm fit` does.

    Parameters
    ----------
    dataset : Dataset, path, pandas.DataFrame or polars.DataFrame
        The training data. A Dataset's `weights` are the rows' weights. Anything else goes through `read_data`,
        and the notes on its reading join the model's.
    p : float or sequence of float, default 2
        The margin's norm, from 1 to inf. With `cv`, a list to choose from.
    nu : float, "hard" or "auto", default "auto"
        "auto" picks a value for each hyperplane; with `cv`, by cross-validation.
    scale : {"auto", "none", "standard", "minmax", "maxabs"}, default "auto"
        How to rescale the features. "auto" standardises numeric columns, and leaves alone columns of only 0 and 1,
        sparse data and memory maps.
    cv : int, optional
        The number of folds in which to choose p and ν.
    balanced : bool, default False
        Whether to give each class the same total weight.
    fit_intercept : bool, default True
        Whether the hyperplanes may leave the origin.
    backend, tol, time_limit, options, multi_class, n_jobs, probability
        As for `NuSVMClassifier`.
    label : str or int, optional
        The label column of a path or a DataFrame. By default, the last.
    scoring : str or callable, optional
        What `cv` maximises, as for `NuSVMClassifierCV`.
    progress : bool, default False
        Whether long work shows a progress bar, if standard error is a terminal.
    positive : optional
        The positive class of a binary model. By default the label 1, true or yes; otherwise the rarer class.
    ignore, text, categorical : sequence of str or int, optional
        The columns of a path or a DataFrame to leave out, to encode as TF-IDF features, and to encode as categories.
    tfidf : bool, default False
        Whether the numeric columns are counts to convert to TF-IDF.
    C : float, optional
        Instead of `nu`, at p = 2, as for `NuSVMClassifier`. For regression, as for `NuSVMRegressor`.
    task : {"classification", "regression", "one-class"}, optional
        By default classification, unless the labels look continuous, which is an error. The others take none of `cv`,
        `balanced`, `multi_class`, `n_jobs`, `probability` and `positive`. "one-class" needs no label column.
    increasing, decreasing : sequence of str or int, optional
        Numeric columns with which the score of the positive class, or the predicted target, may only rise, or fall.
    parity : sequence of str or int, optional
        Columns whose groups must have equal mean scores on the training rows.
    kernel : {"linear", "rbf", "poly"}, optional
        By default "linear", or "rbf" for one class.
    gamma, degree, coef0, cache_size
        As for `NuSVMClassifier`. They apply to the scaled features.

    Returns
    -------
    Model, RegressionModel or OneClassModel

    Raises
    ------
    InputError
        If the data or a parameter is bad.
    NotCertifiedError
        If time or the backend's accuracy runs out.

    Examples
    --------
    >>> import pandas as pd, pnsvm
    >>> frame = pd.DataFrame({"sold": ["no", "no", "yes", "yes"], "size": [1, 2, 8, 9]})
    >>> pnsvm.fit_model(frame, label="sold").classes.tolist()
    ['no', 'yes']
    """
    if np.ndim(p) == 1 and len(np.shape(dataset)) == 2 and len(dataset) == np.size(p) and cv is None:
        raise InputError("The second argument is `p`, not y. Put the labels in a DataFrame's column, and set `label`.")
    ps = [validate_p(value) for value in (p if np.ndim(p) else [p])]  # type: ignore[union-attr]
    if task not in (None, *get_args(Task)):
        raise InputError(f'`task` must be "classification", "regression" or "one-class"; got {task!r}.')
    columns = ColumnConstraints(*map(list_column_keys, (increasing, decreasing, parity)))
    if task in ("regression", "one-class"):
        unsupported = {"cv": cv, "scoring": scoring, "n_jobs": n_jobs, "positive": positive}
        unsupported |= {"balanced": balanced or None, "probability": probability or None}
        _reject_options(task, **unsupported, multi_class=None if multi_class == "auto" else multi_class)
    if task == "one-class":
        _reject_options(task, p=None if ps == [2] else ps, C=C, fit_intercept=None if fit_intercept else False)
        _reject_options(task, **{name: keys or None for name, keys in vars(columns).items()})
    if len(ps) > 1 and cv is None:
        raise InputError("Choosing among several p needs cross-validation of a classifier. Set `cv=5`, or give one p.")
    if scoring is not None and cv is None:
        raise InputError("`scoring` says what cross-validation maximises. Set `cv=5`.")
    parsed_kernel = parse_tabular_kernel(
        kernel or ("rbf" if task == "one-class" else "linear"), gamma, degree, coef0, cache_size
    )
    settings = FitSettings(backend, tol, time_limit, options)

    was_read = isinstance(dataset, Dataset)
    if was_read and any(value not in (None, (), []) for value in (label, ignore, text, categorical)):
        raise InputError(
            "A Dataset has been read already. Pass label, ignore, text and categorical to read_data instead."
        )
    if not was_read:
        dataset = read_data(
            dataset, label, ignore=ignore, categorical=categorical, text=text, task=task or "classification"
        )
    notes = [] if was_read else dataset.notes  # `encode` appends to them
    weights = validate_weights(dataset.weights, dataset.rows)
    if task in (None, "classification"):
        classes, class_indices = _validate_classes(dataset, weights)
        if task is None:
            _reject_continuous_labels(classes, class_indices)
        positive = select_positive_class(classes, class_indices, weights, positive)
    encoding, X = encode(dataset, scale, shift=fit_intercept, tfidf=tfidf)
    data = _EncodedData(dataset, encoding, X, weights, columns, notes)

    if task == "one-class":
        hyperplane, support_vectors = fit_one_class(
            X, weights, ONE_CLASS_NU if nu == "auto" else nu, parsed_kernel, settings
        )
        return OneClassModel(encoding, hyperplane, support_vectors, notes)
    if task == "regression":
        given_nu: Any = REGRESSION_NU if nu == "auto" else nu
        constraints = columns.create_constraints(dataset, encoding, X, direction=1)
        regression_options = RegressionOptions(
            ps[0], given_nu, "auto" if C is None else C, fit_intercept, settings, constraints, parsed_kernel
        )
        return _fit_regression_model(data, regression_options)
    fit_options = FitOptions(ps[0], nu, C, fit_intercept, multi_class, settings, probability, reports_nu_range=True)
    search = None
    if cv is not None:
        from pnsvm.estimators.grid_search import GridSearch  # imports scikit-learn, which takes a second

        search = GridSearch(ps, SEARCHED_NU_COUNT if nu == "auto" else [nu], cv, scoring, positive=positive)
    class_weighted = compute_balanced_weights(class_indices, weights) if balanced else weights
    constraints = columns.create_for_classes(dataset, encoding, X, positive)
    labels = validate_vector("y", dataset.labels, dataset.rows)
    training = TrainingSet(X, labels, class_weighted, weights, fit_intercept, constraints, parsed_kernel)
    fitted, search_result = fit_classifier(training, fit_options, Workers(n_jobs, progress), search)
    if search_result is not None:
        score = search_result.mean_scores[search_result.best_index]
        metric = f"{score:.2%} accuracy" if scoring is None else f"{score:.4f} by {scoring}"
        notes.append(f"Best of {len(search_result.candidates)} setting(s) in {cv}-fold cross-validation: {metric}.")
    return _create_classification_model(data, fitted, positive)


class _EncodedData(NamedTuple):
    dataset: Dataset
    encoding: Encoding
    X: Array
    weights: Floats | None
    columns: ColumnConstraints
    notes: list[str]


def _create_classification_model(data: _EncodedData, fitted: FittedClassifier, positive: Any) -> Model:
    scheme = fitted.predictor.multi_class
    return Model(
        data.encoding,
        fitted.classes,
        fitted.hyperplanes,
        fitted.p,
        data.notes + format_hyperplane_notes(fitted.hyperplanes, fitted.classes, scheme),
        scheme,
        fitted.calibration,
        positive,
        fitted.selection,
        fitted.predictor.support_vectors,
        data.columns.create_records(data.dataset, data.encoding, fitted.hyperplanes[0].coef),
    )


def _fit_regression_model(data: _EncodedData, options: RegressionOptions) -> RegressionModel:
    from pnsvm.regression.fitting import fit_regressor  # imports scipy.optimize

    targets = validate_vector("y", data.dataset.labels, data.dataset.rows)
    with Workers().track_gap(is_enabled=options.kernel is not None) as report_gap:
        regressor = fit_regressor(data.X, targets, data.weights, options, report_gap).regressor
    records = data.columns.create_records(data.dataset, data.encoding, regressor.coef)
    return RegressionModel(data.encoding, regressor, data.notes, records)


def _reject_options(task: str, **values: Any) -> None:
    if given := [f"`{name}`" for name, value in values.items() if value is not None]:
        subject = "Regression" if task == "regression" else "A one-class model"
        raise InputError(f"{subject} does not take {' or '.join(given)}. Omit that.")


def _reject_continuous_labels(classes: Any, class_indices: Indices) -> None:
    """Rounded measurements have many values, which are not consecutive, and of which the extreme ones are rare."""
    if classes.dtype.kind not in "iuf" or len(classes) <= MAX_NUMERIC_CLASSES:
        return
    is_consecutive = float(classes[-1]) - float(classes[0]) < MAX_CODE_SPACING * len(classes)
    singleton_fraction = np.mean(np.bincount(class_indices + 1)[1:] == 1)
    if not is_consecutive and singleton_fraction >= MIN_SINGLETON_FRACTION:
        raise InputError(
            f"The labels are {len(classes):,} different numbers from {classes[0]} to {classes[-1]}, which look like "
            "measurements. Set `task='regression'` to predict them, or `task='classification'` if they are classes."
        )


def _validate_classes(dataset: Dataset, weights: Floats | None) -> tuple[Any, Indices]:
    classes, class_indices = encode_labels(validate_vector("y", dataset.labels, dataset.rows), weights)
    where = f" in column {dataset.label!r}" if dataset.label else ""
    if classes.dtype.kind == "f" and len(classes) > 2:
        raise InputError(
            f"The labels{where} are fractions, not classes. To predict them, set `task='regression'`. Otherwise name "
            "the right column with `label` or, if they are codes, declare it with `categorical`."
        )
    if len(classes) > max(MAX_UNCHECKED_CLASSES, len(class_indices) / 2):
        raise InputError(
            f"The labels{where} take {len(classes)} values in {dataset.rows} rows, so they are measurements or ids, "
            "not classes. To predict a number, set `task='regression'`. Otherwise name the right column with `label`."
        )
    return classes, class_indices
