"""Zip's two common ciphers: the traditional one (APPNOTE.TXT section 6.1) and WinZip's AES."""

import hashlib
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.streams import Slice, fields
from malsieve.formats.zip_directory import Entry

AES_METHOD = 99
_AES_FIELD = 0x9901
_WORTH_COMPILING = 1 << 20  # Python decrypts this much in about the time that numba takes to load
_CRC_TABLE = array("q", (zlib_ng.crc32(bytes([n]), 0xFFFFFFFF) ^ 0xFFFFFFFF for n in range(256)))


def aes_method(entry: Entry) -> tuple[int, bool]:
    """The real compression method, and whether the entry keeps a checksum."""
    version, method = fields("<H3xH", entry.extra_field(_AES_FIELD) or b"")
    return method, version == 1


def decrypted(entry: Entry, packed: Slice, password: bytes) -> Iterator[bytes] | None:
    """None where the password fails the quick check, which a wrong one sometimes passes."""
    if entry.method == AES_METHOD:
        return _aes(entry, packed, password)
    keys = array("q", (0x12345678, 0x23456789, 0x34567890))
    _traditional(keys, bytearray(password), _CRC_TABLE, 0)
    header = bytearray(fields("12s", packed.data, packed.start)[0])
    _traditional(keys, header, _CRC_TABLE, 0xFF)
    if header[11] not in (entry.crc >> 24, entry.time >> 8):
        return None
    return _traditional_chunks(keys, Slice(packed.data, packed.start + 12, packed.stop))


def _traditional(keys: Any, text: Any, table: Any, mask: int) -> None:
    """Decrypts in place. With a mask of 0 it only stirs the text into the keys, as a password is."""
    key0, key1, key2 = keys[0], keys[1], keys[2]
    for at in range(len(text)):
        low = (key2 | 2) & 0xFFFF
        byte = text[at] ^ (low * (low ^ 1) >> 8 & mask)
        text[at] = byte
        key0 = key0 >> 8 ^ table[(key0 ^ byte) & 0xFF]
        key1 = ((key1 + (key0 & 0xFF)) * 134775813 + 1) & 0xFFFFFFFF
        key2 = key2 >> 8 ^ table[(key2 ^ key1 >> 24) & 0xFF]
    keys[0], keys[1], keys[2] = key0, key1, key2


@cache
def _compiled() -> Callable[[Any, Any, Any, int], None]:
    from malsieve.core.jit import kernel

    return kernel()(_traditional)


def _traditional_chunks(keys: "array[int]", packed: Slice) -> Iterator[bytes]:
    decrypt = _compiled() if len(packed.data) > _WORTH_COMPILING else _traditional
    for chunk in packed.pieces(1 << 16):
        text = bytearray(chunk)
        decrypt(keys, text, _CRC_TABLE, 0xFF)
        yield bytes(text)


def _aes(entry: Entry, packed: Slice, password: bytes) -> Iterator[bytes] | None:
    (strength,) = fields("4xB", entry.extra_field(_AES_FIELD) or b"")
    if strength not in (1, 2, 3):
        raise Unread("damaged", "the AES key size is invalid")
    key_size = 8 + 8 * strength
    salt, check = fields(f"{key_size // 2}s2s", packed.data, packed.start)
    derived = hashlib.pbkdf2_hmac("sha1", password, salt, 1000, 2 * key_size + 2)
    if derived[-2:] != check:
        return None
    return _counter_mode(
        Slice(packed.data, packed.start + len(salt) + 2, packed.stop - 10), derived[:key_size]
    )


def _counter_mode(packed: Slice, key: bytes) -> Iterator[bytes]:
    """WinZip counts little-endian, which the library's own counter mode does not."""
    import numpy as np
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    counter = 1
    for chunk in packed:
        blocks = np.zeros(((len(chunk) + 15) // 16, 2), "<u8")
        blocks[:, 0] = np.arange(counter, counter + len(blocks))
        counter += len(blocks)
        pad = np.frombuffer(encrypt(blocks.tobytes()), np.uint8, len(chunk))
        yield (np.frombuffer(chunk, np.uint8) ^ pad).tobytes()
