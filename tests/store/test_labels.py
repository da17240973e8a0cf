import sqlite3
from contextlib import closing

import pytest

from malsieve import MalsieveError
from malsieve.store.labels import Labels


def test_the_latest_answer_stands(home):
    labels = Labels(home)
    labels.set([("AB" * 32, "clean", "a"), ("ab" * 32, "malicious", "b")])
    assert [label[:3] for label in labels.all()] == [("ab" * 32, "malicious", "b")]


def test_reading_creates_nothing(home):
    assert Labels(home).get("ab" * 32) is None
    assert list(home.iterdir()) == []


def test_a_damaged_file_is_named_and_left_alone(home):
    (home / "labels.db").write_bytes(b"not a database" * 99)
    with pytest.raises(MalsieveError, match=r"labels\.db.*backup"):
        Labels(home).set([("ab" * 32, "clean", "")])
    assert (home / "labels.db").read_bytes() == b"not a database" * 99


def test_a_later_format_is_refused(home):
    with closing(sqlite3.connect(home / "labels.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(MalsieveError, match="version 99"):
        Labels(home).all()
