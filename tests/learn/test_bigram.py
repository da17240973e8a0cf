import math
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.loading import load
from malsieve.learn.method import Lesson
from malsieve.learn.methods.bigram import Bigram
from malsieve.learn.metrics import roc_auc
from malsieve.learn.table import Table
from malsieve.learn.text.characters import CODES, SYMBOLS, Characters
from malsieve.learn.text.pairs import count_pairs, score_pairs
from malsieve.learn.text.rules import broken_rules
from malsieve.learn.text.spelling import STEPS_PER_NAT
from malsieve.store.models import shipped_models


@pytest.fixture(scope="module")
def shipped():
    return shipped_models()["gibberish"].load()


def table(*texts):
    return Table(len(texts), text=texts)


def counts(*texts):
    return count_pairs(Characters.of(texts), np.ones(len(texts)))


def test_authenticity_is_the_geometric_mean_of_pair_counts():
    found = score_pairs(Characters.of(["aba", "AB", "a", ""]), counts("abab"), counts())
    assert found.authenticity == pytest.approx([math.sqrt(2), 1, np.nan, np.nan], nan_ok=True)


def test_the_articles_worked_example():
    text, clean = "Give a man ", np.zeros((CODES, CODES))
    published = (6, 364, 2339, 13606, 8751, 1947, 2665, 1149, 6214, 5043)
    clean[list(text[:-1].encode()), list(text[1:].encode())] = published
    assert score_pairs(Characters.of([text]), clean, clean).authenticity[0] == pytest.approx(
        1605.28, abs=0.01
    )


def test_pairs_do_not_span_texts():
    assert counts("ab", "", "ba").sum() == 2


def test_malice_by_hand():
    malice = score_pairs(Characters.of(["ab", "qq"]), counts("ab"), counts("ab", "ab", "ab")).malice
    assert malice == pytest.approx([math.log(4 / (CODES + 3)) - math.log(2 / (CODES + 1)), 0])


@given(st.text(string.ascii_lowercase + " ", min_size=2, max_size=40))
def test_the_worst_window_is_the_least_authentic_twelve_pairs(shipped, text):
    windows = [text[start : start + 13] for start in range(max(len(text) - 12, 1))]
    found = shipped.method.pair_scores(Characters.of([text, *windows]))
    assert found.worst_window[0] == pytest.approx(found.authenticity[1:].min())


def test_clean_spelling_is_a_distribution(shipped):
    chances = np.exp(shipped.method.surprises[: SYMBOLS - 1, : SYMBOLS - 1, : SYMBOLS - 1] / -STEPS_PER_NAT)
    assert chances[..., :-1].sum(axis=-1) == pytest.approx(1, abs=0.04)


def test_generic_rules():
    texts = [
        "Plain words, 12 of them",
        "",
        "a" * 20,
        "a" * 21,
        "caMel b4",
        "rhythms",
        "xkqjzv",
        "xkqjzV9" * 3,
    ]
    assert broken_rules(Characters.of(texts)).tolist() == [0, 0, 0, 1, 1, 0, 1, 3]


@pytest.mark.parametrize(
    "text",
    [
        *("Visit Reykjavik", "Give a man a fish", "www.wikipedia.org", "GetProcAddress", "192.168.1.1"),
        *("東京都庁", "Привет, мир", "xn--80ak6aa92e.com", "XN--FIQS8S", "Nguyễn Thị Phương", "\ud800x"),
    ],
)
def test_ordinary_text_is_clean(shipped, text):
    assert not shipped.flags(shipped.score(table(text)))[0]


@pytest.mark.parametrize("text", ["xkqjzvwpfht", "XKQJZVWP.COM", "sdf kjh wer xcv qwp", "12ab9f0c33de71"])
@pytest.mark.parametrize("padding", ["", " and then some perfectly ordinary words" * 20, " Привет"])
def test_clean_text_hides_no_gibberish(shipped, text, padding):
    assert shipped.flags(shipped.score(table(text + padding, padding + " " + text))).all()


def test_it_points_at_gibberish_inside_a_word(shipped):
    inside = table("myonlinexkqjzvwpfhtservices")
    assert shipped.flags(shipped.score(inside))[0]
    assert "kqjzvwpf" in shipped.explain(inside)[0].feature
    assert "services" not in shipped.explain(inside)[0].feature


@given(st.lists(st.text(max_size=12) | st.text("xn-a9.", max_size=12), max_size=5))
def test_a_text_scores_the_same_in_any_company(shipped, texts):
    alone = [shipped.score(table(text))[0, 0] for text in texts]
    assert shipped.score(table(*texts))[:, 0].tolist() == pytest.approx(alone, nan_ok=True)


def test_it_finds_generated_names_of_a_shape_that_it_never_saw(reference_data):
    data = load(reference_data / "text-domains.parquet")
    is_short = np.array([len(name) <= 11 for name in data.table.text])
    held = np.where(data.labels == 1, is_short, np.arange(data.size) % 5 == 0)
    seen, unseen = data.take(~held), data.take(held)
    method = Bigram.fit(seen.table, Lesson(seen.labels.astype(np.intp)))
    assert roc_auc(unseen.labels, np.nan_to_num(method.score(unseen.table)[:, 0])) > 0.96


def test_it_needs_text():
    with pytest.raises(MalsieveError, match="'text' column"):
        Bigram.fit(Table(2), Lesson(np.array([0, 1])))


def test_tables_of_the_wrong_shape_never_reach_a_kernel(shipped, tmp_path):
    shipped.method.save(tmp_path)
    (file,) = tmp_path.iterdir()
    save_file({**load_file(file), "surprises": np.zeros(3, np.uint8)}, file)
    with pytest.raises(ValueError, match="wrong shape"):
        Bigram.load(tmp_path)
