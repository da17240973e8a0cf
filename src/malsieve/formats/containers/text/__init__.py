"""Files inside text: `data:` URIs, uuencode, BinHex, documents saved as XML, and a script's binary tail."""

import re
from collections.abc import Iterable, Iterator

from malsieve.core.report import Gap
from malsieve.formats.containers._shared import text_encodings
from malsieve.formats.containers._shared.carving import carved
from malsieve.formats.containers._shared.findings import decoded_name, guarded
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_UTF16_MARKS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
_SCHEME = re.compile(rb":(?<=(?i:data):)")  # from the colon, since only a fixed first byte is found quickly
_BASE64_MARK = re.compile(rb";\s{0,8}base64\s{0,8},", re.IGNORECASE)
_BASE64_TEXT = re.compile(rb"(?:[A-Za-z0-9+/=]++|%[0-9A-Fa-f]{2}|&#?\w{1,8};|\\?\r?\n[ \t]*+|\\/)*+")
_BASE64_ATTRIBUTE = re.compile(rb"[\w+/=%&#;\s]*+(?=[\"'])")
_ABRIDGED = re.compile(rb"[\w+/]{0,128}+(?:\.\.\.|\xe2\x80\xa6)")  # an example in a manual
_URI_START = re.compile(rb"([\"']?)\s*data:[^,\"'<>]*\Z", re.IGNORECASE)
_PLAIN_URI = re.compile(
    rb"""=\s{0,8}(?:"data:([^,"]{0,99}),([^"]*)|'data:([^,']{0,99}),([^']*))""", re.IGNORECASE
)
_BINARY_ELEMENTS = {  # each under a word that is quicker to look for
    b":bin": re.compile(rb"<(?:\w{1,9}:binData|pkg:binaryData|office:binary-data)\b[^<>]*>([^<]*)"),
    b"ns.adobe.com/xdp/pdf": re.compile(rb"<(?:\w{1,9}:)?chunk\b[^<>]*>([^<]*)"),
}
_UUENCODED = re.compile(rb"begin(-base64)? [0-7]{1,6} ([^\r\n]{1,255})\r?\n(?=[!-z][ -z]*\r?\n)")
_BINHEX_BANNER = b"(This file must be converted with BinHex"


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, is_markup = sample.data, sample.type in ("html", "xml")
    if encoding := _UTF16_MARKS.get(data[:2]):
        if is_markup or data.find("base64".encode(encoding)) >= 0:
            text = (chunk.decode(encoding, "replace").encode() for chunk in Slice(data, 2))
            yield Member("(as UTF-8)", (chunk.replace(b"\0", b"") for chunk in text))
        yield from carved(data)
        return
    if is_markup:
        yield from _markup(data)
    elif data.find(b";base64,") >= 0:
        yield from base64_uris(data)
    yield from _uuencoded(data)
    if (banner := data.find(_BINHEX_BANNER)) >= 0:
        yield from guarded(_binhex(data, banner))
    if (binary := data.find(b"\0")) >= 0:
        yield from _binary_tail(data, binary)


def base64_uris(data: Data) -> Iterator[Member]:
    at = 0
    while mark := _BASE64_MARK.search(data, at):
        at = mark.end()
        scheme = _URI_START.search(data[max(0, mark.start() - 256) : mark.start()])
        if not scheme:
            continue
        text = (scheme[1] and _BASE64_ATTRIBUTE.match(data, at)) or _BASE64_TEXT.match(data, at)
        if text and text.end() - at >= 8 and not _ABRIDGED.match(data, at):
            encoded = _unescaped(Slice(data, at, text.end()))
            yield Member(f"(data URI at {at})", text_encodings.base64(encoded))
            at = text.end()


def _unescaped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """As a browser reads an attribute that holds a URL."""
    from html import unescape
    from urllib.parse import unquote_to_bytes

    entities = text_encodings.uncut(chunks, b"&", 12)
    text = (unescape(c.decode("latin-1")).encode("latin-1", "replace") if b"&" in c else c for c in entities)
    return map(unquote_to_bytes, text_encodings.uncut(text, b"%", 2))


def _markup(data: Data) -> Unpacked:
    if _SCHEME.search(data):
        yield from base64_uris(data)
        for uri in _PLAIN_URI.finditer(data):
            content = uri.lastindex or 0
            if b"base64" not in uri[content - 1].lower():
                yield Member(
                    f"(data URI at {uri.start(content)})", _unescaped(Slice(data, *uri.span(content)))
                )
    for word, element in _BINARY_ELEMENTS.items():
        for part in element.finditer(data) if data.find(word) >= 0 else ():
            encoded = Slice(data, *part.span(1))
            yield Member(f"(binary data at {part.start(1)})", text_encodings.base64(_unescaped(encoded)))
    if data.find(b"<manifest:manifest", 0, 1024) >= 0 and data.find(b"<manifest:encryption-data") >= 0:
        yield Gap("encrypted", "the OpenDocument file that this lists is encrypted")


def _uuencoded(data: Data) -> Iterator[Member]:
    for begin in _UUENCODED.finditer(data):
        if begin.start() and data[begin.start() - 1] not in b"\r\n":
            continue
        if not begin[1]:
            yield Member(decoded_name(begin[2]), text_encodings.uuencoded(data, begin.end(), len(data)))
        elif text := _BASE64_TEXT.match(data, begin.end()):
            end = data.find(b"\n====", *text.span())
            content = Slice(data, text.start(), end if end >= 0 else text.end())
            yield Member(decoded_name(begin[2]), text_encodings.base64(content))


def _binhex(data: Data, banner: int) -> Iterator[Member]:
    from malsieve.formats.containers.text.binhex import forks

    while banner >= 0:
        yield from forks(data, banner)
        banner = data.find(_BINHEX_BANNER, banner + 1)


def _binary_tail(data: Data, first_zero: int) -> Unpacked:
    """A self-extracting script skips its own lines, so its archive starts a line near the first NUL."""
    line = first_zero
    for _ in range(8):
        line = data.rfind(b"\n", max(0, first_zero - 4096), line)
        if line < 0:
            break
        if holds_file(data[line + 1 : line + 1025]):
            yield Member(f"(appended data at {line + 1})", Slice(data, line + 1))
            return
    yield from carved(data)
