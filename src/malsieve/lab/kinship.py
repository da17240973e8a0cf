"""How alike two programs are, and whether the second looks derived from the first."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from malsieve.learn.hmm.rows import as_sequences, tidy_rows
from malsieve.learn.hmm.similarity import Stretches, dots, similarity, stretches
from malsieve.learn.method import Lesson
from malsieve.learn.methods.hmm_duel import Duel
from malsieve.learn.table import Ragged, Table
from malsieve.pages import page, plots
from malsieve.store import compilers

MOST_DOTS = 50_000

Opcodes = Sequence[str]


class Kinship(msgspec.Struct):
    a: str
    b: str
    similarity: float  # Mishra's, from 0 to 1
    derivation: float  # B's LLPO under A's model, less that under the best compiler model
    percentile: float | None  # of `derivation` among the unrelated programs, where some were given


def compare(a: str, b: str, opcodes: Sequence[Opcodes]) -> Kinship:
    """`opcodes` are those of A, of B, and then of any unrelated programs."""
    table = Table(len(opcodes), sequence=Ragged.of(opcodes))
    base = Duel.fit(table.take(np.array([0])), Lesson(np.ones(1, np.intp), background=compilers.FOLDER))
    _, derivation, *unrelated = base.margins(tidy_rows(table)).tolist()
    percentile = 100 * float(np.mean(np.array(unrelated) < derivation)) if unrelated else None
    return Kinship(a, b, similarity(*_stretches(opcodes)), derivation, percentile)


def write_kinship_page(path: Path, kinship: Kinship, opcodes: Sequence[Opcodes]) -> None:
    places = dots(*_stretches(opcodes))
    points = [(x, y) for x, y in places[:: len(places) // MOST_DOTS + 1].tolist()]
    x, y = (
        plots.Axis(f"instruction of {name}", (0, len(each)))
        for name, each in zip("AB", opcodes, strict=False)
    )
    page.write_page(
        path,
        "Two programs compared",
        page.table(("", ""), [("A", kinship.a), ("B", kinship.b), *in_words(kinship)]),
        plots.scatter("Where both have the same run of opcodes", {"common run": points}, x, y, radius=0.6),
    )


def in_words(kinship: Kinship) -> list[tuple[str, str]]:
    reading = "more like A than like any compiler's usual code" if kinship.derivation > 0 else "no sign of it"
    lines = [
        ("similarity", f"{kinship.similarity:.3f} (the share of their code in common runs)"),
        ("B derived from A", f"{kinship.derivation:+.3f} ({reading})"),
    ]
    if kinship.percentile is not None:
        lines.append(("among unrelated", f"higher than {kinship.percentile:.0f}% of them"))
    return lines


def _stretches(opcodes: Sequence[Opcodes]) -> tuple[Stretches, Stretches]:
    first, second = map(stretches, as_sequences(Ragged.of(opcodes[:2])))
    return first, second
