"""A PDF as its reader meets it: decrypted, with its object streams opened and its filters undone."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.pdf import filters
from malsieve.formats.pdf.objects import MOST_OBJECTS, Body, Objects, Place, Stream
from malsieve.formats.pdf.syntax import REGULAR, Reference, name_of, name_pattern
from malsieve.formats.sample import Data
from malsieve.formats.streams import head_of

if TYPE_CHECKING:
    from malsieve.formats.pdf.security import Security

_ANY_NAME = re.compile(rb"/(%b{1,127})" % REGULAR)
_MOST_PACKING = 30  # bytes in object streams for each byte of the file
_MOST_PACKED_TEXT = 256 * MIB  # of object streams, which are held in memory


class Document:
    def __init__(self, data: Data, passwords: tuple[str, ...] = ()) -> None:
        self.faults: list[Unread] = []
        self.objects = Objects(data)
        self.is_locked = False
        self._data = data
        self._security: Security | None = None
        try:
            self.objects.find_streams()
            self._unlock(passwords)
            self._open_object_streams()
        except Unread as fault:
            self.faults.append(fault)
        self._stream_at = {stream.place: stream for stream in self.objects.streams}

    def names(self) -> dict[str, int]:
        """Every name outside stream data, with its first offset, or that of the object stream it is in."""
        return self._first_offsets(_ANY_NAME)

    def first_offsets(self, *names: str) -> dict[str, int]:
        """As `names`, for just these and much faster."""
        return self._first_offsets(name_pattern(names))

    def dictionaries_with(self, *keys: str) -> Iterator[tuple[dict[str, Any], Place | None]]:
        """Each with the object whose key its strings are encrypted under, if they are."""
        seen = set()
        for body, found in self.objects.search(name_pattern(keys)):
            before = bisect_right(body.places, (found.start(), 0, 0))
            if before and (id(body), place := body.places[before - 1]) not in seen:
                seen.add((id(body), place))
                for dictionary in _dictionaries(self.objects.parse(body.text, place.offset)[0]):
                    if not dictionary.keys().isdisjoint(keys):
                        yield dictionary, None if body.source else place

    def contents(self, value: Any, owner: Place | None) -> Iterator[Stream | bytes]:
        """The streams and decrypted strings that a value can stand for."""
        if isinstance(value, bytes):
            yield self._plain_string(value, owner)
        if not isinstance(value, Reference):
            return
        for body, place in self.objects.versions.get(value.number, ()):
            if not body.source and place in self._stream_at:
                yield self._stream_at[place]
            elif isinstance(string := self.objects.parse(body.text, place.offset)[0], bytes):
                yield self._plain_string(string, None if body.source else place)

    def filters_of(self, stream: Stream) -> list[tuple[Any, dict[str, Any]]]:
        dictionary = stream.dictionary
        names = self.objects.listed(dictionary.get("Filter", dictionary.get("F")))
        settings = self.objects.listed(dictionary.get("DecodeParms", dictionary.get("DP")))
        return [
            (name, {k: self.objects.resolve(v) for k, v in given.items()} if isinstance(given, dict) else {})
            for name, given in zip_longest(names, settings)
            if isinstance(name, str)
        ]

    def decoded(self, stream: Stream, exactly: bool = True) -> Iterator[bytes]:
        """Unless `exactly`, pictures stay as their codec or predictor left them, which no rule would miss."""
        steps = self.filters_of(stream)
        if len(steps) > 32:
            raise Unread("limit", "the stream has too many filters")
        chunks = self._decrypted(stream, steps)
        is_pixels = stream.dictionary.get("Subtype") == "Image" or stream.dictionary.get("Type") == "XRef"
        for number, (name, settings) in enumerate(steps, 1):
            if name in filters.PICTURE_FILTERS and not exactly:
                break
            if is_pixels and not exactly and number == len(steps):
                settings = {**settings, "Predictor": 1}
            chunks = filters.decoded(chunks, name, settings, is_whole=not stream.is_end_guessed)
        yield from chunks
        if stream.is_cut:
            raise Unread("damaged", "the file ends inside a stream")

    def is_encoded(self, stream: Stream) -> bool:
        """Whether decoding shows anything that the file's own bytes do not."""
        steps = self.filters_of(stream)
        return bool(self._security or stream.is_cut or (steps and steps[0][0] not in filters.PICTURE_FILTERS))

    def _first_offsets(self, pattern: re.Pattern[bytes]) -> dict[str, int]:
        offsets: dict[str, int] = {}
        for body, found in self.objects.search(pattern):
            offsets.setdefault(name_of(found[1]), body.source.raw.start if body.source else found.start())
        return offsets

    def _unlock(self, passwords: tuple[str, ...]) -> None:
        values = defaultdict(list)
        for _, found in self.objects.search(name_pattern(("Encrypt", "ID"))):
            values[name_of(found[1])].append(found.end())
        candidates = (
            self.objects.resolve(self.objects.parse(self._data, at)[0]) for at in reversed(values["Encrypt"])
        )
        settings = next(
            (found for found in candidates if isinstance(found, dict) and "Filter" in found), None
        )
        if settings is None:
            return
        from malsieve.formats.pdf.security import unlock

        settings = self._resolved(settings, depth=3)
        ids = [
            self.objects.listed(self.objects.parse(self._data, at)[0])[:1]
            for at in values["ID"][:4] + values["ID"][-4:]
        ]
        for file_id in {b"", *(first for first in chain(*ids) if isinstance(first, bytes))}:
            for password in ("", *passwords):
                if security := unlock(settings, file_id, password):
                    self._security = security
                    return
        self.is_locked = True

    def _resolved(self, value: Any, depth: int) -> Any:
        value = self.objects.resolve(value)
        if isinstance(value, dict) and depth:
            return {key: self._resolved(item, depth - 1) for key, item in value.items()}
        return value

    def _decrypted(self, stream: Stream, steps: list[tuple[Any, dict[str, Any]]]) -> Iterable[bytes]:
        security, kind = self._security, stream.dictionary.get("Type")
        if (
            not security
            or kind == "XRef"
            or (kind == "Metadata" and security.settings.get("EncryptMetadata") is False)
        ):
            return stream.raw
        name = security.settings.get("StmF")
        if steps and steps[0][0] == "Crypt":
            name = steps[0][1].get("Name")
        elif kind == "EmbeddedFile":
            name = security.settings.get("EFF", name)
        return security.decrypted(stream.raw, stream.place.number, stream.place.generation, name)

    def _plain_string(self, string: bytes, owner: Place | None) -> bytes:
        if not self._security or not owner:
            return string
        name = self._security.settings.get("StrF")
        return b"".join(self._security.decrypted([string], owner.number, owner.generation, name))

    def _open_object_streams(self) -> None:
        left = min(_MOST_PACKED_TEXT, 4 * MIB + _MOST_PACKING * len(self._data))
        for stream in () if self.is_locked else self.objects.streams:
            first = self.objects.resolve(stream.dictionary.get("First"))
            if isinstance(first, int) and first > 0 and "N" in stream.dictionary:
                text = head_of(self.decoded(stream), left)
                left -= len(text)
                numbers = [int(n) for n in text[: min(first, MIB)].split() if n.isdigit() and len(n) < 12]
                if left <= 0 or len(self.objects.versions) > MOST_OBJECTS:
                    raise Unread("limit", "the PDF's object streams are too large")
                places = [Place(first + at, n, 0) for n, at in zip(numbers[::2], numbers[1::2], strict=False)]
                self.objects.add(Body(text, sorted(places), stream))


def _dictionaries(value: Any) -> Iterator[dict[str, Any]]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
