"""Train the shipped model `android`, or print the figures of its card.

    python recipes/android.py TABLE build      train on every row, and write the model
    python recipes/android.py TABLE choose     trees, the network and a blend: trained to 2015, tested on 2016
    python recipes/android.py TABLE rehearse   the same recipe as `build`, trained to 2016 and tested on 2017

TABLE is APIGraph's Drebin features, with `tokens`, `label`, `date` and `family`.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from malsieve.lab.data.dataset import CLEAN, MALICIOUS, Dataset
from malsieve.lab.data.feature_sets import reproducible
from malsieve.lab.data.loading import load
from malsieve.lab.training.android_tuning import TREE_OPTIONS, forward_weights, train_tuned
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.unwanted import is_unwanted, with_unwanted
from malsieve.learn.manifest import Threshold
from malsieve.learn.method import Lesson, Method
from malsieve.learn.methods import METHODS
from malsieve.learn.metrics import recall_at, roc_auc
from malsieve.learn.model import Model
from malsieve.learn.odds import logit
from malsieve.learn.thresholds import LOOSE_RATE, STRICT_RATE, fit_threshold
from malsieve.store.models import SHIPPED

PLAN = Plan("trees", options=TREE_OPTIONS)
NAMED_FAMILIES = ("airpush", "dowgin", "kuguo", "youmi")
CREDIT = (
    "APIGraph (Zhang et al., CCS 2020), with the features of Chen, Ding and Wagner (USENIX Security 2023)."
)


def grown(data: Dataset, plan: Plan = PLAN) -> Method:
    """Fitted on every row, where `train` holds some of the newest out."""
    lesson = Lesson(data.labels.astype(np.intp), weights=forward_weights(data), options=plan.options)
    return METHODS[plan.method].fit(data.table, lesson)


def thresholds(data: Dataset) -> dict[str, Threshold]:
    """Set on the last year, by trees that saw none of it, since a shipped model meets only newer apps."""
    past, last_year = split(data, data.dates.max().item().year)
    scores = grown(past).score(last_year.table)[:, 0]
    clean, malicious = scores[last_year.labels == CLEAN], scores[last_year.labels == MALICIOUS]
    rates = {"strict": STRICT_RATE, "loose": LOOSE_RATE}
    return {name: fit_threshold(clean, rate, malicious) for name, rate in rates.items()}


def fit(data: Dataset) -> Model:
    model = with_unwanted(train_tuned(data, PLAN), data, PLAN)
    provenance = msgspec.structs.replace(model.manifest.data, sources=("APIGraph",), credit=CREDIT)
    model = model.with_manifest(types=("android-bundle", "apk"), data=provenance, **thresholds(data))
    return replace(model, method=grown(data))


def split(data: Dataset, year: int) -> tuple[Dataset, Dataset]:
    return data.until(str(year - 1)), data.since(str(year)).until(str(year))


def print_ranking(test: Dataset, scores: dict[str, np.ndarray]) -> None:
    print("| Model | AUC | Recall at 1% | Recall at 0.1% |\n| --- | --- | --- | --- |")
    for name, each in scores.items():
        recalls = " | ".join(f"{recall_at(test.labels, each, rate):.3f}" for rate in (0.01, 0.001))
        print(f"| {name} | {roc_auc(test.labels, each):.4f} | {recalls} |")


def build(data: Dataset) -> None:
    model = fit(data)
    model.save(SHIPPED / "android")
    print(f"strict: {model.manifest.strict}\nloose: {model.manifest.loose}")


def choose(data: Dataset) -> None:
    past, test = split(data, 2016)
    trees, network = (logit(grown(past, plan).score(test.table)[:, 0]) for plan in (PLAN, Plan("deepnet")))
    print_ranking(test, {"Trees": trees, "deepnet": network, "Mean of their log-odds": (trees + network) / 2})


def rehearse(data: Dataset) -> None:
    past, test = split(data, 2017)
    model = fit(past)
    scores = model.score(test.table)[:, 0]
    print_ranking(test, {"Trees": scores})
    clean, malicious = test.labels == CLEAN, test.labels == MALICIOUS
    for name, threshold in (("strict", model.manifest.strict), ("loose", model.manifest.loose)):
        passes = scores > threshold.score
        print(f"{name}: {passes[clean].mean():.2%} of clean apps, {passes[malicious].mean():.1%} of the rest")
    judgement = model.companions["unwanted"]
    named = judgement.flags(judgement.score(test.table))
    flagged, unwanted = malicious & (scores > model.manifest.strict.score), is_unwanted(test)
    of_named_family = np.isin(test.families, NAMED_FAMILIES)
    kinds = {"unwanted apps": unwanted, ", ".join(NAMED_FAMILIES): of_named_family, "malware": ~unwanted}
    for name, rows in kinds.items():
        print(f"named unwanted: {named[flagged & rows].sum():,} of {(flagged & rows).sum():,} flagged {name}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (build, choose, rehearse)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("job", choices=jobs)
    arguments = parser.parse_args()
    jobs[arguments.job](reproducible(load([arguments.table])))
