"""Reproduce the ten-fold accuracies of Ito, Takeda and Toh (JMLR 18, 2017, Table 11).

python examples/published_accuracy.py DIRECTORY

DIRECTORY contains reference/published.tsv and, under data/, the LIBSVM files that it lists. The paper's folds are
unknown, so the script uses many shuffles. It fails if a published accuracy is more than two percentage points outside
their range.
"""

import csv
import sys
from pathlib import Path

from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.preprocessing import minmax_scale

import pnsvm

SHUFFLE_COUNT = 30  # enough to estimate the range of the accuracy over shuffles
MAX_DEVIATION = 2  # percentage points

directory = Path(sys.argv[1])
max_deviation = 0.0
for row in csv.DictReader((directory / "reference/published.tsv").read_text().splitlines(), delimiter="\t"):
    dataset = pnsvm.read_data(directory / "data" / row["file"])
    X = minmax_scale(dataset.X.toarray(), tuple(map(int, row["scaled_to"].split(","))))
    classifier = pnsvm.NuSVMClassifier(nu=float(row["nu"]), backend="native")
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=SHUFFLE_COUNT, random_state=0)
    scores = 100 * cross_val_score(classifier, X, dataset.y, cv=folds, error_score="raise")
    accuracies = scores.reshape(SHUFFLE_COUNT, 10).mean(axis=1)
    published = float(row["published_accuracy"])
    print(
        f"{row['file']:18} published {published}, here {accuracies.mean():.1f} on average, "
        f"and {accuracies.min():.1f} to {accuracies.max():.1f} by shuffle"
    )
    max_deviation = max(max_deviation, accuracies.min() - published, published - accuracies.max())
sys.exit(int(max_deviation > MAX_DEVIATION))
