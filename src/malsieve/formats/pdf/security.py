"""The standard security handler (ISO 32000-2 section 7.6). Most encrypted PDFs need no password."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from malsieve.formats.ciphers import aes_cbc, rc4
from malsieve.formats.streams import skipping

_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


@dataclass(frozen=True)
class Security:
    key: bytes
    settings: dict[str, Any]

    def decrypted(self, chunks: Iterable[bytes], number: int, generation: int, name: Any) -> Iterable[bytes]:
        """`name` picks one of the document's crypt filters."""
        method = "V2"
        if self.settings.get("V") in (4, 5):
            filters = self.settings.get("CF")
            chosen = filters.get(name) if isinstance(filters, dict) and isinstance(name, str) else None
            method = chosen.get("CFM", "None") if isinstance(chosen, dict) else "None"
        if method == "AESV3" and len(self.key) == 32:
            return _aes(chunks, self.key)
        seed = (
            self.key + (number & 0xFFFFFF).to_bytes(3, "little") + (generation & 0xFFFF).to_bytes(2, "little")
        )
        if method == "AESV2":
            return _aes(chunks, hashlib.md5(seed + b"sAlT").digest())
        return rc4(chunks, hashlib.md5(seed).digest()[: len(self.key) + 5]) if method == "V2" else chunks


def unlock(settings: dict[str, Any], file_id: bytes, password: str) -> Security | None:
    revision, owner, user = settings.get("R"), settings.get("O"), settings.get("U")
    if not (isinstance(revision, int) and isinstance(owner, bytes) and isinstance(user, bytes)):
        return None
    if revision >= 5:
        key = _modern_key(settings, password.encode(errors="surrogateescape")[:127])
    else:
        key = _classic_key(settings, file_id, password.encode("latin-1", "replace"))
    return Security(key, settings) if key else None


def _classic_key(settings: dict[str, Any], file_id: bytes, password: bytes) -> bytes | None:
    revision, bits, permissions = settings["R"], settings.get("Length"), settings.get("P")
    is_stated = revision >= 3 and isinstance(bits, int) and 40 <= bits <= 128
    size = 16 if settings.get("V") == 4 else settings["Length"] // 8 if is_stated else 5
    flags = (permissions & 0xFFFFFFFF if isinstance(permissions, int) else 0).to_bytes(4, "little")
    plain_metadata = b"\xff" * 4 if revision >= 4 and settings.get("EncryptMetadata") is False else b""
    key = (password + _PADDING)[:32] + settings["O"][:32] + flags + file_id + plain_metadata
    for _ in range(51 if revision >= 3 else 1):
        key = hashlib.md5(key).digest()[:size]
    check = hashlib.md5(_PADDING + file_id).digest() if revision >= 3 else _PADDING
    for turn in range(20 if revision >= 3 else 1):
        check = b"".join(rc4([check], bytes(byte ^ turn for byte in key)))
    return key if settings["U"].startswith(check) else None


def _modern_key(settings: dict[str, Any], password: bytes) -> bytes | None:
    user, wrapped = settings["U"], settings.get("UE")
    hashed = _hardened if settings["R"] >= 6 else lambda word, salt: hashlib.sha256(word + salt).digest()
    if not isinstance(wrapped, bytes) or hashed(password, user[32:40]) != user[:32]:
        return None
    return b"".join(aes_cbc([wrapped[:32]], hashed(password, user[40:48]), bytes(16)))


def _hardened(password: bytes, salt: bytes) -> bytes:
    """Algorithm 2.B."""
    key = hashlib.sha256(password + salt).digest()
    for turn in count(1):
        mixed = (
            Cipher(algorithms.AES(key[:16]), modes.CBC(key[16:32])).encryptor().update((password + key) * 64)
        )
        key = (hashlib.sha256, hashlib.sha384, hashlib.sha512)[sum(mixed[:16]) % 3](mixed).digest()
        if turn >= 64 and mixed[-1] <= turn - 32:
            break
    return key[:32]


def _aes(chunks: Iterable[bytes], key: bytes) -> Iterator[bytes]:
    """The first block is the IV, so in CBC any other will do as long as that block is dropped."""
    last = b""
    for chunk in filter(None, skipping(aes_cbc(chunks, key, bytes(16)), 16)):
        yield last
        last = chunk
    yield last[: -last[-1]] if last and 1 <= last[-1] <= 16 else last
