"""EMBER features beside thrember on one core: speed, and whether the vectors and scores agree.

    python benchmarks/ember.py CORPUS/pe --peer VENV/bin/python --model EMBER2024_PE.model --record ONE.json

VENV holds thrember with pefile 2024.8.26 and signify 0.7.1. thrember gets a seeded subset of the files, and
the ratio is taken on that subset. Times are CPU seconds from bytes in memory to the score, after a warm-up.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from tables import header, row

RECORDS = 200


def time_files(judge, paths):
    judge(Path(paths[0]).read_bytes())
    seconds, results = 0.0, []
    for path in paths:
        data = Path(path).read_bytes()
        started = time.process_time()
        results.append(judge(data))
        seconds += time.process_time() - started
    vectors, scores = zip(*results, strict=True)
    return {"seconds": seconds, "vectors": np.array(vectors), "scores": np.array(scores)}


def time_records(read, record):
    """The best of several rounds, since each is short."""
    line = json.dumps(json.loads(Path(record).read_text())).encode()
    return min(timeit.repeat(lambda: read(line), timer=time.process_time, number=RECORDS, repeat=10))


def thrember_side(job, output):
    """Runs under the peer's Python."""
    import lightgbm
    from thrember.model import PEFeatureExtractor, vectorize

    extractor, booster = PEFeatureExtractor(), lightgbm.Booster(model_file=job["model"])

    def judge(data):
        vector = extractor.feature_vector(data)
        return vector, booster.predict([vector], num_threads=1)[0]

    vectors, labels = (Path(output).with_name(name) for name in ("X.dat", "y.dat"))
    vectors.write_bytes(bytes(4 * extractor.dim))
    labels.write_bytes(bytes(4))
    np.savez(
        output,
        **time_files(judge, job["paths"]),
        loader=time_records(lambda line: vectorize(0, line, vectors, labels, extractor, 1), job["record"]),
        bare=time_records(lambda line: extractor.process_raw_features(json.loads(line)), job["record"]),
    )


def run_thrember(python, job):
    # thrember files some warnings in the order of a set. Under this seed it files them as we do.
    environment = os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "thrember.npz")
        command = [python, __file__, "--as-peer", str(output)]
        subprocess.run(
            command, input=json.dumps(job), text=True, check=True, env=environment, stdout=sys.stderr
        )
        return dict(np.load(output))


def our_judge(model_file):
    import malsieve.formats.pe.pkcs7  # noqa: F401  or the first signed file would pay for the import
    from malsieve.engine.specimens import specimens
    from malsieve.features.sets.ember import extract
    from malsieve.formats.sample import Sample
    from malsieve.learn.table import Table
    from malsieve.store.ember2024 import releases_at

    ((release, path),) = releases_at(model_file)
    model = release.read(path)

    def judge(data):
        features = extract(Sample(data))
        return features.vector, model.score(Table.of([features]))[0, 0]

    for specimen in specimens():  # loads every kernel
        judge(specimen)
    return judge


def subset(paths, megabytes, seed):
    chosen, left = [], megabytes * 1e6
    for path in random.Random(seed).sample(paths, len(paths)):
        if path.stat().st_size <= left:
            chosen.append(path)
            left -= path.stat().st_size
    return chosen


def megabytes_of(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


def main():
    from malsieve.features.ember.jsonl import read_line

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", required=True, help="a Python that has thrember")
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--record", required=True, help="a file with one EMBER record")
    parser.add_argument("--megabytes", type=float, default=60, help="the size of thrember's subset")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    paths = sorted(path for path in options.folder.rglob("*") if path.is_file() and path.stat().st_size)
    chosen = subset(paths, options.megabytes, options.seed)
    judge = our_judge(options.model)
    rest = sorted(set(paths) - set(chosen))
    whole = time_files(judge, rest)["seconds"] if rest else 0
    ours = time_files(judge, chosen)
    whole += ours["seconds"]
    ours["loader"] = ours["bare"] = time_records(read_line, options.record)
    job = {"paths": list(map(str, chosen)), "model": str(options.model), "record": options.record}
    peer = run_thrember(options.peer, job)

    size = megabytes_of(chosen)
    header("What", "malsieve", "thrember", "Ratio")
    for what, work, unit, key in (
        (f"Features and score, {len(chosen)} files, {size:.0f} MB", size, "MB/s", "seconds"),
        ("JSON Lines, beside thrember's loader", RECORDS, "records/s", "loader"),
        ("JSON Lines, beside that loader without its file writes", RECORDS, "records/s", "bare"),
    ):
        rates = (f"{work / side[key]:,.1f} {unit}" for side in (ours, peer))
        row(what, *rates, f"{peer[key] / ours[key]:.1f}x")
    row(f"Features and score, all {len(paths)} files", f"{megabytes_of(paths) / whole:,.1f} MB/s", "", "")

    equal = np.isclose(ours["vectors"], peer["vectors"], rtol=1e-4, atol=0).all(axis=1)
    print(f"\nEqual vectors: {equal.sum()} of {len(equal)}.", end=" ")
    print(f"Largest score difference: {np.abs(ours['scores'] - peer['scores']).max():.1g}.")
    for place in np.flatnonzero(~equal):
        print("Differs:", chosen[place])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-peer"]:
        thrember_side(json.load(sys.stdin), sys.argv[2])
    else:
        main()
