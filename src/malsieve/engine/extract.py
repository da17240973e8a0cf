"""Features from files, with the scanner's own feature code and disposable workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from malsieve.core.errors import Abstain, Unread
from malsieve.core.features import Features
from malsieve.core.limits import Limits
from malsieve.core.report import Gap
from malsieve.engine.budget import Budget
from malsieve.engine.examiner import gap_from
from malsieve.engine.reading import Spool, opened
from malsieve.engine.source import Source
from malsieve.engine.walk import StrPath, walk
from malsieve.engine.workers.base import start_workers
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats import containers
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample


@dataclass(frozen=True)
class Extracted:
    """Has either `features` or a `problem`."""

    path: str
    sha256: str | None = None
    type: str = "unknown"
    features: Features | None = None
    problem: str | None = None
    is_unread: bool = False  # whether the problem is a failure, rather than a file that the set is not for


def extract(paths: Iterable[StrPath], set_name: str, jobs: int | None = None) -> Iterator[Extracted]:
    """One result for every file at or under the paths, in order."""
    return (extracted for _, extracted in extract_sources(walk(paths), set_name, jobs))


def extract_sources(
    sources: Iterable[Source], set_name: str, jobs: int | None = None, dask: str | None = None
) -> Iterator[tuple[Source, Extracted]]:
    FEATURE_SETS.check(set_name)
    with start_workers(jobs, dask) as workers:
        yield from workers.map(Extractor(set_name, Limits()), sources, lambda source: source.size)


@dataclass
class Extractor:
    set_name: str
    limits: Limits

    def handle(self, source: Source, keep: Callable[[Extracted], None]) -> Extracted:
        try:
            with opened(source) as sample:
                if sample.type == "gzip" and not FEATURE_SETS[self.set_name].reads(sample):
                    return self._extract_inside(sample)
                return self._extract(sample)
        except Unread as unread:
            return self.salvage(source, Gap(unread.reason, unread.detail), [])

    def salvage(self, source: Source, gap: Gap, kept: list[Extracted]) -> Extracted:
        return Extracted(source.path, problem=gap.detail, is_unread=True)

    def _extract_inside(self, sample: Sample) -> Extracted:
        """Sandbox reports, above all, are kept compressed."""
        items = containers.unpack(sample, Unpacking(self.limits))
        member = next((item for item in items if isinstance(item, Member)), None)
        if member is None:
            raise Unread("damaged", "it cannot be decompressed")
        budget = Budget(self.limits, len(sample.data))
        with closing(Spool()) as spool:
            for chunk in member.chunks:
                spool.write(chunk)
                budget.take_bytes(len(chunk))
            return self._extract(spool.sample(sample.path))

    def _extract(self, sample: Sample) -> Extracted:
        if len(sample.data) > self.limits.file_size:
            raise Unread("limit", f"over {self.limits.file_size:,} bytes")
        feature_set = FEATURE_SETS[self.set_name]
        identity = sample.path, sample.sha256, sample.type
        if not feature_set.reads(sample):
            return Extracted(*identity, problem=f"the set {self.set_name} does not read type {sample.type}")
        try:
            return Extracted(*identity, sample.view(feature_set.extract))
        except Abstain as reason:
            return Extracted(*identity, problem=str(reason))
        except Exception as error:
            return Extracted(*identity, problem=gap_from(error, self.set_name).detail, is_unread=True)
