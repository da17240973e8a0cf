"""A PDF's attachments and scripts, and its other streams decoded so that rules see them."""

from codecs import iterdecode
from collections.abc import Iterable, Iterator
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.core.report import Gap
from malsieve.formats.containers._shared.findings import as_gap, guarded, leftover, no_password
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.pdf import Document, read_pdf
from malsieve.formats.pdf.objects import Stream
from malsieve.formats.pdf.syntax import as_text
from malsieve.formats.sample import Sample
from malsieve.formats.streams import head_of

_MOST_LISTED_APART = 16  # a book has thousands of streams, which would swamp the report
_MOST_GAPS = 8


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    document = sample.view(read_pdf)
    if document.is_locked:
        document = Document(sample.data, unpacking.passwords)
    yield from map(as_gap, document.faults)
    if document.is_locked:
        yield as_gap(no_password("the PDF"))
    else:
        named: set[Stream] = set()
        yield from guarded(_named(document, named))
        yield from guarded(_others(document, [s for s in document.objects.streams if s not in named]))
    if (end := sample.data.rfind(b"%%EOF")) >= 0 and sample.type == "pdf":
        yield from leftover(sample.data, end + 5)


def _named(document: Document, named: set[Stream]) -> Iterator[Member]:
    """Attachments and scripts. Adds their streams to `named`."""
    scripts: set[bytes | Stream] = set()
    for dictionary, owner in document.dictionaries_with("EF", "JS"):
        for script in document.contents(dictionary.get("JS"), owner):
            if script not in scripts:
                scripts.add(script)
                named.update([script] if isinstance(script, Stream) else [])
                yield Member(f"(script {len(scripts)}).js", _script(document, script))
        names = document.contents(dictionary.get("UF", dictionary.get("F")), owner)
        name = next((as_text(found) for found in names if isinstance(found, bytes)), "")
        files = document.objects.resolve(dictionary.get("EF"))
        for reference in files.values() if isinstance(files, dict) else ():
            for stream in document.contents(reference, None):
                if isinstance(stream, Stream) and stream not in named:
                    named.add(stream)
                    yield Member(name or _name(stream), _content(document, stream))


def _script(document: Document, script: Stream | bytes) -> Iterator[bytes]:
    """In UTF-8 where it was in UTF-16, as rules expect."""
    chunks = document.decoded(script) if isinstance(script, Stream) else iter([script])
    first = next(filter(None, chunks), b"")
    if first.startswith(b"\xfe\xff"):
        yield from (text.encode() for text in iterdecode(chain([first], chunks), "utf-16", "replace"))
    else:
        yield from chain([first], chunks)


def _others(document: Document, streams: list[Stream]) -> Unpacked:
    apart: list[Stream] = []
    joined: list[Stream] = []
    for stream in streams:
        if stream.dictionary.get("Type") == "EmbeddedFile":
            apart.append(stream)
        elif document.is_encoded(stream):
            joined.append(stream)
        elif holds_file(head_of(stream.raw.pieces(1024), 1024)):
            apart.append(stream)
    gaps: list[Gap] = []
    if len(joined) > _MOST_LISTED_APART:
        yield Member("(streams)", _joined(document, joined, apart, gaps))
    else:
        for stream in joined:
            yield Member(_name(stream), document.decoded(stream, exactly=False))
    yield from gaps[:_MOST_GAPS]
    for stream in apart:
        yield Member(_name(stream), _content(document, stream))


def _joined(
    document: Document, streams: list[Stream], apart: list[Stream], gaps: list[Gap]
) -> Iterator[bytes]:
    """Sets apart those that turn out to be files."""
    for stream in streams:
        yield b"\n%% object %d\n" % stream.place.number
        try:
            chunks = filter(None, document.decoded(stream, exactly=False))
            first = next(chunks, b"")
            if holds_file(first[:1024]):
                apart.append(stream)
            else:
                yield from chain([first], chunks)
        except Unread as fault:
            gaps.append(as_gap(fault, _name(stream)))


def _content(document: Document, stream: Stream) -> Iterable[bytes]:
    is_raw = not document.is_encoded(stream) and not document.filters_of(stream)
    return stream.raw if is_raw else document.decoded(stream)


def _name(stream: Stream) -> str:
    return f"(object {stream.place.number})"
