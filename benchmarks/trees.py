"""Loading and scoring the EMBER2024 PE model: our evaluator beside LightGBM's, in CPU time on one core.

python benchmarks/trees.py EMBER2024_PE.model VECTORS.parquet
"""

import argparse
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow.parquet
from tables import header, row
from timing import cpu_seconds

from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.ember2024 import releases_at

BATCH = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("vectors", type=Path, help="a table from `malsieve features --set ember`")
    arguments = parser.parse_args()
    vectors = np.array(pyarrow.parquet.read_table(arguments.vectors)["vector"].to_pylist(), np.float32)
    batch, one = vectors[np.arange(BATCH) % len(vectors)], vectors[:1]
    ((release, file),) = releases_at(arguments.model)
    ours, theirs = release.read(file), lightgbm.Booster(model_file=file)
    difference = np.abs(ours.score(Table(len(vectors), vectors))[:, 0] - theirs.predict(vectors)).max()

    with tempfile.TemporaryDirectory() as folder:
        ours.save(Path(folder))
        jobs = {
            "Load (ours checks its checksums)": (
                lambda: Model.load(Path(folder)),
                lambda: lightgbm.Booster(model_file=file),
            ),
            "Score one file": (lambda: ours.score(Table(1, one)), lambda: theirs.predict(one, num_threads=1)),
            f"Score {BATCH:,} files": (
                lambda: ours.score(Table(BATCH, batch)),
                lambda: theirs.predict(batch, num_threads=1),
            ),
            "Attribute one score (paths; LightGBM: TreeSHAP)": (
                lambda: ours.explain(Table(1, one)),
                lambda: theirs.predict(one, pred_contrib=True, num_threads=1),
            ),
        }
        header("Job", "malsieve", "LightGBM", "Ratio")
        for job, pair in jobs.items():
            own, peer = (min(cpu_seconds(work)) for work in pair)
            row(job, f"{own * 1000:,.2f} ms", f"{peer * 1000:,.2f} ms", f"{peer / own:.1f}x")
    print(f"\nThe largest difference in score, over {len(vectors):,} files, is {difference:.1e}.")


if __name__ == "__main__":
    main()
