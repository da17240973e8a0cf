"""Flags as evidence. A few make a file suspicious; the rest tell the reader what kind of file it is."""

from collections.abc import Iterable, Iterator

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import Finding, Layer, Settings
from malsieve.features.flags import file_name
from malsieve.features.flags.flag import Flag, Hit
from malsieve.formats.sample import Sample

_COMMONPLACE = 0.1  # of clean files; such a flag is shown only on request


class Heuristics(Layer):
    name = "heuristics"
    version = "1"
    types = frozenset({"pe", "elf", "pdf", "ole"})
    order = 30

    def __init__(self, deep: bool) -> None:
        self._deep = deep

    def inspect(self, sample: Sample) -> Finding:
        flags = _nearly_free(sample.type)
        return Finding([self._evidence(flag, hit) for flag in flags if (hit := flag.test(sample))])

    def elaborate(self, sample: Sample) -> Iterator[Evidence]:
        """The rarest flags first."""
        from malsieve.features.flags.catalogue import clean_count, raised

        hits = sample.view(raised)
        for flag in sorted(hits, key=lambda flag: clean_count(sample.type, flag)):
            count, files = clean_count(sample.type, flag)
            if not flag.alert and (self._deep or count <= _COMMONPLACE * files):
                yield self._evidence(flag, hits[flag], f"in {count:,} of {files:,} clean files")

    def _evidence(self, flag: Flag, hit: Hit, rarity: str = "") -> Evidence:
        remarks = (flag.describe(hit), flag.attack and f"ATT&CK {flag.attack}", rarity)
        return Evidence(
            self.name,
            flag.name,
            "; ".join(filter(None, remarks)),
            level=Level.ALERT if flag.alert else Level.NOTE,
            offsets=() if hit.offset is None else (hit.offset,),
        )


def _nearly_free(kind: str) -> Iterable[Flag]:
    """A program's name, and a document's alerts, which read what unpacking parses anyway."""
    if kind == "pdf":
        from malsieve.features.flags.pdf import LAUNCHES

        return (flag for flag in LAUNCHES if flag.alert)
    if kind == "ole":
        from malsieve.features.flags.macros import FLAGS as IN_MACROS

        return (flag for flag in IN_MACROS if flag.alert)
    return file_name.FLAGS


def prepare(settings: Settings) -> list[Layer]:
    return [Heuristics(settings.deep)]
