"""MIME mail and web archives. Where readers would split or decode a part differently, each way is taken.

The `email` package would hold every body in memory, and settles each ambiguity one way.
"""

import re
from collections.abc import Iterator
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.core.report import Gap
from malsieve.formats.containers._shared import text_encodings
from malsieve.formats.containers._shared.findings import is_padding, note
from malsieve.formats.containers.eml.headers import CONTENT_HEADER, MOST_READINGS, Headers
from malsieve.formats.identify import identify
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_MOST_DEPTH = 32
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_HEADERS = re.compile(rb"(?:(?:[!-9;-~]++[ \t]*+:|[ \t])[^\n]*+(?:\n|\Z))*+")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_STRAY_BOUNDARY = re.compile(rb"\n--(\S{1,200})[ \t]*\r?\n(?:[\w-]+:[^\n]*\n){0,8}(?i:content-t)")
_AFTER_BOUNDARY = re.compile(rb"(--)?[ \t]*(?:\r?\n|\Z)|(--)")
_AFTER_PADDING = re.compile(rb"[=\s]*+[A-Za-z0-9+/]")
_STOCK_PREAMBLE = re.compile(rb"\s*This (?:is|message|document)\b[ -~\s]{0,600}")
_BEGIN = re.compile(rb"^begin [0-7]+ [^\n]*\n", re.MULTILINE)
_ENCRYPTED = re.compile(
    r"multipart/encrypted|pkcs7-mime(?!.*(?:signed-data|certs-only))", re.IGNORECASE | re.DOTALL
)


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    if data.find(b"\n", 0, 1024) < 0 and data.find(b"\r", 0, 1024) >= 0:
        yield Member("(with line feeds)", (chunk.replace(b"\r", b"\n") for chunk in Slice(data)))
        return
    start = _START.match(data)
    yield from _Mail(data, unpacking.limits.members).part(start.end() if start else 0, len(data), 0)


class _Mail:
    def __init__(self, data: Data, most_parts: int) -> None:
        self._data, self._most_parts = data, most_parts
        self._parts = 0
        self._seen: set[tuple[int, int]] = set()
        self._input_left = 4 * _MOST_DEPTH * len(data)  # readings multiply when ambiguous parts nest

    def part(self, start: int, stop: int, depth: int) -> Unpacked:
        if (start, stop) in self._seen or self._input_left < 0:
            return
        self._seen.add((start, stop))
        if len(self._seen) > self._most_parts + 1:  # empty ones too, which the engine never sees
            raise Unread("limit", f"more than {self._most_parts:,} MIME parts (--max-members)")
        self._input_left -= stop - start
        if depth > _MOST_DEPTH or self._input_left < 0:
            yield Gap("limit", "the MIME parts are nested too deep")
            return
        for body in _body_starts(self._data, start, stop):
            yield from self._body(Headers(self._data, start, body), body, stop, depth)

    def _body(self, headers: Headers, start: int, stop: int, depth: int) -> Unpacked:
        if any(map(_ENCRYPTED.search, headers.values["type"])):
            yield Gap("encrypted", "the message is encrypted with S/MIME or PGP")
        boundaries, encodings = headers.boundaries(), headers.encodings()
        if len(boundaries) > 1 or len(encodings) > 1 or len(set(headers.values["type"])) > 1:
            yield note("ambiguous-mime", "a part states its type, boundary or encoding more than once", start)
        if max(len(boundaries), len(encodings)) > MOST_READINGS:
            yield Gap("limit", "a MIME part can be read in too many ways")
        is_split = False
        for boundary in boundaries[:MOST_READINGS]:
            if self._data.find(b"--" + boundary, start, stop) >= 0:
                is_split = True
                yield from self._multipart(boundary, start, stop, depth)
        if is_split and headers.is_only_multipart():
            encodings = [encoding for encoding in encodings if encoding]
        for encoding in encodings[:MOST_READINGS]:
            self._parts += 1
            yield from self._leaf(
                headers.file_name() or f"(part {self._parts})", encoding, start, stop, depth
            )

    def _multipart(self, boundary: bytes, start: int, stop: int, depth: int) -> Unpacked:
        is_inside = has_closed = False
        for end, resume, closes in chain(
            _delimiters(self._data, boundary, start, stop), [(stop, stop, True)]
        ):
            if is_inside:
                if has_closed:
                    yield note("ambiguous-mime", "a part follows the closing boundary", start)
                yield from self.part(start, max(start, end), depth + 1)
            elif not is_padding(self._data, start, end) and not _STOCK_PREAMBLE.fullmatch(
                self._data, start, end
            ):
                yield from self._leaf(f"(text outside the parts at {start})", "", start, end, depth + 1)
            start, is_inside, has_closed = resume, not closes, has_closed or closes

    def _leaf(self, name: str, encoding: str, start: int, stop: int, depth: int) -> Unpacked:
        data = self._data
        if start >= stop:
            return
        if encoding == "base64":
            yield from _base64(data, name, start, stop)
        elif encoding == "quoted-printable":
            yield Member(name, text_encodings.quoted_printable(Slice(data, start, stop)))
        elif encoding == "uue" and (begin := _BEGIN.search(data, start, stop)):
            yield Member(name, text_encodings.uuencoded(data, begin.end(), stop))
        elif stop - start < len(data):
            yield Member(name, Slice(data, start, stop))
            yield from self._undeclared_parts(start, stop, depth)

    def _undeclared_parts(self, start: int, stop: int, depth: int) -> Unpacked:
        stray = _STRAY_BOUNDARY.search(self._data, max(0, start - 1), stop)
        if not stray or identify(self._data[start : min(stop, start + (1 << 16))]) in ("eml", "mbox"):
            return
        if depth > _MOST_DEPTH:
            yield Gap("limit", "the MIME parts are nested too deep")
            return
        yield note("ambiguous-mime", "parts follow a boundary that no header declares", stray.start() + 1)
        yield from self._multipart(stray[1], stray.start() + 1, stop, depth + 1)


def _body_starts(data: Data, start: int, stop: int) -> list[int]:
    """Headers end at a blank line. At a line that is no header, some readers stop and others go on."""
    headers = _HEADERS.match(data, start, stop)
    end = headers.end() if headers else start
    blank = _BLANK_LINE.search(data, max(0, end - 1), stop)
    if blank and blank.start() < end:
        return [blank.end()]
    if blank and CONTENT_HEADER.search(data, start, blank.start()):
        return [end, blank.end()]
    return [end]


def _delimiters(data: Data, boundary: bytes, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
    """Where the part before each delimiter ends, where the next begins, and whether the delimiter closes."""
    mark, at = b"\n--" + boundary, max(0, start - 1)
    while (at := data.find(mark, at, stop)) >= 0:
        if after := _AFTER_BOUNDARY.match(data, at + len(mark), stop):
            yield at - (data[at - 1] == ord("\r")), after.end(), bool(after.lastindex)
        at += len(mark)


def _base64(data: Data, name: str, start: int, stop: int) -> Unpacked:
    yield Member(name, text_encodings.base64(Slice(data, start, stop)))
    padding = data.find(b"=", start, stop)
    if padding >= 0 and _AFTER_PADDING.match(data, padding, stop):
        yield note("ambiguous-mime", f"{name}: base64 goes on after its padding", padding)
        yield Member(f"{name} (up to its padding)", text_encodings.base64(Slice(data, start, padding)))
        unpadded = (chunk.replace(b"=", b"") for chunk in Slice(data, start, stop))
        yield Member(f"{name} (ignoring its padding)", text_encodings.base64(unpadded))
