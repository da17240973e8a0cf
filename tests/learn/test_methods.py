"""What every registered method must do."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.learn.method import Lesson
from malsieve.learn.methods import METHODS
from malsieve.learn.metrics import roc_auc
from malsieve.learn.table import Table
from malsieve.store import compilers

QUICK = {
    "trees": {"trees": "20"},
    "deepnet": {"passes": "10", "autoencoder": "1"},
    "flagnet": {"steps": "200"},
    "codenet": {"steps": "60", "unit": "byte"},
    **{name: {"states": "2", "n": "2", "rounds": "3"} for name in METHODS if name.startswith("hmm")},
}
CASES = [(name, target) for name in METHODS for target in sorted(METHODS[name].targets)]
OPCODES = np.array(["mov", "push", "call", "pop", "xor", "add", "cmp", "jz", "lea"])


def made_up(classes, seed):
    """Every kind of column tells the classes apart."""
    random = np.random.default_rng(seed)

    def row(kind):
        favoured = np.where(np.arange(9) // 3 == kind, 0.2, 0.4 / 6)
        ancestor = np.random.default_rng(kind).choice(OPCODES, 300, p=favoured)
        return Features(
            vector=(np.eye(3)[kind].repeat(4) * 200 + random.integers(50, size=12)).astype(np.float32),
            numbers={"size": 10.0 ** (kind + random.random() / 2), "flag": float(kind == 1)},
            tokens=[f"api:{kind}", f"api:{kind}-{random.integers(2)}", f"noise:{random.integers(5)}"],
            sequence=np.where(random.random(300) < 0.05, random.choice(OPCODES, 300), ancestor).tolist(),
            text="".join(random.choice(list("abcdefghi"), 20, p=favoured)),
        )

    return Table.of([row(kind) for kind in classes])


def classes_for(target, rows):
    return np.arange(rows) % (2 if target == "label" else 3)


def fit(name, target):
    classes = classes_for(target, 60)
    lesson = Lesson(classes, target, options=QUICK.get(name, {}), background=compilers.FOLDER, seed=7)
    return METHODS[name].fit(made_up(classes, 1), lesson)


fitted = cache(fit)


@cache
def unseen(target):
    return made_up(classes_for(target, 18), 2)


def saved(method, folder):
    folder.mkdir()
    method.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("name", "target"), CASES)
class TestEveryMethod:
    def test_learns(self, name, target):
        scores, truth = fitted(name, target).score(unseen(target)), classes_for(target, 18)
        assert scores.shape == (18, 1 if target == "label" else 3)
        assert ((scores >= 0) & (scores <= 1)).all()
        if target == "label":
            assert roc_auc(truth, scores[:, 0]) > 0.9
        else:
            assert (scores.argmax(axis=1) == truth).mean() > 0.9

    def test_a_row_scores_the_same_alone(self, name, target):
        method, table = fitted(name, target), unseen(target)
        assert method.score(table.take(np.array([5])))[0] == pytest.approx(method.score(table)[5], abs=1e-5)

    def test_the_same_seed_gives_the_same_files(self, name, target, tmp_path):
        assert saved(fit(name, target), tmp_path / "a") == saved(fitted(name, target), tmp_path / "b")

    def test_survives_saving_as_plain_data(self, name, target, tmp_path):
        files = saved(fitted(name, target), tmp_path / "a")
        loaded = METHODS[name].load(tmp_path / "a")
        assert all(file.endswith((".json", ".safetensors")) for file in files)
        assert np.array_equal(loaded.score(unseen(target)), fitted(name, target).score(unseen(target)))
        assert saved(loaded, tmp_path / "b") == files

    def test_explains_strongest_first(self, name, target):
        weights = [
            abs(each.weight) for each in fitted(name, target).explain(unseen(target).take(np.array([1])))
        ]
        assert weights[0] > 0
        assert weights == sorted(weights, reverse=True)

    def test_takes_missing_and_unknown_features(self, name, target):
        vector = unseen(target).vector[0]
        strange = Table.of([Features(vector, {"other": 1.0}, ["api:new"], ["vpxor"] * 200, "")])
        scores = fitted(name, target).score(strange)
        assert np.isnan(scores).all() or ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("name", ["trees", "linear", "bayes"])
class TestGeneralMethods:
    @pytest.mark.parametrize("kind", ["vector", "numbers", "tokens", "sequence", "text"])
    def test_learn_from_any_one_kind_of_column(self, name, kind):
        def only(table):
            return replace(Table(table.size), **{kind: getattr(table, kind)})

        classes = classes_for("label", 60)
        method = METHODS[name].fit(only(made_up(classes, 1)), Lesson(classes, options=QUICK.get(name, {})))
        assert roc_auc(classes[:18], method.score(only(unseen("label")))[:, 0]) > 0.9

    def test_use_only_the_selected_features(self, name):
        classes = classes_for("label", 60)
        method = METHODS[name].fit(made_up(classes, 1), Lesson(classes, features=["api:1"]))
        ((feature, weight),) = method.explain(unseen("label").take(np.array([1])))
        assert (feature, weight > 0) == ("api:1", True)

    def test_follow_the_weights(self, name):
        table = Table.of([Features(tokens=["a:b"])] * 40)
        classes = classes_for("label", 40)
        method = METHODS[name].fit(table, Lesson(classes, weights=np.where(classes, 9.0, 1.0)))
        assert method.score(table)[0, 0] > 0.75

    def test_take_extreme_numbers_and_empty_tables(self, name):
        values = np.tile([np.inf, -1e300, 1e300, np.nan], 10)
        table = Table(40, numbers={"x": values, "empty": np.full(40, np.nan)})
        method = METHODS[name].fit(table, Lesson((values > 0).astype(np.intp)))
        assert (method.score(table)[:3, 0] > 0.5).tolist() == [True, False, True]
        assert method.score(Table(0)).shape == (0, 1)


def test_linear_is_scikit_learns_machine_on_tokens():
    from sklearn.svm import LinearSVC

    random = np.random.default_rng(0)
    bits = random.random((300, 20)) < 0.3
    classes = (bits[:, :5].sum(axis=1) + random.normal(size=300) > 1.5).astype(np.intp)
    table = Table.of([Features(tokens=[f"t:{i:02}" for i in np.flatnonzero(row)]) for row in bits])
    scores = METHODS["linear"].fit(table, Lesson(classes, options={"C": "0.1"})).score(table)[:, 0]
    margins = LinearSVC(C=0.1, dual=True, random_state=0).fit(bits, classes).decision_function(bits)
    assert np.log(scores / (1 - scores)) / 2 == pytest.approx(margins, abs=0.01)


def test_bayes_matches_a_count_by_hand():
    table = Table.of([Features(tokens=tokens) for tokens in (["a:x"], ["a:x"], ["a:x"], [], [], [])])
    method = METHODS["bayes"].fit(table, Lesson(np.array([1, 1, 0, 1, 0, 0])))
    assert method.score(table)[[0, 3], 0] == pytest.approx([3 / 5, 2 / 5])


@pytest.mark.parametrize("value", ["many", "-3", "nan", "1.5"])
def test_a_bad_option_is_named(value):
    with pytest.raises(MalsieveError, match=f"leaves takes a number such as 64, not '{value}'"):
        METHODS["trees"].fit(unseen("label"), Lesson(classes_for("label", 18), options={"leaves": value}))


def test_trees_fit_small_data_on_one_thread(monkeypatch):
    import lightgbm

    asked, train = {}, lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda chosen, *a, **k: asked.update(chosen) or train(chosen, *a, **k)
    )
    fit("trees", "label")
    assert asked["num_threads"] == 1


def test_linear_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.svm", None)
    with pytest.raises(MalsieveError, match=r"needs the 'train' extra.*pip install"):
        fit("linear", "label")
