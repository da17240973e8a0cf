"""One module per container type, named for the type, each with an `unpack` function."""

from malsieve.core.registry import Registry
from malsieve.core.report import Gap
from malsieve.formats.containers._carving import carved
from malsieve.formats.containers._findings import guarded, note
from malsieve.formats.identify import TEXT_TYPES, all_types
from malsieve.formats.member import Member, Unpacked, Unpacker, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice

UNPACKERS: Registry[Unpacker] = Registry("container", __name__, "unpack")

_READ_AS = {
    **dict.fromkeys(TEXT_TYPES, "text"),
    "7z": "seven-zip",
    "deb": "ar",
    "lzma": "xz",
    "udf": "iso",
    "xar": "lha",
    "lzip": "lz4",
    "compress": "lz4",
    "android-bundle": "zip",
}

UNOPENED = {
    "ace": "an ACE archive",
    "alz": "an ALZip archive",
    "disk-image": "a disk image",
    "dmg": "an Apple disk image",
    "egg": "an EGG archive",
    "installshield-cab": "an InstallShield cabinet",
    "kwaj": "a KWAJ compressed file",
    "lzop": "an lzop compressed file",
    "qcow": "a QEMU disk image",
    "sisx": "a Symbian 9 installer",
    "squashfs": "a SquashFS image",
    "vhd": "a VHD disk image",
    "vhdx": "a VHDX disk image",
    "vmdk": "a VMware disk image",
    "wim": "a Windows image",
    "zisofs": "a zisofs compressed file",
}

# Where members share one compressed stream, the next is reached only by unpacking all of this one.
_SOLID = frozenset({"seven-zip", "rar", "cab", "chm", "lha"})

# These find their own stray bytes. Any other file is searched for archives and programs put inside it.
_SELF_CONTAINED = frozenset(
    {"zip", "apk", "tar", "gzip", "bzip2", "xz", "zstd", "seven-zip", "rar", "cab", "arj"}
    | {"ar", "cpio", "rpm", "ole", "tnef", "eml", "mbox", "text", "pe", "elf"}
)


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    """Everything inside a file of any type, one level deep."""
    taken: list[Slice] = []
    for kind in all_types(sample.data, sample.type):
        if kind != sample.type:
            yield note("polyglot", f"this {sample.type} file is also a {kind} file")
        is_skippable = _READ_AS.get(kind, kind) not in _SOLID
        for item in guarded(_unpack_as(kind, sample, unpacking)):
            if not isinstance(item, Member):
                yield item
                continue
            if isinstance(item.chunks, Slice):
                taken.append(item.chunks)
            yield Member(item.name, item.chunks, is_skippable)
    if _READ_AS.get(sample.type, sample.type) not in _SELF_CONTAINED:
        yield from carved(sample.data, taken=taken)


def _unpack_as(kind: str, sample: Sample, unpacking: Unpacking) -> Unpacked:
    module = _READ_AS.get(kind, kind)
    if module in UNPACKERS:
        yield from UNPACKERS[module](sample, unpacking)
    elif kind in UNOPENED:
        yield Gap("unsupported", f"this is {UNOPENED[kind]}, which malsieve cannot open")
    elif kind == "encrypted":
        yield Gap("encrypted", "the whole file is encrypted")
