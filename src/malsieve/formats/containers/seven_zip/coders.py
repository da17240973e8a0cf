"""The methods and filters of 7z, joined as a folder says."""

import hashlib
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import codecs
from malsieve.formats.containers.seven_zip.header import Coder, Folder, corrupt
from malsieve.formats.sample import Data
from malsieve.formats.streams import Decompressed, Reader, Slice, exactly

AES, PPMD = "06f10701", "030401"
_COPY, _LZMA, _LZMA2, _BCJ2, _ZSTD = "00", "030101", "21", "0303011b", "04f71101"
_PLAIN: dict[str, Callable[[Iterable[bytes]], Iterable[bytes]]] = {
    "040108": Decompressed,
    "040109": codecs.deflate64,
    "040202": codecs.bzip2,
}
_XZ_FILTERS = {"03": 3, "03030103": 4, "03030205": 5, "03030401": 6, "03030501": 7, "03030701": 8}
_XZ_FILTERS |= {"03030805": 9, "0a": 10, "0b": 11}
_MOST_ROUNDS_POWER = 22  # 7-Zip writes 19
_BRANCH = re.compile(rb"[\xe8\xe9]|(?<=\x0f)[\x80-\x8f]")


def decoded(data: Data, folder: Folder, password: str, number: int | None = None) -> Iterator[bytes]:
    """The output of one coder: by default, the last."""
    number = folder.last if number is None else number
    coder, size = folder.coders[number], folder.sizes[number]
    inputs: list[Iterable[bytes]] = [
        decoded(data, folder, password, folder.feeds[n])
        if n in folder.feeds
        else Slice(data, *folder.packed[n])
        for n in coder.inputs
    ]
    yield from exactly(_run(coder, inputs, size, password), size)


def _run(coder: Coder, inputs: list[Iterable[bytes]], size: int, password: str) -> Iterable[bytes]:
    method, source = coder.method, inputs[0]
    if method == _COPY:
        return source
    if method in (_LZMA, _LZMA2):
        return (codecs.lzma1 if method == _LZMA else codecs.lzma2)(source, coder.properties, size)
    if method == _ZSTD:
        return codecs.zstd_frames(source, size)
    if method in _PLAIN:
        return _PLAIN[method](source)
    if method in _XZ_FILTERS:
        return codecs.xz(_as_xz(source, _XZ_FILTERS[method], coder.properties))
    if method == _BCJ2 and len(inputs) == 4:
        return _bcj2(source, Reader(inputs[1]), Reader(inputs[2]), Reader(inputs[3]), size)
    if method == AES:
        return _decrypted(source, coder.properties, password)
    raise Unread("unsupported", f"7z method {'PPMd' if method == PPMD else method}")


def _as_xz(chunks: Iterable[bytes], filter_id: int, properties: bytes) -> Iterator[bytes]:
    """liblzma runs its filters only in front of LZMA2, so the bytes pose as an xz stream of stored chunks."""
    if len(properties) > 4:
        raise corrupt()
    block = bytes([3, 1, filter_id, len(properties), *properties, 0x21, 1, 16]).ljust(12, b"\0")
    yield b"\xfd7zXZ\0" + _with_crc(b"\0\0") + _with_crc(block)
    for chunk in chunks:
        for piece in Slice(chunk).pieces(1 << 16):
            yield struct.pack(">BH", 1, len(piece) - 1) + piece
    yield b"\0"


def _with_crc(header: bytes) -> bytes:
    return header + zlib_ng.crc32(header).to_bytes(4, "little")


def _decrypted(source: Iterable[bytes], properties: bytes, password: str) -> Iterator[bytes]:
    from malsieve.formats.ciphers import aes_cbc

    first, second = properties.ljust(2, b"\0")[:2]
    salt_end = 2 + (first >> 7) + (second >> 4)
    iv = properties[salt_end : salt_end + (first >> 6 & 1) + (second & 15)]
    if first & 63 > _MOST_ROUNDS_POWER:
        raise Unread("limit", "the 7z key would take too long to derive")
    return aes_cbc(source, _key(password, properties[2:salt_end], first & 63), iv.ljust(16, b"\0"))


@lru_cache(maxsize=16)
def _key(password: str, salt: bytes, rounds_power: int) -> bytes:
    seed = salt + password.encode("utf-16-le", "surrogatepass")
    digest, rounds = hashlib.sha256(), 1 << rounds_power
    for first in range(0, rounds, 4096):
        digest.update(
            b"".join([seed + n.to_bytes(8, "little") for n in range(first, min(rounds, first + 4096))])
        )
    return digest.digest()


def _bcj2(code: Iterable[bytes], calls: Reader, jumps: Reader, choices: Reader, size: int) -> Iterator[bytes]:
    """Puts back the targets of x86 branches. A range coder says which branches had theirs taken out."""
    is_converted = _RangeDecoder(choices).bit
    position, previous = 0, b"\0"
    for chunk in code:
        text, at = bytearray(previous), 0  # one byte of context comes first
        source = bytearray(previous + chunk)
        while branch := _BRANCH.search(source, at + 1):
            text += source[at + 1 : branch.end()]
            at, opcode, end = branch.start(), branch[0][0], position + len(text) - 1
            if end < size and is_converted(text[-2] if opcode == 0xE8 else 256 if opcode == 0xE9 else 257):
                target = int.from_bytes((calls if opcode == 0xE8 else jumps).read(4), "big")
                text += ((target - end - 4) & 0xFFFFFFFF).to_bytes(4, "little")
                source[at] = text[-1]  # what the next opcode really follows
        text += source[at + 1 :]
        position, previous = position + len(text) - 1, bytes(text[-1:])
        yield bytes(text[1:])


class _RangeDecoder:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._range, self._code = 0xFFFFFFFF, int.from_bytes(reader.read(5), "big") & 0xFFFFFFFF
        self._odds = [1024] * 258

    def bit(self, context: int) -> bool:
        if self._range < 1 << 24:
            self._range <<= 8
            self._code = (self._code << 8 | self._reader.read(1)[0]) & 0xFFFFFFFF
        odds = self._odds[context]
        bound = (self._range >> 11) * odds
        if self._code < bound:
            self._range, self._odds[context] = bound, odds + (2048 - odds >> 5)
            return False
        self._range -= bound
        self._code -= bound
        self._odds[context] = odds - (odds >> 5)
        return True
