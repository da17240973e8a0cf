"""Count how many clean files raise each flag, and write the tables of docs/flags.md.

    python recipes/flags.py CLEAN...     count again, in these folders, then write the tables
    python recipes/flags.py              only write the tables

A type of file that the folders lack keeps its counts. Office files count through their macro projects.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from malsieve.core.limits import Limits
from malsieve.features.flags import file_name
from malsieve.features.flags.catalogue import CLEAN_COUNTS, FLAGS, clean_count, raised
from malsieve.features.flags.flag import Flag
from malsieve.formats.containers import unpack
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.vba import macros

PAGE = Path(__file__).parent.parent / "docs" / "flags.md"
MARK = "<!-- recipes/flags.py writes everything below. -->\n"
TITLES = {"pe": "PE", "elf": "ELF", "pdf": "PDF", "ole": "Office macros"}


def samples_in(folders: Iterable[Path]) -> Iterator[Sample]:
    for path in (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()):
        yield (sample := Sample(path.read_bytes()))
        if sample.type == "zip":
            members = (item for item in unpack(sample, Unpacking(Limits())) if isinstance(item, Member))
            yield from (Sample(b"".join(member.chunks)) for member in members)


def count(folders: Iterable[Path]) -> None:
    files, hits = defaultdict(set), defaultdict(Counter)
    for sample in samples_in(folders):
        is_wanted = macros(sample) if sample.type == "ole" else sample.type in FLAGS
        if is_wanted and sample.sha256 not in files[sample.type]:
            files[sample.type].add(sample.sha256)
            hits[sample.type].update(raised(sample).keys())
    counts = json.loads(CLEAN_COUNTS.read_bytes()) | {
        kind: {"files": len(files[kind]), "raised": {flag.name: hits[kind][flag] for flag in FLAGS[kind]}}
        for kind in files
    }
    CLEAN_COUNTS.write_text(json.dumps(counts, indent=1) + "\n")


def tables() -> str:
    lines = []
    for kind, flags in FLAGS.items():
        files = clean_count(kind, flags[0])[1]
        lines += ["", f"## {TITLES[kind]}", "", f"{len(flags)} flags, counted in {files:,} clean files.", ""]
        lines += ["| Flag | Meaning | Read from | ATT&CK | Clean files |", "| --- " * 5 + "|"]
        lines += [f"{_cells(flag)} {_share(*clean_count(kind, flag))} |" for flag in flags]
    lines += ["", "## File names", "", "| Flag | Meaning | Read from | ATT&CK |", "| --- " * 4 + "|"]
    return "\n".join([*lines, *map(_cells, file_name.FLAGS), ""])


def _cells(flag: Flag) -> str:
    return f"| `{flag.name}`{' **alert**' * flag.alert} | {flag.meaning} | {flag.where} | {flag.attack} |"


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})" if part else "0"


if __name__ == "__main__":
    if sys.argv[1:]:
        count(map(Path, sys.argv[1:]))
    PAGE.write_text(PAGE.read_text("utf-8").partition(MARK)[0] + MARK + tables(), "utf-8")
