"""Tables, one under another."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from malsieve.learn.table import Ragged, Table


def joined(tables: Sequence[Table]) -> Table:
    """The tables are parts of one table, taken from it: they share its columns and its vocabularies."""
    first = tables[0]
    return Table(
        sum(table.size for table in tables),
        None if first.vector is None else np.concatenate([table.vector for table in tables]),
        {name: np.concatenate([table.numbers[name] for table in tables]) for name in first.numbers},
        _joined_words([table.tokens for table in tables if table.tokens]),
        _joined_words([table.sequence for table in tables if table.sequence]),
        None if first.text is None else list(chain.from_iterable(table.text or () for table in tables)),
    )


def _joined_words(parts: Sequence[Ragged]) -> Ragged | None:
    if not parts:
        return None
    offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
    return Ragged(parts[0].vocabulary, np.concatenate([part.ids for part in parts]), offsets)
