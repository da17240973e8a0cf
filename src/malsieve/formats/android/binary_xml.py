"""Android's compiled XML, read as leniently as the platform's ResXMLTree reads it.

Android skips chunks that it does not know, steps through attributes by their declared size, and decodes a
string only when it is used. Older releases ignore the file's type field. Stricter tools give up.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.formats.android.oddities import Oddities

_CHUNK = struct.Struct("<HHI")
_POOL = struct.Struct("<8xIIII")
_ELEMENT = struct.Struct("<4xIHHH")
_ELEMENT_SIZE = 20
_FEATURE_FLAG, _FEATURE_FLAG_SIZE = b"\1", 8  # a record that may lie between an element and its attributes
_ATTRIBUTE = struct.Struct("<III3xBI")

_XML, _STRING_POOL, _RESOURCE_MAP = 0x003, 0x001, 0x180
_NODES, _KNOWN_NODES = range(0x100, 0x180), range(0x100, 0x105)
_NAMESPACE, _START, _END = 0x100, 0x102, 0x103
_IS_UTF8 = 0x100
_NULL, _REFERENCE, _STRING = 0, 1, 3

_LONGEST_STRING = 512
_MOST_PARTS = 500_000  # chunks and attributes; the platform's own manifest has a few thousand


Value = str | int
"""A reference to a resource reads as `@7F010002`."""


@dataclass(slots=True)
class Element:
    """Android finds most attributes by resource id, whatever they are named. For a few it goes by namespace
    and name, and reads the text that is kept beside the typed value."""

    tag: str
    by_resource: dict[int, Value] = field(default_factory=dict)
    by_name: dict[tuple[str, str], Value] = field(default_factory=dict)
    children: list["Element"] = field(default_factory=list)

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]


class _Chunk(NamedTuple):
    kind: int
    start: int
    body: int
    stop: int


class _Strings(dict[int, str]):
    """A string pool, decoded on demand. An index that leads nowhere gives the empty string."""

    def __init__(self, data: bytes, chunk: _Chunk, oddities: Oddities) -> None:
        self._pool = data[chunk.start : chunk.stop]
        self._count, _, flags, self._first = _POOL.unpack_from(self._pool)
        self._offsets = chunk.body - chunk.start
        self._is_utf8 = bool(flags & _IS_UTF8)
        if self._count and self._offsets + 4 * self._count > self._first:
            oddities.tampering(
                "manifest-string-count",
                f"the manifest declares {self._count:,} strings, more than its pool has room for",
            )

    def __missing__(self, index: int) -> str:
        try:
            self[index] = self._decode(index) if index < self._count else ""
        except (struct.error, IndexError):
            self[index] = ""
        return self[index]

    def _decode(self, index: int) -> str:
        pool = self._pool
        (offset,) = struct.unpack_from("<I", pool, self._offsets + 4 * index)
        at = self._first + offset
        if self._is_utf8:
            at += 2 if pool[at] & 0x80 else 1  # the length in characters; that in bytes follows
            size, low = pool[at], pool[at + 1]
            size, at = (size, at + 1) if size < 0x80 else ((size & 0x7F) << 8 | low, at + 2)
            return pool[at : at + min(size, _LONGEST_STRING)].decode(errors="replace")
        at -= offset % 2  # Android counts in whole characters
        length, low = struct.unpack_from("<HH", pool, at)
        length, at = (length, at + 2) if length < 0x8000 else ((length & 0x7FFF) << 16 | low, at + 4)
        return pool[at : at + 2 * min(length, _LONGEST_STRING)].decode("utf-16-le", errors="replace")


def parse_xml(data: bytes, oddities: Oddities) -> Element:
    """The root element. Raises Unread where there is none."""
    try:
        return _Parser(data, oddities).root()
    except struct.error as error:
        raise Unread("damaged", "it is cut short") from error


class _Parser:
    def __init__(self, data: bytes, oddities: Oddities) -> None:
        self._data, self._oddities = data, oddities
        self._strings: _Strings | None = None
        self._resources: tuple[int, ...] = ()
        self._parts = 0

    def root(self) -> Element:
        document = Element("")
        path = [document]
        for chunk, strings in self._nodes():
            if chunk.kind == _START:
                element = self._element(chunk, strings)
                path[-1].children.append(element)
                path.append(element)
            elif chunk.kind == _END and len(path) > 1:
                path.pop()
                if path[-1] is document:
                    break
            elif chunk.kind == _NAMESPACE:
                self._check_namespace(chunk, strings)
        if not document.children:
            raise Unread("damaged", "it is not compiled XML")
        self._check_header()
        return document.children[0]

    def _check_header(self) -> None:
        kind, header_size, size = _CHUNK.unpack_from(self._data)
        if (kind, header_size) != (_XML, _CHUNK.size):
            detail = f"the manifest begins with {self._data[:4].hex()}, where compiled XML has 03000800"
            self._oddities.tampering("manifest-magic", detail)
        if size != len(self._data):
            detail = f"the manifest declares {size:,} bytes and has {len(self._data):,}"
            self._oddities.tampering("manifest-size", detail)

    def _chunks(self) -> Iterator[_Chunk]:
        _, at, end = _CHUNK.unpack_from(self._data)
        end = min(end, len(self._data))
        while at + _CHUNK.size <= end:
            kind, header_size, size = _CHUNK.unpack_from(self._data, at)
            if not _CHUNK.size <= header_size <= size <= end - at:
                raise Unread("damaged", f"it has a malformed chunk at offset {at}")
            self._count(1)
            yield _Chunk(kind, at, at + header_size, at + size)
            at += size

    def _nodes(self) -> Iterator[tuple[_Chunk, _Strings]]:
        """Only the tables that come before the first node, of whatever kind, count: later ones are decoys."""
        in_prologue = True
        for chunk in self._chunks():
            if chunk.kind in _NODES and self._strings is not None:
                in_prologue = False
            if chunk.kind in _KNOWN_NODES and self._strings is not None:
                yield chunk, self._strings
            elif chunk.kind == _STRING_POOL and in_prologue:
                self._strings = _Strings(self._data, chunk, self._oddities)
            elif chunk.kind == _RESOURCE_MAP and in_prologue:
                count = (chunk.stop - chunk.body) // 4
                self._resources = struct.unpack_from(f"<{count}I", self._data, chunk.body)
            else:
                detail = f"the manifest has a stray chunk of type {chunk.kind:#06x} at offset {chunk.start}"
                self._oddities.tampering("manifest-stray-chunk", detail)

    def _check_namespace(self, chunk: _Chunk, strings: _Strings) -> None:
        indices = struct.unpack_from("<II", self._data, chunk.body)
        if any(len(strings[index]) >= _LONGEST_STRING for index in indices):
            detail = f"the manifest has a namespace of {_LONGEST_STRING} characters or more"
            self._oddities.tampering("manifest-long-namespace", detail)

    def _element(self, chunk: _Chunk, strings: _Strings) -> Element:
        name, start, stride, count = _ELEMENT.unpack_from(self._data, chunk.body)
        has_flag = self._data.startswith(_FEATURE_FLAG, chunk.body + _ELEMENT_SIZE)
        starts = (_ELEMENT_SIZE, _ELEMENT_SIZE + _FEATURE_FLAG_SIZE * has_flag)
        if count and (start not in starts or stride != _ATTRIBUTE.size):
            detail = f"the attributes of <{strings[name]}> start at {start} and take {stride} bytes, not 20"
            self._oddities.tampering("manifest-attribute-size", detail)
        self._count(count)
        element = Element(strings[name])
        for number in range(count):
            at = chunk.body + start + stride * number
            if at + _ATTRIBUTE.size <= chunk.stop:
                self._add_attribute(element, at, strings)
        return element

    def _add_attribute(self, element: Element, at: int, strings: _Strings) -> None:
        namespace, name, raw, kind, number = _ATTRIBUTE.unpack_from(self._data, at)
        value = strings[number] if kind == _STRING else f"@{number:08X}" if kind == _REFERENCE else number
        element.by_name.setdefault((strings[namespace], strings[name]), strings[raw] or value)
        if kind != _NULL and name < len(self._resources):
            element.by_resource.setdefault(self._resources[name], value)

    def _count(self, parts: int) -> None:
        self._parts += parts
        if self._parts > _MOST_PARTS:
            raise Unread("limit", f"it has more than {_MOST_PARTS:,} parts")
