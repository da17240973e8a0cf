"""On made-up rows, whose truth is known."""

import json
import re
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.evaluation.evaluate import evaluate
from malsieve.lab.evaluation.page import write_evaluation_page
from malsieve.lab.evaluation.score_file import write_scores
from malsieve.lab.training.certificates import with_telling_certificates
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import SELECTED, train
from malsieve.learn.method import Lesson
from malsieve.learn.methods import METHODS
from malsieve.learn.table import Ragged, Table

QUICK = Plan(options={"trees": "20", "leaves": "8"})


def rows(size, seed=0, year=2020):
    """One in ten is malicious. `a` and `b` each tell a part of that, and `copy` repeats `a`."""
    random = np.random.default_rng(seed)
    labels = (np.arange(size) % 10 == 0).astype(np.int8)
    a, b = random.normal(2.5 * labels), random.normal(1.5 * labels)
    return Dataset(
        Table(size, numbers={"a": a, "copy": 2 * a, "b": b, "noise": random.random(size)}),
        labels,
        families=np.where(labels, "<b>zbot", "").astype(object),
        dates=np.datetime64(f"{year}-01-01") + np.arange(size) * 360 // size,
        sha256=np.array([f"{seed}-{row}" for row in range(size)], object),
    )


@pytest.fixture(scope="module")
def model():
    return train(rows(3000), replace(QUICK, fpr=0.02))


@pytest.mark.parametrize(
    ("method", "size"), [("trees", 3000), ("linear", 3000), ("bayes", 3000), ("linear", 20_000)]
)
def test_the_stated_rate_holds_on_unseen_rows(method, size):
    plan = Plan(method, options=QUICK.options if method == "trees" else {}, fpr=0.05)
    trained = train(rows(size), plan)
    figures = evaluate(trained, rows(10_000, seed=1, year=2021)).figures
    assert 0.02 < figures.fpr < 0.065
    assert figures.recall > 0.6
    assert trained.manifest.strict.clean == pytest.approx(2700 if size == 3000 else 1800, rel=0.05)


def test_the_same_seed_gives_the_same_files(tmp_path):
    for name, seed in (("one", 1), ("same", 1), ("other", 2)):
        train(replace(rows(400), dates=None), replace(QUICK, seed=seed)).save(tmp_path / name)
    one, same, other = (
        json.loads((tmp_path / name / "manifest.json").read_text()) for name in ("one", "same", "other")
    )
    assert one == same
    assert one["strict"] != other["strict"]


def test_near_duplicates_do_not_flatter_the_threshold():
    random, groups = np.random.default_rng(0), np.arange(600) // 10
    data = Dataset(Table(600, random.random((60, 5), np.float32)[groups]), (groups % 2).astype(np.int8))
    plan = Plan(options={"trees": "50", "min-leaf": "2"})
    assert train(data, plan).manifest.strict.recall > 0.9  # it has learnt them by heart
    assert train(replace(data, groups=groups), plan).manifest.strict.recall < 0.3


def test_trees_learn_the_same_from_rows_that_repeat():
    kinds = np.repeat([0, 1, 1, 2], [9000, 600, 300, 100])
    labels = np.repeat([0, 0, 1, 1], [9000, 600, 300, 100])
    table = Table(10_000, tokens=Ragged.of([f"api:{kind}"] for kind in kinds))
    scores = METHODS["trees"].fit(table, Lesson(labels)).score(table.take(np.array([0, 9000, 9999])))
    assert scores[:, 0] == pytest.approx([0, 1 / 3, 1], abs=0.01)


def test_small_data_says_what_it_supports(caplog):
    assert train(rows(50), QUICK).manifest.strict.rate == 1 / 45
    assert "that takes 1000, and these 45 support 2.22% at best" in caplog.text


def test_a_mislabelled_file_that_spoils_the_threshold_is_named(caplog):
    data = rows(300)
    for name in ("a", "copy", "b"):
        data.table.numbers[name][7] = 20
    train(data, Plan("linear"))
    assert re.search("finds only .* of held-out malware.* score highest: 0-7,", caplog.text)


def test_selection_leaves_a_model_that_needs_only_those_columns():
    selected = train(rows(2000), replace(QUICK, select=2))
    assert json.loads(selected.attachments[SELECTED]) == ["a", "b"]
    assert selected.manifest.columns.numbers == ("a", "b")


@pytest.mark.parametrize(
    ("data", "plan", "cause"),
    [
        (rows(50).take(np.arange(0, 50, 10)), QUICK, "no clean rows.*--method hmm"),
        (rows(50).take(np.arange(1, 9)), QUICK, "no malicious rows"),
        (rows(2), QUICK, "two files or groups of each class"),
        (rows(50), Plan(target="family"), "only <b>zbot"),
        (rows(50), Plan(options={"tres": "1"}), "no option 'tres'. It has trees"),
        (rows(50), Plan("forest"), "no method 'forest'"),
        (rows(50), Plan(fpr=1), "between 0 and 1"),
    ],
)
def test_what_cannot_be_trained_names_the_cause(data, plan, cause):
    with pytest.raises(MalsieveError, match=cause):
        train(data, plan)


def test_families_and_unknown():
    def members(*names):
        families = np.repeat(names, 30).astype(object)
        tokens = Ragged.of([f"api:{name.lower()}", f"api:{row % 7}"] for row, name in enumerate(families))
        return Dataset(Table(len(families), tokens=tokens), np.ones(len(families), np.int8), families)

    namer = train(members("a", "b", "c").take(np.arange(61)), Plan("bayes", "family"))
    figures = evaluate(namer, members("A", "b", "new")).figures
    assert namer.manifest.families == ("a", "b", "c")  # though no fold could both learn and test the last
    assert {each.family: each.answers for each in figures.families} == {
        "a": {"a": 30},
        "b": {"b": 30},
        "new": {"unknown": 30},
    }
    assert (figures.accuracy, figures.macro_f1) == pytest.approx((2 / 3, 2 / 3))


def test_a_new_family_is_unknown_however_sure_the_trees_are():
    random = np.random.default_rng(0)

    def members(**calls):
        families = np.repeat(list(calls), 40).astype(object)
        tokens = Ragged.of([f"api:{n}" for n in calls[name] if random.random() < 0.95] for name in families)
        return Dataset(Table(len(families), tokens=tokens), np.ones(len(families), np.int8), families)

    known = {"a": range(20), "b": range(20, 40)}
    namer, unseen = train(members(**known), replace(QUICK, target="family")), members(**known, new=range(10))
    assert namer.families(namer.score(unseen.table)).count("unknown") < 20
    answers = {each.family: each.answers for each in evaluate(namer, unseen).figures.families}
    assert answers["new"]["unknown"] >= 38
    assert min(answers["a"]["a"], answers["b"]["b"]) >= 38


def test_near_duplicates_do_not_make_a_new_variant_unknown():
    def variants(seed):
        random, groups = np.random.default_rng(seed), np.arange(200) // 10
        calls = [random.choice(20, 10, replace=False) + 20 * (group % 2) for group in range(20)]
        tokens = Ragged.of([f"api:{call}" for call in calls[group]] for group in groups)
        families = np.array(["a", "b"], object)[groups % 2]
        return Dataset(Table(200, tokens=tokens), np.ones(200, np.int8), families, groups=groups + 20 * seed)

    assert evaluate(train(variants(0), Plan("bayes", "family")), variants(1)).figures.accuracy >= 0.9


def test_a_few_selected_features_all_get_a_say():
    """Or one clean row that fools the first of them scores as high as any malware."""
    labels = np.arange(40, dtype=np.int8) % 2
    columns = np.tile(labels, (6, 1)).astype(float)
    columns[np.arange(6), 2 * np.arange(6)] = 1
    table = Table(40, numbers=dict(zip("abcdef", columns, strict=True)))
    assert train(Dataset(table, labels), Plan(select=6)).manifest.strict.recall == 1


def test_a_model_judges_only_the_types_that_it_learnt(caplog):
    types = np.array(["text", *["pe"] * 199], object)
    trained = train(replace(rows(200), types=types), QUICK)
    assert (trained.manifest.types, trained.manifest.data.rows) == (("pe",), 199)
    assert evaluate(trained, replace(rows(200, 1), types=types)).figures.n == 199
    assert "the model judges only type pe" in caplog.text


def test_tokens_that_a_scan_cannot_compute_are_not_learnt():
    labels = np.arange(100, dtype=np.int8) % 2
    table = Table(
        100, tokens=Ragged.of(["url:bad", "api:send"] if label else ["api:draw"] for label in labels)
    )
    trained = train(Dataset(table, labels, feature_set="android"), Plan("bayes"))
    assert {each.feature for each in trained.explain(table.take(np.array([1])))} == {"api:send"}


def test_rare_certificate_fields_are_not_learnt():
    labels = np.arange(100) % 2
    tokens = Ragged.of(
        [f"certificate:cn={row}", f"certificate:o={row % 2}", f"api:{row}"] for row in range(100)
    )
    assert with_telling_certificates(Table(100, tokens=tokens), labels).tokens.row(3) == [
        "certificate:o=1",
        "api:3",
    ]


def test_a_sound_test_has_periods_and_no_warning(model):
    figures = evaluate(model, rows(3000, seed=1, year=2021), since="2021-10").figures
    f1 = [each.f1 for each in figures.periods]
    assert [each.period for each in figures.periods] == ["2021-10", "2021-11", "2021-12"]
    assert figures.aut == pytest.approx((f1[0] + 2 * f1[1] + f1[2]) / 4)
    assert (figures.warnings, figures.threshold) == ([], model.manifest.strict.score)
    assert figures.families[0].recall == figures.recall


def test_warnings(model):
    def warnings(data):
        return [warning.split(":")[0] for warning in evaluate(model, data).figures.warnings]

    later = rows(3000, seed=1, year=2022)
    assert warnings(rows(1000, seed=1)) == ["Leakage in time"]
    assert warnings(rows(1000, year=2021)) == ["Leakage"]
    for shift in (-90, 90):
        assert warnings(replace(later, dates=later.dates + shift * later.labels)) == ["Mismatched periods"]
    assert warnings(later.take(np.arange(0, 3000, 5))) == ["Unrealistic malware share"]
    grouped = replace(rows(300), groups=np.arange(300) // 2, dates=None, sha256=None)
    (leak,) = evaluate(
        train(grouped.take(np.arange(101)), QUICK), grouped.take(np.arange(101, 300))
    ).figures.warnings
    assert leak == "Leakage: 1 of 199 test rows share their group with training rows."


def test_missing_columns(model):
    data = rows(500, seed=1, year=2021)

    def having(*names):
        return replace(
            data, table=Table(500, numbers={name: data.table.numbers[name.lower()] for name in names})
        )

    assert evaluate(model, having("B", "A", "Copy", "noise")).figures == evaluate(model, data).figures
    assert (
        "lacks 1 of the model's 4 columns: noise"
        in evaluate(model, having("a", "b", "copy")).figures.warnings[0]
    )
    with pytest.raises(MalsieveError, match="lacks 3 of"):
        evaluate(model, having("a"))


def test_scores_have_a_row_for_every_input_row(model, tmp_path):
    data = rows(500, seed=1, year=2021).take(np.array([499, 0, 499, 490, 300]))
    result = evaluate(model, data, since="2021-06")
    write_scores(tmp_path / "scores.parquet", model, data, result)
    written, expected = pq.read_table(tmp_path / "scores.parquet").to_pydict(), model.score(data.table)
    assert written["score"] == expected[:, 0].tolist()
    assert written["prediction"] == model.flags(expected).tolist()
    assert (written["counted"], result.figures.n, result.figures.repeated) == (
        [True, False, False, True, True],
        3,
        1,
    )


def test_the_page_stands_alone_and_keeps_names_as_text(model, tmp_path):
    write_evaluation_page(tmp_path / "page.html", "test", evaluate(model, rows(1000, seed=1, year=2021)))
    page = (tmp_path / "page.html").read_text()
    assert all(f"<figcaption>{title}" in page for title in ("ROC", "Scores", "Decay over time"))
    assert "&lt;b&gt;zbot" in page
    lines = re.findall(r'<polyline points="(.*?)"', page)
    assert len(set(lines)) == len(lines) >= 4
    assert not any(mark in page for mark in ("<script", "src=", "href=", "nan"))
