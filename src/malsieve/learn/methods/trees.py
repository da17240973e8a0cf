"""Gradient-boosted trees. LightGBM fits them; `learn.forest` scores and explains them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.encoder import Encoder
from malsieve.learn.forest import Forest
from malsieve.learn.lightgbm_text import compile_forest
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import to_scores
from malsieve.learn.table import Table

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
        "columns": "share of the columns that each tree sees (0.5)",
        "rows": "share of the rows that each tree sees (1)",
    }

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        import lightgbm

        encoder = Encoder.fit(table, lesson.features)
        chosen = settings(lesson, encoder.width)
        data = lightgbm.Dataset(
            encoder.encode(table).for_fitting(),
            lesson.classes,
            weight=lesson.weights,
            init_score=lesson.offsets,
        )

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


def settings(lesson: Lesson, width: int) -> dict[str, Any]:
    """LightGBM's parameters for a matrix of this width."""
    detects = lesson.target == "label"
    small_leaf = int(np.clip(len(lesson.classes) // 20, 1, 20))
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
        "feature_fraction": lesson.number("columns", 0.5 if width > 20 else 1.0),
        "bagging_fraction": lesson.number("rows", 1.0),
        "bagging_freq": 1,
        "seed": lesson.seed,
        "deterministic": True,
        "force_col_wise": True,  # sums in one order, whatever the number of threads
        "metric": "none",
        "verbosity": -1,
    }


METHOD = Trees
