"""Rebuild the shipped model `gibberish`.

    python recipes/gibberish.py DATA

DATA holds text-domains.parquet, text-identifiers.parquet and english/: see docs/models/gibberish.md.
"""

import argparse
import gzip
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from malsieve.lab.data.dataset import CLEAN, Dataset
from malsieve.lab.data.loading import load
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.models import SHIPPED

CREDIT = (
    "Domain names: SuperCowPowers/data_hacking (MIT). Identifiers: Hucka, Nostril, 2018. "
    "English: Arthur Conan Doyle, from Project Gutenberg"
)
SUFFIXES = ["www", "com", "net", "org", "http", "https"]  # the table has no whole addresses
SUFFIX_COPIES = 200
PROSE_WEIGHT = 0.2  # or a few common words would be most of what it knows


def english(data: Path) -> list[str]:
    """The novel's lines, without Project Gutenberg's header and footer."""
    book = gzip.decompress((data / "english" / "sherlock-holmes.txt.gz").read_bytes()).decode()
    body = re.split(r"\*\*\* ?(?:START|END) OF .*", book)[1]
    return [line.strip() for line in body.splitlines() if line.strip()]


def other_clean_text(data: Path) -> dict[str, float]:
    """With their weights. The junk identifiers are left out, to test on."""
    identifiers = load(data / "text-identifiers.parquet")
    real = identifiers.take(identifiers.labels == CLEAN).table.text
    return {
        **dict.fromkeys(english(data), PROSE_WEIGHT),
        **dict.fromkeys(real, PROSE_WEIGHT),
        **dict.fromkeys(SUFFIXES, SUFFIX_COPIES),
    }


def build(domains: Dataset, others: dict[str, float]) -> Model:
    texts = [*domains.table.text, *others]
    labels = np.concatenate([domains.labels, np.full(len(others), CLEAN, np.int8)])
    weights = np.concatenate([np.ones(domains.size), list(others.values())])
    data = Dataset(Table(len(texts), text=texts), labels, sources=("domains", "identifiers", "english"))
    model = train(data, Plan("bigram"), weights=weights)
    return replace(model, attachments={}).with_manifest(
        alone="never", finds="gibberish", data=msgspec.structs.replace(model.manifest.data, credit=CREDIT)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED / "gibberish")
    arguments = parser.parse_args()
    model = build(load(arguments.data / "text-domains.parquet"), other_clean_text(arguments.data))
    model.save(arguments.out)
    print(model.manifest.strict, model.manifest.loose, sep="\n")


if __name__ == "__main__":
    main()
