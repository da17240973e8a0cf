"""Verdicts of whole scans on clean software, with and without the EMBER2024 models.

    python benchmarks/false_alarms.py CORPUS EMBER2024_FOLDER

CORPUS has the folders pe, elf and pdf, as recipes/clean_corpus.py makes them.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tables import header, row

from malsieve import Scanner
from malsieve.core.report import Level
from malsieve.lab.models.installing import read_models
from malsieve.store.models import ModelStore

COUNTED = ("malicious", "suspicious", "incomplete")


def measure(line_up: str, home: Path, corpus: Path) -> list[str]:
    """Prints a row for each type, and returns a line for each flagged file."""
    flagged = []
    with Scanner(home=home) as scanner:
        for folder in sorted(corpus.iterdir()):
            reports = list(scanner.scan_all(folder))
            counts = Counter(report.verdict for report in reports)
            cells = (f"{counts[verdict]} ({counts[verdict] / len(reports):.1%})" for verdict in COUNTED)
            row(line_up, folder.name, len(reports), *cells)
            for report in (report for report in reports if report.verdict.is_flagged):
                evidence = (item for part in report.walk() for item in part.evidence)
                layers = sorted({item.layer for item in evidence if item.level is not Level.NOTE})
                flagged.append(f"- {line_up}: {Path(report.path).name} ({', '.join(layers)})")
    return flagged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("ember2024")
    arguments = parser.parse_args()
    header("Models", "Type", "Files", *COUNTED)
    with tempfile.TemporaryDirectory() as folder:
        store = ModelStore(Path(folder))
        flagged = measure("shipped only", store.home, arguments.corpus)
        for name, model in read_models(arguments.ember2024):
            store.use(store.add(name, model))
        flagged += measure("with EMBER2024", store.home, arguments.corpus)
    print("", *flagged, sep="\n")


if __name__ == "__main__":
    main()
