"""How often a model of families answers `unknown`: for families that it never saw, and for those that it did.

    python benchmarks/new_families.py android-apigraph.parquet

It learns the 12 largest families of 2015 from January to September, and is tested on the rest of that year.
Three of them at a time are left out of training.
"""

import argparse
import logging
from collections import Counter

import numpy as np
from tables import header, row

from malsieve.lab.data.feature_sets import reproducible
from malsieve.lab.data.loading import load
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.conformal.carried import named_families
from malsieve.learn.model import UNKNOWN

FAMILIES, TURNS = 12, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    logging.disable()
    data = reproducible(load(parser.parse_args().data).since("2015").until("2015"))
    largest = [name for name, _ in Counter(data.families[data.in_family()]).most_common(FAMILIES)]
    data = data.take(np.isin(data.families, largest))
    earlier, later = data.until("2015-09"), data.since("2015-10")
    caught, accuracy = [], []
    for turn in range(TURNS):
        new = largest[turn::TURNS]
        model = train(earlier.take(~np.isin(earlier.families, new)), Plan(target="family"))
        scores, is_new = model.score(later.table), np.isin(later.families, new)
        answers = np.array([model.families(scores), named_families(model, later.table, scores)])
        caught.append((answers == UNKNOWN)[:, is_new].mean(axis=1))
        accuracy.append((answers == later.families)[:, ~is_new].mean(axis=1))
    header("`unknown` by", "New families called `unknown`", "Accuracy on known ones")
    for rule, *figures in zip(
        ("Score", "Score or distance"), np.mean(caught, 0), np.mean(accuracy, 0), strict=True
    ):
        row(rule, f"{figures[0]:.1%}", f"{figures[1]:.1%}")


if __name__ == "__main__":
    main()
