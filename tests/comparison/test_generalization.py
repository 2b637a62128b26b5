"""Cross-validation and test sets in comparisons."""

import json

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import NuSVC

import pnsvm


def test_fold_accuracies_match_scikit_learn_and_auto_nu_uses_the_training_rows(data):
    X, y = data[0] * np.logspace(-2, 2, 6), data[1]
    options = {"cv": 3, "cv_repeats": 2, "cv_scale": "standard", "tol": 1e-9}
    fixed, automatic, infeasible = pnsvm.compare(X, y, 2, [0.6, "auto", 1 - abs(y.mean())], ["native"], **options).rows
    splitter = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    reference = make_pipeline(StandardScaler(), NuSVC(nu=0.6, kernel="linear", tol=1e-9))
    assert fixed.fold_accuracies == pytest.approx(cross_val_score(reference, X, y, cv=splitter))
    expected_nus = [
        pnsvm.choose_nu(StandardScaler().fit_transform(X[rows]), y[rows]) for rows, _ in splitter.split(X, y)
    ]
    assert automatic.fold_nus == pytest.approx(expected_nus, abs=1e-3)
    assert (infeasible.status, infeasible.fold_accuracies) == ("optimal", None)
    assert "No cross-validation accuracy. Fold" in infeasible.note


def test_a_test_file_gets_the_encoding_and_classes_of_the_training_file(cli, tmp_path):
    # The boundary between a and b is x = 105. Scaling the test file by its own statistics would move it.
    (tmp_path / "train.csv").write_text("x,z,kind\n100,1,a\n102,1,a\n108,1,b\n110,1,b\n0,0,c\n101,1,a\n")
    (tmp_path / "test.csv").write_text("z,x,kind\n1,106,b\n1,120,b\n1,150,b\n1,107,a\n0,0,c\n")
    command = "compare train.csv --test test.csv --scale standard --nu hard --p 2 --backend native --cv 2 --json"
    (row,) = json.loads(cli(*command.split())[1])
    assert (row["test_accuracy"], row["test_rows"], row["fold_accuracies"]) == (0.75, 4, [1, 1])
    entry = 'file = "train.csv"\ntest = "test.csv"\nclasses = ["a", "b"]\nscale = "minmax"'
    (tmp_path / "suite.toml").write_text(f'p = 2\nnu = "hard"\nbackends = "native"\n[[data]]\n{entry}')
    assert "25.0%   4.6% to 69.9%  4 test rows" in cli("suite", "suite.toml")[1]  # Wilson's interval for 1 of 4
    assert "overwritten" in cli("suite", "suite.toml", "--csv", "test.csv")[2]
