"""Files behind an ELF program, as in self-extractors and AppImages."""

from malsieve.formats.containers._shared.overlay import not_unpacked, overlay
from malsieve.formats.elf import read_elf
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Sample


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, elf = sample.data, sample.view(read_elf)
    end = 4
    if elf:
        section_table_end = elf.section_table + elf.section_count * (64 if elf.bits == 64 else 40)
        end = max(end, section_table_end, *(segment.offset + segment.size for segment in elf.segments))
    if data[8:11] == b"AI\x02":
        yield not_unpacked("AppImage")
        return
    if data.find(b"UPX!", 0, 1024) >= 0:
        yield not_unpacked("UPX")
    yield from overlay(data, min(end, len(data)), len(data))
