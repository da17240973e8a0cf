"""Microsoft cabinets ([MS-CAB])."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.core.report import Gap
from malsieve.formats.containers._shared import lzx
from malsieve.formats.containers._shared.findings import decoded_name, guarded, leftover
from malsieve.formats.containers._shared.solid import cut_up
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import DeflateError, Slice, fields

_HAS_PREVIOUS, _HAS_NEXT, _HAS_RESERVE = 1, 2, 4
_STORED, _MSZIP, _QUANTUM, _LZX = range(4)
_CONTINUED = 0xFFFD  # folder numbers from here up stand for one in another cabinet

_Blocks = list[tuple[Slice, int]]


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    size, files_at, folders, files, flags = fields("<8xI4xI6xHHH", data)
    header_reserve, folder_reserve, block_reserve = (
        fields("<HBB", data, 36) if flags & _HAS_RESERVE else (-4, 0, 0)
    )
    at = 40 + header_reserve
    for _ in range(2 * (flags & (_HAS_PREVIOUS | _HAS_NEXT)).bit_count()):  # the neighbours' names
        at = data.find(b"\0", at) + 1
    for number, listed in _files(data, files_at, files).items():
        if number >= _CONTINUED:
            yield Gap("unsupported", f"{listed[0][2]} is split across cabinets")
        elif number >= folders:
            yield Gap("damaged", f"{listed[0][2]} lies in a folder that the cabinet lacks")
        else:
            stream = partial(_folder, data, at + number * (8 + folder_reserve), block_reserve)
            yield from guarded(cut_up(stream, listed))
    yield from leftover(data, size)


def _files(data: Data, at: int, count: int) -> dict[int, list[tuple[int, int, str]]]:
    by_folder = defaultdict(list)
    for _ in range(count):
        size, offset, folder = fields("<IIH6x", data, at)
        name = data[at + 16 : at + 16 + 1024].partition(b"\0")[0]
        by_folder[folder].append((offset, size, decoded_name(name)))
        at += 17 + len(name)
    return by_folder


def _folder(data: Data, record: int, reserve: int) -> Iterator[bytes]:
    at, count, method, window_bits = fields("<IHBB", data, record)
    blocks: _Blocks = []
    while len(blocks) < count and at + 8 <= len(data):
        packed_size, size = fields("<4xHH", data, at)
        at += 8 + reserve + packed_size
        blocks.append((Slice(data, at - packed_size, at), size))
    method &= 0xF
    if method == _STORED:
        yield from chain.from_iterable(block for block, _ in blocks)
    elif method == _MSZIP:
        yield from _mszip(blocks)
    elif method == _LZX:
        yield from lzx.decompressed(blocks, window_bits & 0x1F)
    else:
        raise Unread(
            "unsupported", f"cabinet compression method {'Quantum' if method == _QUANTUM else method}"
        )


def _mszip(blocks: _Blocks) -> Iterator[bytes]:
    """Each block is `CK` and a deflate stream, which may refer back into the block before."""
    history = b""
    for block, _ in blocks:
        try:
            chunk = zlib_ng.decompressobj(-15, zdict=history).decompress(b"".join(block)[2:], 1 << 16)
        except DeflateError as error:
            raise Unread("damaged", f"the compressed data is corrupt ({error})") from error
        history = (history + chunk)[-lzx.FRAME :]
        yield chunk
