import numpy as np
import pytest

from malsieve.formats.byte_counts import count_bytes
from malsieve.formats.sample import Sample
from malsieve.formats.span import Span


@pytest.mark.parametrize("size", [0, 1, 1023, 1024, 8192, 12_289, 70_001, 9_000_001])
def test_any_span_is_counted_exactly(size):
    random = np.random.default_rng(size)
    data = random.integers(0, 256, size, np.uint8)
    counts = count_bytes(Sample(data.tobytes()))
    assert (counts.total == np.bincount(data, minlength=256)).all()
    for start, end in [(0, size), (size, size), *np.sort(random.integers(0, size + 1, (8, 2))).tolist()]:
        assert (counts.histogram(Span(start, end)) == np.bincount(data[start:end], minlength=256)).all()


def test_entropy_and_its_profile():
    counts = count_bytes(Sample(bytes(1024) + bytes(range(256)) * 4 + b"ab" * 512))
    assert counts.entropy(Span(1024, 2048)) == 8
    assert counts.profile(points=3) == [(0, 0), (1024, 8), (2048, 1)]
    assert count_bytes(Sample(b"")).entropy() == 0
