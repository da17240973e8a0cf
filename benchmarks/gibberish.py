"""How well, and how fast, the method `bigram` finds gibberish of kinds that it has not seen.

    python benchmarks/gibberish.py DATA [--speed] [--clean FOLDER]

DATA is as for recipes/gibberish.py. FOLDER holds clean programs, on which to count the scan's notes.
"""

import argparse
import re
import runpy
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from tables import header, row

from malsieve.detectors.layers.gibberish import Gibberish
from malsieve.engine.reading import opened
from malsieve.engine.walk import walk
from malsieve.lab.data.dataset import CLEAN, MALICIOUS
from malsieve.lab.data.loading import load
from malsieve.learn.metrics import roc_auc
from malsieve.learn.table import Table
from malsieve.learn.text.characters import Characters
from malsieve.learn.text.rules import FLAGS_AT, broken_rules
from malsieve.store.models import shipped_models

RECIPE = runpy.run_path(str(Path(__file__).parent.parent / "recipes" / "gibberish.py"))
NAMES = 1_000_000

# The table names no families. A generator's names share a shape, so shapes stand in for them.
SHAPES = {
    "Hexadecimal": r"(?=.*\d)[0-9a-f]+",
    "25 characters or more": r".{25,}",
    "With digits or hyphens": r".*[\d-].*",
    "Up to 8 letters": r".{,8}",
    "9 to 11 letters": r".{,11}",
    "12 to 24 letters": r".*",
}


def shape_of(name: str) -> str:
    return next(shape for shape, pattern in SHAPES.items() if re.fullmatch(pattern, name))


def compare(title: str, model, clean: list[str], gibberish: list[str]) -> None:
    texts, labels = [*clean, *gibberish], np.repeat([0, 1], [len(clean), len(gibberish)])
    characters = Characters.of(texts)
    pairs, broken = model.method.pair_scores(characters), broken_rules(characters)
    scores = model.score(Table(len(texts), text=texts))
    rankings = (broken, -pairs.authenticity, pairs.malice, scores[:, 0])
    cells = [f"{roc_auc(labels, np.nan_to_num(each, nan=-1e9)):.3f}" for each in rankings]
    cells += [
        f"{flags[labels == 1].mean():.0%} ({flags[labels == 0].mean():.1%})"
        for flags in (broken >= FLAGS_AT, model.flags(scores))
    ]
    row(title, len(gibberish), *cells)


def accuracy(data: Path) -> None:
    domains, others = load(data / "text-domains.parquet"), RECIPE["other_clean_text"](data)
    names = np.array(domains.table.text, object)
    shapes = np.array(
        [shape_of(name) if label else "" for name, label in zip(names, domains.labels, strict=True)]
    )
    unseen = (domains.labels == CLEAN) & (np.random.default_rng(0).random(domains.size) < 0.2)
    header("Left out", "Names", "Rules", "Authenticity", "Malice", "Score", "Rules flag", "Score flags")
    for shape in SHAPES:
        model = RECIPE["build"](domains.take(~unseen & (shapes != shape)), others)
        compare(shape, model, list(names[unseen]), list(names[shapes == shape]))

    identifiers = load(data / "text-identifiers.parquet")
    real, junk = (identifiers.take(identifiers.labels == label).table.text for label in (CLEAN, MALICIOUS))
    known = set(real)
    model = RECIPE["build"](domains, {text: weight for text, weight in others.items() if text not in known})
    compare("All identifiers", model, real, junk)


def speed(data: Path) -> None:
    names = np.resize(np.array(load(data / "text-domains.parquet").table.text, object), NAMES).tolist()
    model, lines = shipped_models()["gibberish"].load(), "\n".join(names).encode()
    model.score(Table(1, text=["warm"]))

    def command(*options: str) -> None:
        arguments = [sys.executable, "-m", "malsieve", "gibberish", *options]
        subprocess.run(arguments, input=lines, stdout=subprocess.DEVNULL, check=True)

    header("A million names", "Names a second")
    for title, work in {
        "`Model.score`": lambda: model.score(Table(NAMES, text=names)),
        "`malsieve gibberish`, start-up included": command,
        "`malsieve gibberish --json`": lambda: command("--json"),
    }.items():
        start = time.perf_counter()
        work()
        row(title, f"{NAMES / (time.perf_counter() - start):,.0f}")


def notes(folder: Path) -> None:
    layer, files, noted = Gibberish(shipped_models()["gibberish"]), Counter(), Counter()
    for source in walk([folder]):
        with opened(source) as sample:
            if sample.type in layer.types:
                files[sample.type] += 1
                noted.update((sample.type, evidence.name) for evidence in layer.elaborate(sample))
    header("Type", "Note", "Clean files with it")
    for (kind, name), count in sorted(noted.items()):
        row(kind, f"`{name}`", f"{count} of {files[kind]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--clean", type=Path)
    arguments = parser.parse_args()
    if arguments.clean:
        notes(arguments.clean)
    else:
        (speed if arguments.speed else accuracy)(arguments.data)


if __name__ == "__main__":
    main()
