"""What every detection layer provides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from malsieve.core.report import Evidence
from malsieve.formats.sample import Sample


@dataclass(frozen=True)
class Settings:
    """The user's choices, from which each module in `layers` prepares its layers."""

    home: Path
    rules: tuple[Path, ...] = ()
    models: tuple[str, ...] = ()  # folders or names, which run beside the defaults
    deep: bool = False
    emulate: bool = False
    learn: bool = False
    upstream: str | None = None  # the address of a clamd


@dataclass(frozen=True)
class Finding:
    """One layer's view of one file."""

    evidence: Sequence[Evidence] = ()
    score: float | None = None  # only from the main model of the file's type
    credibility: float | None = None
    unsure: bool = False


NOTHING = Finding()


class Layer:
    """Made in the calling process and pickled to the workers.

    So a layer starts as little more than paths and versions, and imports and loads what is heavy on first
    use. Whatever it holds as a Path is copied to the workers of a cluster.

    It raises `Unread` for bytes it could not read, and `MalsieveError` for a fault in the set-up.
    """

    name: str
    version: str
    types: frozenset[str] | None = None  # the file types it judges; None for any
    order = 50  # cheap layers run first
    streams = False  # whether it also runs on files past the size limit
    sees_members = True
    only_confirms = False  # then it runs only once an earlier model has passed a threshold
    signatures = 0  # how many rules or hashes it holds

    def judges(self, kind: str) -> bool:
        return self.types is None or kind in self.types

    def load(self) -> None:
        """Do now what first use would do: a server checks an update with this before it goes live."""

    def inspect(self, sample: Sample) -> Finding:
        """The cheap look that every file gets."""
        return NOTHING

    def elaborate(self, sample: Sample) -> Iterable[Evidence]:
        """The costly look, such as attributions: only for flagged files, or with `--deep`.

        It gives notes alone, and has no side effect, since warming up runs it on specimens.
        """
        return ()


@dataclass(frozen=True)
class Missing:
    """A layer that should be there and is not. It makes every Report `degraded`."""

    name: str
