"""A mailbox: messages that each start with a `From ` line."""

from malsieve.formats.identify import MBOX_SEPARATOR
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    start = data.find(b"\n", max(0, data.find(b"From ", 0, 1024))) + 1
    at, number = start, 1
    while (at := data.find(b"\nFrom ", at) + 1) > 0:
        if separator := MBOX_SEPARATOR.match(data, at):
            yield _message(data, number, start, at)
            start, number = separator.end(), number + 1
    yield _message(data, number, start, len(data))


def _message(data: Data, number: int, start: int, stop: int) -> Member:
    """Without the blank line that the mailbox puts after it."""
    ending = data[max(start, stop - 4) : stop]
    blank_line = 2 if ending == b"\r\n\r\n" else 1 if ending.endswith(b"\n\n") else 0
    return Member(f"(message {number})", Slice(data, start, stop - blank_line))
