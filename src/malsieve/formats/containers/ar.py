"""Unix ar: Debian packages and static libraries."""

import re

from malsieve.core.report import Gap
from malsieve.formats.containers._shared.findings import decoded_name, is_padding, leftover
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice

_HEADER = re.compile(rb"(.{16}).{32}(?=.{10}`\n) *(\d+) *`\n", re.DOTALL)
_GNU_LONG_NAME = re.compile(rb"/(\d+)")
_BSD_LONG_NAME = re.compile(rb"#1/(\d+)")
_LONGEST_NAME = 4096


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, at, long_names = sample.data, 8, 0
    while header := _HEADER.match(data, at, at + 60):
        name, start = header[1].rstrip(), header.end()
        stop = start + int(header[2])
        if name == b"//":
            long_names = start
        elif long_name := _GNU_LONG_NAME.fullmatch(name):
            name_at = long_names + int(long_name[1])
            name = data[name_at : name_at + _LONGEST_NAME].partition(b"\n")[0]
        elif long_name := _BSD_LONG_NAME.fullmatch(name):
            name = data[start : start + min(int(long_name[1]), _LONGEST_NAME)]
            start += int(long_name[1])
        yield Member(decoded_name(name).rstrip("/") or "(index)", Slice(data, start, stop))
        at = stop + stop % 2
    if not is_padding(data, at, len(data)):
        yield Gap("damaged", f"the ar header at offset {at:,} is corrupt")
        yield from leftover(data, at)
