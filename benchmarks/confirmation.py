"""How often pe-flagnet errs together with the other PE models, and so whether it may confirm them.

    python benchmarks/confirmation.py CLEAN...

Each CLEAN is a folder of clean PE files. The store must hold ember-pe (`malsieve models update`).
"""

import sys
from pathlib import Path

import numpy as np
from tables import header, row

from malsieve import Scanner
from malsieve.store.home import default_home
from malsieve.store.models import ModelStore

WITNESS = "pe-flagnet"
MODELS = ("ember-pe", "pe-starter", WITNESS)


def passing(folder: Path) -> dict[tuple[str, str], np.ndarray]:
    """For each model and threshold, which files pass it."""
    with Scanner(models=MODELS) as scanner:
        reports = [report for report in scanner.scan_all([folder]) if report.type == "pe"]
    passed = {}
    for model in MODELS:
        manifest = ModelStore(default_home()).find(model).manifest
        scores = np.array([next((e.score for e in r.evidence if e.layer == model), 0) for r in reports])
        for level in ("strict", "loose"):
            if threshold := getattr(manifest, level):
                passed[model, level] = scores > threshold.score
    return passed


def share(flagged: np.ndarray) -> str:
    return f"{flagged.sum()} ({flagged.mean():.2%})"


for clean in map(Path, sys.argv[1:]):
    passed = passing(clean)
    print(f"\n{clean}: {len(passed[WITNESS, 'loose'])} files\n")
    header("Clean files past", "Alone", f"And {WITNESS}, loose", f"And {WITNESS}, strict")
    for (model, level), flagged in passed.items():
        both = (share(flagged & passed[WITNESS, other]) for other in ("loose", "strict"))
        row(f"{model}, {level}", share(flagged), *both)
