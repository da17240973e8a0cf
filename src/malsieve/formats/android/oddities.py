"""What the readers find odd about an app, gathered as they go."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class Oddity(NamedTuple):
    name: str
    detail: str
    is_tampering: bool  # no build tool writes this; it is there to make analysis tools refuse the app


class Oddities:
    """Keeps the first of each kind and counts the rest, since one trick is often played on every entry."""

    def __init__(self) -> None:
        self._first: dict[str, Oddity] = {}
        self._counts: Counter[str] = Counter()

    def tampering(self, name: str, detail: str) -> None:
        self._add(Oddity(name, detail, True))

    def note(self, name: str, detail: str) -> None:
        self._add(Oddity(name, detail, False))

    def _add(self, oddity: Oddity) -> None:
        self._first.setdefault(oddity.name, oddity)
        self._counts[oddity.name] += 1

    def __iter__(self) -> Iterator[Oddity]:
        for name, oddity in self._first.items():
            more = self._counts[name] - 1
            yield oddity._replace(detail=f"{oddity.detail} (and {more:,} more)") if more else oddity
