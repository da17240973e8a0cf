import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.formats.code import read_code
from malsieve.formats.elf import read_elf
from malsieve.formats.sample import Sample
from tests.programs import ENTRY, elf


def test_agrees_with_readelf():
    if not (program := shutil.which("readelf")):
        pytest.skip("needs binutils")
    told = subprocess.check_output([program, "-hSdW", program], text=True, env={"LC_ALL": "C"})
    data = Path(program).read_bytes()
    view = read_elf(Sample(data))
    assert view.entry == int(re.search(r"Entry point address:\s+(\w+)", told)[1], 16)
    assert [section.name for section in view.sections[1:]] == re.findall(r"\[ *[1-9]\d*\] (\S+)", told)
    assert [library.name for library in view.needed] == re.findall(r"Shared library: \[(.*)\]", told)
    (free,) = (symbol for symbol in view.symbols if symbol.name == "free")
    assert free.imported
    assert data[free.offset :].startswith(b"free\0")


@pytest.mark.parametrize("machine", ["x86", "x86-64", "arm64"])
def test_code_is_found_without_sections(machine):
    code = read_code(Sample(elf(b"\xc3", machine)))
    assert (code.architecture, code.entry, code.entry_offset) == (machine, ENTRY, 0x100)
    assert [(region.size, region.writable) for region in code.text] == [(0x101, True)]


def test_spoilt_class_and_byte_order_do_not_hide_x86_code():
    data = bytearray(elf(b"\xc3"))
    data[4:6] = 1, 2
    assert read_elf(Sample(bytes(data))).entry == ENTRY


def test_pe_code(launchers):
    codes = [read_code(Sample(launchers[name].read_bytes())) for name in ("t32", "t64", "t64-arm")]
    assert [code.architecture for code in codes] == ["x86", "x86-64", "arm64"]
    assert all(code.region_at(code.entry) == code.text[0] for code in codes)


@given(st.dictionaries(st.integers(16, 119), st.integers(0, 255)), st.integers(0, 400))
def test_damage_never_reaches_outside_the_file(changes, size):
    data = bytes(changes.get(at, byte) for at, byte in enumerate(elf(bytes(range(100)))))[:size]
    if view := read_elf(Sample(data)):
        assert all(part.header_offset < len(data) for part in view.segments + view.sections)
        assert len(view.needed + view.symbols) < len(data)
        assert all(region.offset + region.size <= len(data) for region in read_code(Sample(data)).text)
