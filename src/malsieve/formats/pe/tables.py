"""Quick readers for the debug, TLS, load configuration and relocation directories."""

import struct
from itertools import accumulate

import numpy as np
import pefile

from malsieve.core.jit import kernel
from malsieve.formats.byte_counts import Bytes, as_array, read_u32
from malsieve.formats.pe.image import Image, require
from malsieve.formats.pe.view import Pe

_MIN_DEBUG_SIZE = {2: 24, 4: 12, 20: 4}  # of the entry types whose data pefile reads
_MAX_DEBUG_ENTRIES = 256
_LOAD_CONFIG_ENDS = {  # the offset after each field, by whether the file is 64-bit
    is_64bit: list(accumulate(struct.calcsize("<" + field[0]) for field in fields))
    for is_64bit, (_, fields) in (
        (False, pefile.PE.__IMAGE_LOAD_CONFIG_DIRECTORY_format__),
        (True, pefile.PE.__IMAGE_LOAD_CONFIG_DIRECTORY64_format__),
    )
}


def read_debug(image: Image, pe: Pe) -> None:
    rva, size = pe.directories["DEBUG"]
    require(size // 28 <= _MAX_DEBUG_ENTRIES)
    entries = list(struct.iter_unpack("<12xII4xI", image.read(rva, size - size % 28)))
    for kind, length, offset in entries:
        require(kind not in _MIN_DEBUG_SIZE or _MIN_DEBUG_SIZE[kind] <= length <= pe.file_size - offset)
    pe.debug_types = [kind for kind, _, _ in entries]


def check_tls(image: Image, pe: Pe) -> None:
    image.locate(pe.directories["TLS"].address, 40 if pe.is_64bit else 24)


def check_load_config(image: Image, pe: Pe) -> None:
    rva, ends = pe.directories["LOAD_CONFIG"].address, _LOAD_CONFIG_ENDS[pe.is_64bit]
    (size,) = image.unpack("<I", rva)
    config = image.read(rva, size if size in ends else ends[-1])
    # Past 35 fields, pefile follows fields 38 and 39 to the dynamic relocations.
    require(len(config) <= ends[34] or config[ends[36] : ends[38]] == bytes(6))


def read_relocations(image: Image, pe: Pe) -> None:
    rva, size = pe.directories["BASERELOC"]
    start, end = image.locate(rva, size)
    seen = np.zeros(1 << 16, np.uint8)
    require(_relocations_are_sound(as_array(image.data)[start:end], size, pe.header["SizeOfImage"], seen))
    pe.has_relocations = size > 0


@kernel()
def _relocations_are_sound(table: Bytes, size: int, image_size: int, seen: Bytes) -> bool:
    """Whether every block lies in `table`, names a page of the image, and repeats no entry."""
    offset = 0
    while offset < size:
        if offset + 8 >= len(table):
            return False
        page, length = read_u32(table, offset), read_u32(table, offset + 4)
        if max(page, length) > image_size or offset + length > len(table) or 0 < length < 8:
            return False
        if length == 0:
            break
        for at in range(offset + 8, offset + length - 1, 2):
            entry = table[at] | table[at + 1] << 8
            if seen[entry]:
                return False
            seen[entry] = 1
        for at in range(offset + 8, offset + length - 1, 2):
            seen[table[at] | table[at + 1] << 8] = 0
        offset += length
    return True
