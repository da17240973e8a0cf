"""A file in a RAR archive of either generation."""

from collections.abc import Iterable
from dataclasses import dataclass

from malsieve.core.errors import Unread
from malsieve.formats.streams import Slice, exactly


@dataclass
class Entry:
    name: str
    size: int
    crc: int | None
    is_stored: bool
    is_solid: bool
    content: Slice
    header: bytes = b""  # for libarchive: that of a plain file with this content
    cipher: tuple[bytes, bytes] | None = None  # AES key and IV
    fault: Unread | None = None

    def __post_init__(self) -> None:
        self.packed_size = self.content.stop - self.content.start

    def packed(self) -> Iterable[bytes]:
        if self.cipher is None:
            return self.content
        from malsieve.formats.ciphers import aes_cbc

        return exactly(aes_cbc(self.content, *self.cipher), self.packed_size)


def split_fault() -> Unread:
    return Unread("unsupported", "it is split across RAR volumes")
