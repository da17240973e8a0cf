"""Loading and scoring the EMBER2024 PE model: our evaluator beside LightGBM's, in CPU time on one core.

python benchmarks/trees.py EMBER2024_PE.model VECTORS.parquet
"""

import argparse
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pyarrow.parquet

from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.ember2024 import releases_at

BATCH = 20_000


def least_time(work, repeats: int) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("vectors", type=Path, help="a table from `malsieve features --set ember`")
    arguments = parser.parse_args()
    vectors = np.array(pyarrow.parquet.read_table(arguments.vectors)["vector"].to_pylist(), np.float32)
    batch, row = vectors[np.arange(BATCH) % len(vectors)], vectors[:1]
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
            "Score one file": (lambda: ours.score(Table(1, row)), lambda: theirs.predict(row, num_threads=1)),
            f"Score {BATCH:,} files": (
                lambda: ours.score(Table(BATCH, batch)),
                lambda: theirs.predict(batch, num_threads=1),
            ),
            "Attribute one score (paths; LightGBM: TreeSHAP)": (
                lambda: ours.explain(Table(1, row)),
                lambda: theirs.predict(row, pred_contrib=True, num_threads=1),
            ),
        }
        print("| Job | malsieve | LightGBM | Ratio |\n| --- | --- | --- | --- |")
        for job, pair in jobs.items():
            own, peer = (least_time(work, 5) for work in pair)
            print(f"| {job} | {own * 1000:,.2f} ms | {peer * 1000:,.2f} ms | {peer / own:.1f}x |")
    print(f"\nThe largest difference in score, over {len(vectors):,} files, is {difference:.1e}.")


if __name__ == "__main__":
    main()
