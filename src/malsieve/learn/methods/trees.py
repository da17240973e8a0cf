"""Gradient-boosted trees. LightGBM fits them; `learn.boosting` scores and explains them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.boosting.forest import Forest
from malsieve.learn.boosting.lightgbm_text import compile_forest
from malsieve.learn.encoder import Encoder
from malsieve.learn.matrix import Sparse
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import to_scores
from malsieve.learn.table import Indices, Table

_ROWS_WORTH_MERGING = 10_000
_VALUES_WORTH_THREADS = 5_000_000  # below, threads mostly wait for each other: for minutes, on a busy machine
_FILE = "trees.safetensors"


@dataclass(frozen=True)
class Trees(Method):
    encoder: Encoder  # only of the columns that some tree splits on
    forest: Forest

    options: ClassVar = {
        "trees": "boosting rounds (300; 100 for families)",
        "leaves": "most leaves in a tree (64)",
        "depth": "most levels in a tree (0: any number)",
        "rate": "learning rate (0.1)",
        "min-leaf": "fewest rows in a leaf (20; fewer for small data)",
        "l2": "penalty on leaf values (1)",
        "columns": "share of the columns that each tree sees (0.5; less for small data)",
        "rows": "share of the rows that each tree sees (1)",
    }

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        import lightgbm

        encoder = Encoder.fit(table, lesson.features)
        chosen = settings(lesson, encoder.width)
        matrix, rows, weights = encoder.encode(table), np.arange(table.size), lesson.weights
        if matrix.dense.size + len(matrix.sparse.values) < _VALUES_WORTH_THREADS:
            chosen["num_threads"] = 1
        if table.size >= _ROWS_WORTH_MERGING and not encoder.dense_width and lesson.offsets is None:
            rows, weights, leaf = _merged(matrix.sparse, lesson, chosen["min_data_in_leaf"])
            chosen |= {"min_data_in_leaf": leaf, "min_data_in_bin": 1}
        data = lightgbm.Dataset(
            matrix.for_fitting() if len(rows) == table.size else matrix.for_fitting()[rows],
            lesson.classes[rows],
            weight=weights,
            init_score=lesson.offsets,
        )
        del matrix

        def report(state: Any) -> None:
            lesson.progress("Growing trees", state.iteration + 1, state.end_iteration)

        try:
            booster = lightgbm.train(chosen, data, callbacks=[report], keep_training_booster=True)
        except (lightgbm.basic.LightGBMError, ValueError) as error:
            raise MalsieveError(f"LightGBM cannot train with these options: {error}") from error
        forest = compile_forest(booster.model_to_string())
        used = np.unique(forest.column[forest.splits])
        return cls(
            encoder.keeping({encoder.names[column] for column in used}),
            replace(forest, column=np.searchsorted(used, forest.column).astype(np.uint32)),
        )

    def score(self, table: Table) -> NDArray[np.float64]:
        return to_scores(self.forest.margins(self.encoder.encode(table)))

    def explain(self, table: Table) -> list[Contribution]:
        return self.encoder.contributions(self.forest.attributions(self.encoder.encode(table)))

    def encoding(self) -> Encoder:
        return self.encoder

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        self.forest.save(folder / _FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoder = Encoder.load(folder)
        return cls(encoder, Forest.load(folder / _FILE, encoder.width))


def _merged(sparse: Sparse, lesson: Lesson, leaf: int) -> tuple[Indices, NDArray[np.float64], int]:
    """Fewer rows with the same gradients, their weights, and the fewest rows in a leaf to match.

    Half of a table of tokens can repeat the other half. Identical rows of a class become a few that share
    their weight: enough to fill a leaf, if they could before.
    """
    keys = sparse.fingerprints() + lesson.classes.astype(np.uint64)
    _, firsts, kinds, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    share = len(counts) / len(keys)
    leaf = int(leaf * share)
    copies = np.clip(np.round(counts * share), 1, leaf + 1).astype(np.intp)
    weights = np.bincount(kinds, lesson.weights) / copies
    rows = np.sort(np.repeat(firsts, copies))
    return rows, weights[kinds[rows]], leaf


def settings(lesson: Lesson, width: int) -> dict[str, Any]:
    """LightGBM's parameters for a matrix of this width."""
    detects = lesson.target == "label"
    small_leaf = int(np.clip(len(lesson.classes) // 20, 1, 20))
    # Many columns separate a few rows equally well, and trees that see most of them all pick the same.
    columns = min(0.5 if width > 20 else 1.0, max(len(lesson.classes) / 2000, width**-0.5))
    return {
        "objective": "binary" if detects else "multiclass",
        "num_class": lesson.outputs,
        "num_iterations": lesson.number("trees", 300 if detects else 100),
        "num_leaves": lesson.number("leaves", 64),
        "max_depth": lesson.number("depth", 0),
        "learning_rate": lesson.number("rate", 0.1),
        "min_data_in_leaf": lesson.number("min-leaf", small_leaf),
        "min_data_in_bin": min(3, small_leaf),
        "lambda_l2": lesson.number("l2", 1.0),
        "feature_fraction": lesson.number("columns", columns),
        "bagging_fraction": lesson.number("rows", 1.0),
        "bagging_freq": 1,
        "seed": lesson.seed,
        "deterministic": True,
        "force_col_wise": True,  # sums in one order, whatever the number of threads
        "metric": "none",
        "verbosity": -1,
    }


METHOD = Trees
