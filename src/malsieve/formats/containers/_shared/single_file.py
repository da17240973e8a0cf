"""Formats that compress one file, as one or more streams laid end to end."""

import re
from collections.abc import Callable, Generator, Iterator

from malsieve.formats.containers._shared.findings import leftover, note, past_zeros
from malsieve.formats.member import Member, Unpacked
from malsieve.formats.sample import Data, Sample

ReadStream = Callable[[Data, int], Generator[bytes, None, int]]
"""Yields the content of the stream at an offset, and returns the offset of its end."""

_SUFFIX = re.compile(r"\.(?:(t)(?:gz|bz2?|xz|zst|lz|az)|gz|bz2|xz|zst|lzma|lz4|lz|z|szdd)$", re.IGNORECASE)
_MOST_READ_APART = 64


def inner_name(sample: Sample) -> str:
    return _SUFFIX.sub(lambda suffix: ".tar" if suffix[1] else "", sample.name) or "(content)"


def unpack_streams(sample: Sample, name: str, magic: re.Pattern[bytes], read: ReadStream) -> Unpacked:
    """Command-line tools join the streams, while many libraries stop after the first."""
    data = sample.data
    sizes: dict[int, int] = {}  # by offset, of the first few streams that are not empty
    end = len(data)

    def joined() -> Iterator[bytes]:
        nonlocal end
        at = reached = 0
        while at == 0 or magic.match(data, at):
            size, reached = yield from _counted(read(data, at))
            if size and len(sizes) <= _MOST_READ_APART:
                sizes[at] = size
            at = past_zeros(data, reached)
        end = reached

    yield Member(name, joined())
    starts = list(sizes)
    if 1 < len(starts) <= _MOST_READ_APART and not _is_block_size(sizes[starts[0]]):
        yield note("concatenated", f"{len(starts)} compressed streams follow one another", starts[1])
        for number, start in enumerate(starts, 1):
            yield Member(f"{name} (stream {number})", read(data, start))
    yield from leftover(data, end)


def _counted(stream: Generator[bytes, None, int]) -> Generator[bytes, None, tuple[int, int]]:
    """Passes a stream on, and returns its size and the offset of its end."""
    size = 0
    try:
        while True:
            chunk = next(stream)
            size += len(chunk)
            yield chunk
    except StopIteration as ended:
        return size, ended.value


def _is_block_size(size: int) -> bool:
    """Parallel compressors cut one file into streams of a round size, which mean nothing apart."""
    return size >= 1 << 15 and (size % 256 == 0 or size % 100_000 == 0)
