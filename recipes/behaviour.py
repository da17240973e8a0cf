"""Rebuild the shipped model `behaviour`, and measure the recipe on later years.

    python recipes/clean_corpus.py recipes/clean-packages/train.txt CORPUS
    python recipes/behaviour.py TABLES CORPUS/pe

TABLES holds behaviour-mlran and behaviour-malbehavd as Parquet: see docs/models/behaviour.md.
"""

import argparse
import re
import zlib
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from clean_corpus import project_of

from malsieve.features.sets import FEATURE_SETS
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.data.loading import load
from malsieve.learn.conformal.calibration import HeldOut
from malsieve.learn.conformal.carried import calibrated
from malsieve.learn.manifest import Columns, Manifest, Provenance
from malsieve.learn.method import Lesson
from malsieve.learn.methods.trees import Trees
from malsieve.learn.metrics import auc_interval, recall_at, roc_auc
from malsieve.learn.model import Model
from malsieve.learn.table import Ragged, Table
from malsieve.learn.thresholds import LOOSE_RATE, STRICT_RATE, fit_threshold
from malsieve.store.models import SHIPPED

CREDIT = "MLRan: Onwuegbuche et al., 2025 (MIT). MalBehavD-V1: Maniriho et al., 2023 (MIT)"
OPTIONS = {"trees": "300", "leaves": "16", "rate": "0.06", "columns": "0.1"}
FOLDS = 5
COMPOSITES = 600  # of each kind
KEPT_WHEN_THINNED = 0.3
FIRST_TEST_DAY = "2021-01-01"
STRING, CALL = "string:", "api:"


class Row(NamedTuple):
    tokens: frozenset[str]
    label: int
    group: str = ""  # never split between folds
    date: str = ""
    weight: float = 1

    @property
    def fold(self) -> int:
        return zlib.crc32(self.group.encode()) % FOLDS


class Sources(NamedTuple):
    mlran: list[Row]
    malbehavd: list[Row]  # calls alone
    programs: list[Row]  # the strings alone of clean programs, which were never run

    def where(self, holds: Callable[[Row], bool]) -> "Sources":
        return Sources(*(list(filter(holds, rows)) for rows in self))

    def having(self, is_kept: Callable[[str], bool]) -> "Sources":
        return Sources(*([only(row, is_kept) for row in rows] for rows in self))


def only(row: Row, is_kept: Callable[[str], bool]) -> Row:
    return row._replace(tokens=frozenset(filter(is_kept, row.tokens)))


def is_dynamic(token: str) -> bool:
    return not token.startswith(STRING)


def rows_of(data: Dataset, known: frozenset[str] | None = None) -> list[Row]:
    rows = []
    for index in range(data.size):
        tokens = frozenset(data.table.tokens.row(index))
        tokens &= known or tokens
        family = "" if data.families is None else data.families[index]
        date = "" if data.dates is None else str(data.dates[index])
        rows.append(Row(tokens, int(data.labels[index]), family or " ".join(sorted(tokens)), date))
    return rows


def strings_of(program: Path) -> frozenset[str]:
    """As Cuckoo would list them."""
    content = program.read_bytes()[: 1 << 24]
    narrow = (found[0].decode() for found in re.finditer(rb"[\x1f-\x7e]{6,}", content))
    wide = (found[0].decode("utf-16-le") for found in re.finditer(rb"(?:[\x1f-\x7e]\0){6,}", content))
    return frozenset(STRING + text.lower() for text in islice(chain(narrow, wide), 2048))


def read_sources(tables: Path, corpus: Path) -> Sources:
    """With MLRan's tokens only: any other would tell the source."""
    main, other = (load(tables / f"behaviour-{name}.parquet") for name in ("mlran", "malbehavd"))
    mlran = rows_of(main)
    known = frozenset().union(*(row.tokens for row in mlran))
    malbehavd = list(dict.fromkeys(rows_of(other.take(~np.isin(other.sha256, main.sha256)), known)))
    programs = [Row(strings_of(path) & known, 0, project_of(path)) for path in sorted(corpus.glob("*.exe"))]
    return Sources(mlran, malbehavd, programs)


def crossed(runs: list[Row], files: list[Row], label: int, weight: float = 1) -> list[Row]:
    """Synthetic rows: the behaviour of one program with the strings of another, both of this label."""
    random = Random(0)
    runs = [only(row, is_dynamic) for row in runs if row.label == label]
    runs = [row for row in runs if len(row.tokens) >= 3]
    strings = [row.tokens - only(row, is_dynamic).tokens for row in files if row.label == label]
    return [
        Row(random.choice(runs).tokens | random.choice(strings), label, weight=weight)
        for _ in range(COMPOSITES)
    ]


def thinned(rows: list[Row]) -> list[Row]:
    """As another sandbox might see them, with other paths, keys and signatures."""
    random = Random(0)

    def stays(token: str) -> bool:
        return token.startswith((STRING, CALL)) or random.random() < KEPT_WHEN_THINNED

    return [row._replace(tokens=frozenset(filter(stays, sorted(row.tokens)))) for row in rows]


def table_of(rows: list[Row]) -> Table:
    return Table(len(rows), tokens=Ragged.of(sorted(row.tokens) for row in rows))


def labels_of(rows: list[Row]) -> np.ndarray:
    return np.array([row.label for row in rows], np.intp)


def fit(rows: list[Row]) -> Trees:
    weights = np.array([row.weight for row in rows], float)
    return Trees.fit(table_of(rows), Lesson(labels_of(rows), weights=weights, options=OPTIONS))


def widened(sources: Sources) -> list[Row]:
    """MLRan's clean programs are mostly installers, so alone it takes any plain program for ransomware."""
    mlran, malbehavd, programs = sources
    return [
        *mlran,
        *malbehavd,
        *thinned(mlran),
        *crossed(malbehavd, programs, label=0, weight=0.3),
        *crossed(mlran, programs, label=0, weight=0.2),
        *crossed(malbehavd, mlran, label=1, weight=0.5),
    ]


def build(sources: Sources) -> Model:
    """Thresholds and credibility come from real rows, each scored by a fit that never saw its group."""
    real = [*sources.mlran, *sources.malbehavd]
    table, labels, folds = table_of(real), labels_of(real), np.array([row.fold for row in real])
    scores, plain = np.empty((len(real), 1)), []
    for fold in range(FOLDS):
        trees = fit(widened(sources.where(lambda row: row.fold != fold)))  # noqa: B023
        scores[folds == fold] = trees.score(table.take(np.flatnonzero(folds == fold)))
        unseen = sources.where(lambda row: row.fold == fold)  # noqa: B023
        plain.append(trees.score(table_of(crossed(unseen.malbehavd, unseen.programs, label=0))))
    clean, malicious = scores[labels == 0, 0], scores[labels == 1, 0]
    dates = sorted(row.date for row in sources.mlran)
    manifest = Manifest(
        method="trees",
        columns=Columns(tokens=True),
        feature_set="behaviour",
        feature_version=FEATURE_SETS["behaviour"].version,
        types=("sandbox-report",),
        strict=fit_threshold(clean, STRICT_RATE, malicious),
        loose=fit_threshold(clean, LOOSE_RATE, malicious),
        data=Provenance(
            ("MLRan", "MalBehavD"), len(real), len(malicious), dates[0], dates[-1], 0, OPTIONS, CREDIT
        ),
    )
    model = Model(manifest, fit(widened(sources)))
    flags, is_mlran = model.flags(scores), np.arange(len(real)) < len(sources.mlran)
    for name, rows in (("MLRan", is_mlran), ("MalBehavD", ~is_mlran)):
        found, alarms = flags[rows & (labels == 1)], flags[rows & (labels == 0)]
        auc = roc_auc(labels[rows], scores[rows, 0])
        print(f"{name}: AUC {auc:.3f}, finds {found.mean():.1%}, flags {alarms.sum()} of {len(alarms)} clean")
    print(f"Synthetic clean rows flagged: {model.flags(np.concatenate(plain)).mean():.1%}")
    return calibrated(model, table, labels, HeldOut(np.arange(len(real)), scores))


def later_years(sources: Sources) -> None:
    print("| Tokens | Trained on | AUC | 95% interval | Recall at 1% |\n| --- | --- | --- | --- | --- |")
    for tokens, is_kept in {
        "All": lambda token: True,
        "Without strings": is_dynamic,
        "Calls alone": lambda token: token.startswith(CALL),
    }.items():
        chosen = sources.having(is_kept)
        earlier = chosen.where(lambda row: row.date < FIRST_TEST_DAY)
        later = [row for row in chosen.mlran if row.date >= FIRST_TEST_DAY]
        for name, rows in (("MLRan alone", earlier.mlran), ("Real and synthetic rows", widened(earlier))):
            labels, scores = labels_of(later), fit(rows).score(table_of(later))[:, 0]
            low, high = auc_interval(labels, scores)
            figures = f"{roc_auc(labels, scores):.4f} | {low:.4f} to {high:.4f}"
            print(f"| {tokens} | {name} | {figures} | {recall_at(labels, scores, LOOSE_RATE):.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED / "behaviour")
    arguments = parser.parse_args()
    sources = read_sources(arguments.tables, arguments.corpus)
    model = build(sources)
    model.save(arguments.out)
    print(model.manifest.strict, model.manifest.loose, "", sep="\n")
    later_years(sources)


if __name__ == "__main__":
    main()
