"""What YARA rule sets make of clean software, members included.

python benchmarks/rule_sets.py RULES... --clean FOLDER...
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tables import header, row

from malsieve import Level, Scanner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rules", type=Path, nargs="+")
    parser.add_argument("--clean", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    header("Rule set", "Signatures", "Files", "With a threat's name", "With a hint", "`malicious`", "Rules")
    for rules in arguments.rules:
        files, named, hinted, malicious, names = 0, 0, 0, 0, Counter[str]()
        with tempfile.TemporaryDirectory() as home, Scanner(rules=rules, home=home) as scanner:
            for report in scanner.scan_all(arguments.clean):
                found = [e for part in report.walk() for e in part.evidence if e.layer == "yara"]
                files += 1
                named += any(evidence.level is Level.MATCH for evidence in found)
                hinted += any(evidence.level is Level.HINT for evidence in found)
                malicious += report.verdict == "malicious"
                names.update({f"{evidence.name} ({evidence.level})" for evidence in found})
            row(rules, scanner.signatures - 1, files, named, hinted, malicious, dict(names))


if __name__ == "__main__":
    main()
