import mmap
import struct
from itertools import islice
from random import Random

import pytest

from malsieve.formats.pe import read_pe, reader, reference
from malsieve.formats.sample import Sample
from tests.formats.pe.builders import library_tables, with_section
from tests.formats.pe.mutations import by_malsieve, by_pefile, mutants


@pytest.fixture(scope="module")
def programs(launchers):
    found = {name: path.read_bytes() for name, path in launchers.items()}
    return found | {"library": with_section(found["t64"], b".more", library_tables)}


def test_the_view_of_a_launcher(programs):
    pe = read_pe(Sample(programs["t64"] + b"appended"))
    assert (pe.machine, pe.is_64bit, pe.is_managed) == (0x8664, True, False)
    text = pe.section_at(pe.entry_point)
    assert (text.name, text.executable, text.writable) == (".text", True, False)
    assert pe.offset_of(text.virtual_address + 5) == text.raw_offset + 5
    assert pe.offset_of(0x7000_0000) is None
    assert "CreateProcessW" in dict(pe.imports)["KERNEL32.dll"]
    (manifest,) = (resource.span for resource in pe.resources if resource.type == 24)
    assert programs["t64"][manifest.start : manifest.end].startswith(b"<assembly")
    assert pe.overlay == (len(programs["t64"]), len(programs["t64"]) + 8)


def test_the_tables_of_a_library(programs):
    pe = read_pe(Sample(programs["library"]))
    assert pe.exports == ["Alpha", "Beta", 6]
    assert pe.delay_imports == [("ws2_32.dll", ["WSAIoctl", "WSAStartup"])]
    assert pe.tls_callbacks == [0x1234]
    assert ["Chained function entry cannot be changed" in warning for warning in pe.warnings] == [True]


@pytest.mark.parametrize("data", [b"", b"MZ", b"MZ" + bytes(500), b"\x7fELF" + bytes(500)])
def test_other_files_have_no_view(data):
    assert read_pe(Sample(data)) is None


def test_ordinary_programs_agree_with_pefile_and_never_need_it(programs, monkeypatch):
    monkeypatch.setattr(reader, "Reference", None)
    for program in programs.values():
        assert by_malsieve(program) == by_pefile(program)


@pytest.mark.parametrize("name", ["t32", "library"])
def test_mutated_programs_agree_with_pefile(programs, name):
    warnings = set()
    for mutant in islice(mutants(programs[name], Random(1)), 120):
        expected = by_pefile(mutant)
        assert by_malsieve(mutant) == expected
        warnings.update(warning[:16] for warning in (expected["warnings"] if expected else []))
    assert len(warnings) >= 12


@pytest.mark.parametrize("count", [0, 1, 2, 6, 10, 13, 17])
def test_a_short_directory_table_hides_what_it_hides_from_pefile(programs, count):
    data = bytearray(programs["library"])
    struct.pack_into("<I", data, read_pe(Sample(bytes(data))).optional_header_offset + 108, count)
    assert by_malsieve(bytes(data)) == by_pefile(bytes(data))


@pytest.mark.parametrize("named", [0, 8192, 8300])
def test_long_export_tables_are_cut_where_pefile_cuts_them(programs, named):
    count = 8400

    def exports(rva):
        names, indices, text = (rva + 40 + size * count for size in (4, 8, 10))
        content = struct.pack("<16x6I", 1, count, named, rva + 40, names, indices)
        content += struct.pack(f"<{count}I", *(0x1000 + min(i, 8250) for i in range(count)))
        content += struct.pack(f"<{count}I{count}H", *range(text, text + 6 * count, 6), *range(count))
        return content + b"".join(b"f%04d\0" % i for i in range(count)), {0: (0, 40)}

    data = with_section(programs["t64"], b".edata", exports)
    assert by_malsieve(data) == by_pefile(data)
    assert by_malsieve(data)["warnings"][-1].endswith("Assuming corrupt.")


def test_a_directory_built_to_stall_pefile_is_given_up_and_the_rest_is_read(programs, monkeypatch):
    monkeypatch.setattr(reference, "STEPS_PER_DIRECTORY", 20_000)
    block = struct.pack("<II2H", 0x1000, 12, 0xA000, 0xA000)
    pe = read_pe(Sample(with_section(programs["t64"], b".x", lambda _: (block * 9000, {5: (0, 12 * 9000)}))))
    assert pe.failures == {"BASERELOC": "TooMuchWork"}
    assert pe.imports == read_pe(Sample(programs["t64"])).imports


def test_a_mapped_file_reads_the_same_and_can_be_closed(programs, tmp_path):
    for data in (programs["library"], programs["library"][:-700]):  # the second goes to pefile
        (tmp_path / "a").write_bytes(data)
        with (
            (tmp_path / "a").open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        ):
            sample = Sample(mapped)
            assert sample.view(read_pe) == read_pe(Sample(data))
