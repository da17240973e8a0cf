"""What is inside a file.

Each module or package here opens one format, is named for its type and has an `unpack` function. `_READ_AS`
lists the types that go by another name, and `_shared` holds the parts that several formats use.
"""

from functools import cache

from malsieve.core.registry import Registry
from malsieve.core.report import Gap
from malsieve.formats.containers._shared.carving import carved, last_zip
from malsieve.formats.containers._shared.findings import guarded, note
from malsieve.formats.identify import IMAGE_TYPES, TEXT_TYPES, all_types
from malsieve.formats.member import Member, Unpacked, Unpacker, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice

UNPACKERS: Registry[Unpacker] = Registry("container", __name__, "unpack")

_READ_AS = {
    **dict.fromkeys(TEXT_TYPES, "text"),
    **dict.fromkeys(IMAGE_TYPES, "data"),
    **dict.fromkeys(("bzip2", "xz", "lzma", "zstd", "lz4", "lzip", "compress"), "compressed"),
    "7z": "seven-zip",
    "deb": "ar",
    "udf": "iso",
    "android-bundle": "zip",
}

UNOPENED = {
    "ace": "an ACE archive",
    "alz": "an ALZip archive",
    "babyl": "an Emacs mailbox",
    "dbx": "an Outlook Express mailbox",
    "disk-image": "a disk image",
    "dmg": "an Apple disk image",
    "egg": "an EGG archive",
    "installshield-cab": "an InstallShield cabinet",
    "kwaj": "a KWAJ compressed file",
    "lrzip": "an lrzip compressed file",
    "lzop": "an lzop compressed file",
    "mmdf": "an MMDF mailbox",
    "pbzx": "a macOS installer's pbzx payload",
    "pst": "an Outlook mailbox",
    "qcow": "a QEMU disk image",
    "rpm-payload": "the payload of an RPM 6 package",
    "sisx": "a Symbian 9 installer",
    "squashfs": "a SquashFS image",
    "stuffit": "a StuffIt archive",
    "vhd": "a VHD disk image",
    "vhdx": "a VHDX disk image",
    "vmdk": "a VMware disk image",
    "warc": "a web archive",
    "wim": "a Windows image",
    "zisofs": "a zisofs compressed file",
    "zoo": "a Zoo archive",
    "zpaq": "a ZPAQ archive",
}

# Where members share one compressed stream, the next is reached only by unpacking all of this one.
_SOLID = frozenset({"seven-zip", "rar", "cab", "chm", "lha"})

# Any file is searched for archives and programs put inside it, except these, which see to that themselves...
_SEARCHES_ITSELF = frozenset({"zip", "apk", "text", "pe", "elf"})
# ...and these, in which a find would be a member, or a broken view of one. They could still pass for a zip.
_FRAMED = frozenset({
    "seven-zip", "rar", "cab", "tar", "ar", "cpio", "rpm", "gzip", "compressed", "arj", "ole", "tnef",
    "signed-data",
})  # fmt: skip

_MOST_OF_A_KIND = 16  # of notes and gaps, which cost no member and so meet none of the engine's limits


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    """Everything inside a file of any type, one level deep."""
    counts: dict[str, int] = {}
    for item in _unpack_all(sample, unpacking):
        if not isinstance(item, Member):
            kind = item.reason if isinstance(item, Gap) else item.name
            counts[kind] = counts.get(kind, 0) + 1
            if counts[kind] > _MOST_OF_A_KIND:
                continue
        yield item


def _unpack_all(sample: Sample, unpacking: Unpacking) -> Unpacked:
    taken: list[Slice] = []
    module = _READ_AS.get(sample.type, sample.type)
    is_searched = module not in _SEARCHES_ITSELF
    for kind in all_types(sample.data, sample.type):
        if kind != sample.type:
            yield note("polyglot", f"this {sample.type} file is also a {kind} file")
        is_skippable = _READ_AS.get(kind, kind) not in _SOLID
        for item in guarded(_unpack_as(kind, sample, unpacking)):
            if not isinstance(item, Member):
                yield item
                continue
            if is_searched and isinstance(item.chunks, Slice):
                taken.append(item.chunks)
            yield Member(item.name, item.chunks, is_skippable)
    if module in _FRAMED:
        yield from last_zip(sample.data, taken=taken)
    elif is_searched:
        yield from guarded(carved(sample.data, taken=taken))


@cache
def _unpacker_of(kind: str) -> Unpacker | None:
    return UNPACKERS.get(_READ_AS.get(kind, kind))


def _unpack_as(kind: str, sample: Sample, unpacking: Unpacking) -> Unpacked:
    if unpacker := _unpacker_of(kind):
        yield from unpacker(sample, unpacking)
    elif kind in UNOPENED:
        yield Gap("unsupported", f"this is {UNOPENED[kind]}, which malsieve cannot open")
    elif kind == "encrypted":
        yield Gap("encrypted", "the whole file is encrypted")
