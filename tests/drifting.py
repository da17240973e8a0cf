"""Made-up rows whose malware changes its tokens, for the tests of drift."""

import numpy as np

from malsieve.core.features import Features
from malsieve.lab.data.dataset import Dataset
from malsieve.learn.table import Table


def app(kind, random):
    """Mostly the tokens of its kind, and a few that every kind has. A poser is new, with some clean ones."""
    if kind == "variant":  # of one poser, and so close kin to each other
        return Features(
            tokens=[*app("poser", np.random.default_rng(0)).tokens, f"api:v{random.integers(99)}"]
        )
    if kind == "poser":
        return Features(tokens=[*app("new", random).tokens, *app("clean", random).tokens[:4]])
    own = [f"api:{kind}-{number}" for number in random.choice(12, 7, replace=False)]
    return Features(
        tokens=[*own, *(f"permission:p{number}" for number in random.choice(8, 3, replace=False))]
    )


def apps(kinds, seed=0):
    random = np.random.default_rng(seed)
    return Table.of([app(kind, random) for kind in kinds])


def history(months=6, rows=120, changes_in=3):
    """From January 2020. A quarter is malware, which from one month on poses as clean."""
    month = np.repeat(np.arange(months), rows)
    labels = (np.arange(len(month)) % 4 == 0).astype(np.int8)
    kinds = np.where(labels, np.where(month >= changes_in, "poser", "old"), "clean")
    dates = (np.datetime64("2020-01") + month).astype("datetime64[D]") + np.arange(len(month)) % 28
    return Dataset(apps(kinds), labels, dates=dates)
