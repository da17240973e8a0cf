"""Scan damaged files of every supported type with the real Scanner, and count crashes and hangs.

usage: python benchmarks/mutated_files.py [FILE...] [--count 10000] [--seed 0] [--keep DIR]

The originals are the tests' specimens of each container type, and any
files that you name. Exits 1 if a parser crashed or ran out of time; --keep saves those inputs.
"""

import argparse
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from malsieve import Scanner
from malsieve.core.limits import Limits

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.formats.containers.build import PAYLOAD, WRAPPERS, MissingProgram
from tests.formats.containers.mutation import mutated

HANG_SECONDS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    originals = {path.name: path.read_bytes() for path in arguments.files}
    for name, wrap in WRAPPERS.items():
        with suppress(MissingProgram):
            originals[name] = wrap(PAYLOAD)
    random, names = Random(arguments.seed), sorted(originals)
    verdicts, types, failures = Counter(), set(), 0
    with (
        tempfile.TemporaryDirectory() as home,
        Scanner(home=home, jobs=1, limits=Limits(seconds=HANG_SECONDS)) as scanner,
    ):
        for number in range(arguments.count):
            name = names[number % len(names)]
            data = mutated(originals[name], random)
            report = scanner.scan(data, f"{number}-{name}")
            verdicts[report.verdict.value] += 1
            types |= {part.type for part in report.walk()}
            if failed := [gap for gap in report.gaps if gap.reason in ("crash", "timeout")]:
                failures += 1
                print(failed[0].reason, failed[0].detail, flush=True)
                if arguments.keep:
                    (arguments.keep / report.path).write_bytes(data)
    print(f"{arguments.count:,} files from {len(names)} originals, with {len(types)} types: {dict(verdicts)}")
    print(f"{failures} crashed or hung")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
