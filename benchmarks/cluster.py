"""Two Dask workers beside two local processes, on a folder listed ten times.

python benchmarks/cluster.py PE_FOLDER EMBER2024_FOLDER
"""

import argparse
import logging
import tempfile
from pathlib import Path
from statistics import median

from distributed import LocalCluster
from tables import header
from timing import MALSIEVE, seconds, use_new_store, versus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("ember2024", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        use_new_store(Path(name), arguments.ember2024)
        scan = [MALSIEVE, "scan", "--json", "--jobs", 2, *[arguments.folder] * 10]
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
        local, clustered = [], []
        for _ in range(3):  # by turns, since the machine's own speed drifts by more than they differ
            local.append(seconds(scan, 1))
            with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
                clustered.append(seconds([*scan, "--dask", cluster.scheduler_address], 1))
        header("What", "malsieve", "Peer", "Speed-up")
        what = "`scan --dask ADDRESS`, two workers, the folder ten times"
        versus(what, median(clustered), "`--jobs 2`", median(local))


if __name__ == "__main__":
    main()
