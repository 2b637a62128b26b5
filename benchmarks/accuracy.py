"""The held-out scores of the default fit and of scikit-learn's linear classifiers, on real and messy data.

python benchmarks/accuracy.py               # rewrites docs/accuracy.csv and the table in docs/performance.md
python benchmarks/accuracy.py --only wine   # the tasks whose name contains this text; prints only
"""

import argparse
import math
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from accuracy_tasks import TASKS, load_task
from docs_tables import DOCS, replace_section
from real_sets import TUNING
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import pnsvm

MODELS = {
    "default": pnsvm.NuSVMClassifier,
    "LinearSVC": partial(LinearSVC, random_state=0),
    "LogisticRegression": LogisticRegression,
    "cross-validated": partial(pnsvm.NuSVMClassifierCV, ps=[2]),
    "p = ∞": partial(pnsvm.NuSVMClassifier, p=math.inf),
    "L1 LinearSVC": partial(LinearSVC, penalty="l1", random_state=0),
}
COMPARISONS = [
    ("default", "LinearSVC"),
    ("default", "LogisticRegression"),
    ("default", "cross-validated"),
    ("p = ∞", "L1 LinearSVC"),
]
MAX_CROSS_VALIDATED_WORK = 2e7  # entries times classes; cross-validation makes 50 fits


def score_model(create_model, splits):
    """Return the mean held-out scores in percent: the accuracy, and the AUC if the test rows have two classes."""
    scores = []
    for X, y, test_X, test_y in splits:
        model = create_model().fit(X, y)
        scores.append({"accuracy": 100 * model.score(test_X, test_y)})
        if len(model.classes_) == len(set(test_y)) == 2:
            scores[-1]["AUC"] = 100 * roc_auc_score(test_y, model.decision_function(test_X))
    return pd.DataFrame(scores).mean().to_dict()


def run_task(task, model_names):
    """Return one record for each metric, with a column for each model."""
    warnings.simplefilter("ignore")
    splits = load_task(task)
    X, y = splits[0][:2]
    if X.size * len(set(y)) > MAX_CROSS_VALIDATED_WORK:
        model_names = [name for name in model_names if name != "cross-validated"]
    with threadpool_limits(1):
        scores = pd.DataFrame({name: score_model(MODELS[name], splits) for name in model_names})
    scores = scores.rename_axis("metric").reset_index()
    scores.insert(0, "task", "; ".join(task))
    scores.insert(1, "half", "tuning" if task[0] in TUNING else "held back")
    print(scores.round(1).to_string(index=False, header=False), flush=True)
    return scores


def format_summary(scores):
    rows = []
    for ours, baseline in COMPARISONS:
        for (metric, half), group in scores.groupby(["metric", "half"], sort=False):
            differences = (group[ours] - group[baseline]).dropna()
            statistics = (f"{statistic(differences):+.1f}" for statistic in (np.mean, np.median, np.min))
            rows.append([f"{ours} − {baseline}", metric, half, len(differences), *statistics])
    header = ["Difference, in points", "Metric", "Half", "Tasks", "Mean", "Median", "Worst"]
    return tabulate(rows, header, "github", disable_numparse=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="only the tasks whose name contains this text")
    parser.add_argument("--jobs", type=int, default=1, help="tasks to run at once")
    arguments = parser.parse_args()
    tasks = [task for task in TASKS if arguments.only in "; ".join(task)]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        scores = pd.concat(pool.map(partial(run_task, model_names=list(MODELS)), tasks))
    summary = format_summary(scores.sort_values(["metric", "half"], ascending=False))
    print(summary)
    if not arguments.only:
        scores.round(2).to_csv(DOCS / "accuracy.csv", index=False)
        replace_section("accuracy", summary)


if __name__ == "__main__":
    main()
