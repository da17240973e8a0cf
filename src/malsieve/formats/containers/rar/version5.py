"""The headers of RAR 5, from RARLAB's technical note."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import xor

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import decoded_name, no_password
from malsieve.formats.containers.rar.entry import Entry, split_fault
from malsieve.formats.sample import Data
from malsieve.formats.streams import Reader, Slice, fields

SIGNATURE = b"Rar!\x1a\x07\x01\0"
_MAIN, _FILE, _SERVICE, _ENCRYPTION, _END = 1, 2, 3, 4, 5
_HAS_EXTRA, _HAS_DATA, _SPLIT = 0x1, 0x2, 0x18
_HAS_TIME, _HAS_CRC, _SIZE_UNKNOWN = 0x2, 0x4, 0x8
_SOLID, _METHOD = 0x40, 0x380
_LAST_BLOCK = 0x40
_MOST_ROUNDS_POWER = 20  # WinRAR writes 15


class _Fields:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        if self.at > len(self.data):
            raise Unread("damaged", "a RAR header is corrupt")
        return self.data[self.at - size : self.at]

    def number(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value


def _numbers(*values: int) -> bytes:
    spelt = bytearray()
    for value in values:
        while value >= 0x80:
            spelt.append(value & 0x7F | 0x80)
            value >>= 7
        spelt.append(value)
    return bytes(spelt)


def _block(header: bytes) -> bytes:
    sized = _numbers(len(header)) + header
    return zlib_ng.crc32(sized).to_bytes(4, "little") + sized


class Rar5:
    kind = "rar5"
    closing = _block(_numbers(_END, 0, 0))

    def __init__(self, data: Data, passwords: tuple[str, ...]) -> None:
        self._data, self._passwords = data, passwords
        self._header_key: bytes | None = None
        self.end = len(data)

    @staticmethod
    def opening(is_solid: bool) -> bytes:
        return SIGNATURE + _block(_numbers(_MAIN, 0, 4 if is_solid else 0))

    def entries(self) -> Iterator[Entry]:
        at = len(SIGNATURE)
        while True:
            header, start = self._header(at)
            kind, flags = header.number(), header.number()
            extra_size = header.number() if flags & _HAS_EXTRA else 0
            at = start + (header.number() if flags & _HAS_DATA else 0)
            if kind == _END:
                self.end = at
                return
            if kind == _ENCRYPTION:
                self._header_key = self._cipher(header, has_iv=False)[0]
            elif kind in (_FILE, _SERVICE) and at > start:
                entry = self._entry(header, Slice(self._data, start, at), extra_size)
                entry.fault = split_fault() if flags & _SPLIT else entry.fault
                if kind == _FILE or entry.name not in ("QO", "RR"):  # copies of headers, and parity
                    yield entry

    def _header(self, at: int) -> tuple[_Fields, int]:
        """Its fields from the type on, and the offset of its data."""
        chunks = Slice(self._data, at + (16 if self._header_key else 0)).pieces(512)
        if self._header_key:
            from malsieve.formats.ciphers import aes_cbc

            chunks = aes_cbc(chunks, self._header_key, fields("16s", self._data, at)[0])
        reader = Reader(chunks)
        start = _Fields(reader.read(7))  # the checksum, and a size of up to three bytes
        crc, size = start.take(4), start.number()
        whole = start.data + reader.read(start.at + size - 7)
        if int.from_bytes(crc, "little") != zlib_ng.crc32(whole[4:]):
            raise Unread("damaged", f"the RAR header at offset {at:,} is corrupt")
        length = 16 + len(whole) + -len(whole) % 16 if self._header_key else len(whole)
        return _Fields(whole[start.at :]), at + length

    def _entry(self, header: _Fields, content: Slice, extra_size: int) -> Entry:
        flags, size, _ = header.number(), header.number(), header.number()
        header.take(4 if flags & _HAS_TIME else 0)
        crc = int.from_bytes(header.take(4), "little") if flags & _HAS_CRC else None
        compression, _ = header.number(), header.number()
        name = decoded_name(header.take(header.number()))
        entry = Entry(name, size, crc, not compression & _METHOD, bool(compression & _SOLID), content)
        extra = _Fields(header.data[len(header.data) - extra_size :])
        try:
            if flags & _SIZE_UNKNOWN:
                raise Unread("unsupported", "its size is not stated")
            while extra.at < len(extra.data):
                record = _Fields(extra.take(extra.number()))
                if record.number() == 1:
                    entry.cipher, entry.crc = self._cipher(record, has_iv=True), None  # the CRC may be keyed
            if entry.cipher and not entry.is_stored:
                entry.packed_size = _unpadded_size(entry)
        except Unread as fault:
            entry.fault = fault
        entry.header = _block(
            _numbers(_FILE, _HAS_DATA, entry.packed_size, 0, size, 0x20, compression, 0, 1) + b"f"
        )
        return entry

    def _cipher(self, record: _Fields, has_iv: bool) -> tuple[bytes, bytes]:
        _, flags, rounds_power, salt = record.number(), record.number(), record.take(1)[0], record.take(16)
        iv = record.take(16 if has_iv else 0)
        if flags & 1 and rounds_power <= _MOST_ROUNDS_POWER:
            check = record.take(8)
            for password in self._passwords:
                hashed = _derived(password, salt, (1 << rounds_power) + 32)
                if bytes(reduce(xor, hashed[n::8]) for n in range(8)) == check:
                    return _derived(password, salt, 1 << rounds_power), iv
        raise no_password("the entry" if has_iv else "the list of files")


def _unpadded_size(entry: Entry) -> int:
    """Where the last compressed block ends. libarchive would take the cipher's padding for another."""
    reader, flags = Reader(entry.packed()), 0
    while not flags & _LAST_BLOCK:
        flags = reader.read(2)[0]
        size = int.from_bytes(reader.read((flags >> 3 & 3) + 1), "little")
        reader.skip_to(reader.position + size)
    return reader.position


@lru_cache(maxsize=16)
def _derived(password: str, salt: bytes, rounds: int) -> bytes:
    return hashlib.pbkdf2_hmac("sha256", password.encode(errors="surrogateescape"), salt, rounds)
