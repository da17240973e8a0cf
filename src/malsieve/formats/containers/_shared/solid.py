"""Files that are stretches of one compressed stream."""

from collections.abc import Callable, Iterable, Iterator

from malsieve.core.errors import Unread
from malsieve.formats.member import Member
from malsieve.formats.streams import Reader

_MOST_SKIPPED = 1 << 30


def cut_up(stream: Callable[[], Iterable[bytes]], files: Iterable[tuple[int, int, str]]) -> Iterator[Member]:
    """Each file is its offset, size and name. The gap of a faulty one stands for those behind it."""
    reader, skipped, last = Reader(stream()), 0, None
    for offset, size, name in sorted(files):
        if not size or (offset, size) == last:  # copies of a file may share its bytes
            continue
        last = offset, size
        if offset < reader.position:
            reader = Reader(stream())
        skipped += offset - reader.position
        if skipped > _MOST_SKIPPED:  # the engine counts only the bytes that it is given
            raise Unread("limit", "too much lies between the files of a compressed stream")
        reader.skip_to(offset)
        yield Member(name, reader.take(size))
        if reader.fault:
            return
