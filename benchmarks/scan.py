"""Whole scans beside clamscan, with all default layers and the EMBER2024 models.

    python benchmarks/scan.py CORPUS EMBER2024_FOLDER [--rules DIR]... [--small-from DIR]...

CORPUS has the folders pe, elf, pdf and apk. --rules adds the rows on YARA, --small-from those on small files.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from tables import header, row
from timing import MALSIEVE, peak_megabytes, seconds, small_files, two_signatures, use_new_store, versus

import malsieve

YARA_ALONE = """
import sys, yara_x, multiprocessing, pathlib
def start(): global scanner; scanner = yara_x.Scanner(yara_x.Rules.deserialize_from(open(sys.argv[1], "rb")))
def scan(path): return len(scanner.scan(path.read_bytes()).matching_rules)
with multiprocessing.get_context("fork").Pool(initializer=start) as pool:
    sum(pool.imap_unordered(scan, pathlib.Path(sys.argv[2]).iterdir()))
"""
THREMBER = """
import sys, lightgbm, thrember
print(thrember.predict_sample(lightgbm.Booster(model_file=sys.argv[1]), open(sys.argv[2], "rb").read()))
"""


def library_seconds(folder: Path) -> float:
    with malsieve.Scanner() as scanner:
        scanner.warm()
        started = time.perf_counter()
        sum(1 for _ in scanner.scan_all(folder))
        return time.perf_counter() - started


def corpus_rows(corpus: Path, clamscan: list[object]) -> None:
    for folder in sorted(corpus.iterdir()):
        files = sorted(folder.iterdir(), key=lambda file: file.stat().st_size)
        what = (
            f"{len(files)} {folder.name.upper()} files, {sum(f.stat().st_size for f in files) / 1e6:.0f} MB"
        )
        peer = seconds([*clamscan, folder], runs=2)
        versus(f"`scan`, {what}", seconds([MALSIEVE, "scan", folder]), "clamscan", peer)
        if folder.name == "pe":
            versus("The same through a warm `Scanner`", library_seconds(folder), "clamscan", peer)
            row("Its largest process", f"{peak_megabytes([MALSIEVE, 'scan', folder]):.0f} MB", "", "")
            versus("`malsieve-clamscan`", seconds([f"{MALSIEVE}-clamscan", folder]), "clamscan", peer)
            features = [
                MALSIEVE,
                "features",
                folder,
                "-o",
                Path(os.environ["MALSIEVE_HOME"], "table.parquet"),
            ]
            row("`features --set ember`", f"{seconds(features):.3g} s", "", "")


def one_file_rows(folder: Path, peers: dict[str, list[object]], scratch: Path) -> None:
    small = min(sorted(folder.iterdir()), key=lambda file: abs(file.stat().st_size - 100_000))
    one_file = [MALSIEVE, "scan", small]
    ours = seconds(one_file, 7)
    for name, peer in peers.items():
        versus("`scan`, one PE file of 100 kB", ours, name, seconds([*peer, small]))
    draw = random.Random(0)
    (hashes := scratch / "million.txt").write_text(
        "".join(f"{draw.randbytes(32).hex()}\n" for _ in range(10**6))
    )
    row("The same with a million hashes", f"{seconds([*one_file, '--rules', hashes], 7):.3g} s", "", "")


def rule_rows(folder: Path, rules: list[Path]) -> None:
    with malsieve.Scanner(rules=rules) as scanner:
        count = scanner.signatures
    compiled = max(
        Path(os.environ["MALSIEVE_HOME"]).glob("cache/signatures/*/rules.bin"), key=os.path.getsize
    )
    parts = seconds([MALSIEVE, "scan", folder]) + seconds(
        [sys.executable, "-c", YARA_ALONE, compiled, folder], 2
    )
    ours = seconds([MALSIEVE, "scan", folder, *(f"--rules={path}" for path in rules)], 2)
    versus(
        f"`scan` of the PE files with {count:,} signatures", ours, "ours without, plus yara-x alone", parts
    )


def small_file_rows(donors: list[Path], clamscan: list[object], scratch: Path) -> None:
    for count in (10_000, 100_000):
        folder = small_files(scratch / f"small-{count}", count, donors)
        ours = [MALSIEVE, "scan", folder]
        versus(
            f"`scan`, {count:,} small mixed files",
            seconds(ours, 1),
            "clamscan",
            seconds([*clamscan, folder], 1),
        )
        row("Its largest process", f"{peak_megabytes(ours):.0f} MB", "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("ember2024", type=Path)
    parser.add_argument("--rules", type=Path, action="append")
    parser.add_argument("--small-from", type=Path, action="append")
    parser.add_argument("--thrember", metavar="PYTHON", help="an interpreter that has thrember installed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        use_new_store(scratch := Path(name), arguments.ember2024)
        clamscan: list[object] = ["clamscan", "-r", "-d", two_signatures(scratch)]
        header("What", "malsieve", "Peer", "Speed-up")
        corpus_rows(arguments.corpus, clamscan)
        peers = {"clamscan": clamscan}
        if arguments.thrember:
            peers["thrember"] = [
                arguments.thrember,
                "-c",
                THREMBER,
                arguments.ember2024 / "EMBER2024_PE.model",
            ]
        one_file_rows(arguments.corpus / "pe", peers, scratch)
        if arguments.rules:
            rule_rows(arguments.corpus / "pe", arguments.rules)
        if arguments.small_from:
            small_file_rows(arguments.small_from, clamscan, scratch)


if __name__ == "__main__":
    main()
