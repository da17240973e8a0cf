import numpy as np

from malsieve.learn.selection import select_features
from malsieve.learn.table import Ragged, Table


def test_a_weak_complement_beats_a_strong_copy():
    random = np.random.default_rng(0)
    size, rare = random.lognormal(8, 2, 3000), random.random(3000) < 0.05
    classes = ((size > np.median(size)) | rare).astype(np.intp)
    numbers = {"size": size, "kilobytes": size / 1024, "near": size * random.normal(1, 0.3, 3000)}
    numbers |= {"noise": random.random(3000), "constant": np.ones(3000), "empty": np.full(3000, np.nan)}
    tokens = Ragged.of(["api:rare", "api:all"] if flag else ["api:all"] for flag in rare)
    table = Table(3000, numbers=numbers, tokens=tokens)

    first, second = select_features(table, classes, 2)

    assert (first in ("size", "kilobytes"), second) == (True, "api:rare")
    assert set(select_features(table, classes, 99)) == {first, second, "near", "noise"}


def test_each_family_gets_its_mark():
    classes = np.arange(200) % 5
    vector = np.random.default_rng(0).random((200, 30), np.float32)
    vector[np.arange(200), 10 + classes] += 5
    chosen = select_features(Table(200, vector), classes, 4)
    assert len(set(chosen) & {f"vector[{place}]" for place in range(10, 15)}) == 4
