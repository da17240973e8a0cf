"""Names that look like random characters. A clue for the reader of a flagged file, and never a verdict."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from malsieve.core.clock import CLOCK
from malsieve.core.report import Evidence
from malsieve.detectors.layer import Layer, Settings
from malsieve.features.names import READERS, names
from malsieve.formats.sample import Sample
from malsieve.store.models import Located, ModelStore

if TYPE_CHECKING:
    from malsieve.detectors.gibberish import Rater

_LEAST_SHARE = {"export": 0.5, "class": 0.5}  # among thousands of names, some look odd by chance
_EXAMPLES = 3


class Gibberish(Layer):
    name = "gibberish"
    types = frozenset(READERS)
    order = 70

    def __init__(self, located: Located) -> None:
        self._located = located
        self.version = located.version

    @cached_property
    def _rater(self) -> "Rater":
        with CLOCK.paused():
            from malsieve.detectors.gibberish import Rater

            return Rater(self._located)

    def load(self) -> None:
        _ = self._rater

    def elaborate(self, sample: Sample) -> Iterator[Evidence]:
        for kind, found in names(sample).items():
            odd = self._rater.worst_first(found)
            if odd and len(odd) >= _LEAST_SHARE.get(kind, 0) * len(found):
                examples = ", ".join(name for _, name in odd[:_EXAMPLES])
                detail = f"{kind} names that look random ({len(odd):,} of {len(found):,}): {examples}"
                yield Evidence(self.name, f"gibberish-{kind}", detail, odd[0][0])


def prepare(settings: Settings) -> list[Layer]:
    return [Gibberish(ModelStore(settings.home).named("gibberish"))]
