import subprocess
import sys
from itertools import islice

import jax
import numpy as np
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.learn.method import Lesson
from malsieve.learn.methods.codenet import CodeNet
from malsieve.learn.methods.deepnet import DeepNet
from malsieve.learn.methods.flagnet import FlagNet
from malsieve.learn.metrics import roc_auc
from malsieve.learn.nets import forward, normalise
from malsieve.learn.nets.batches import Batch, batches
from malsieve.learn.nets.inputs import MOST_SPARSE, Inputs, dense_rows
from malsieve.learn.nets.training import OPTIMISERS, Objective
from malsieve.learn.table import Ragged, Table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def parameters(weights):
    return sum(weight.size for weight in weights.values())


def test_the_networks_have_their_published_sizes(rng):
    assert parameters(forward.glorot(forward.three_layer_shapes(35, forward.pyramid(35, 1), 1), rng)) == 223
    assert parameters(forward.glorot(forward.deep_shapes(571, 664, 2), rng)) == 580_098


def test_the_first_adadelta_step():
    adadelta = OPTIMISERS["adadelta"]
    step, _ = adadelta.update(np.float32(1), adadelta.init(np.float32(0)), np.float32(0))
    assert step == pytest.approx(-0.00447209, rel=1e-5)


def test_jax_gradients_match_central_differences_of_the_numpy_pass(rng):
    weights = forward.glorot(forward.three_layer_shapes(4, 3, 1), rng)
    batch = Batch(rng.random((5, 4), np.float32), np.float32(rng.random((5, 1)) < 0.5))
    gradients = jax.jit(jax.grad(Objective(forward.three_layer, exclusive=False)))(weights, batch)

    def loss(name, shift):
        logits = forward.three_layer(np, weights | {name: weights[name] + shift}, np.float64(batch.inputs))
        return np.mean(np.logaddexp(0, logits) - batch.targets * logits)

    for name, weight in weights.items():
        shifts = np.eye(weight.size).reshape(-1, *weight.shape) * 1e-3
        slopes = [(loss(name, shift) - loss(name, -shift)) / 2e-3 for shift in shifts]
        assert np.ravel(gradients[name]) == pytest.approx(slopes, abs=1e-6)


def test_each_shape_of_column_gets_its_technique(rng):
    bell, tail = rng.normal(50, 5, 5000), rng.lognormal(0, 2, 5000)
    peaks = np.where(rng.random(5000) < 0.5, 0, 100) + rng.normal(0, 3, 5000)
    assert normalise.by_shape(bell).knots == pytest.approx([35, 65], abs=0.5)
    assert normalise.by_shape(peaks).knots == pytest.approx(np.percentile(peaks, [1, 99]))
    ranks = np.interp(np.quantile(tail, [0.25, 0.5, 0.9]), *normalise.by_shape(tail))
    assert ranks == pytest.approx([-0.5, 0, 0.8], abs=0.01)


def test_ties_take_their_middle_rank():
    knots, levels = normalise.quantile(np.array([0.0] * 8 + [5, 1000]))
    assert dict(zip(knots, levels, strict=True)) == pytest.approx({0: -0.2, 5: 0.7, 1000: 0.9})


def test_absurd_and_missing_values_stay_in_range():
    normaliser = normalise.Normaliser.fit(np.float32([[1, 0, 7], [2, 1, 7], [3, 1, 7]]), "cutting")
    scaled = normaliser(np.float32([[np.inf, 9e30, 8], [-np.inf, -4, 0], [np.nan, np.nan, np.nan]]))
    assert scaled.tolist() == [[1, 1, 0], [-1, 0, 0], [0, 1, 0]]


def test_inputs_put_continuous_columns_first_and_drop_constants():
    numbers = {"a-flag": np.array([0.0, 1, 1]), "constant": np.ones(3), "size": np.array([10.0, 20, 30])}
    table = Table(3, numbers=numbers, tokens=Ragged.of([["x"], [], ["x", "y"]]))
    inputs = Inputs.fit(table, None, "cutting")
    assert dense_rows(inputs.read(table), np.array([2, 0])).tolist() == [[1, 1, 1, 1], [-1, 0, 1, 0]]
    assert inputs.contributions(np.array([4.0, 3, 2, 1])) == [("size", 4), ("a-flag", 3), ("x", 2), ("y", 1)]


def test_an_open_vocabulary_is_cut_to_its_commonest_tokens():
    table = Table(5000, tokens=Ragged.of([f"once:{row}", "z:often"][: 1 + row % 2] for row in range(5000)))
    inputs = Inputs.fit(table, None)
    assert inputs.width == MOST_SPARSE
    assert "z:often" in inputs.encoder.tokens


def test_rows_are_visited_in_proportion_to_their_weights(rng):
    table = Table(4, numbers={"row": np.arange(4.0)})
    lesson = Lesson(np.array([0, 0, 1, 1]), weights=np.array([1.0, 0, 2, 5]))
    stream = batches(Inputs.fit(table, None, "none").read(table), lesson, 1, 8, rng)
    for batch in islice(stream, 3):
        assert sorted(batch.inputs[:, 0]) == [0, 2, 2, 3, 3, 3, 3, 3]
        assert (batch.targets == (batch.inputs >= 2)).all()


def test_flagnet_learns_xor_which_no_weighted_sum_can():
    table = Table(4, numbers={"a": np.array([0.0, 0, 1, 1]), "b": np.array([0.0, 1, 0, 1])})
    network = FlagNet.fit(table, Lesson(np.array([0, 1, 1, 0]), options={"hidden": "4", "steps": "1500"}))
    assert network.score(table)[:, 0].round().tolist() == [0, 1, 1, 0]


def test_bits_come_most_significant_first():
    assert forward.bits(np, np.float32([[0xA5, 1]])).tolist() == [[1, 0, 1, 0, 0, 1, 0, 1, *[0] * 7, 1]]


def test_codenet_finds_each_familys_marker_in_random_bytes(rng):
    vector, families = rng.integers(256, size=(600, 32)).astype(np.float32), np.arange(600) % 3
    vector[families == 1, 4:8], vector[families == 2, 20:24] = list(b"MARK"), list(b"sign")
    lesson = Lesson(families[:450], "family", options={"steps": "600"})
    network = CodeNet.fit(Table(450, vector[:450]), lesson)
    assert network.weights["hidden.weight"].shape == (3, 256, 16)
    assert (network.score(Table(150, vector[450:])).argmax(axis=1) == families[450:]).mean() > 0.9
    assert network.explain(Table(1, vector[452:453]))[0].feature in {f"vector[{at}]" for at in range(20, 24)}


def test_codenet_refuses_what_is_not_bytes():
    with pytest.raises(MalsieveError, match="vector of bytes"):
        CodeNet.fit(Table(2, np.float32([[1], [300]])), Lesson(np.array([0, 1])))


def test_deepnet_needs_both_branches_and_then_only_numpy(rng, tmp_path):
    size, sms = rng.lognormal(10, 3, 600), rng.random(600) < 0.5
    labels = (sms & (size < np.median(size))).astype(np.intp)
    tokens = Ragged.of([f"noise:{rng.integers(9)}", *["permission:sms"] * sends] for sends in sms.tolist())
    table = Table(600, numbers={"size": size}, tokens=tokens)
    network = DeepNet.fit(table.take(np.arange(400)), Lesson(labels[:400], options={"passes": "8"}))
    scores = network.score(table)[:, 0]
    assert roc_auc(labels[400:], scores[400:]) > 0.98
    worst = table.take(scores.argmax(keepdims=True))
    assert {reason.feature for reason in network.explain(worst)[:2]} == {"size", "permission:sms"}
    assert network.score(worst)[0, 0] == scores.max()

    network.save(tmp_path)
    script = f"""
import pathlib, sys
sys.modules["jax"] = sys.modules["scipy"] = None
from malsieve.core.features import Features
from malsieve.learn.methods.deepnet import DeepNet, Table
row = Features(numbers={{"size": {float(worst.numbers["size"][0])}}}, tokens={worst.tokens.row(0)})
print(DeepNet.load(pathlib.Path(sys.argv[1])).score(Table.of([row]))[0, 0])
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, check=True).stdout
    assert float(printed) == scores.max()
