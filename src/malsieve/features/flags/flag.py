"""What a flag is."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from malsieve.formats.sample import Sample

V = TypeVar("V")


class Hit(NamedTuple):
    """What raised a flag in one file."""

    detail: str
    offset: int | None = None


@dataclass(frozen=True)
class Flag:
    name: str
    meaning: str
    where: str  # the part of a file that it reads
    test: Callable[[Sample], Hit | None]
    attack: str = ""  # the MITRE ATT&CK technique, where one fits
    alert: bool = False  # clean files do not show it, so it makes a file suspicious by itself

    def describe(self, hit: Hit) -> str:
        return f"{self.meaning} ({hit.detail})" if hit.detail else self.meaning


@dataclass
class FlagGroup(Generic[V]):
    """Flags that read one view. A file that lacks the view raises none of them."""

    where: str
    view: Callable[[Sample], V | None]
    _flags: list[Flag] = field(default_factory=list)

    def flag(
        self, name: str, meaning: str, attack: str = "", *, where: str = "", alert: bool = False
    ) -> Callable[[Callable[[V], Hit | None]], Flag]:
        """Adds the decorated test to the group."""

        def add(test: Callable[[V], Hit | None]) -> Flag:
            def on_sample(sample: Sample) -> Hit | None:
                view = sample.view(self.view)
                return None if view is None else test(view)

            self._flags.append(flag := Flag(name, meaning, where or self.where, on_sample, attack, alert))
            return flag

        return add

    def __iter__(self) -> Iterator[Flag]:
        return iter(self._flags)


def describe_among(flags: Iterable[Flag], sample: Sample, name: str) -> str:
    hits = ((flag, flag.test(sample)) for flag in flags if flag.name == name)
    return next((flag.describe(hit) for flag, hit in hits if hit), f"{name} is not raised")


def first(hits: Iterator[Hit | None]) -> Hit | None:
    return next(filter(None, hits), None)


def excerpt(text: bytes) -> str:
    """The start of a script or a command, short enough for one line of evidence."""
    return " ".join(text[:80].decode(errors="replace").split())
