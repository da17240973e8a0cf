"""The five methods, on made-up families: each draws its rows from its own stock of phrases."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.evaluation.robustness import Perturber, robustness
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.hmm.rows import tidy_rows
from malsieve.learn.method import Lesson
from malsieve.learn.methods import METHODS
from malsieve.learn.methods.hmm_circle import reach
from malsieve.learn.methods.hmm_duel import Duel, margins
from malsieve.learn.methods.hmm_tiered import CLEARS_BELOW
from malsieve.learn.table import Ragged, Table
from malsieve.store import compilers

WORDS = np.array(["mov", "push", "pop", "call", "add", "sub", "xor", "cmp", "je", "lea", "test", "ret"])
QUICK = {"states": "2", "n": "3", "rounds": "3", "symbols": "1000"}
DETECTORS = ["hmm", "hmm-duel", "hmm-tiered", "hmm-ngram", "hmm-circle"]


def members(family, count, seed=0, phrases=40):
    stock = np.random.default_rng(family).choice(WORDS, (12, 10))
    random = np.random.default_rng([family, seed])
    return [random.choice(stock, phrases).ravel().tolist() for _ in range(count)]


def table(rows):
    return Table(len(rows), sequence=Ragged.of(rows))


def labelled(seed):
    return table(members(1, 12, seed) + members(2, 12, seed) + members(3, 12, seed)), np.repeat([1, 0, 0], 12)


def fit(name, **options):
    rows, classes = labelled(seed=0)
    return METHODS[name].fit(rows, Lesson(classes, options=QUICK | options))


@pytest.mark.parametrize("name", DETECTORS)
def test_finds_new_members_and_survives_saving(name, tmp_path):
    method, (rows, classes) = fit(name), labelled(seed=1)
    scores = method.score(rows)[:, 0]
    assert scores[classes == 1].min() > scores[classes == 0].max()
    assert np.mean(scores[classes == 1] > 0.5) >= 0.6
    method.save(tmp_path)
    assert METHODS[name].load(tmp_path).score(rows)[:, 0].tolist() == scores.tolist()
    reason = method.explain(rows)[0]
    assert reason.weight > 0
    assert reason.feature in " ".join(rows.sequence.row(0))
    assert np.isnan(method.score(table([["mov"] * 500, []]))).all()


@pytest.mark.parametrize("order", [-1000, 0, 10**9])
def test_a_crafted_order_is_refused_before_a_kernel_reads_past_the_row(order, tmp_path):
    fit("hmm").save(tmp_path)
    description = tmp_path / "hmms.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"order": order}))
    with pytest.raises(ValueError, match="n-grams have 1 to 8 words"):
        METHODS["hmm"].load(tmp_path)


@pytest.mark.parametrize("value", [np.nan, -1])
def test_damaged_weights_are_refused_and_do_not_pass_for_abstaining(value, tmp_path):
    fit("hmm").save(tmp_path)
    arrays = load_file(tmp_path / "hmms.safetensors")
    arrays["transitions"][0, 0, 0] = value
    save_file(arrays, tmp_path / "hmms.safetensors")
    with pytest.raises(ValueError, match="no probabilities"):
        METHODS["hmm"].load(tmp_path)


@pytest.mark.parametrize(("name", "of_malware"), [("hmm-duel", "family malware, kind"), ("hmm-ngram", "1.")])
def test_each_kind_of_member_gets_a_model(name, of_malware):
    rows = table(members(1, 6) + members(4, 6) + members(2, 6))
    ensemble = METHODS[name].fit(rows, Lesson(np.repeat([1, 1, 0], 6), options=QUICK)).ensemble
    best = ensemble.llpo(tidy_rows(table(members(1, 1, seed=1) + members(4, 1, seed=1)))).argmax(axis=1)
    assert best[0] != best[1]
    assert all(ensemble.names[model].startswith(of_malware) for model in best)


def test_the_genetic_optimizer_trains_a_working_model():
    rows, classes = labelled(seed=1)
    method = fit("hmm-duel", optimizer="genetic", generations="5", rounds="0")
    assert ((method.score(rows)[:, 0] > 0.5) == classes).all()


def test_a_window_sees_through_dilution():
    diluted = members(2, 1, 1, 1000)[0] + members(1, 1, 1, 150)[0]
    method = fit("hmm")
    whole_only = replace(method, cuts=np.array([method.cuts[0], np.inf]))
    alone = METHODS["hmm"].fit(table(members(1, 12)), Lesson(np.ones(12, int), options=QUICK))
    assert method.score(table([diluted])) > max(0.99, whole_only.score(table([diluted])))
    assert (alone.score(table(members(2, 5) + members(3, 5))) < 0.5).all()


def test_tiers_give_the_duels_verdicts_and_spare_most_files_the_duel():
    tiered = fit("hmm-tiered")
    for seed in 0, 1:
        rows, _ = labelled(seed)
        duel = Duel(tiered.ensemble, tiered.is_malware, tiered.lead)
        assert ((tiered.score(rows) > 0.5) == (duel.score(rows) > 0.5)).all()
    assert (tiered.glance(tidy_rows(table(members(2, 5) + members(3, 5)))) < CLEARS_BELOW).all()
    long = table(members(1, 3, seed=1, phrases=1000))
    assert tiered.score(long) == pytest.approx(duel.score(long), abs=0)


def test_swapping_the_sides_negates_the_margin():
    llpo, sides = np.array([[[-0.5, -3.0], [-1.5, -3.0]]]), np.array([True, False])
    assert (margins(llpo, sides), margins(llpo, ~sides)) == (2, -2)


def test_the_shipped_compilers_stand_in_for_clean_rows_of_machine_code_only():
    lesson = Lesson(np.ones(6, int), options=QUICK, background=compilers.FOLDER)
    duel = Duel.fit(table(members(1, 6)), lesson)
    assert "msvc-x86" in duel.ensemble.names
    assert (duel.score(table(members(1, 1, seed=1) + members(2, 1)))[:, 0] > 0.5).tolist() == [True, False]
    with pytest.raises(MalsieveError, match="needs clean rows"):
        Duel.fit(table([[f"Nt{word}" for word in row] for row in members(1, 6)]), lesson)


def test_circle_check_values():
    assert (reach(np.array([[3, 4], [4, 4]]), np.zeros(2), np.full(2, 5)) <= 1).tolist() == [True, False]


def test_families_are_named_and_a_stranger_is_unknown():
    rows, _ = labelled(seed=0)
    data = Dataset(rows, np.ones(36, np.int8), families=np.repeat(["a", "b", "c"], 12).astype(object))
    model = train(data, Plan("hmm-ngram", "family", QUICK))
    answers = model.families(model.score(table([members(family, 1, seed=2)[0] for family in (1, 2, 3, 4)])))
    assert answers == ["a", "b", "c", "unknown"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"states": "0"}, "from 1 to 64"), ({"optimizer": "adam"}, "baum-welch, genetic")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(MalsieveError, match=message):
        fit("hmm", **options)


def test_each_perturbation_changes_the_share_that_it_says():
    rows = Ragged.of([["add", "call"] * 2000, ["ret"]])
    row, perturber = rows.ids[:-1], Perturber(rows, rows.ids[-1:], np.random.default_rng(0))
    assert len(perturber.insertion(row, 0.3)) == 5200
    assert perturber.padding(row, 0.5).tolist() == [*row, *[2] * 2000]
    assert np.mean(perturber.transposition(row, 0.4) != row) == pytest.approx(0.4, abs=0.04)
    substituted = [perturber.vocabulary[word] for word in perturber.substitution(row, 0.5)]
    assert (substituted.count("call"), substituted.count("sub")) == (2000, pytest.approx(1000, abs=80))


def test_robustness_starts_at_the_plain_recall():
    (rows, classes), (unseen, _) = labelled(seed=0), labelled(seed=1)
    model = train(Dataset(rows, classes.astype(np.int8)), Plan("hmm-circle", options=QUICK))
    measured = {row.kind: row.figures for row in robustness(model, Dataset(unseen, classes.astype(np.int8)))}
    assert list(measured) == ["insertion", "substitution", "transposition", "padding"]
    assert (
        measured["insertion"][0] == model.flags(model.score(unseen))[:12].mean() > measured["insertion"][-1]
    )
