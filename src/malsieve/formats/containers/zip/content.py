"""One zip entry's bytes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import codecs
from malsieve.formats.containers._shared.findings import no_password
from malsieve.formats.sample import Data
from malsieve.formats.streams import Decompressed, Slice, checked, fields, is_sound
from malsieve.formats.zip_directory import DEFLATED, ENCRYPTED, STORED, Entry

_IMPLODED, _DEFLATE64, _BZIP2, _LZMA = 6, 9, 12, 14
_WHOLE_STREAMS = {DEFLATED: Decompressed, _BZIP2: codecs.bzip2, 93: codecs.zstd, 95: codecs.xz}
_UNSUPPORTED = {1: "shrink", 10: "DCL implode", 96: "JPEG", 97: "WavPack", 98: "PPMd"}
_LZMA_HAS_END_MARK, _STRONG_ENCRYPTION = 0x2, 0x40


class Content:
    """Once read, it knows what the entry really was, which its headers may not admit."""

    def __init__(self, data: Data, entry: Entry, start: int, passwords: tuple[str, ...]) -> None:
        self._data, self._entry, self._start, self._passwords = data, entry, start, passwords
        self.stop = start + entry.packed_size
        self.size = 0
        self.crc: int | None = None  # known once all was read, and only where the entry keeps one
        self.only_claims_encryption = False

    def __iter__(self) -> Iterator[bytes]:
        entry = self._entry
        chunks, keeps_crc = self._decrypted() if entry.flags & ENCRYPTED else (self._plain(), True)
        crc = self.size = 0
        for chunk in chunks:
            crc = zlib_ng.crc32(chunk, crc)
            self.size += len(chunk)
            yield chunk
        self.crc = crc if keeps_crc else None
        if isinstance(chunks, Decompressed) and chunks.used and self._reads_to_own_end():
            self.stop = self._start + chunks.used

    def _reads_to_own_end(self) -> bool:
        """As streaming readers do, whatever size is stated."""
        return self._entry.method in _WHOLE_STREAMS and not self._entry.flags & ENCRYPTED

    def _plain(self) -> Iterable[bytes]:
        stop = None if self._reads_to_own_end() and self._entry.packed_size else self.stop
        if stop == self._start and self._entry.method != STORED:
            return _unless_absent(self._data, self._entry, self._start)
        return _decompressed(Slice(self._data, self._start, stop), self._entry, self._entry.method)

    def _decrypted(self) -> tuple[Iterable[bytes], bool]:
        from malsieve.formats.containers.zip.ciphers import AES_METHOD, aes_method, decrypted

        entry, packed = self._entry, Slice(self._data, self._start, self.stop)
        if entry.flags & _STRONG_ENCRYPTION:
            raise Unread("encrypted", "the entry uses PKWARE's strong encryption")
        method, keeps_crc = aes_method(entry) if entry.method == AES_METHOD else (entry.method, True)
        for password in _spellings(self._passwords):
            if trial := decrypted(entry, packed, password):
                chunks = _decompressed(trial, entry, method)
                if is_sound(checked(chunks, entry.crc if keeps_crc else None)):
                    return _decompressed(decrypted(entry, packed, password) or (), entry, method), keeps_crc
        if entry.method != AES_METHOD and entry.packed_size != entry.size + 12:
            self.only_claims_encryption = is_sound(checked(self._plain(), entry.crc))
            if self.only_claims_encryption:
                return self._plain(), True
        raise no_password("the entry")


def _spellings(passwords: tuple[str, ...]) -> list[bytes]:
    """Zip does not say how a password is encoded."""
    spellings: dict[bytes, None] = {}
    for password in passwords:
        for encoding in ("utf-8", "cp437", "cp1252"):
            with suppress(UnicodeError):
                spellings[password.encode(encoding, "surrogateescape")] = None
    return list(spellings)


def _unless_absent(data: Data, entry: Entry, start: int) -> Iterable[bytes]:
    """Some writers store nothing at all for an empty file. Others leave the size to be found by reading."""
    if data[start : start + 2] == b"PK" and not entry.size:
        return ()
    return _decompressed(Slice(data, start), entry, entry.method)


def _decompressed(packed: Iterable[bytes], entry: Entry, method: int) -> Iterable[bytes]:
    if method == STORED:
        return packed
    if method in _WHOLE_STREAMS:
        return _WHOLE_STREAMS[method](packed)
    if method == _LZMA:
        return _lzma(packed, None if entry.flags & _LZMA_HAS_END_MARK else entry.size)
    if method == _DEFLATE64:
        return codecs.deflate64(packed)
    if method == _IMPLODED:
        from malsieve.formats.containers.zip.implode import explode

        return explode(packed, entry.flags, entry.size)
    raise Unread("unsupported", f"zip compression method {_UNSUPPORTED.get(method, method)}")


def _lzma(packed: Iterable[bytes], size: int | None) -> Iterator[bytes]:
    chunks = iter(packed)
    first = next(chunks, b"")
    (properties,) = fields("4x5s", first)
    if isinstance(packed, Slice):
        yield from codecs.lzma1(Slice(packed.data, packed.start + 9, packed.stop), properties, size)
    else:
        yield from codecs.lzma1(chain([first[9:]], chunks), properties, size)
