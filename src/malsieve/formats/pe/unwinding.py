"""A quick check of the exception table, which matters only for pefile's warnings about it."""

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.formats.byte_counts import Bytes, as_array, read_u32
from malsieve.formats.pe.image import Image, require
from malsieve.formats.pe.view import Pe

_MACHINES = (0x8664, 0x200)  # AMD64 and IA64
_ENTRY_SIZE = 12
_SLOTS = (1, 2, 1, 1, 2, 3, 1, 0, 2, 3, 1, 0, 0, 0, 0, 0)  # by unwind operation; 0 where there is none
_ALLOC_LARGE, _EPILOG = 1, 6
_CHAINED = 4
_MAX_WARNINGS = 100  # of one kind, where pefile gives one for each function
_SOUND, _ODD, _BAD_VERSION, _BAD_CODE = range(4)
_WARNINGS = {_BAD_VERSION: "Unsupported version of UNWIND_INFO", _BAD_CODE: "Unknown UNWIND_CODE"}


def check_exceptions(image: Image, pe: Pe) -> None:
    if pe.machine not in _MACHINES:
        return
    rva, size = pe.directories["EXCEPTION"]
    functions = np.frombuffer(image.read(rva, size - size % _ENTRY_SIZE), "<u4").reshape(-1, 3)
    parents = np.full(len(functions), -1)
    count, outcome, offset = _walk(as_array(image.data), np.array(image.regions), functions, parents)
    require(outcome != _ODD)
    if outcome != _SOUND:
        pe.warnings.append(f"{_WARNINGS[outcome]} at {offset:#x}")
    pe.warnings += _chain_warnings(functions[:count], parents, image.locate(rva, 0)[0])


def _chain_warnings(functions: NDArray[np.uint32], parents: NDArray[np.int64], table: int) -> list[str]:
    """A fifth of ordinary programs draw the second warning, as linkers merge equal unwind data."""
    chained = np.flatnonzero(parents >= 0)
    if not len(chained):
        return []
    starts, wanted = np.sort(functions[:, 0]), parents[chained]
    found = starts.take(np.searchsorted(starts, wanted), mode="clip") == wanted
    linked = chained[found]
    repeated = np.delete(linked, np.unique(functions[linked, 2], return_index=True)[1])
    return [
        f"FunctionEntry of UNWIND_INFO at {offset:x} points to an entry that does not exist"
        for offset in (table + _ENTRY_SIZE * chained[~found][:_MAX_WARNINGS]).tolist()
    ] + [
        f"Failed parsing FunctionEntry of UNWIND_INFO at {offset:x}: "
        "'Chained function entry cannot be changed'"
        for offset in (table + _ENTRY_SIZE * repeated[:_MAX_WARNINGS]).tolist()
    ]


@kernel()
def _walk(
    data: Bytes, regions: NDArray[np.int64], functions: NDArray[np.uint32], parents: NDArray[np.int64]
) -> tuple[int, int, int]:
    """How many functions have sound UNWIND_INFO, what stopped the walk, and at which file offset.

    Notes in `parents` the function that each one chains to.
    """
    start = stop = shift = 0
    for number in range(len(functions)):
        rva = functions[number, 2]
        if rva & 1:
            continue
        region = 0
        while not start <= rva <= stop - 4:
            if region == len(regions):
                return number, _ODD, 0
            start, stop, shift = regions[region, 0], regions[region, 1], regions[region, 2]
            region += 1
        at = rva + shift
        version, flags, count = data[at] & 7, data[at] >> 3, data[at + 2]
        trailer = at + 4 + 2 * (count + 1 & ~1)
        if trailer + (4 if flags else 0) > stop + shift:
            return number, _ODD, 0
        if not 1 <= version <= 2:
            return number, _BAD_VERSION, at
        slots = _known_slots(data, at + 4, count)
        if slots != count:
            return number, _BAD_CODE if slots < count else _ODD, at + 4 + 2 * slots
        if flags & _CHAINED:
            parents[number] = read_u32(data, trailer)
    return len(functions), _SOUND, 0


@kernel(inline="always")
def _known_slots(data: Bytes, offset: int, count: int) -> int:
    """The slots taken by the codes before the first unknown one."""
    slot, seen_epilog = 0, False
    while slot < count:
        operation, info = data[offset + 2 * slot + 1] & 15, data[offset + 2 * slot + 1] >> 4
        slots = _SLOTS[operation]
        if slots == 0:
            break
        if operation == _ALLOC_LARGE and info:
            slots = 3
        elif operation == _EPILOG and not seen_epilog:
            slots, seen_epilog = 2 - (info & 1), True
        slot += slots
    return slot
