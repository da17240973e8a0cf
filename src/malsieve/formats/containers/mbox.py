"""A mailbox: messages that each start with a `From ` line."""

import re

from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice

_SEPARATOR = re.compile(rb"From [^\n]{0,998}\n(?=>?[A-Za-z][\w.-]{0,70}:)")


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    start = at = data.find(b"\n", max(0, data.find(b"From ", 0, 1024))) + 1
    number = 1
    while (at := data.find(b"\nFrom ", at) + 1) > 0:
        if separator := _SEPARATOR.match(data, at):
            yield Member(f"(message {number})", Slice(data, start, at))
            start, number = separator.end(), number + 1
    yield Member(f"(message {number})", Slice(data, start))
