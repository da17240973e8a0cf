"""LZX, which libarchive decodes only inside a cabinet. So it is handed one."""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.streams import Slice

FRAME = 1 << 15


def decompressed(frames: Sequence[tuple[Slice, int]], window_bits: int) -> Iterator[bytes]:
    """`frames` pairs each one's bytes with its decompressed size. The decoder starts afresh at the first."""
    if not 15 <= window_bits <= 21 or any(not 0 < f.stop - f.start <= 0xFFFF for f, _ in frames):
        raise Unread("damaged", "the LZX settings are invalid")
    header = struct.pack("<4s4xI4xI4xBBHHH4x", b"MSCF", 0x7FFFFFFF, 44, 3, 1, 1, 1, 0)
    folder = struct.pack("<IHBB", 62, len(frames), 3, window_bits)
    file = struct.pack("<I12x2s", sum(size for _, size in frames), b"f")
    blocks = (struct.pack("<IHH", 0, f.stop - f.start, size) + b"".join(f) for f, size in frames)
    return libarchive.only_content(chain([header, folder, file], blocks), "cab")
