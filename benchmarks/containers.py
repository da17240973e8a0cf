"""Time malsieve beside clamscan on packages and mail, with the same hash list, at 1x and 10x size.

usage: python benchmarks/containers.py PACKAGES [--megabytes N]

PACKAGES holds wheels, npm tarballs (.tgz) and debs, at any depth. For each kind a seeded choice of them,
N megabytes in all, is the 10x set, and its first tenth is the 1x set. The mailbox is generated: short
messages, every fourth with a file from those packages attached. Both scanners use one process, and neither
may skip anything for its size. malsieve runs all its default layers, and so also scores every program.
clamscan does not open a deb, so it is also timed on the tarballs taken out of them with `ar`.
Times include start-up. Memory is that of the largest process.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import zipfile
from email.message import EmailMessage
from pathlib import Path

from tables import header, row
from timing import VERDICTS, Cost, cost_of

KINDS = {"wheels": "*.whl", "npm tarballs": "*.tgz", "debs": "*.deb"}
CLAMSCAN_LIMITS = ["--max-filesize=2000M", "--max-scansize=4000M", "--max-files=0", "--max-scantime=0"]
MB = 1_000_000


def chosen(folder: Path, pattern: str, size: int) -> list[Path]:
    paths = sorted(path for path in folder.rglob(pattern) if path.stat().st_size < size / 10)
    random.Random(0).shuffle(paths)
    return within(paths, size)


def within(paths: list[Path], size: int) -> list[Path]:
    kept = []
    for path in paths:
        if path.stat().st_size <= size:
            kept.append(path)
            size -= path.stat().st_size
    return kept


def tarballs_of(debs: list[Path], work: Path) -> list[Path]:
    for deb in debs:
        (work / deb.name).mkdir(exist_ok=True)
        subprocess.run(["ar", "x", deb.absolute()], cwd=work / deb.name, check=True)
    return [path for deb in debs for path in sorted((work / deb.name).glob("*.tar*"))]


def write_mailbox(path: Path, wheels: list[Path], size: int) -> Path:
    seeded = random.Random(0)
    attachments = [
        (Path(entry.filename).name, archive.read(entry))
        for archive in map(zipfile.ZipFile, wheels)
        for entry in archive.infolist()
        if 8_000 < entry.file_size < 400_000 and entry.filename.endswith(".py")
    ]
    with path.open("wb") as mailbox:
        for number in range(sys.maxsize):
            message = EmailMessage()
            message["From"], message["Subject"] = "sender@example.com", f"Message {number}"
            message.set_content(f"Line of message {number}.\n" * seeded.randint(5, 200))
            if number % 4 == 0:
                name, content = seeded.choice(attachments)
                unique = content + b"# %d\n" % number  # or clamscan would answer from its cache
                message.add_attachment(unique, "application", "octet-stream", filename=name)
            mailbox.write(b"From sender@example.com Thu Jan  1 00:00:00 2026\n%b\n" % message.as_bytes())
            if mailbox.tell() >= size:
                break
    return path


def cells(cost: Cost) -> tuple[str, str]:
    return f"{cost.seconds:.2f} ({cost.cpu_seconds:.2f})", f"{cost.megabytes:.0f}"


def run(command: list[str | Path], home: Path) -> Cost:
    environment = {**os.environ, "MALSIEVE_HOME": str(home), "MALSIEVE_OFFLINE": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return cost_of(command, VERDICTS, environment)


def unpacked(report: dict) -> int:
    return sum((member["size"] or 0) + unpacked(member) for member in report["members"])


def compare(label: str, paths: list[Path], work: Path) -> None:
    hashes = work / "list.hsb"
    ours = run([sys.executable, "-m", "malsieve", "scan", "--json", "-j1", "--rules", hashes, *paths], work)
    theirs = run(["clamscan", "--quiet", "-d", hashes, *CLAMSCAN_LIMITS, *paths], work)
    reports = [json.loads(line) for line in ours.output.splitlines()]
    assert len(reports) == len(paths)
    row(
        label,
        f"{sum(path.stat().st_size for path in paths) / MB:.1f}",
        f"{sum(map(unpacked, reports)) / MB:.0f}",
        *cells(ours),
        *cells(theirs),
        f"{theirs.seconds / ours.seconds:.1f}x",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path)
    parser.add_argument("--megabytes", type=float, default=30)
    arguments = parser.parse_args()
    size = int(arguments.megabytes * MB)
    with tempfile.TemporaryDirectory() as name:
        work, seeded = Path(name), random.Random(0)
        lines = (f"{seeded.randbytes(32).hex()}:*:Made.Up-{number}:73\n" for number in range(1000))
        (work / "list.hsb").write_text("".join(lines))
        large = {kind: chosen(arguments.packages, pattern, size) for kind, pattern in KINDS.items()}
        sets = {kind: (within(paths, size // 10), paths) for kind, paths in large.items()}
        sets["debs' tarballs"] = tuple(tarballs_of(debs, work) for debs in sets["debs"])
        sets["mailbox"] = tuple(
            [write_mailbox(work / f"{n}.mbox", large["wheels"], size // n)] for n in (10, 1)
        )
        warm_up = [path for small, _ in sets.values() for path in small]
        run([sys.executable, "-m", "malsieve", "scan", "--rules", work / "list.hsb", *warm_up], work)
        costs = ("malsieve s (CPU s)", "MB of memory", "clamscan s (CPU s)", "MB of memory")
        header("Input", "MB", "MB unpacked", *costs, "Speed-up")
        for kind, (small, whole) in sets.items():
            compare(f"{kind}, 1x", small, work)
            compare(f"{kind}, 10x", whole, work)


if __name__ == "__main__":
    main()
