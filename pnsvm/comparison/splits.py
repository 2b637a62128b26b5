"""Training and validation splits of a task's data. Nothing is fitted on the validation rows."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pnsvm.comparison.datasets import BenchmarkData
from pnsvm.comparison.planning import Run, create_problem, select_auto_nu
from pnsvm.core.arrays import Array, Floats, Indices, take
from pnsvm.core.constraints import parse_constraints, scale_constraints
from pnsvm.core.problem import Problem
from pnsvm.io.scaling import fit_auto_scaling, fit_scaling

type Split = tuple[Indices, Indices]  # training rows, validation rows

HELD_OUT_FRACTION = 0.2
SPLIT_SEED = 0  # fixed, so that every p and backend is scored on the same rows


def create_held_out_split(y: Floats) -> Split | None:
    """Hold out a fraction of each class. Return None if the classes are too small for that."""
    generator = np.random.default_rng(SPLIT_SEED)
    is_held_out = np.zeros(len(y), dtype=bool)
    for rows in (np.flatnonzero(y > 0), np.flatnonzero(y < 0)):
        is_held_out[generator.permutation(rows)[: int(HELD_OUT_FRACTION * len(rows))]] = True
    return (np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)) if is_held_out.any() else None


def create_folds(y: Floats, fold_count: int, repeat_count: int) -> list[Split]:
    from sklearn.model_selection import RepeatedStratifiedKFold

    splitter = RepeatedStratifiedKFold(n_splits=fold_count, n_repeats=repeat_count, random_state=SPLIT_SEED)
    return list(splitter.split(y, y))


def prepare_split(data: BenchmarkData, run: Run, split: Split) -> tuple[Problem, Array]:
    """Return the training problem and the validation rows. The scaling and an automatic ν use the training rows."""
    X_training, X_validation = (take(data.X, rows) for rows in split)
    if data.cv_scale == "auto":
        numeric_count = 0 if sp.issparse(X_training) else X_training.shape[1]
        scaling = fit_auto_scaling(X_training, numeric_count, None, True)
    else:
        scaling = None if data.cv_scale == "none" else fit_scaling(X_training, data.cv_scale, None)
    constraints = parse_constraints(data.constraints, data.X.shape[1])
    if scaling is not None:
        constraints = constraints and scale_constraints(constraints, scaling.factor)
        X_training, X_validation = scaling.apply(X_training), scaling.apply(X_validation)
    training = replace(data, X=X_training, y=data.y[split[0]], constraints=constraints)
    problem = create_problem(training, run.options, run.record.p)
    return problem.replace(nu=select_auto_nu(problem) if run.record.auto_nu else run.record.nu), X_validation  # type: ignore[arg-type]
