"""The accuracy figures of docs/networks.md.

python benchmarks/networks.py normalisation DATA/android-kronodroid.parquet
python benchmarks/networks.py autoencoder DATA/android-apigraph.parquet
python benchmarks/networks.py flagnet DATA/behaviour-mlran.parquet
python benchmarks/networks.py codenet BUILDS        (from benchmarks/builds.py)
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from tables import header, row

from malsieve.lab.data.dataset import Dataset
from malsieve.lab.data.feature_sets import reproducible
from malsieve.lab.data.loading import load
from malsieve.learn.encoder import Encoder
from malsieve.learn.method import Lesson
from malsieve.learn.methods import METHODS
from malsieve.learn.metrics import auc_interval, recall_at, roc_auc
from malsieve.learn.selection import select_features
from malsieve.store import compilers


def scores(method: str, past: Dataset, future: Dataset, **lesson: object) -> np.ndarray:
    fitted = METHODS[method].fit(past.table, Lesson(past.labels.astype(np.intp), **lesson))
    return fitted.score(future.table)[:, 0]


def normalisation(path: Path) -> None:
    """Three random folds, since the table has no dates."""
    data = load(path)
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(data.labels, data.labels))
    header("Method", "Options", "AUC", "Recall at 1%")
    for method, options in (
        ("deepnet", {}),
        ("deepnet", {"autoencoder": "0"}),
        *(("deepnet", {"normalise": name}) for name in ("none", "standard", "cutting", "quantile")),
        ("trees", {}),
    ):
        results = [
            (data.labels[held], scores(method, data.take(rest), data.take(held), options=options))
            for rest, held in folds
        ]
        row(
            method,
            " ".join(map("=".join, options.items())),
            np.mean([roc_auc(*result) for result in results]),
            np.mean([recall_at(*result, 0.01) for result in results]),
        )


def autoencoder(path: Path) -> None:
    data = reproducible(load(path))
    past, future = data.until("2016"), data.since("2017")
    header("Autoencoder passes", "AUC", "Recall at 1%", "Recall at 0.1%")
    for passes in ("1", "0"):
        result = future.labels, scores("deepnet", past, future, options={"autoencoder": passes})
        row(passes, roc_auc(*result), recall_at(*result, 0.01), recall_at(*result, 0.001))


def flagnet(path: Path) -> None:
    data = load(path)
    past, future = data.until("2020"), data.since("2021")
    flags = select_features(past.table, past.labels.astype(np.intp), 35, 0)
    encoder = Encoder.fit(past.table, flags)
    seen, unseen = (encoder.encode(part.table).toarray() for part in (past, future))
    accusing = np.sign(seen[past.labels == 1].mean(axis=0) - seen[past.labels == 0].mean(axis=0))
    results = {
        "Flag count": unseen @ accusing,
        "Naive Bayes": scores("bayes", past, future, features=flags),
        "Logistic regression": LogisticRegression().fit(seen, past.labels).decision_function(unseen),
        **{f"flagnet, seed {s}": scores("flagnet", past, future, features=flags, seed=s) for s in range(3)},
    }
    header("Method", "AUC", "95% interval", "Recall at 1%")
    for name, result in results.items():
        interval = "{:.4f} to {:.4f}".format(*auc_interval(future.labels, result))
        row(name, roc_auc(future.labels, result), interval, recall_at(future.labels, result, 0.01))


def codenet(builds: Path) -> None:
    """Telling zlib from ten other programs: at optimisation levels, then with a compiler, never seen."""
    header("Method", "Feature set", "AUC, new levels", "AUC, new compiler")
    for method, feature_set, options in (
        *(
            ("codenet", name, {"unit": unit})
            for unit in ("byte", "bit")
            for name in ("entry", "entry-masked")
        ),
        ("hmm-duel", "opcodes", {}),
    ):
        data = load(builds, feature_set, jobs=1)
        data = Dataset(data.table, (data.families == "zlib").astype(np.int8), paths=data.paths)
        areas = []
        for marks in (("_O1_", "_O3_"), ("clang_",)):
            held = np.array([any(mark in Path(path).name for mark in marks) for path in data.paths])
            result = scores(
                method, data.take(~held), data.take(held), options=options, background=compilers.FOLDER
            )
            areas.append(roc_auc(data.labels[held], result))
        row(" ".join([method, *options.values()]), feature_set, *areas)


if __name__ == "__main__":
    comparisons = {each.__name__: each for each in (normalisation, autoencoder, flagnet, codenet)}
    if len(sys.argv) != 3 or sys.argv[1] not in comparisons:
        sys.exit(__doc__)
    comparisons[sys.argv[1]](Path(sys.argv[2]))
