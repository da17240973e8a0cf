"""The compiled passes against the plain definitions of the format."""

import re
from collections import Counter
from random import Random

import numpy as np
import pytest
from sklearn.utils import murmurhash3_32

from malsieve.features.ember import patterns
from malsieve.features.ember.byte_entropy import byte_entropy_histogram
from malsieve.features.ember.hashing import SHAPE, add_hashed, buckets_of
from malsieve.features.ember.strings import find_strings
from malsieve.formats.byte_counts import count_bytes
from malsieve.formats.sample import Sample

OCTET, GROUP, PAIR = r"(25[0-5]|2[0-4]\d|[01]?\d\d?)", "[0-9A-Fa-f]{1,4}", "[0-9A-Fa-f]{2}"
EXPRESSIONS = {
    name: ("" if text.exact_case else "(?i)") + re.escape(text.text)
    for name, (text, *_) in patterns.TEXTS.items()
} | {
    ".click(": "(?i).click",
    "base64string": patterns.TEXTS["base64string"][0].text + "+/",
    "btc_wallet": "[13][a-km-zA-HJ-NP-Z1-9]{25}",
    "email_addr": rf"\b({PAIR}[:-]){{5}}{PAIR}\b",
    "file_path": r"\bC:/",
    "ipv4_addr": rf"\b({OCTET}\.){{3}}{OCTET}\b",
    "ipv6_addr": rf"\b({GROUP}:){{7}}{GROUP}\b|\b({GROUP}:){{1,7}}:\b|\b:{GROUP}(:{GROUP}){{1,6}}\b",
    "mac_addr": rf"\b({PAIR}[:-]){{5}}{PAIR}\b",
    "registry_key": r"\b(KHEY_|KHLM|HKCU)",
    "url": r"\b(https?|ftp)://[-a-zA-Z0-9._~:?#\[\]@!$&'()*+,;=]",
}


def near_misses(random, pieces):
    texts = [text.text for variants in patterns.TEXTS.values() for text in variants]
    filler = ["\0", "\0", "\x7f", "\x80", "\x1f", " ", "_", "x", "9", "/", ":", ".", "1" + "z" * 24, "9/"]
    for _ in range(pieces):
        text = random.choice(texts)
        words, joints = random.choice(
            [
                (["0", "25", "255", "256", "099", "1000"], ".....:"),
                (["0a", "FF", "12"] * 9 + ["g1", "abcde", ""], ":-:"),
            ]
        )
        address = "".join(random.choice(words) + random.choice(joints) for _ in range(random.randrange(9)))
        yield random.choice([text, text.swapcase(), text[:-1], address[:-1], random.choice(filler)])
        yield random.choice(filler) * random.randrange(2)


def assert_strings_agree(data):
    strings = re.findall(rb"[\x20-\x7f]{5,}", data)
    found = find_strings(Sample(data))
    assert found.count == len(strings)
    assert found.characters.tolist() == list(map(Counter(b"".join(strings)).__getitem__, range(0x20, 0x80)))
    searches = {name: re.compile(expression.encode()).search for name, expression in EXPRESSIONS.items()}
    expected = {name: sum(map(bool, map(search, strings))) for name, search in searches.items()}
    assert dict(zip(patterns.NAMES, found.matches.tolist(), strict=True)) == expected
    return expected


def test_patterns_match_as_their_regular_expressions_do():
    counts = assert_strings_agree("".join(near_misses(Random(1), 30_000)).encode("latin-1"))
    assert min(counts.values()) > 0


@pytest.mark.parametrize("edge", [0, 8, 32, 1 << 14])
def test_strings_on_the_edges_of_words_chunks_and_the_file(edge):
    for start in range(max(0, edge - 6), edge + 2):
        for text in (b"file", b"files", b"click", b"C:/file\0", b"ftp://"):
            assert_strings_agree(bytes(start) + text)


@pytest.mark.parametrize("size", [1, 1500, 2047, 2048, 3071, 3072, 400_000])
def test_the_byte_entropy_histogram(size):
    random = np.random.default_rng(size)
    ceilings = random.integers(1, 257, size // 3000 + 1).repeat(3000)[:size]
    data = random.integers(0, ceilings).astype(np.uint8)
    expected = np.zeros((16, 16), int)
    for start in range(0, max(size - 2047, 1), 1024):
        counts = np.bincount(data[start : start + 2048] >> 4, minlength=16)
        shares = counts[counts > 0].astype(np.float32) / 2048
        expected[min(int(4 * np.sum(-shares * np.log2(shares))), 15)] += counts
    assert (byte_entropy_histogram(count_bytes(Sample(data.tobytes()))) == expected.ravel()).all()


def test_keys_fall_where_scikit_learn_puts_them():
    endings = ["", "a\0b", "näme", "x" * 40, "y" * 300, "z" * 70_000, *("abcdefghi"[:n] for n in range(10))]
    assert buckets_of(["k"] * 70_000 + endings, 1024)[-16:] == [
        abs(murmurhash3_32(key)) % 1024 for key in endings
    ]
    prefixes = ["", "a", "ab", "abc", "abcd", "kernel32.dll:"]
    expected, sums = np.zeros(53), np.zeros(53)
    for weight, key in enumerate(prefix + ending for prefix in prefixes for ending in endings):
        hashed = murmurhash3_32(key)
        expected[3 + abs(hashed) % 50] += weight if hashed >= 0 else -weight
    keys = [(prefix, endings) for prefix in prefixes]
    add_hashed(sums, np.array([(3, 50, True, True)], SHAPE), [keys], range(len(prefixes) * len(endings)))
    assert (sums == expected).all()
