"""Single compressed files whose header a library reads: all but gzip and SZDD."""

import re
from collections.abc import Generator

from malsieve.formats.containers._shared import codecs
from malsieve.formats.containers._shared.single_file import inner_name, unpack_streams
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_XZ = codecs.xz, re.compile(rb"\xfd7zXZ\0")
_CODECS = {  # each with the start of a further stream
    "bzip2": (codecs.bzip2, re.compile(rb"BZh[1-9]")),
    "lzma": _XZ,
    "xz": _XZ,
    "zstd": (codecs.zstd, re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")),
}


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    if sample.type not in _CODECS:
        from malsieve.formats.containers._shared import libarchive

        yield Member(inner_name(sample), libarchive.only_content(Slice(sample.data), "raw", sample.type))
        return
    decompressed, magic = _CODECS[sample.type]

    def read(data: Data, at: int) -> Generator[bytes, None, int]:
        stream = decompressed(Slice(data, at))
        yield from stream
        return at + (stream.used or 0)

    yield from unpack_streams(sample, inner_name(sample), magic, read)
