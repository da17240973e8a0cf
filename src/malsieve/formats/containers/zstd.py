"""Zstandard (RFC 8878)."""

import re
from collections.abc import Generator

from malsieve.formats.containers import _codecs
from malsieve.formats.containers._stream import inner_name, to_its_end, unpack_streams
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or a skippable one


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    return unpack_streams(sample, inner_name(sample), _MAGIC, _read)


def _read(data: Data, at: int) -> Generator[bytes, None, int]:
    return to_its_end(_codecs.zstd(Slice(data, at)), at)
