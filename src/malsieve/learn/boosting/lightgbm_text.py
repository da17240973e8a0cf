"""Compiles LightGBM's text format to a Forest."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.boosting.forest import CATEGORY, DTYPES, LEAF, NUMBER, ZERO_IS_MISSING, Forest

# The bits of `decision_type`
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_ZERO, _MISSING_IS_NAN = 1, 2, 4, 8


def compile_forest(text: str) -> Forest:
    header, *trees = (
        dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        for block in text.partition("end of trees")[0].split("\nTree=")
    )
    parts: dict[str, list[Any]] = defaultdict(list, category_starts=[[0]])
    nodes = sets = words = 0
    for tree in trees:
        arrays = _compile_tree(tree)
        arrays["children"] += nodes
        arrays["threshold"][arrays["kind"] == CATEGORY] += sets
        arrays["category_starts"] += words
        for name, array in (arrays | {"roots": [nodes]}).items():
            parts[name].append(array)
        nodes += len(arrays["kind"])
        sets += len(arrays["category_starts"])
        words += len(arrays["category_bits"])
    whole = {name: np.concatenate(parts[name]).astype(dtype) for name, dtype in DTYPES.items()}
    whole["roots"] = whole["roots"].reshape(-1, int(header["num_tree_per_iteration"]))
    return Forest(**whole)


def _compile_tree(tree: dict[str, str]) -> dict[str, Any]:
    """Splits keep their numbers, and the leaves follow them."""

    def read(key: str, dtype: type = np.int64) -> NDArray[Any]:
        return np.array(tree.get(key, "").split(), dtype)

    decision, threshold, leaves = read("decision_type"), read("threshold", float), read("leaf_value", float)
    children = np.stack([read("left_child"), read("right_child")], axis=1)
    children = np.where(children < 0, len(decision) + ~children, children)
    kind = np.select(
        [decision & _CATEGORICAL > 0, decision & _MISSING_IS_ZERO > 0], [CATEGORY, ZERO_IS_MISSING], NUMBER
    )
    # A split that met no missing value in training reads one as 0.
    has_default = decision & (_MISSING_IS_ZERO | _MISSING_IS_NAN) > 0
    missing_side = np.where(has_default, decision & _DEFAULT_LEFT == 0, threshold < 0)
    blank = np.full(len(leaves), LEAF)
    return {
        "kind": np.concatenate([kind, blank]),
        "column": np.concatenate([read("split_feature"), blank]),
        "threshold": np.concatenate([threshold, blank]),
        "missing_side": np.concatenate([missing_side, blank]),
        "children": np.concatenate([children, np.stack([blank, blank], axis=1)]),
        "value": _expected_values(children.tolist(), leaves.tolist(), read("leaf_count").tolist()),
        "category_starts": read("cat_boundaries")[1:],
        "category_bits": read("cat_threshold"),
    }


def _expected_values(children: list[list[int]], leaves: list[float], leaf_counts: list[int]) -> list[float]:
    values = [0.0] * len(children) + leaves
    counts = [0] * len(children) + [max(count, 1) for count in leaf_counts]
    for node, (left, right) in reversed(list(enumerate(children))):
        counts[node] = counts[left] + counts[right]
        values[node] = (values[left] * counts[left] + values[right] * counts[right]) / counts[node]
    return values
