"""Every object in a PDF, found by searching the file and not by its cross-reference table.

Readers rebuild a broken table in different ways, and an update only hides the objects that it replaces.
So each version of each object counts, wherever it lies. Values are parsed only when they are asked for.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.pdf.syntax import SPACE, Reference, parse
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice, has_zlib_header

MOST_OBJECTS = 2_000_000

_OBJECT_NUMBERS = re.compile(rb"[\s\0]*(\d{1,5})[\s\0]+(\d{1,10})")  # matched against reversed text
_STREAM_START = re.compile(rb"stream(?:[ \t]*(?:\r\n|\n|\r))?")
_BEFORE_KEYWORD = re.compile(SPACE + rb"(?=stream)")
_STREAM_END = re.compile(rb"[\s\0]{0,8}endstream")


class Place(NamedTuple):
    offset: int  # of the value
    number: int
    generation: int


@dataclass(frozen=True, eq=False)
class Stream:
    place: Place
    dictionary: dict[str, Any]
    raw: Slice
    is_cut: bool = False  # the file ends inside it
    is_end_guessed: bool = False  # its stated length is wrong, so it ends at the next `endstream`


@dataclass
class Body:
    """Text that holds objects: the file itself, or an object stream."""

    text: Data
    places: list[Place]  # in order
    source: Stream | None = None
    stretches: list[tuple[int, int]] = field(default_factory=list)  # those that are not stream data


class Objects:
    def __init__(self, data: Data) -> None:
        self.streams: list[Stream] = []
        self.versions: defaultdict[int, list[tuple[Body, Place]]] = defaultdict(list)
        self._data = data
        self._text_left = MIB  # objects that overlap could be parsed over and over
        self._bodies: list[Body] = []
        self._file = self.add(Body(data, list(islice(_places(data), MOST_OBJECTS))))

    def add(self, body: Body) -> Body:
        self._bodies.append(body)
        self._text_left += 8 * len(body.text)
        body.stretches = [(0, len(body.text))]
        for place in body.places:
            self.versions[place.number].append((body, place))
        return body

    def parse(self, text: Data, at: int) -> tuple[Any, int]:
        if self._text_left < 0:
            raise Unread("limit", "the PDF's objects overlap too much")
        value, end = parse(text, at)
        self._text_left -= end - at
        return value, end

    def listed(self, value: Any) -> list[Any]:
        value = self.resolve(value)
        return [self.resolve(item) for item in value[:64]] if isinstance(value, list) else [value]

    def search(self, pattern: re.Pattern[bytes]) -> Iterator[tuple[Body, re.Match[bytes]]]:
        for body in self._bodies:
            for start, stop in body.stretches:
                for found in pattern.finditer(body.text, start, stop):
                    yield body, found

    def resolve(self, value: Any) -> Any:
        """The latest version of what a reference points at."""
        if not isinstance(value, Reference):
            return value
        versions = self.versions.get(value.number)
        return self.parse(versions[-1][0].text, versions[-1][1].offset)[0] if versions else None

    def find_streams(self) -> None:
        data, places = self._data, self._file.places
        keywords = list(islice(_occurrences(data, b"stream"), 2 * MOST_OBJECTS))
        if len(keywords) == 2 * MOST_OBJECTS or len(places) == MOST_OBJECTS:
            raise Unread("limit", f"the PDF has over {MOST_OBJECTS:,} objects")
        ends = [at - 3 for at in keywords if data[at - 3 : at] == b"end"]
        tried = skip_to = 0
        for at in keywords:
            if at < skip_to or data[at - 3 : at] == b"end":
                continue
            # The nearest object owns the keyword, unless what looks like one is part of a string.
            before = bisect_left(places, (at, 0, 0))
            owners = filter(None, (self._stream(places[n], ends) for n in range(before - 1, tried - 1, -1)))
            tried = before
            if stream := next(owners, None) or self._ownerless(at, ends):
                self.streams.append(stream)
                if data[stream.raw.start : stream.raw.start + 5] == b"%PDF-":
                    skip_to = stream.raw.stop  # an attached PDF, whose objects are its own
        self._file.stretches = _outside(self.streams, places, len(data))

    def _ownerless(self, keyword: int, ends: list[int]) -> Stream | None:
        """Compressed data after the keyword, though no dictionary can be made out before it."""
        data, following = self._data, bisect_left(ends, keyword)
        start = _STREAM_START.match(data, keyword)
        is_inside_another = self.streams and self.streams[-1].raw.stop > keyword
        if not start or is_inside_another or following == len(ends) or not has_zlib_header(data, start.end()):
            return None
        raw = Slice(data, start.end(), ends[following])
        return Stream(Place(keyword, -1, 0), {"Filter": "FlateDecode"}, raw) if b"\n" in start[0] else None

    def _stream(self, place: Place, ends: list[int]) -> Stream | None:
        data = self._data
        dictionary, at = self.parse(data, place.offset)
        space = _BEFORE_KEYWORD.match(data, at) if isinstance(dictionary, dict) else None
        keyword = _STREAM_START.match(data, space.end()) if space else None
        if not keyword:
            return None
        start, length = keyword.end(), self.resolve(dictionary.get("Length"))
        if isinstance(length, int) and 0 <= length <= len(data) and _STREAM_END.match(data, start + length):
            return Stream(place, dictionary, Slice(data, start, start + length))
        following = bisect_left(ends, start)
        if following == len(ends):
            return Stream(place, dictionary, Slice(data, start), is_cut=True)
        stop = ends[following]
        stop -= 2 if data[stop - 2 : stop] == b"\r\n" else data[stop - 1] in b"\r\n"
        return Stream(place, dictionary, Slice(data, start, max(start, stop)), is_end_guessed=stop > start)


def _occurrences(data: Data, word: bytes) -> Iterator[int]:
    at = -1
    while (at := data.find(word, at + 1)) >= 0:
        yield at


def _places(data: Data) -> Iterator[Place]:
    for at in _occurrences(data, b"obj"):
        if data[at - 1] != ord("d"):
            numbers = _OBJECT_NUMBERS.match(data[max(0, at - 64) : at][::-1])
            if numbers:
                yield Place(at + 3, int(numbers[2][::-1]), int(numbers[1][::-1]))
            elif data[at + 3 : at + 64].lstrip().startswith(b"<<"):  # a comment may stand between the numbers
                yield Place(at + 3, -1, 0)


def _outside(streams: list[Stream], places: list[Place], size: int) -> list[tuple[int, int]]:
    """All but stream data. An object that hides inside a stream brings the rest of that stream back in."""
    stretches, start = [], 0
    for stream in streams:
        inside = bisect_left(places, (stream.raw.start, 0, 0))
        is_attached_pdf = stream.raw.data[stream.raw.start : stream.raw.start + 5] == b"%PDF-"
        hides_object = (
            inside < len(places) and places[inside].offset < stream.raw.stop and not is_attached_pdf
        )
        if stream.raw.start >= start and not hides_object:
            stretches.append((start, stream.raw.start))
            start = stream.raw.stop
    return [*stretches, (start, size)]
