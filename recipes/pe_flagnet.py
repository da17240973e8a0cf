"""Train the shipped model `pe-flagnet` on the header flags, and print the figures of its card.

    python recipes/pe_flagnet.py DATA CLEAN

DATA holds the tables below. CLEAN is a folder of clean PE files, from recipes/clean_corpus.py.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow.parquet as pq

from malsieve.core.errors import Abstain
from malsieve.core.features import Features
from malsieve.engine.extract import extract
from malsieve.features.flags.pe_header import RULES
from malsieve.features.sets.header_flags import of_header
from malsieve.lab.data.dataset import CLEAN, MALICIOUS, Dataset
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.metrics import roc_auc
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.models import SHIPPED

TABLES = ("pe-figshare", "pe-virusshare", "pe-clamp")  # pe-brazil lacks the fields of 16 flags
PACKAGES = "clean packages"
CREDIT = (
    "Windows Malware Detection Dataset (figshare 21608262); amauricio/pe-files-malwares (Kaggle); "
    "ClaMP (Ajit Kumar); programs from published packages."
)


def labelled_rows(tables: Path, clean: Path) -> Iterator[tuple[Features, int, str, str]]:
    """The features, label, source and package of each row that a scan would not abstain on."""
    for file in extract([clean], "header-flags"):
        if file.features:
            yield file.features, CLEAN, PACKAGES, Path(file.path).name.partition("__")[0]
    for name in TABLES:
        fields = sorted({field for rule in RULES for field in rule.fields})
        for row in pq.read_table(tables / f"{name}.parquet", columns=[*fields, "label"]).to_pylist():
            with suppress(Abstain):
                yield of_header({field: int(row[field]) for field in fields}), row["label"], name, ""


def gather(tables: Path, clean: Path) -> tuple[Dataset, np.ndarray]:
    """The rows, and each one's source."""
    features, labels, sources, packages = zip(*labelled_rows(tables, clean), strict=True)
    data = Dataset(
        Table.of(features),
        np.array(labels, np.int8),
        groups=np.unique(packages, return_inverse=True)[1] - 1,  # the tables' rows belong to no group
        types=np.full(len(labels), "pe", object),
        feature_set="header-flags",
        sources=(*TABLES, PACKAGES),
    )
    return data, np.array(sources)


def fit(data: Dataset, sources: np.ndarray) -> Model:
    """Each source's clean rows weigh the same as its malware, so that knowing the source tells nothing."""
    weights = np.empty(data.size)
    for source in set(sources):
        for label in set(data.labels[sources == source]):
            rows = (sources == source) & (data.labels == label)
            weights[rows] = 1 / rows.sum()
    return train(data, Plan("flagnet", options={"steps": "6000"}), weights=weights)


def report_on_unseen_sources(data: Dataset, sources: np.ndarray) -> None:
    print("| Source left out | AUC | Malware past loose | Clean past loose |")
    print("| --- | --- | --- | --- |")
    for name in TABLES:
        model, unseen = fit(data.take(sources != name), sources[sources != name]), data.take(sources == name)
        scores = model.score(unseen.table)[:, 0]
        found, alarms = (
            np.mean(scores[unseen.labels == label] > model.manifest.loose.score)
            for label in (MALICIOUS, CLEAN)
        )
        print(f"| {name} | {roc_auc(unseen.labels, scores):.3f} | {found:.1%} | {alarms:.1%} |")


if __name__ == "__main__":
    everything = gather(Path(sys.argv[1]), Path(sys.argv[2]))
    trained = fit(*everything)
    provenance = msgspec.structs.replace(trained.manifest.data, credit=CREDIT)
    replace(trained, attachments={}).with_manifest(alone="never", data=provenance).save(
        SHIPPED / "pe-flagnet"
    )
    print(trained.manifest.strict, trained.manifest.loose, sep="\n")
    report_on_unseen_sources(*everything)
