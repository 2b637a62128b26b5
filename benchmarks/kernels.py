"""RBF machines against scikit-learn's LIBSVM and, if scikit-learn-intelex is installed, Intel's. Use one thread.

OMP_NUM_THREADS=1 python benchmarks/kernels.py speed|accuracy|one-class|regression|memory

Without data set names, the result replaces its section in docs/performance.md.
"""

import argparse
import resource
from importlib.util import find_spec

import numpy as np
from docs_tables import replace_section
from real_sets import SETS, load_npz, load_splits
from sklearn import svm
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import compute_geometric_mean, measure_time

import pnsvm

PEER_CACHE_MB = 2_000
REPEAT_SECONDS = 1.0  # a faster call is timed three times
MAX_TEST_ROWS = 4_000
MAX_ACCURACY_ROWS = 12_000  # LIBSVM takes minutes on more
# Each ν is a round number near the one that an automatic fit gives, or with many classes one that all pairs allow.
NU_BY_SET = {
    "svmguide1, raw": 0.15,
    "spambase, raw": 0.2,
    "banana": 0.3,
    "mushrooms": 0.05,
    "mammography": 0.04,
    "a9a": 0.4,
    "w8a": 0.05,
    "letter, 2 classes": 0.2,
    "usps, 2 classes": 0.1,
    "letter": 0.1,
    "pendigits, raw": 0.05,
    "satimage, raw": 0.2,
    "usps": 0.1,
    "reuters8, 2 classes": 0.1,
}
SKIPPED_SETS = ("news20", "news20, 2 classes", "banking77", "reviews", "sections", "Skin, raw")  # LIBSVM is too slow
OUTLIER_SETS = ("arrhythmia", "mammography", "musk", "shuttle")
REGRESSION_SETS = ("abalone", "concrete", "kin8nm", "ailerons", "cadata")


def standardize_split(X, y, test_X, test_y):
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(test_X), test_y


def split_arrays(X, y):
    X, test_X, y, test_y = train_test_split(X, y, test_size=0.2, random_state=0)
    return standardize_split(X, y, test_X, test_y)


def load_speed_split(name):
    if name == "banana":
        return split_arrays(*load_npz(name))
    if name not in SETS:
        X, y, test_X, test_y = load_splits(name.removesuffix(", 2 classes"), 1)[0]
        classes, y = np.unique(y, return_inverse=True)
        return [X, y % 2, test_X, classes.searchsorted(test_y) % 2]
    split = load_splits(name, 1)[0]
    return standardize_split(*split) if name.endswith(", raw") else split


def measure_seconds(function, *arguments):
    seconds = measure_time(function, *arguments)[0]
    if seconds < REPEAT_SECONDS:
        seconds = min(seconds, *(measure_time(function, *arguments)[0] for _ in range(2)))
    return seconds


def create_intel_classifier(nu):
    import daal4py
    from sklearnex.svm import NuSVC

    daal4py.daalinit(1)
    return NuSVC(nu=nu, cache_size=PEER_CACHE_MB)


def densify_if_narrow(X):
    """The peers are faster on dense rows, unless there are many columns."""
    return X.toarray() if hasattr(X, "toarray") and X.shape[1] <= 200 else X


def benchmark_speed(names):
    rows = []
    for name in names or NU_BY_SET:
        X, y, test_X, _ = load_speed_split(name)
        X = densify_if_narrow(X)
        test_X = densify_if_narrow(test_X[:MAX_TEST_ROWS])
        nu = NU_BY_SET[name]
        classifier = pnsvm.NuSVMClassifier(nu=nu, kernel="rbf")
        libsvm = svm.NuSVC(nu=nu, cache_size=PEER_CACHE_MB)
        seconds = measure_seconds(classifier.fit, X, y)
        libsvm_seconds = measure_seconds(libsvm.fit, X, y)
        intel_seconds = measure_seconds(create_intel_classifier(nu).fit, X, y) if find_spec("sklearnex") else np.nan
        predict_ratio = measure_seconds(libsvm.predict, test_X) / measure_seconds(classifier.predict, test_X)
        agreement = 100 * np.mean(classifier.predict(test_X) == libsvm.predict(test_X))
        description = [name.removesuffix(", raw"), f"{X.shape[0]:,} × {X.shape[1]:,}", len(classifier.classes_), nu]
        rows.append(
            [*description, seconds, libsvm_seconds / seconds, intel_seconds / seconds, predict_ratio, agreement]
        )
        print(*rows[-1], flush=True)
    mean_ratios = [compute_geometric_mean([row[column] for row in rows]) for column in (5, 6, 7)]
    rows.append(["**Geometric mean**", *[None] * 4, *mean_ratios])
    header = ["Data", "Shape", "Classes", "ν", "Fit, s", "× NuSVC", "× Intel", "Predict, × NuSVC", "Equal labels, %"]
    return tabulate(rows, header, "github", floatfmt=("", "", "", "g", ".3f", ".1f", ".1f", ".1f", ".2f"))


def compare_default_fits(X, y, test_X, test_y):
    """Return the gain in accuracy over `SVC()` in points, and the speedup."""
    sample = np.random.default_rng(0).permutation(len(y))[:MAX_ACCURACY_ROWS]
    training = densify_if_narrow(X[sample]), y[sample]
    test = densify_if_narrow(test_X[:MAX_TEST_ROWS]), test_y[:MAX_TEST_ROWS]
    seconds, classifier = measure_time(pnsvm.NuSVMClassifier(kernel="rbf").fit, *training)
    peer_seconds, peer = measure_time(svm.SVC(cache_size=PEER_CACHE_MB).fit, *training)
    return 100 * (classifier.score(*test) - peer.score(*test)), peer_seconds / seconds


def benchmark_accuracy(names):
    results = []
    for name in names or [name for name in SETS if name not in SKIPPED_SETS]:
        results.append(np.mean([compare_default_fits(*split) for split in load_splits(name, 2)], axis=0))
        print(name, results[-1].round(2), flush=True)
    gains, speedups = np.transpose(results)
    rows = [
        ["Accuracy − `SVC()`, points", len(gains), gains.mean(), np.median(gains), gains.min()],
        [
            "Speedup (the mean is geometric)",
            len(gains),
            compute_geometric_mean(speedups),
            np.median(speedups),
            min(speedups),
        ],
    ]
    return tabulate(rows, ["", "Sets", "Mean", "Median", "Worst"], "github", floatfmt=".1f")


def benchmark_one_class(names):
    rows = []
    for name in names or OUTLIER_SETS:
        X, y = load_npz(f"odds_{name}")
        X = StandardScaler().fit_transform(X)
        models = pnsvm.OneClassNuSVM(), svm.OneClassSVM(nu=0.1, cache_size=PEER_CACHE_MB)
        seconds, peer_seconds = (measure_seconds(model.fit, X) for model in models)
        scores = [model.decision_function(X) for model in models]
        aucs = [roc_auc_score(y, -model_scores) for model_scores in scores]
        rows.append([name, len(y), *aucs, np.mean(scores[0] < 0), seconds, peer_seconds / seconds])
    rows.append(["**Geometric mean**", *[None] * 5, compute_geometric_mean([row[-1] for row in rows])])
    header = ["Data", "Rows", "AUC", "OneClassSVM's AUC", "Flagged", "Fit, s", "Speedup"]
    return tabulate(rows, header, "github", floatfmt=[".3f"] * 6 + [".1f"], intfmt=",")


def benchmark_regression(names):
    rows = []
    for name in names or REGRESSION_SETS:
        X, y, test_X, test_y = split_arrays(*load_npz(name))
        test_y = (test_y - y.mean()) / y.std()
        y = (y - y.mean()) / y.std()
        seconds, regressor = measure_time(pnsvm.NuSVMRegressor(kernel="rbf").fit, X, y)
        peer_seconds = measure_time(svm.NuSVR(nu=regressor.nu, C=regressor.C_, cache_size=PEER_CACHE_MB).fit, X, y)[0]
        default_peer = svm.SVR(cache_size=PEER_CACHE_MB).fit(X, y)
        errors = [mean_absolute_error(test_y, model.predict(test_X)) for model in (regressor, default_peer)]
        rows.append([name, len(y), *errors, seconds, peer_seconds / seconds])
    header = ["Data", "Rows", "Error", "`SVR()`'s error", "Fit, s", "× NuSVR, same C"]
    return tabulate(rows, header, "github", floatfmt=[".3f"] * 5 + [".1f"], intfmt=",")


def benchmark_memory(names):
    """Generated rows with 10% wrong labels, so that many are support vectors."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(200_000, 20))
    y = (np.sin(X[:, 0]) + X[:, 1] * X[:, 2] > 0) ^ (generator.random(len(X)) < 0.1)
    seconds, classifier = measure_time(pnsvm.NuSVMClassifier(kernel="rbf").fit, X, y)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"A default fit to {len(y):,} generated rows of {X.shape[1]} columns has {len(classifier.support_):,} "
        f"support vectors. It takes {seconds:.0f} s, and the process peaks at {peak_mb:,.0f} MB."
    )


BENCHMARKS = {
    "speed": benchmark_speed,
    "accuracy": benchmark_accuracy,
    "one-class": benchmark_one_class,
    "regression": benchmark_regression,
    "memory": benchmark_memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("names", nargs="*", help="the data sets (default: all)")
    arguments = parser.parse_args()
    X = np.random.default_rng(0).normal(size=(1_000, 4))
    pnsvm.NuSVMClassifier(kernel="rbf").fit(X, X[:, 0] > 0).predict(X)  # loads the compiled code
    with threadpool_limits(1):
        result = BENCHMARKS[arguments.benchmark](arguments.names)
    print(result)
    if not arguments.names:
        replace_section(f"kernel {arguments.benchmark}", result)


if __name__ == "__main__":
    main()
