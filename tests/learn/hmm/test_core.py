"""The HMM core against Stamp's tree-ring example, brute force and hmmlearn."""

from itertools import islice, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from malsieve.learn.hmm.bank import Bank, normalised
from malsieve.learn.hmm.baum_welch import baum_welch, likeliest
from malsieve.learn.hmm.genetic import evolve
from malsieve.learn.hmm.sequences import Sequences

RINGS = Bank.single([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.1, 0.4, 0.5], [0.7, 0.2, 0.1]])
OBSERVED = [0, 1, 0, 2]
BOTH = Sequences.of([OBSERVED, [2, 2, 1]])


def random_bank(models, states, symbols, seed=0):
    random = np.random.default_rng(seed)
    shapes = (states,), (states, states), (states, symbols)
    return Bank(*(normalised(random.random((models, *shape))) for shape in shapes))


def test_tree_ring_likelihood():
    prefixes = Sequences.of([OBSERVED[:end] for end in range(5)])
    likelihoods = RINGS.log_likelihoods(prefixes)[:, 0]
    assert_allclose(np.exp(np.diff(likelihoods)), [0.34, 0.290588, 0.347773, 0.280256], atol=1e-6)
    assert np.exp(likelihoods[-1]) == pytest.approx(0.0096296)
    assert RINGS.llpo(prefixes)[-1, 0] == pytest.approx(-1.160728, abs=1e-6)


def test_tree_ring_decodings_differ():
    posteriors = RINGS.posteriors(OBSERVED)
    assert_allclose(posteriors[:, 0], [0.188170, 0.519432, 0.228878, 0.803979], atol=1e-6)
    assert posteriors.argmax(axis=1).tolist() == [1, 0, 1, 0]
    path, log_probability = RINGS.viterbi(OBSERVED)
    assert path.tolist() == [1, 1, 1, 0]
    assert np.exp(log_probability) == pytest.approx(0.0028224)


def test_tree_ring_training_step():
    after = baum_welch(RINGS, BOTH, most=1)
    assert_allclose(after.start[0], [0.553327, 0.446673], atol=1e-6)
    assert_allclose(after.transitions[0], [[0.770596, 0.229404], [0.512596, 0.487404]], atol=1e-6)
    emissions = [[0.095077, 0.301754, 0.603169], [0.605666, 0.258794, 0.135540]]
    assert_allclose(after.emissions[0], emissions, atol=1e-6)
    assert_allclose(
        [bank.log_likelihoods(BOTH).sum() for bank in (RINGS, after)], [-7.822280, -7.528676], atol=1e-6
    )


def test_tree_ring_duel():
    rival = Bank.single(RINGS.start[0], RINGS.transitions[0], [[0.8, 0.1, 0.1], [0.6, 0.3, 0.1]])
    assert_allclose(
        Bank.joined([RINGS, rival]).llpo(BOTH), [[-1.160728, -1.175641], [-1.059789, -2.097163]], atol=1e-6
    )


@pytest.mark.parametrize("states", [1, 2, 3])
def test_against_brute_force(states):
    bank, observed = random_bank(1, states, 4), [3, 0, 0, 2, 1, 3]
    start, transitions, emissions = (part[0] for part in bank.parts)
    paths = np.array(list(product(range(states), repeat=len(observed))))
    chances = (
        start[paths[:, 0]]
        * transitions[paths[:, :-1], paths[:, 1:]].prod(1)
        * emissions[paths, observed].prod(1)
    )
    assert bank.log_likelihoods(Sequences.of([observed])).item() == pytest.approx(np.log(chances.sum()))
    assert bank.viterbi(observed)[0].tolist() == paths[chances.argmax()].tolist()
    assert_allclose(bank.posteriors(observed)[:, 0], chances @ (paths == 0) / chances.sum())


@pytest.mark.parametrize("states", [2, 5])
def test_every_lane_agrees_with_hmmlearn_on_sequences_that_would_underflow(states):
    hmm = pytest.importorskip("hmmlearn.hmm")
    bank, random = random_bank(11, states, 30), np.random.default_rng(1)
    sequences = Sequences.of(random.integers(30, size=length) for length in (1500, 1, 700))
    likelihoods, trained = bank.log_likelihoods(sequences).sum(axis=0), baum_welch(bank, sequences, most=3)
    for number in range(len(bank)):
        peer = hmm.CategoricalHMM(states, n_features=30, init_params="", n_iter=3, implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = (part[number].copy() for part in bank.parts)
        joined = sequences.symbols[:, None], sequences.lengths
        assert likelihoods[number] == pytest.approx(peer.score(*joined), rel=1e-12)
        one = bank.take([number])
        assert one.viterbi(sequences[0])[1] == pytest.approx(peer.decode(sequences[0][:, None])[0])
        assert_allclose(one.posteriors(sequences[0]), peer.predict_proba(sequences[0][:, None]))
        peer.fit(*joined)
        for ours, theirs in zip(
            trained.parts, (peer.startprob_, peer.transmat_, peer.emissionprob_), strict=True
        ):
            assert_allclose(ours[number], theirs)


def test_training_never_loses_likelihood_and_restarts_find_the_two_regimes():
    random = np.random.default_rng(0)
    sequences = Sequences.of(np.repeat([0, 2] * 5, 30) + random.integers(2, size=300) for _ in range(3))
    banks = [Bank.near_uniform(10, 2, 4, random)]
    for _ in range(20):
        banks.append(baum_welch(banks[-1], sequences, most=1))
    assert (np.diff([bank.log_likelihoods(sequences).sum(axis=0) for bank in banks], axis=0) > -1e-9).all()
    best = likeliest(baum_welch(banks[0], sequences), sequences)
    assert sorted(best.emissions[0, :, :2].sum(axis=1).round(3)) == [0, 1]


def test_a_state_that_is_never_entered_keeps_its_rows():
    wide = RINGS.widened(3)
    assert_allclose(wide.llpo(BOTH), RINGS.llpo(BOTH))
    assert_allclose(baum_welch(wide, BOTH, most=1).emissions[0, 2], wide.emissions[0, 2])


def test_smoothing_makes_an_unseen_symbol_possible():
    bank, unseen = Bank.single([1], [[1]], [[1, 0]]), Sequences.of([[0, 1, 0]])
    assert bank.llpo(unseen).item() == -np.inf
    assert bank.smoothed().log_likelihoods(unseen).item() == pytest.approx(np.log(0.5e-4), abs=1e-3)


def test_viterbi_ties_go_to_the_lowest_state():
    even = Bank.single([0.5, 0.5], [[0.5, 0.5]] * 2, [[1], [1]])
    assert even.viterbi([0, 0, 0])[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("symbol", [-1, 3])
def test_symbols_outside_the_alphabet_never_reach_a_kernel(symbol):
    with pytest.raises(ValueError, match="outside the alphabet"):
        RINGS.llpo(Sequences.of([[0, symbol]]))


def test_windows_cover_each_sequence_to_its_end():
    windows, owners = Sequences.of([range(7), range(2)]).windows(4, 2)
    assert [window.tolist() for window in windows] == [[0, 1, 2, 3], [2, 3, 4, 5], [3, 4, 5, 6], [0, 1]]
    assert owners.tolist() == [0, 0, 0, 1]


def test_evolution_keeps_rows_stochastic_and_never_loses_its_best():
    generations = list(islice(evolve(random_bank(40, 2, 3), BOTH, np.random.default_rng(0)), 30))
    for population, _ in generations:
        for part in population.parts:
            assert_allclose(part.sum(axis=-1), 1)
    best = [fitness.max() for _, fitness in generations]
    assert all(later >= earlier - 1e-12 for earlier, later in pairwise(best))
    assert best[-1] > best[0] + 0.3
