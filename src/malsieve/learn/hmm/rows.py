"""A table's sequences as the HMMs read them, and the excerpts that they train on."""

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.jit import kernel
from malsieve.core.mnemonics import spell
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.table import Indices, Ragged, Table

FEWEST_WORDS = 12
MOST_WORDS = 100_000
LONGEST_LOOP = 8
EXCERPT_WINDOW = 500


def tidy_rows(table: Table) -> Ragged:
    """In one spelling, without nops, and with repetition cut short.

    A polling loop or a run of filler would otherwise outvote everything else in its row.
    """
    if table.sequence is None:
        raise MalsieveError(
            "HMMs read ordered tokens: give a `sequence` column, or programs with --set opcodes."
        )
    rows = table.sequence
    vocabulary = sorted(set(map(spell, rows.vocabulary)) - {"nop"})
    numbers = {word: number for number, word in enumerate(vocabulary)}
    ids = rows.renumbered({word: numbers.get(spell(word), -1) for word in rows.vocabulary})
    offsets = np.array(rows.offsets, np.int64)
    _cut_loops(ids, offsets)
    return Ragged(vocabulary, ids[: offsets[-1]], offsets)


def long_enough(rows: Ragged) -> NDArray[np.bool_]:
    return np.diff(rows.offsets) >= FEWEST_WORDS


def as_sequences(rows: Ragged) -> Sequences:
    return Sequences(rows.ids, np.column_stack([rows.offsets[:-1], rows.offsets[1:]]))


def excerpt(
    rows: Ragged, members: Indices, units: Indices, words: int, random: np.random.Generator
) -> Sequences:
    """Windows of about `words` in all, as many from a short file as from a long one.

    A group of near-duplicates gets the square root of its size in turns: it matters, and must not dominate.
    """
    windows, owners = as_sequences(rows).take(members).windows(EXCERPT_WINDOW, EXCERPT_WINDOW)
    owners, shares = units[members[owners]], np.sqrt(np.bincount(units[members]))
    by_owner = np.lexsort((random.random(len(owners)), owners))
    turns = np.arange(len(owners)) - np.searchsorted(owners[by_owner], owners[by_owner])
    chosen = by_owner[np.argsort((turns + random.random(len(owners))) / shares[owners[by_owner]])]
    return windows.take(chosen[np.cumsum(windows.lengths[chosen]) <= words])


def as_rows(rows: Ragged, windows: list[Sequences]) -> Ragged:
    """Windows into `rows`, as rows of their own."""
    joined = Sequences.of(window for some in windows for window in some)
    return Ragged(rows.vocabulary, joined.symbols, np.append(joined.spans[:, 0], len(joined.symbols)))


@kernel()
def _cut_loops(ids: NDArray[np.int32], offsets: NDArray[np.int64]) -> None:
    """In place. Drops negative ids, and a loop's words after its second round (or a run's third word)."""
    kept, first = 0, offsets[0]
    offsets[0] = 0
    for row in range(1, len(offsets)):
        recent = np.full(LONGEST_LOOP, -1, np.int32)
        repeated = np.zeros(LONGEST_LOOP, np.int32)
        for word in ids[first : offsets[row]]:
            if word < 0:
                continue
            looping = False
            for back in range(LONGEST_LOOP - 1, -1, -1):
                repeated[back] = (repeated[back] + 1) * (recent[back] == word)
                looping |= repeated[back] > max(back + 1, 2)
                recent[back] = recent[back - 1] if back else word
            ids[kept] = word
            kept += not looping
            if kept - offsets[row - 1] == MOST_WORDS:
                break
        first, offsets[row] = offsets[row], kept
