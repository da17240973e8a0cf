"""Just enough ASN.1 to find one's way: asn1crypto decodes the values, but is slow to walk a whole tree."""

from typing import NamedTuple

from asn1crypto import parser

INTEGER, OCTET_STRING, OID, SEQUENCE, SET = 0x02, 0x04, 0x06, 0x30, 0x31
CONTEXT = 0xA0  # plus the number of a constructed, context-specific field


class Element(NamedTuple):
    tag: int  # the first byte
    source: bytes
    first: int  # the offset of the tag
    start: int  # of the contents
    end: int
    after: int

    @classmethod
    def at(cls, source: bytes, first: int = 0, limit: int | None = None) -> "Element":
        """Raises ValueError, like everything here, where the encoding is broken."""
        limit = len(source) if limit is None else limit
        if first + 2 > limit:
            raise ValueError("truncated header")
        tag, length, start = source[first], source[first + 1], first + 2
        if length == 0x80 or tag & 0x1F == 0x1F:  # an indefinite length or a long tag, both rare
            *_, header, contents, trailer = parser.parse(source[first:limit])
            start = first + len(header)
            return cls(tag, source, first, start, start + len(contents), start + len(contents + trailer))
        if length > 0x80:
            start += length - 0x80
            length = int.from_bytes(source[first + 2 : start])
        if start + length > limit:
            raise ValueError("truncated contents")
        return cls(tag, source, first, start, start + length, start + length)

    @property
    def contents(self) -> bytes:
        return self.source[self.start : self.end]

    @property
    def encoded(self) -> bytes:
        return self.source[self.first : self.after]

    def expect(self, tag: int) -> "Element":
        if self.tag != tag:
            raise ValueError(f"tag {self.tag:#x} in place of {tag:#x}")
        return self

    def children(self, tag: int = SEQUENCE, at_most: int = 1024) -> list["Element"]:
        self.expect(tag)
        found: list[Element] = []
        offset = self.start
        while offset < self.end:
            if len(found) == at_most:
                raise ValueError("too many elements")
            found.append(Element.at(self.source, offset, self.end))
            offset = found[-1].after
        return found

    def inner(self, tag: int) -> "Element":
        """What an explicit tag or an octet string wraps."""
        return Element.at(self.source, self.expect(tag).start, self.end)
