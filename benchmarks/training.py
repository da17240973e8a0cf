"""Time and memory of `train` and `evaluate`, beside bare LightGBM with as many trees and leaves.

    python benchmarks/training.py android-apigraph.parquet            # train to 2016, test on 2017
    python benchmarks/training.py android-apigraph.parquet --scale    # the same rows once and ten times

Each side is whole processes, from reading the file to the test figures. The bare side builds its sparse
matrix straight from Arrow and fits once on every training row. Needs a POSIX system.
"""

import argparse
import json
import sys
import tempfile
from datetime import date
from pathlib import Path

from tables import header, row
from timing import Cost, cost_of

SPLIT = date(2017, 1, 1)
NOT_IN_APPS = ("used-permission:", "restricted-api:", "url:")  # `train` leaves these out


def run(*arguments):
    return cost_of([sys.executable, *arguments])


def ours(data, trees):
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        train = run(
            "-m",
            "malsieve",
            "train",
            data,
            "--until",
            SPLIT.year - 1,
            "--option",
            f"trees={trees}",
            "-o",
            model,
        )
        test = run("-m", "malsieve", "evaluate", model, data, "--since", SPLIT, "--json")
    memory = max(train.megabytes, test.megabytes)
    return Cost(train.seconds + test.seconds, train.cpu_seconds + test.cpu_seconds, memory, test.output)


def bare(data, trees):
    import lightgbm
    import numpy as np
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
    from scipy.sparse import csr_matrix

    from malsieve.learn.method import Lesson
    from malsieve.learn.methods.trees import settings
    from malsieve.learn.metrics import recall_at

    table = pq.read_table(data, read_dictionary=["tokens.list.element"])
    tokens = table["tokens"].combine_chunks()
    matrix = csr_matrix((np.ones(len(tokens.values), np.float32), tokens.values.indices, tokens.offsets))
    matrix = matrix[:, [not word.startswith(NOT_IN_APPS) for word in tokens.values.dictionary.to_pylist()]]
    labels, old = table["label"].to_numpy(), pc.less(table["date"], SPLIT).to_numpy()
    chosen = settings(Lesson(labels[old], options={"trees": str(trees)}), matrix.shape[1])
    booster = lightgbm.train(chosen, lightgbm.Dataset(matrix[old], labels[old]))
    print(json.dumps({"recall_at_1pct": recall_at(labels[~old], booster.predict(matrix[~old]), 0.01)}))


def tenfold(data, path):
    """Each copy's rows get a token of their own, since rows that repeat others cost almost nothing."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.read_table(data, read_dictionary=["tokens.list.element"])
    tokens = table["tokens"].combine_chunks()
    offsets, words = tokens.offsets.to_numpy(), tokens.values.dictionary.to_pylist()
    ids = np.insert(tokens.values.indices.to_numpy(), offsets[:-1], len(words))
    with pq.ParquetWriter(path, table.schema, store_schema=False) as writer:
        for copy in range(10):
            items = pa.DictionaryArray.from_arrays(ids, [*words, f"api:copy{copy}"])
            marked = pa.ListArray.from_arrays(offsets + np.arange(len(offsets), dtype=np.int32), items)
            writer.write_table(
                table.drop_columns("tokens").append_column("tokens", marked).cast(table.schema)
            )


def report(costs):
    header("", "Seconds", "CPU seconds", "Peak MB", "Recall at 1%")
    for name, cost in costs.items():
        recall = json.loads(cost.output)["recall_at_1pct"]
        row(name, f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.megabytes:.0f}", f"{recall:.3f}")
    first, second = costs.values()
    row("Ratio", *(f"{b / a:.2f}" for a, b in zip(first[:3], second[:3], strict=True)), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--trees", type=int, help="300, or 20 with --scale")
    parser.add_argument("--step", choices=["bare", "tenfold"], help=argparse.SUPPRESS)
    parser.add_argument("--out", help=argparse.SUPPRESS)
    given = parser.parse_args()
    trees = given.trees or (20 if given.scale else 300)
    if given.step == "bare":
        bare(given.data, trees)
    elif given.step == "tenfold":
        tenfold(given.data, given.out)
    elif given.scale:
        with tempfile.TemporaryDirectory() as folder:
            larger = Path(folder, "tenfold.parquet")
            run(__file__, given.data, "--step", "tenfold", "--out", larger)
            report({"The table": ours(given.data, trees), "Ten times the rows": ours(larger, trees)})
    else:
        peer = run(__file__, given.data, "--step", "bare", "--trees", trees)
        own = ours(given.data, trees)
        report({"Bare LightGBM": peer, "malsieve train and evaluate": own})
        figures = json.loads(own.output)
        print(
            "",
            *(f"{key} {figures[key]:.4f}" for key in ("auc", "recall_at_01pct", "recall", "fpr", "aut")),
            sep="\n",
        )


if __name__ == "__main__":
    main()
