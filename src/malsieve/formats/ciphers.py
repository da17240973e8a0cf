"""Decryption in chunks."""

from collections.abc import Iterable, Iterator

from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from malsieve.core.errors import Unread


def aes_cbc(chunks: Iterable[bytes], key: bytes, iv: bytes) -> Iterator[bytes]:
    """Padding is left on, and a last partial block is dropped."""
    return map(Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor().update, chunks)


def rc4(chunks: Iterable[bytes], key: bytes) -> Iterator[bytes]:
    # The library takes few key sizes. RC4 cycles through its key, so a repeated key is the same key.
    for size in sorted(ARC4.key_sizes):
        if size % (8 * len(key)) == 0:
            return map(Cipher(ARC4(key * (size // 8 // len(key))), None).decryptor().update, chunks)
    raise Unread("unsupported", f"RC4 with a key of {8 * len(key)} bits")
