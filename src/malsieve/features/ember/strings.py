"""Finds every run of five or more printable bytes, and which patterns each holds, in one pass."""

import string
from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.features.ember.patterns import NAMES, SYMBOLS, Automaton, build_automaton, byte_table
from malsieve.formats.byte_counts import Bytes, Counts, as_array
from malsieve.formats.sample import Sample

_AUTOMATON = build_automaton()
_WALLET, _EMAIL, _IPV4, _IPV6, _MAC = map(
    NAMES.index, ("btc_wallet", "email_addr", "ipv4_addr", "ipv6_addr", "mac_addr")
)
_COUNT, _FIRST, _LAST = range(3)
_CHUNK = 1 << 14
_LOW_BITS, _GATHER = np.uint64(0x0101_0101_0101_0101), np.uint64(0x0102_0408_1020_4080)

# A Bitcoin address is a 1 or a 3 and 25 base-58 digits. Bit `i` says that a byte may stand at position `i`.
_BASE58 = "".join(set(string.ascii_letters + string.digits) - set("0OIl"))
_WALLET_END = 1 << 25
_WALLET_POSITIONS = byte_table(_BASE58).astype(np.int64) * (2 * _WALLET_END - 2) | byte_table("13")

# A network address needs three dots, two colons or five dashes.
_SEPARATOR_WEIGHTS = byte_table(".", 4) | byte_table(":", 5) | byte_table("-", 2)
_ADDRESS_WEIGHT = 10
_WORD, _HEX, _DIGIT = 1, 2, 4
_KINDS = (
    byte_table(string.ascii_letters + string.digits + "_", _WORD)
    | byte_table(string.hexdigits, _HEX)
    | byte_table(string.digits, _DIGIT)
)
_DOT, _COLON, _DASH, _ZERO = b".:-0"


@dataclass(frozen=True)
class FoundStrings:
    count: int
    characters: Counts  # of the bytes from 0x20 to 0x7f
    matches: Counts  # by `patterns.NAMES`: how many strings hold it
    first_offsets: Counts  # where the first of those starts


def find_strings(sample: Sample) -> FoundStrings:
    data = as_array(sample.data)
    characters = np.zeros(256, np.int64)
    tally = np.zeros((3, len(NAMES)), np.int64)
    tally[_LAST] = -1
    marks = np.empty(_CHUNK // 8 + 4, np.uint8)  # with a look ahead into the next chunk
    count = _scan(data, data[: len(data) & ~7].view("<u8"), _AUTOMATON, marks, characters, tally)
    return FoundStrings(count, characters[0x20:0x80], tally[_COUNT], tally[_FIRST])


@kernel(_nrt=False)
def _scan(
    data: Bytes,
    words: NDArray[np.uint64],
    automaton: Automaton,
    marks: Bytes,
    characters: Counts,
    tally: Counts,
) -> int:
    """Most bytes are in no string, so starts are found in bit masks and only strings are read bytewise."""
    count = before = 0
    masks = marks.view(np.uint32)
    for chunk in range(0, len(data), _CHUNK):
        _mark_printable(data[chunk:], words[chunk >> 3 :], marks)
        for i in range((min(_CHUNK, len(data) - chunk) + 31) >> 5):
            bits = int(np.int64(masks[i]) | np.int64(masks[i + 1]) << 32)
            five_ahead = bits & bits >> 1 & bits >> 2 & bits >> 3 & bits >> 4
            starts = five_ahead & ~(bits << 1 | before) & 0xFFFF_FFFF
            before = bits >> 31 & 1
            while starts:
                start = chunk + 32 * i + trailing_zeros(starts)  # type: ignore[call-arg]
                _read_string(data, start, automaton, characters, tally)
                starts &= starts - 1
                count += 1
    return count


@kernel(_nrt=False)
def _mark_printable(data: Bytes, words: NDArray[np.uint64], marks: Bytes) -> None:
    """Fill `marks` with a bit for each byte. `words` is the same data, eight bytes at a time."""
    whole = min(len(words), len(marks))
    for i in range(whole):
        word = words[i]
        # Printable is bit 5 or 6 without bit 7. The product gathers the eight answers in the top byte.
        flags = (word >> np.uint8(5) | word >> np.uint8(6)) & ~(word >> np.uint8(7))
        marks[i] = (flags & _LOW_BITS) * _GATHER >> np.uint8(56)
    for i in range(whole, len(marks)):
        marks[i] = 0
    for i in range(8 * whole, min(len(data), 8 * len(marks))):
        marks[whole] |= (0x20 <= data[i] < 0x80) << (i & 7)


@kernel(inline="always")
def _read_string(data: Bytes, start: int, automaton: Automaton, characters: Counts, tally: Counts) -> None:
    symbols, moves, hits = automaton.symbols, automaton.moves, automaton.hits
    state = np.uint16(0)
    wallet = wallets = separators = 0
    end = start
    while True:
        text = -1
        # A loop of its own keeps these in registers. An unsigned index spares the check for a negative one.
        while text < 0 and end < len(data) and 0x20 <= data[np.uint64(end)] < 0x80:
            byte = data[np.uint64(end)]
            end += 1
            characters[byte] += 1
            separators += _SEPARATOR_WEIGHTS[byte]
            wallet = (wallet << 1 | 1) & _WALLET_POSITIONS[byte]
            wallets |= wallet
            state = moves[state | symbols[byte]]
            text = hits[np.uint64(state) // np.uint64(SYMBOLS)]
        if text < 0:
            break
        _confirm(data, start, end, text, automaton, tally)
    if wallets & _WALLET_END:
        _note(tally, _WALLET, start)
    if separators >= _ADDRESS_WEIGHT:
        _find_addresses(data, start, end, tally)


@kernel(_nrt=False)
def _confirm(data: Bytes, start: int, end: int, text: int, automaton: Automaton, tally: Counts) -> None:
    """Check the case and the neighbours of each text that ends at `end`."""
    rules, spellings, neighbours = automaton.rules, automaton.spellings, automaton.neighbours
    while text >= 0:
        rule, spelling = rules[text], spellings[text]
        length = rule.length
        same = 0
        while spelling[same] and spelling[same] == data[end - 1 - same]:
            same += 1
        after = end
        while rule.last_repeats and after < len(data) and data[after] == data[end - 1]:
            after += 1
        left = neighbours[data[end - length - 1] if end > length else 0]
        right = neighbours[data[after] if after < len(data) else 0]
        if not spelling[same] and left & rule.before and right & rule.after:
            _note(tally, rule.pattern, start)
        text = rule.next


@kernel(_nrt=False)
def _find_addresses(data: Bytes, start: int, end: int, tally: Counts) -> None:
    """Each kind of address is a streak of whole words with one separator between them."""
    octets = pairs = groups = 0  # the streaks that end with the word before
    last_end, last_was_group = -9, False
    at = start
    while at < end:
        first, kinds, value = at, _WORD | _HEX | _DIGIT, 0
        while at < end and _KINDS[data[at]]:
            kinds &= _KINDS[data[at]]
            value = value * 10 + data[at] - _ZERO & 0xFFFF
            at += 1
        length = at - first
        if length:
            gap = first - last_end
            joint = data[last_end] if gap == 1 else 0
            is_group = kinds & _HEX != 0 and length <= 4
            is_octet = kinds & _DIGIT != 0 and length <= 3 and value <= 255
            octets = (octets * (joint == _DOT) + 1) * is_octet
            pairs = (pairs * (joint in (_COLON, _DASH)) + 1) * (is_group and length == 2)
            groups = (groups + 1) * (is_group and joint == _COLON)
            if octets >= 4:
                _note(tally, _IPV4, start)
            if pairs >= 6:
                _note(tally, _MAC, start)
                _note(tally, _EMAIL, start)
            if groups >= 2 or (last_was_group and gap == 2 and data[last_end] == data[first - 1] == _COLON):
                _note(tally, _IPV6, start)
            last_end, last_was_group = at, is_group
        at += 1


@kernel(_nrt=False)
def _note(tally: Counts, pattern: int, string_start: int) -> None:
    """A string counts once for a pattern."""
    if tally[_LAST, pattern] != string_start:
        if tally[_COUNT, pattern] == 0:
            tally[_FIRST, pattern] = string_start
        tally[_LAST, pattern] = string_start
        tally[_COUNT, pattern] += 1
