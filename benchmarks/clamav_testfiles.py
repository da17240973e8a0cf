"""Given only the hash of clam.exe, in which of Debian's clamav-testfiles does each scanner find it?

usage: python benchmarks/clamav_testfiles.py [FOLDER]
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import header, row

from malsieve import Scanner


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/clamav-testfiles")
    program = (folder / "clam.exe").read_bytes()
    digest = hashlib.sha256(program).hexdigest()
    with tempfile.TemporaryDirectory() as home:
        hashes = Path(home) / "clam.hsb"
        hashes.write_text(f"{digest}:{len(program)}:Clam.Test\n")
        peer = subprocess.run(
            ["clamscan", "-i", "-d", hashes, folder], capture_output=True, text=True, check=False
        )
        with Scanner(rules=hashes, home=home) as scanner:
            reports = list(scanner.scan_all(sorted(folder.iterdir())))
    header("File", "Hash found", "Verdict", "Where, or what was said")
    found = 0
    for report in reports:
        places = [part.path.removeprefix(report.path) for part in report.walk() if part.sha256 == digest]
        notes = [
            item.detail.partition(":")[0] for item in report.evidence if item.name == "payload-not-unpacked"
        ]
        found += bool(places)
        remark = f"`{min(places, key=len)[-50:] or '(itself)'}`" if places else "; ".join(notes)
        row(Path(report.path).name, "yes" if places else "no", report.verdict, remark)
    print(f"\nmalsieve finds {found} of {len(reports)}; clamscan finds {peer.stdout.count(' FOUND')}.")


if __name__ == "__main__":
    main()
