"""Accuracy of the opcode HMMs: the tables of docs/opcodes.md.

usage: python benchmarks/opcodes.py families DATA [random|fold]
       python benchmarks/opcodes.py detectors BUILDS CORPUS FAMILY MEMBERS [METHOD...]
       python benchmarks/opcodes.py optimizers BUILDS

BUILDS is the output of benchmarks/builds.py, and CORPUS holds clean programs named PACKAGE__FILE. Either may
be a table from `malsieve features --set opcodes`. FAMILY is zlib, giflib or cjson, and MEMBERS is how many of
its builds to train on.
"""

import hashlib
import re
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from malsieve.lab.data.loading import load, read
from malsieve.lab.evaluation.robustness import robustness
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn import metrics, splits
from malsieve.learn.hmm.alphabet import Alphabet
from malsieve.learn.hmm.bank import Bank
from malsieve.learn.hmm.baum_welch import baum_welch
from malsieve.learn.hmm.genetic import POPULATION, evolve
from malsieve.learn.hmm.rows import as_sequences, tidy_rows
from malsieve.learn.methods.hmm_tiered import CLEARS_BELOW

FAMILIES = ("zlib", "giflib", "cjson")
DETECTORS = ("hmm", "hmm-duel", "hmm-tiered", "hmm-ngram", "hmm-circle")


def families(path, scheme="random"):
    """Five folds, predictions pooled. "unknown" counts as wrong."""
    data = read([Path(path)])
    folds = data.folds
    if scheme == "random":
        classes = np.unique(data.families, return_inverse=True)[1]
        folds = splits.folds(classes, np.arange(data.size), None, 5, seed=0)
    answers, closest = np.empty((2, data.size), object)
    for fold in np.unique(folds):
        held = folds == fold
        model = train(data.take(~held), Plan("hmm-ngram", "family"))
        scores = model.score(data.take(held).table)
        answers[held] = model.families(scores)
        closest[held] = np.array(model.manifest.families)[scores.argmax(axis=1)]
    for name, found in ("answer", answers), ("closest family", closest):
        accuracy, f1 = np.mean(found == data.families), metrics.macro_f1(data.families, found)
        print(f"{scheme}, {name}: accuracy {accuracy:.3f}, macro F1 {f1:.3f}")
    print(f"unknown: {np.mean(answers == 'unknown'):.3f}")


def detectors(builds, corpus, family, members, *methods):
    """Trains on some of the family and on half of the other programs and packages; tests on the rest.

    The other families are left out: their many builds would outweigh every other clean program.
    """
    data = load([Path(builds), Path(corpus)], "opcodes")
    sources = np.array([source_of(Path(path)) for path in data.paths])
    digests = [hashlib.sha256(row).digest() for row in as_sequences(data.table.sequence)]
    distinct = np.sort(np.unique(digests, return_index=True)[1])
    distinct = distinct[~np.isin(sources[distinct], list(set(FAMILIES) - {family}))]
    data, sources = data.take(distinct), sources[distinct]
    is_family = sources == family
    numbers = np.unique(sources, return_inverse=True)[1]
    data = replace(
        data, labels=is_family.astype(np.int8), families=None, groups=np.where(is_family, -1, numbers)
    )
    seen = ~is_family & (numbers % 2 == 0)
    seen[np.random.default_rng(0).choice(np.flatnonzero(is_family), int(members), replace=False)] = True
    test = data.take(~seen)
    print(
        f"Clean: {np.sum(seen & ~is_family)} seen, {np.sum(test.labels == 0)} held out. "
        f"Held-out builds: {test.labels.sum()}"
    )
    for method in methods or DETECTORS:
        report(method, train(data.take(seen), Plan(method)), test)
        if method == "hmm-duel":
            report(f"{method}, no clean files", train(data.take(seen & is_family), Plan(method)), test)


def source_of(path):
    """The program that was built, or the package without its version and platform."""
    return (
        re.sub(r"-\d.*|-win32.*|-linux.*", "", path.name.split("__")[0])
        if "__" in path.name
        else path.parent.name
    )


def report(name, model, test):
    started = time.process_time()
    scores = model.score(test.table)
    seconds = time.process_time() - started
    counts = metrics.Confusion.of(test.labels, model.flags(scores))
    print(
        f"\n{name}: recall {counts.recall:.3f}, false positives {counts.fpr:.4f}, "
        f"AUC {metrics.roc_auc(test.labels, scores[:, 0]):.4f}, "
        f"recall at 1% {metrics.recall_at(test.labels, scores[:, 0], 0.01):.3f}, scored in {seconds:.2f} s"
    )
    loose = metrics.Confusion.of(test.labels, scores[:, 0] > model.manifest.loose.score)
    print(f"at the 1% threshold: recall {loose.recall:.3f}, false positives {loose.fpr:.4f}")
    if name == "hmm-tiered":
        print(f"second tier: {np.mean(model.method.glance(tidy_rows(test.table)) >= CLEARS_BELOW):.3f}")
    for row in robustness(model, test) if name in DETECTORS else ():
        print(
            f"| `{name}` | {row.kind} |",
            " | ".join(f"{figure:.2f}" for figure in row.figures),
            "|",
            flush=True,
        )


def optimizers(builds, rounds=100):
    """From the same near-uniform starts and for as many forward passes, on single opcodes."""
    rows = tidy_rows(load([Path(builds)], "opcodes").table)
    alphabet = Alphabet.fit(rows, 1, 0)
    windows = alphabet.encode(rows).windows(500, 500)[0]
    random = np.random.default_rng(0)
    windows = windows.take(random.choice(len(windows), 100, replace=False))
    for states in 2, 4:
        starts = Bank.near_uniform(POPULATION, states, len(alphabet), random)
        evolved, _ = next(islice(evolve(starts, windows, random), rounds, None))
        banks = {
            "Baum-Welch": baum_welch(starts, windows, rounds, rounds),
            "genetic": evolved,
            "genetic, then Baum-Welch": baum_welch(evolved, windows, rounds, rounds),
        }
        print(
            f"{states} states:",
            {name: f"{bank.llpo(windows).mean(axis=0).max():.3f}" for name, bank in banks.items()},
        )


if __name__ == "__main__":
    commands = {"families": families, "detectors": detectors, "optimizers": optimizers}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
