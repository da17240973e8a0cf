"""Train the shipped compiler models.

usage: python recipes/compilers.py PROGRAMS [OUT]

PROGRAMS has a folder of clean programs for each toolchain, named for it: docs/models/compilers.md lists
them. A folder that holds programs for several CPUs gives one model all the same.
"""

import sys
from pathlib import Path

import numpy as np

from malsieve.lab.data.loading import load
from malsieve.learn.hmm.training import Trainer
from malsieve.learn.method import Lesson
from malsieve.store import compilers

OPTIONS = {"words": "300000", "rounds": "15"}


def main(programs: Path, out: Path = compilers.FOLDER) -> None:
    data = load([programs], "opcodes")
    names, classes = np.unique(data.families, return_inverse=True)
    trainer = Trainer.of(data.table, Lesson(classes, "family", options=OPTIONS))
    sources = {name: trainer.members(number) for number, name in enumerate(names)}
    out.mkdir(parents=True, exist_ok=True)
    trainer.fit(sources).save(out)
    for name, rows in sources.items():
        print(f"{name}: {len(rows)} programs, {np.diff(trainer.rows.offsets)[rows].sum():,} instructions")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
