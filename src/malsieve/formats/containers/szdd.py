"""The output of MS-DOS's COMPRESS.EXE, which Windows still expands."""

from collections.abc import Iterator

from malsieve.formats.containers._shared.codecs import Window
from malsieve.formats.containers._shared.single_file import inner_name
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import CutShort, fields

_RING = 4096


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    (size,) = fields("<10xI", sample.data)
    yield Member(inner_name(sample), _expanded(sample.data, size))


def _expanded(data: Data, size: int) -> Iterator[bytes]:
    window, written, at = Window(b" " * _RING), 0, 14
    while at < len(data):
        flags, at = data[at], at + 1
        for bit in range(8):
            if flags >> bit & 1 and at < len(data):
                window.bytes.append(data[at])
                written, at = written + 1, at + 1
            elif at + 1 < len(data):
                place, length = data[at] | data[at + 1] >> 4 << 8, (data[at + 1] & 15) + 3
                window.repeat((written - 16 - place) % _RING or _RING, length)
                written, at = written + length, at + 2
        if window.is_full:
            yield window.flush()
    yield window.flush()
    if written < size:
        raise CutShort("the compressed data is cut short")
