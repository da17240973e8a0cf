import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.core.features import Features
from malsieve.learn.likeness import kernel_machine
from malsieve.learn.likeness.index import LikenessIndex
from malsieve.learn.likeness.kernel_machine import KernelMachine
from malsieve.learn.likeness.queries import choose_queries
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.method import Lesson
from malsieve.learn.methods.kernel import Kernel
from malsieve.learn.odds import logit
from malsieve.learn.table import Table
from tests.drifting import apps


def traits_of(*rows):
    return Traits.of(Table.of([Features(tokens=list(row)) for row in rows]))


@given(st.lists(st.text("abcdefg", max_size=8), min_size=1, max_size=6))
def test_likeness_is_that_of_sets(rows):
    traits, sets = traits_of(*rows), [set(row) for row in rows]
    expected = np.array([[len(a & b) / len(a | b) if a | b else 1 for b in sets] for a in sets])
    prints = traits.fingerprints()
    assert LikenessIndex(traits).likeness(traits, 2) == pytest.approx(expected**2, abs=1e-6)
    assert ((prints[:, None] == prints) == (expected == 1)).all()


def test_numbers_are_alike_by_rough_size_and_sequences_by_pairs():
    sizes = Traits.of(Table(4, numbers={"size": np.array([1100, 1300, 9000, np.nan]), "n": np.ones(4)}))
    words = Traits.of(Table.of([Features(sequence=list(text)) for text in ("abc", "abc", "cba")]))
    assert LikenessIndex(sizes).likeness(sizes)[0] == pytest.approx([1, 1, 1 / 3, 1 / 2])
    assert LikenessIndex(words).likeness(words)[0] == pytest.approx([1, 1, 0])


def test_the_machine_solves_two_rows_as_by_hand():
    machine = KernelMachine()
    machine.learn(traits_of("ab", "cd"), np.array([0, 1]), np.array([0.0, 1.0]))
    assert machine.support()[1] == pytest.approx([-0.75, 0.25])
    assert machine.corrections(traits_of("ab", "a", "xy")) == pytest.approx([-0.75, -0.75 / 4, 0])


def test_a_full_machine_forgets_what_it_needs_least(monkeypatch):
    monkeypatch.setattr(kernel_machine, "CAPACITY", 80)
    machine, kinds = KernelMachine(), ["clean", "old"] * 10
    for seed in range(20):
        machine.learn(Traits.of(apps(kinds, seed)), np.arange(20) % 2, np.zeros(20))
    margins = machine.corrections(Traits.of(apps(kinds, 99)))
    assert len(machine.support()[1]) <= 80
    assert margins == pytest.approx([-0.75, 1.25] * 10, abs=0.35)


def test_wrong_labels_do_not_pile_up_in_a_full_machine(monkeypatch):
    monkeypatch.setattr(kernel_machine, "CAPACITY", 200)
    machine, kinds, truth = KernelMachine(), ["clean", "old"] * 10, np.arange(20) % 2
    random = np.random.default_rng(0)
    for seed in range(150):
        machine.learn(Traits.of(apps(kinds, seed)), truth ^ (random.random(20) < 0.1), np.zeros(20))
    flagged = machine.corrections(Traits.of(apps(kinds * 10, 999))) > 0
    assert (flagged == np.tile(truth, 10)).mean() > 0.97


def test_one_wrong_label_does_not_overturn_its_neighbours():
    machine = KernelMachine()
    machine.learn(traits_of("abcd", "abcd", "abcd"), np.array([0, 0, 1]), np.zeros(3))
    assert machine.corrections(traits_of("abcd"))[0] == pytest.approx(-0.75, abs=0.05)


def test_labels_of_one_class_leave_unrelated_rows_alone():
    kinds = [f"kind{number}" for number in range(60)]
    correction = Kernel.fit(apps(kinds), Lesson(np.zeros(60, np.intp), offsets=np.zeros(60)))
    assert logit(correction.score(apps(kinds))).max() < -5
    assert logit(correction.score(apps(["other"] * 20, 1))).min() > -1


def test_the_explanation_adds_up_to_the_score():
    method = Kernel.fit(apps(["clean", "old"] * 10), Lesson(np.arange(20) % 2))
    row = apps(["old"], 4)
    reasons = method.explain(row)
    assert sum(weight for _, weight in reasons) == pytest.approx(logit(method.score(row)).item(), abs=1e-4)
    assert reasons[0].feature.startswith("api:old")


def test_queries_favour_copies_and_skip_near_duplicates():
    letters = "abcdefghijklmnopqrst"
    traits = traits_of("xy", letters, letters, letters + "u", "12", "34")
    worth = np.array([0.5, 0.3, 0.3, 0.55, 0, 0.1])
    assert [(each.row, each.alike) for each in choose_queries(traits, worth, 9)] == [(1, 2), (0, 0), (5, 0)]
    assert [each.row for each in choose_queries(traits, worth, 1, traits_of(letters))] == [0]
