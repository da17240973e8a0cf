"""A file's entropy from start to end, read in a disposable worker like all else."""

from collections.abc import Callable
from dataclasses import dataclass

from malsieve.core.errors import Unread
from malsieve.core.limits import Limits
from malsieve.core.report import Gap
from malsieve.engine.reading import opened
from malsieve.engine.source import Source
from malsieve.engine.workers.pool import Pool

Profile = list[tuple[int, float]]
"""Offsets, each with the bits per byte around it. Empty where the file could not be read."""


def entropy_profile(source: Source, limits: Limits) -> Profile:
    with Pool(1) as pool:
        return pool.submit(_Profiler(limits), [source]).result()[0]


@dataclass
class _Profiler:
    limits: Limits

    def handle(self, source: Source, keep: Callable[[Profile], None]) -> Profile:
        from malsieve.formats.byte_counts import count_bytes

        try:
            with opened(source) as sample:
                return count_bytes(sample).profile() if 0 < len(sample.data) <= self.limits.file_size else []
        except Unread:
            return []

    def salvage(self, source: Source, gap: Gap, kept: list[Profile]) -> Profile:
        return []
