"""Any position of the vector in words, as a fact about one file that an analyst can check."""

import re

from malsieve.features.ember import patterns
from malsieve.features.ember.bucket_words import BucketWords
from malsieve.features.ember.extract import read_record
from malsieve.features.ember.layout import NAMES
from malsieve.features.ember.pe_words import PeWords
from malsieve.features.ember.phrases import byte_name, counted, listed, percent, shortened
from malsieve.features.ember.strings import find_strings
from malsieve.formats.pe import read_pe
from malsieve.formats.pe.authenticode import read_signatures
from malsieve.formats.sample import Sample

_STRING = re.compile(rb"[\x20-\x7f]*")


def describe(sample: Sample, position: int) -> str:
    block, member = NAMES[position].split(".", 1)
    if hasattr(_ContentWords, block):
        return str(getattr(_ContentWords(sample), block)(member))
    record, pe = sample.view(read_record), sample.view(read_pe)
    if pe is None or not record.general.is_pe:
        return f"is no PE file that pefile can read, so it has no {block.replace('_', ' ')} to weigh"
    if hasattr(PeWords, block):
        return str(getattr(PeWords(pe, record, sample.view(read_signatures)), block)(member))
    return BucketWords(pe, record).describe(block, int(member))


class _ContentWords:
    """One method for each block that every file has, which takes the name of the position within it."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.record = sample, sample.view(read_record)

    def general(self, what: str) -> str:
        general = self.record.general
        return {
            "size": f"the file holds {counted(general.size, 'byte')}",
            "entropy": f"the whole file has entropy {general.entropy:.2f} of 8",
            "is_pe": "is a PE file" if general.is_pe else "is no PE file that pefile can read",
        }[what]

    def start_bytes(self, offset: str) -> str:
        if int(offset) >= self.record.general.size:
            return self.general("size")
        return f"the byte at offset {offset} is {byte_name(self.record.general.start_bytes[int(offset)])}"

    def histogram(self, value: str) -> str:
        count, name = self.record.histogram[int(value)], byte_name(int(value))
        if not count:
            return f"byte {name} never occurs"
        return f"byte {name} makes up {percent(count / self.record.general.size)} of the file"

    def byte_entropy(self, cell: str) -> str:
        band, nibble = divmod(int(cell), 16)
        cells = self.record.byteentropy
        where = f"entropy {band / 2:g} to {(band + 1) / 2:g} of 8"
        if not any(cells[16 * band : 16 * band + 16]):
            return f"no 2 KB stretch of the file has {where}"
        share = percent(cells[int(cell)] / sum(cells))
        note = ", as in compressed or encrypted data" if band == 15 else ""
        return f"{share} of the file is bytes 0x{nibble:x}0 to 0x{nibble:x}f in stretches of {where}{note}"

    def strings(self, what: str) -> str:
        strings = self.record.strings
        if what == "count" or not strings.numstrings:
            return f"has {counted(strings.numstrings, 'string')} of 5 or more printable characters"
        if what == "mean_length":
            return f"its strings are {strings.avlength:,.1f} characters long on average"
        return f"its strings hold {counted(strings.printables, 'character')}"

    def string_characters(self, place: str) -> str:
        strings, name = self.record.strings, byte_name(0x20 + int(place))
        count = strings.printabledist[int(place)]
        if not count:
            return f"no string contains the character {name}"
        return f"the character {name} makes up {percent(count / strings.printables)} of its strings"

    def string_entropy(self, _: str) -> str:
        return f"the characters of its strings have entropy {self.record.strings.entropy:.2f} of 6.58"

    def string_patterns(self, name: str) -> str:
        what = patterns.SHAPES.get(name) or listed((f'"{text.text}"' for text in patterns.TEXTS[name]), "or")
        count = self.record.strings.string_counts.get(name, 0)
        if not count:
            return f"no string contains {what}"
        offset = int(self.sample.view(find_strings).first_offsets[patterns.NAMES.index(name)])
        example = shortened(_STRING.findall(self.sample.data[offset : offset + 256])[0].decode())
        if count == 1:
            return f'1 string contains {what}: "{example}" at {offset:#x}'
        return f'{count:,} strings contain {what}, such as "{example}" at {offset:#x}'
