"""Bzip2."""

import re
from collections.abc import Generator

from malsieve.formats.containers import _codecs
from malsieve.formats.containers._stream import inner_name, to_its_end, unpack_streams
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_MAGIC = re.compile(rb"BZh[1-9]")


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    return unpack_streams(sample, inner_name(sample), _MAGIC, _read)


def _read(data: Data, at: int) -> Generator[bytes, None, int]:
    return to_its_end(_codecs.bzip2(Slice(data, at)), at)
