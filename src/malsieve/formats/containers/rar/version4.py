"""The headers of RAR 1.5 to 4."""

import hashlib
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.containers._shared.findings import decoded_name, no_password
from malsieve.formats.containers.rar.entry import Entry, split_fault
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice, checked, exactly, fields, head_of, is_sound

_SIGNATURE = b"Rar!\x1a\x07\0"
_MAIN, _FILE, _SERVICE, _END = 0x73, 0x74, 0x7A, 0x7B
_HEADERS_ENCRYPTED = 0x80
_SPLIT, _ENCRYPTED, _SOLID, _WINDOW, _LARGE, _SALTED, _HAS_DATA = 0x3, 0x4, 0x10, 0xE0, 0x100, 0x400, 0x8000
_STORED, _WINDOWS, _PLAIN_FILE = 0x30, 2, 0x20  # a method, a host system and its attributes
_ROUNDS = 1 << 18


def _block(kind: int, flags: int, rest: bytes) -> bytes:
    header = struct.pack("<BHH", kind, flags, 7 + len(rest)) + rest
    return struct.pack("<H", zlib_ng.crc32(header) & 0xFFFF) + header


class Rar4:
    kind = "rar"
    closing = _block(_END, 0, b"")

    def __init__(self, data: Data, passwords: tuple[str, ...]) -> None:
        self._data, self._passwords = data, passwords
        self.end = len(data)

    @staticmethod
    def opening(is_solid: bool) -> bytes:
        return _SIGNATURE + _block(_MAIN, 8 if is_solid else 0, bytes(6))

    def entries(self) -> Iterator[Entry]:
        at, are_encrypted = len(_SIGNATURE), False
        while at != len(self._data):  # old versions write no end block
            header, start = self._decrypted_header(at) if are_encrypted else self._header(at)
            kind, flags = fields("<2xBH", header)
            is_file = kind in (_FILE, _SERVICE)
            at = start + (fields("<7xI", header)[0] if is_file or flags & _HAS_DATA else 0)
            at += fields("<32xI", header)[0] << 32 if is_file and flags & _LARGE else 0
            if kind == _END:
                self.end = at
                return
            if kind == _MAIN:
                are_encrypted = bool(flags & _HEADERS_ENCRYPTED)
            elif is_file and at > start:
                entry = self._entry(header, Slice(self._data, start, at))
                if kind == _FILE or entry.name != "RR":  # parity
                    yield entry

    def _header(self, at: int) -> tuple[bytes, int]:
        kind, size = fields("<2xB2xH", self._data, at)
        if size < 7 or not 0x72 <= kind <= _END:
            raise Unread("damaged", f"the RAR header at offset {at:,} is corrupt")
        return self._data[at : at + size], at + size

    def _decrypted_header(self, at: int) -> tuple[bytes, int]:
        from malsieve.formats.ciphers import aes_cbc

        salt, first_block = fields("8s16s", self._data, at)
        for password in self._passwords:
            cipher = _derived(password, salt)
            crc, size = fields("<H3xH", next(aes_cbc([first_block], *cipher)))
            header = head_of(aes_cbc(Slice(self._data, at + 8).pieces(512), *cipher), size)
            if size >= 7 and crc == zlib_ng.crc32(header[2:]) & 0xFFFF:
                return header, at + 8 + size + -size % 16
        raise no_password("the list of files")

    def _entry(self, header: bytes, content: Slice) -> Entry:
        flags, size, crc, version, method, name_size = fields("<3xH6xIxI4xBBH4x", header)
        size += fields("<36xI", header)[0] << 32 if flags & _LARGE else 0
        name_at = 40 if flags & _LARGE else 32
        name = decoded_name(header[name_at : name_at + name_size])
        is_file = header[2] == _FILE
        if not is_file:
            flags &= ~_SOLID  # comments and NTFS streams have the flag, but stand alone
        entry = Entry(name, size, crc, method == _STORED, bool(flags & _SOLID), content)
        high_packed, low_packed = divmod(entry.packed_size, 1 << 32)
        high_size, low_size = divmod(size, 1 << 32)
        plain = struct.pack("<IIBI4xBB", low_packed, low_size, _WINDOWS, crc, version, method)
        plain += struct.pack("<HIII1s", 1, _PLAIN_FILE, high_packed, high_size, b"f")
        kept = flags & (_SOLID | (0 if flags & _WINDOW == _WINDOW else _WINDOW))
        entry.header = _block(_FILE, kept | _LARGE | _HAS_DATA, plain)
        if flags & _SPLIT:
            entry.fault = split_fault()
        elif not entry.is_stored and (entry.is_solid or version < 29):
            entry.fault = Unread("unsupported", "libarchive reads neither solid RAR 4 nor RAR 2 compression")
        elif flags & _ENCRYPTED:
            salt = header[name_at + name_size : name_at + name_size + 8] if is_file else header[-8:]
            self._unlock(entry, salt if flags & _SALTED else b"")
        return entry

    def _unlock(self, entry: Entry, salt: bytes) -> None:
        """There is no check of a password but to decode with it."""
        for password in self._passwords:
            entry.cipher = _derived(password, salt)
            trial = entry.packed()
            if not entry.is_stored:
                trial = libarchive.only_content(
                    chain([self.opening(False), entry.header], trial, [self.closing]), "rar"
                )
            if is_sound(checked(exactly(trial, entry.size), entry.crc)):
                return
        entry.fault = no_password("the entry")


@lru_cache(maxsize=16)
def _derived(password: str, salt: bytes) -> tuple[bytes, bytes]:
    seed, digest, iv = password.encode("utf-16-le", "surrogatepass") + salt, hashlib.sha1(), bytearray()
    for first in range(0, _ROUNDS, _ROUNDS // 16):
        rounds = [seed + n.to_bytes(3, "little") for n in range(first, first + _ROUNDS // 16)]
        digest.update(rounds[0])
        iv.append(digest.digest()[-1])
        digest.update(b"".join(rounds[1:]))
    return struct.pack("<4I", *struct.unpack_from(">4I", digest.digest())), bytes(iv)
