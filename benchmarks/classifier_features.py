"""Measure threading, prediction, model files, start-up, probabilities, kernel approximation and paths.

python benchmarks/classifier_features.py     # rewrites its table in docs/performance.md
"""

import math
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from cases import CASES
from docs_tables import replace_section
from liblinear import liblinearutil
from real_sets import DATA, SETS, load_splits
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import compute_geometric_mean, measure_min_time, measure_time

import pnsvm

SLOW_BASELINE_SETS = ("sections", "usps", "news20")  # calibrating LinearSVC on these takes 10 to 60 s
CALIBRATION_FOLD_COUNT = 5

measure_warm_time = partial(measure_min_time, warm_up=True)


def measure_threading():
    cases = [(pnsvm.NuSVMClassifier, name, name) for name in ("news20", "banking77", "sections", "letter")]
    cases += [(pnsvm.NuSVMClassifierCV, name, f"cross-validation on {name}") for name in ("a9a", "PCMAC")]
    for create_estimator, name, title in cases:
        X, y, *_ = load_splits(name)[0]
        serial_seconds, parallel_seconds = (
            measure_warm_time(lambda jobs=jobs: create_estimator(n_jobs=jobs).fit(X, y)) for jobs in (1, 2)
        )
        yield f"`n_jobs=2` against 1, {title}", f"{serial_seconds / parallel_seconds:.1f}× faster"


def measure_prediction():
    for name in ("news20", "reviews", "sections, 6 classes", "spambase, raw"):
        X, y, test_X, _ = load_splits(name)[0]
        classifier = pnsvm.NuSVMClassifier().fit(X, y)
        baseline = LinearSVC().fit(X, y)
        ratios = [
            measure_warm_time(lambda: classifier.predict(rows), 20)
            / measure_warm_time(lambda: baseline.predict(rows), 20)
            for rows in (test_X[:1], X)
        ]
        yield f"`predict`'s time over LinearSVC's, {name}", "{:.2f} for one row, {:.2f} for all".format(*ratios)
    X, y, *_ = load_splits("letter")[0]
    estimator = pnsvm.NuSVMClassifier().fit(X, y)
    tracemalloc.start()
    estimator.predict(X)
    yield (
        "Memory that `predict` takes, letter: 16,000 rows, 325 pairs",
        f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
    )
    tracemalloc.stop()


def measure_model_sizes(directory):
    for name in ("news20", "banking77", "reviews"):
        X, y, *_ = load_splits(name)[0]
        pnsvm.save_model(pnsvm.NuSVMClassifier().fit(X, y), directory / "pnsvm")
        liblinearutil.save_model(str(directory / "liblinear"), liblinearutil.train(y, X, "-q"))
        megabytes = [(directory / file_name).stat().st_size / 1e6 for file_name in ("pnsvm", "liblinear")]
        yield f"Model file, {name}", "{:.1f} MB against LIBLINEAR's {:.1f}".format(*megabytes)


def measure_probabilities():
    ratios = []
    losses = []
    for name in SETS:
        X, y, test_X, test_y = load_splits(name)[0]
        min_class_size = np.unique(y, return_counts=True)[1].min()
        if name in SLOW_BASELINE_SETS or min_class_size < CALIBRATION_FOLD_COUNT:
            continue
        estimators = pnsvm.NuSVMClassifier(probability=True), CalibratedClassifierCV(LinearSVC())
        pnsvm_seconds, baseline_seconds = (measure_time(estimator.fit, X, y)[0] for estimator in estimators)
        ratios.append(baseline_seconds / pnsvm_seconds)
        losses.append(
            [log_loss(test_y, estimator.predict_proba(test_X), labels=estimator.classes_) for estimator in estimators]
        )
    title = f"`probability=True` against `CalibratedClassifierCV(LinearSVC())`, {len(losses)} sets"
    speedup_text = (
        f"{compute_geometric_mean(ratios):.1f}× faster in the geometric mean, and {min(ratios):.1f}× at worst"
    )
    yield title, "Mean log loss {:.3f} against {:.3f}; ".format(*np.mean(losses, axis=0)) + speedup_text


def measure_paths():
    for name in ("Gaussian 60,000 × 40", "ill-scaled 150 × 5,000", "PCMAC"):
        X, y = CASES[name].load_data()
        ratios = []
        for p in (2, math.inf):
            nus = [result.nu for result in pnsvm.nu_path(X, y, p, 20)]
            path_seconds = measure_time(lambda: pnsvm.nu_path(X, y, p, nus))[0]
            problems = (pnsvm.Problem(X, y, p, nu) for nu in nus)
            separate_seconds, _ = measure_time(list, (pnsvm.solve(problem, "native") for problem in problems))
            ratios.append(path_seconds / separate_seconds)
        yield f"A path of 20 values over 20 solves, {name}", "{:.2f} at p = 2, {:.2f} at p = ∞".format(*ratios)


def measure_commands(directory):
    def measure_command(*arguments):
        return measure_warm_time(
            lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True), 7
        )

    import_seconds = measure_command("-c", "import numpy, scipy.sparse, scipy.linalg")
    yield "Importing NumPy, `scipy.sparse` and `scipy.linalg`", f"{import_seconds:.2f} s"
    for name in ("sonar.csv", "winequality-red.csv"):
        fit_ratio = measure_command("-m", "pnsvm", "fit", DATA / name, "-o", directory / "model") / import_seconds
        predict_ratio = measure_command("-m", "pnsvm", "predict", directory / "model", DATA / name) / import_seconds
        yield f"`pnsvm fit` and `predict` on {name}", f"{fit_ratio:.2f} and {predict_ratio:.2f} times that"


def main():
    warnings.simplefilter("ignore")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as directory:
        rows = [
            *measure_threading(),
            *measure_prediction(),
            *measure_model_sizes(Path(directory)),
            *measure_commands(Path(directory)),
        ]
        rows += [*measure_probabilities(), *measure_paths()]
    table = tabulate(rows, ["Measurement", "Result"], "github")
    print(table)
    replace_section("classifier features", table)


if __name__ == "__main__":
    main()
