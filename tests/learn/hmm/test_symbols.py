import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.learn.hmm.alphabet import Alphabet
from malsieve.learn.hmm.rows import tidy_rows
from malsieve.learn.hmm.similarity import dots, similarity, stretches
from malsieve.learn.table import Ragged, Table


def rows(*lines):
    return Ragged.of(line.split() for line in lines)


def spelt(alphabet, line):
    return ["".join(alphabet.grams[symbol]) for symbol in alphabet.encode(rows("z z", line))[1]]


def test_symbols_are_the_longest_known_ngrams():
    alphabet = Alphabet.fit(rows("a b c a b c a b d"), order=3, size=100)
    assert spelt(alphabet, "a b c a b d x a b") == ["abc", "bca", "cab", "ab", "b", "d", ""]


@pytest.mark.parametrize("order", [1, 2, 4])
def test_t_tokens_give_t_minus_n_plus_one_symbols(order):
    some = rows("a b c d e f g", "a b", "")
    assert Alphabet.fit(some, order, 100).encode(some).lengths.tolist() == [8 - order, max(3 - order, 0), 0]


def test_order_one_is_the_plain_sequence():
    assert spelt(Alphabet.fit(rows("a b b"), 1, 100), "b a q") == ["b", "a", ""]


def test_tidying_respells_and_cuts_loops_within_each_row():
    tidy = tidy_rows(Table(3, sequence=rows("JZ nop retn a a a a a", "a b a b a b a b c", "")))
    assert [" ".join(tidy.row(row)) for row in range(3)] == ["je ret a a a", "a b a b c", ""]


def mishra(first, second):
    return similarity(stretches(first), stretches(second))


def test_similarity_check_values():
    twenty = list(range(20))
    assert mishra(twenty, [*range(10), *range(100, 130)]) == 0.375
    assert mishra(twenty, [*range(7), *range(100, 130)]) == 0
    assert mishra(twenty[:8], twenty[:8]) == 1
    assert mishra(twenty[:7], twenty[:7]) == 0


@given(*[st.lists(st.integers(0, 2), min_size=8, max_size=40)] * 2)
def test_similarity_is_that_of_the_full_table(first, second):
    covered = set(), set()
    for i in range(len(first) - 7):
        for j in range(len(second) - 7):
            if all(sorted(first[i + k : i + k + 3]) == sorted(second[j + k : j + k + 3]) for k in range(6)):
                covered[0].update(range(i, i + 8))
                covered[1].update(range(j, j + 8))
    expected = (len(covered[0]) / len(first) + len(covered[1]) / len(second)) / 2
    assert mishra(first, second) == mishra(second, first) == pytest.approx(expected)


def test_dots_lie_on_the_common_run_and_stay_few_in_repetitive_code():
    assert dots(stretches(range(20)), stretches([50, 51, *range(10)])).tolist() == [[0, 2], [1, 3], [2, 4]]
    same = stretches(np.zeros(100_000))
    places = dots(same, same)
    assert len(places) == 4 * len(same)
    assert np.abs(places[:, 0] - places[:, 1]).max() < 4
