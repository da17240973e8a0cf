"""Telling compressed or encrypted bytes from code."""

from malsieve.features.flags.flag import Hit
from malsieve.features.opcodes.disassembly import PACKED_ENTROPY
from malsieve.formats.byte_counts import count_bytes
from malsieve.formats.sample import Sample
from malsieve.formats.span import Span

_ENOUGH = 4096  # the entropy of fewer bytes says little


def random_bytes(sample: Sample, span: Span, what: str) -> Hit | None:
    if span.size < _ENOUGH or (entropy := sample.view(count_bytes).entropy(span)) <= PACKED_ENTROPY:
        return None
    return Hit(f"{what}: {span.size:,} bytes at {entropy:.2f} bits each", span.start)
