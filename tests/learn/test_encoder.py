import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.learn.encoder import Encoder
from malsieve.learn.table import Table

rows_of_words = st.lists(st.lists(st.sampled_from("abcd"), max_size=6), min_size=1, max_size=5)


def expected_value(name, words):
    if not name.startswith("sequence["):
        return float(name in words)
    gram = name[9:-1].split()
    count = sum(words[start : start + len(gram)] == gram for start in range(len(words)))
    return (count / len(words)) ** 0.5 if count else 0


@given(rows_of_words, rows_of_words)
def test_tokens_and_grams_equal_a_plain_count(taught, asked):
    def table(rows):
        return Table.of([Features(numbers={"n": len(row)}, tokens=row, sequence=row) for row in rows])

    encoder = Encoder.fit(table(taught))
    matrix = encoder.encode(table(asked))
    expected = [[len(row), *(expected_value(name, row) for name in encoder.names[1:])] for row in asked]
    np.testing.assert_allclose(matrix.toarray(), expected, rtol=1e-6)
    if matrix.sparse.width:
        np.testing.assert_array_equal(matrix.for_fitting().toarray(), matrix.toarray())


def test_no_gram_spans_two_rows():
    encoder = Encoder.fit(Table.of([Features(sequence=["a", "b"]), Features(sequence=["c"])]))
    assert encoder.names == ["sequence[a]", "sequence[b]", "sequence[c]", "sequence[a b]"]


def test_absent_columns_are_missing_and_absent_tokens_are_zero():
    encoder = Encoder.fit(Table.of([Features(np.ones(1, np.float32), {"b": 2, "a": 1}, ["k:v"])]))
    assert encoder.names == ["vector[0]", "a", "b", "k:v"]
    row = encoder.encode(Table.of([Features(numbers={"b": 5, "z": 9})])).toarray()
    np.testing.assert_array_equal(row, [[np.nan, np.nan, 5, 0]])


def test_a_vector_of_another_width_is_refused():
    with pytest.raises(MalsieveError, match="vector of 3 values, not of 2"):
        Encoder(3).encode(Table(1, np.zeros((1, 2), np.float32)))
