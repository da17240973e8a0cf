"""PDF's values. Names are `str`, strings are `bytes`, and the rest are what one would expect."""

import binascii
import re
from typing import Any, NamedTuple

from malsieve.core.errors import Unread
from malsieve.formats.sample import Data
from malsieve.formats.streams import NOT_HEX

REGULAR = rb"[^\s\0()<>\[\]{}/%]"
SPACE = rb"(?:[\s\0]++|%[^\r\n]*+)*+"

_TOKEN = re.compile(
    rb"%b(?:/(?P<name>%b*+)|(?P<reference>\d{1,10})[\s\0]++\d{1,5}[\s\0]++R(?!%b)|(?P<open><<|\[)|(?P<close>>>|\])"
    rb"|(?P<integer>[+-]?\d{1,18})(?!%b)|(?P<word>%b++)|(?P<string>\()|<(?P<hex>[^<>]*+)>?|.)"
    % (SPACE, REGULAR, REGULAR, REGULAR, REGULAR),
    re.DOTALL,
)
_NAME_ESCAPE = re.compile(rb"#([0-9A-Fa-f]{2})")
_STRING_MARK = re.compile(rb"\\.|[()]", re.DOTALL)
_STRING_ESCAPE = re.compile(rb"\\([0-7]{1,3}|\r\n|.)", re.DOTALL)
_ESCAPES = {
    b"n": b"\n",
    b"r": b"\r",
    b"t": b"\t",
    b"b": b"\b",
    b"f": b"\f",
    b"\r\n": b"",
    b"\r": b"",
    b"\n": b"",
}
_ENDS_VALUE = (b"endobj", b"stream", b"endstream")
_WORDS = {b"true": True, b"false": False}
_MOST_TOKENS = 1 << 20


class Reference(NamedTuple):
    number: int


def parse(text: Data, at: int) -> tuple[Any, int]:
    """The value at an offset, and the offset of its end. What is malformed reads as None, or closes early."""
    enclosing: list[tuple[bool, list[Any]]] = []  # whether each is a dictionary, and its items so far
    for _ in range(_MOST_TOKENS):
        token = _TOKEN.match(text, at)
        if not token or token["word"] in _ENDS_VALUE:
            return (_closed(*enclosing[0]) if enclosing else None), at
        kind, at = token.lastgroup, token.end()
        if kind == "open":
            enclosing.append((token[kind] == b"<<", []))
            continue
        if kind == "close" and enclosing:
            value = _closed(*enclosing.pop())
        elif kind == "string":
            value, at = _string(text, at)
        else:
            value = _simple(kind, token[kind or 0])
        if not enclosing:
            return value, at
        enclosing[-1][1].append(value)
    raise Unread("limit", f"a PDF object has over {_MOST_TOKENS:,} parts")


def name_of(raw: bytes) -> str:
    if b"#" in raw:
        raw = _NAME_ESCAPE.sub(lambda escape: binascii.unhexlify(escape[1]), raw)
    return raw.decode("latin-1")


def name_pattern(names: tuple[str, ...]) -> re.Pattern[bytes]:
    """Finds these names however they are escaped."""
    spellings = (
        b"".join(b"(?:%b|#(?i:%02x))" % (re.escape(bytes([c])), c) for c in name.encode()) for name in names
    )
    starts = re.escape("".join(name[0] for name in names).encode())
    return re.compile(rb"/(?=[#%b])(%b)(?!%b)" % (starts, b"|".join(spellings), REGULAR))


def unhexed(text: bytes) -> bytes:
    digits = text.translate(None, NOT_HEX)
    return binascii.unhexlify(digits + b"0" * (len(digits) % 2))


def as_text(string: bytes) -> str:
    is_wide = string.startswith((b"\xfe\xff", b"\xff\xfe"))
    return string.decode("utf-16" if is_wide else "latin-1", "replace")


def _simple(kind: str | None, raw: bytes) -> Any:
    match kind:
        case "name":
            return name_of(raw)
        case "reference":
            return Reference(int(raw))
        case "integer":
            return int(raw)
        case "hex":
            return unhexed(raw)
    return _WORDS.get(raw)


def _closed(is_dictionary: bool, items: list[Any]) -> Any:
    if not is_dictionary:
        return items
    dictionary, rest = {}, iter(items)
    for key in rest:
        if isinstance(key, str):  # readers skip what cannot be a key
            dictionary[key] = next(rest, None)
    return dictionary


def _string(text: Data, start: int) -> tuple[bytes, int]:
    depth, end = 1, len(text)
    for mark in _STRING_MARK.finditer(text, start):
        depth += (mark[0] == b"(") - (mark[0] == b")")
        if not depth:
            end = mark.start()
            break
    return _STRING_ESCAPE.sub(_unescaped, text[start:end]), end + 1


def _unescaped(escape: re.Match[bytes]) -> bytes:
    spelt = escape[1]
    return bytes([int(spelt, 8) & 0xFF]) if spelt[0] in b"01234567" else _ESCAPES.get(spelt, spelt)
