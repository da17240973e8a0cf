"""How many ordinary packages and documents leave something unread?

usage: python benchmarks/ordinary_files.py PATH...

Counts files with any gap, whatever their verdict, and lists the first gap of each.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tables import header, row

from malsieve import Scanner


def main() -> None:
    files, unread = Counter(), Counter()
    with tempfile.TemporaryDirectory() as home, Scanner(home=home) as scanner:
        for report in scanner.scan_all(sys.argv[1:]):
            kind = Path(report.path).suffix
            files[kind] += 1
            if report.gaps:
                unread[kind] += 1
                print(report.gaps[0].reason, report.gaps[0].detail, file=sys.stderr)
    header("Kind", "Files", "With a gap")
    for kind, count in files.most_common():
        row(kind, f"{count:,}", unread[kind])
    row("all", f"{files.total():,}", f"{unread.total()} ({unread.total() / files.total():.2%})")


if __name__ == "__main__":
    main()
