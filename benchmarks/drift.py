"""The figures of docs/drift.md, and the speed of a replay and of p-values.

python benchmarks/drift.py auto|wrong-labels|live|baselines|published|speed android-apigraph.parquet
python benchmarks/drift.py mlran behaviour-mlran.parquet
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
from tables import header, row

from malsieve.lab.data.loading import load
from malsieve.lab.replay.run import Terms, replay
from malsieve.lab.replay.strategy import Setup
from malsieve.learn.conformal.pvalues import p_values

ANDROID = Terms("2012-12")
MLRAN = Terms("2015", budget=20, period="quarter")
UNTUNED_FROM = "2015"
TREES, LINEAR, SELF_TAUGHT = Setup(), Setup("linear"), Setup(pseudo_labels=True)


def published(terms):
    everything = replace(terms, budget=None)
    detectors = ("ddm", "eddm", "adwin", "kswin")
    return [
        ("droidevolver", terms, Setup()),
        ("droidevolver", terms, SELF_TAUGHT),
        ("droidevolver-plus", terms, SELF_TAUGHT),
        ("fast-furious", terms, Setup()),
        *(("fast-furious", everything, Setup(options={"detector": name})) for name in detectors),
        ("fast-furious", everything, Setup(options={"refit": "classifier"})),
        *(("fast-furious", replace(everything, label_delay=days), Setup()) for days in (7, 30)),
    ]


RUNS = {
    "auto": [("auto", replace(ANDROID, budget=budget), TREES) for budget in (50, 100, 200)],
    "wrong-labels": [
        ("auto", replace(ANDROID, budget=budget, wrong_labels=0.1), TREES) for budget in (50, 100, 200)
    ],
    "baselines": [("frozen", ANDROID, LINEAR), ("transcendent", ANDROID, LINEAR)],
    "live": [("live", replace(ANDROID, budget=50), TREES)],
    "published": published(ANDROID),
    "mlran": [
        ("auto", MLRAN, TREES),
        ("live", MLRAN, TREES),
        ("frozen", MLRAN, TREES),
        ("frozen", MLRAN, LINEAR),
        ("transcendent", MLRAN, LINEAR),
        *published(MLRAN),
    ],
}


def described(name, terms, setup):
    flags = [
        f"--method {setup.method}" * (setup.method != "trees"),
        "--pseudo-labels" * setup.pseudo_labels,
        *(f"--option {option}={value}" for option, value in setup.options.items()),
        f"--label-delay {terms.label_delay}" * bool(terms.label_delay),
        f"--wrong-labels {terms.wrong_labels}" * bool(terms.wrong_labels),
    ]
    return " ".join([name, *filter(None, flags)])


def accuracy(data, runs, seeds):
    header(
        "Strategy", "Labels a period", "Mean F1", "Range", f"From {UNTUNED_FROM}", "False positives", "Missed"
    )
    for name, terms, setup in runs:
        replays = [replay(data, name, terms, replace(setup, seed=seed)) for seed in range(seeds)]
        means, periods = [each.mean_f1 for each in replays], [p for each in replays for p in each.periods]
        row(
            f"`{described(name, terms, setup)}`",
            f"{np.mean([period.labels for period in periods]):,.0f}",
            f"{np.mean(means):.4f}",
            f"{min(means):.3f} to {max(means):.3f}",
            f"{np.nanmean([period.f1 for period in periods if period.period >= UNTUNED_FROM]):.4f}",
            f"{np.nanmean([period.fpr for period in periods]):.2%}",
            f"{np.nanmean([period.fnr for period in periods]):.1%}",
        )


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(path, samples=1_000_000, references=10_000, looped=2_000):
    """The loops run on a part of the samples, and are scaled up."""
    random = np.random.default_rng(0)
    reference, values = np.sort(random.normal(size=references)), random.normal(size=samples)
    listed = reference.tolist()
    loops = {
        "Python": lambda: [
            sum(each >= value for each in listed) / references for value in values[:looped].tolist()
        ],
        "numpy": lambda: [np.mean(reference >= value) for value in values[:looped]],
    }
    ours = min(seconds(lambda: p_values(reference, values)) for _ in range(3))
    header("Work", "malsieve", "Peer", "Ratio")
    for name, loop in loops.items():
        theirs = seconds(loop) * samples / looped
        row(f"10⁶ p-values; a {name} loop", f"{ours:.3f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}x")
    command = [sys.executable, "-m", "malsieve", "replay", path, "--train-until", ANDROID.train_until]
    whole = seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
    row("`replay`, 60 months of `auto` at 200 labels", f"{whole:.1f} s", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=[*RUNS, "speed"])
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.mode == "speed":
        speed(arguments.data)
    else:
        accuracy(load(arguments.data), RUNS[arguments.mode], arguments.seeds)


if __name__ == "__main__":
    main()
