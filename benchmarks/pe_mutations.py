"""Whether our PE view equals pefile's on seeded mutations of small clean programs.

python -m benchmarks.pe_mutations CORPUS/pe --count 20000
"""

import argparse
import sys
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from random import Random

from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample
from tests.formats.pe.mutations import by_malsieve, by_pefile, mutants

MAX_SIZE = 45_000  # pefile's time grows with the file


def originals(folders):
    """The smallest program for each processor and set of directories."""
    paths = sorted((path.stat().st_size, path) for folder in folders for path in folder.iterdir())
    kinds = {}
    for data in (path.read_bytes() for size, path in paths if size < MAX_SIZE):
        if pe := read_pe(Sample(data)):
            kinds.setdefault((pe.machine, *filter(pe.directory, pe.directories)), data)
    return list(kinds.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    random = Random(options.seed)
    sources = [mutants(data, random) for data in originals(options.folders)]
    outcomes = Counter()
    for number, mutant in enumerate(islice(map(next, cycle(sources)), options.count)):
        ours = by_malsieve(mutant)
        try:
            outcome = "equal" if ours == by_pefile(mutant) else "different"
        except Exception as error:
            outcome = f"pefile raised {type(error).__name__}"
        outcomes[outcome] += 1
        if outcome == "different":
            print("Differs: mutant", number)
    print(f"{len(sources)} programs:", dict(outcomes))
    sys.exit("different" in outcomes)


if __name__ == "__main__":
    main()
