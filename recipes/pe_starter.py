"""Rebuild the shipped model `pe-starter`, and measure it on sources that it has not seen.

    python recipes/clean_corpus.py recipes/clean-packages/train.txt CORPUS
    python recipes/pe_starter.py TABLES CORPUS/pe

TABLES holds pe-brazil, pe-clamp, pe-figshare and pe-virusshare as Parquet: see docs/models/pe-starter.md.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from clean_corpus import project_of

from malsieve.engine.extract import extract
from malsieve.lab import checks
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.conformal.calibration import HeldOut
from malsieve.learn.conformal.carried import calibrated
from malsieve.learn.metrics import roc_auc
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.learn.thresholds import LOOSE_RATE, fit_threshold
from malsieve.store.models import SHIPPED

SOURCES = ("brazil", "clamp", "figshare", "virusshare")
CORPUS = "clean corpus"
CREDIT = (
    "Ceschin et al., IEEE S&P magazine 2018; ClaMP, Ajit Kumar; Windows Malware Detection Dataset, "
    "figshare 21608262; Kaggle amauricio/pe-files-malwares"
)

# Only fields that three sources or more have: any other would tell the source, and so the label.
EVERYWHERE = [
    *("NumberOfSections", "NumberOfSymbols", "NumberOfRvaAndSizes", "Characteristics", "DllCharacteristics"),
    *("Magic", "SizeOfCode", "SizeOfInitializedData", "SizeOfUninitializedData", "SizeOfImage"),
    *("SizeOfHeaders", "BaseOfCode", "ImageBase", "FileAlignment"),
]
NOT_IN_BRAZIL = [
    *("e_lfanew", "AddressOfEntryPoint", "SectionAlignment", "CheckSum", "Subsystem"),
    *("SizeOfStackReserve", "MajorLinkerVersion", "MinorLinkerVersion", "MajorImageVersion"),
    *("MinorImageVersion", "MajorOperatingSystemVersion", "MinorOperatingSystemVersion"),
    *("MajorSubsystemVersion", "MinorSubsystemVersion"),
]
FIELDS = EVERYWHERE + NOT_IN_BRAZIL
LOOKALIKES = ["Characteristics", "SizeOfCode", "SizeOfImage", "SizeOfInitializedData", "NumberOfSections"]

PLAN = Plan(
    options={"trees": "120", "leaves": "6", "rate": "0.08", "min-leaf": "50", "l2": "20", "columns": "0.3"}
)
MOST_PER_SOURCE = 5_000  # rows of each label
CORPUS_WEIGHT = 2  # against 1 for each table's clean rows
HIDDEN_SHARE = 1 / 3  # Brazil's share of the malware
FOLDS = 5
DLL = 0x2000


def read_rows(tables: Path, corpus: Path) -> pd.DataFrame:
    parts = [pd.read_parquet(tables / f"pe-{name}.parquet").assign(source=name) for name in SOURCES]
    files = [
        {**file.features.numbers, "sha256": file.sha256, "project": project_of(file.path)}
        for file in extract([corpus], "pe-header")
        if file.features
    ]
    parts.append(pd.DataFrame(files).assign(source=CORPUS, label=0))
    columns = [*FIELDS, "label", "source", "project", "sha256"]
    rows = pd.concat([part.reindex(columns=columns) for part in parts], ignore_index=True)
    lookalike = rows.groupby(LOOKALIKES).ngroup().astype(str)
    return rows.assign(
        group=pd.factorize(rows.project.fillna(lookalike))[0],
        is_program=rows.Characteristics.astype(int) & DLL == 0,
    )


def distinct(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.drop_duplicates([*LOOKALIKES, "source", "label"]).sample(frac=1, random_state=0)
    return rows.groupby(["source", "label"]).head(MOST_PER_SOURCE)


def balanced(rows: pd.DataFrame) -> pd.DataFrame:
    """Weights by which no label, source or large project dominates, and missing fields say nothing."""
    weight = rows.groupby(["project", "is_program"]).label.transform("size").fillna(1) ** -0.5
    weight /= weight.groupby([rows.source, rows.label]).transform("sum")
    weight[rows.source == CORPUS] *= CORPUS_WEIGHT
    weight /= weight.groupby(rows.label).transform("sum")

    # Brazil has only malware. Hide the fields that it lacks in as large a share of each label.
    is_brazil = rows.source == "brazil"
    already = weight[is_brazil].sum() * rows.label
    hidden = ((HIDDEN_SHARE - already) / (1 - already)).clip(lower=0).where(~is_brazil, 0)
    shown = rows.assign(weight=weight * (1 - hidden))
    copies = rows.assign(weight=weight * hidden, **dict.fromkeys(NOT_IN_BRAZIL, np.nan))
    return pd.concat([shown, copies[hidden > 1e-9]])


def table_of(rows: pd.DataFrame) -> Table:
    return Table(len(rows), numbers={field: rows[field].to_numpy(float) for field in FIELDS})


def fit(rows: pd.DataFrame) -> Model:
    rows = balanced(distinct(rows))
    data = Dataset(
        table_of(rows),
        rows.label.to_numpy(np.int8),
        groups=rows.group.to_numpy(),
        sha256=rows.sha256.fillna("").to_numpy(object),
        types=np.full(len(rows), "pe", object),
        feature_set="pe-header",
        sources=tuple(sorted(set(rows.source))),
    )
    model = train(data, PLAN, weights=rows.weight.to_numpy() * len(rows) / 2)
    # Our group numbers would match anyone else's by chance, so `evaluate` gets only hashes to find leaks by.
    return replace(model, attachments=checks.record_of(replace(data, groups=None)))


def build(rows: pd.DataFrame) -> Model:
    """The threshold is set on files of the corpus, each scored by a fit that never saw its project.

    Those are its programs and as many of its libraries: all of these would hide the rate, as they are easy.
    """
    is_corpus = rows.source == CORPUS
    fold = pd.Series(pd.factorize(rows.project)[0] % FOLDS, rows.index).where(is_corpus)
    programs, libraries = rows[is_corpus & rows.is_program], rows[is_corpus & ~rows.is_program]
    is_judged = rows.index.isin([*programs.index, *libraries.sample(len(programs), random_state=0).index])
    scores = [
        fit(rows[fold != number]).score(table_of(rows[(fold == number) & is_judged]))[:, 0]
        for number in range(FOLDS)
    ]
    model = fit(rows)
    return model.with_manifest(
        strict=None,
        loose=fit_threshold(np.concatenate(scores), LOOSE_RATE),
        alone="loose",
        data=msgspec.structs.replace(model.manifest.data, credit=CREDIT),
    )


def with_credibility(model: Model, rows: pd.DataFrame) -> Model:
    """Conformal calibration on real rows: `train`'s own would take the weighted copies for files."""
    rows = distinct(rows)
    held = (rows.group % FOLDS == 0).to_numpy()
    held_out = HeldOut(np.flatnonzero(held), fit(rows[~held]).score(table_of(rows[held])))
    return calibrated(model, table_of(rows), rows.label.to_numpy(np.intp), held_out)


def leave_one_out(rows: pd.DataFrame) -> None:
    print("| Source left out | Malware found | Its clean files flagged | AUC |\n| --- | --- | --- | --- |")
    found = []
    for source in SOURCES:
        model, unseen = build(rows[rows.source != source]), rows[rows.source == source]
        scores, labels = model.score(table_of(unseen)), unseen.label.to_numpy()
        flags = model.flags(scores)
        found.append(flags[labels == 1].mean())
        clean = (
            "- | -"
            if labels.all()
            else f"{flags[labels == 0].mean():.1%} | {roc_auc(labels, scores[:, 0]):.2f}"
        )
        print(f"| {source} | {found[-1]:.1%} | {clean} |", flush=True)
    print(f"| Mean | {np.mean(found):.1%} | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED / "pe-starter")
    arguments = parser.parse_args()
    rows = read_rows(arguments.tables, arguments.corpus)
    model = with_credibility(build(rows), rows)
    model.save(arguments.out)
    print(model.manifest.loose, "\n")
    leave_one_out(rows)


if __name__ == "__main__":
    main()
