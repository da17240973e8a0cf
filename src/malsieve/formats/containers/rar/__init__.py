"""RAR. libarchive decompresses it, but neither decrypts nor shows NTFS streams.

So the headers are read here, and libarchive is handed plain archives that are rebuilt on the fly.
"""

from collections.abc import Iterator
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.containers._shared.findings import as_gap, guarded, leftover
from malsieve.formats.containers.rar.entry import Entry
from malsieve.formats.containers.rar.version4 import Rar4
from malsieve.formats.containers.rar.version5 import SIGNATURE, Rar5
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import checked, exactly


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    archive = (Rar5 if data[:8] == SIGNATURE else Rar4)(data, unpacking.passwords)
    runs: list[list[Entry]] = [[]]  # each holds files that continue one another's compressed stream
    try:
        for entry in archive.entries():
            if entry.fault:
                yield as_gap(entry.fault, entry.name)
            elif entry.is_stored:
                yield Member(entry.name, checked(exactly(entry.packed(), entry.size), entry.crc))
            elif entry.is_solid:
                runs[-1].append(entry)
            else:
                runs.append([entry])
    except Unread as fault:
        yield as_gap(fault)
    for run in filter(None, runs):
        yield from guarded(_decompressed(archive, run), run[0].name)
    yield from leftover(data, archive.end)


def _decompressed(archive: Rar4 | Rar5, run: list[Entry]) -> Iterator[Member]:
    parts = chain.from_iterable(chain([entry.header], entry.packed()) for entry in run)
    members = libarchive.members(
        chain([archive.opening(len(run) > 1)], parts, [archive.closing]), archive.kind
    )
    for entry in run:
        member = next(members, None)
        if member is None:
            raise Unread("damaged", f"{entry.name} and the files behind it could not be decompressed")
        yield Member(entry.name, checked(member.chunks, entry.crc))
