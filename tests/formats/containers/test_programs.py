"""Files inside and behind programs."""

import gzip
import struct
import sys
from pathlib import Path

import pytest

from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample
from tests.formats.containers.build import PAYLOAD, PNG, lzx_cab, rar4, rar5, zip_of
from tests.formats.containers.opening import opened
from tests.formats.pe.builders import with_section

ARCHIVE = zip_of({"a.bin": PAYLOAD})


@pytest.fixture
def program(launchers):
    return launchers["t64"].read_bytes()


def test_an_ordinary_program_has_nothing_inside(program):
    result = opened(program)
    assert (result.members, result.gaps, result.notes) == ([], [], set())


def test_a_program_that_the_models_cannot_see_whole_has_a_gap(program):
    empty_debug_entry = struct.pack("<12xII4xI", 20, 3, 100)  # pefile fails on it; Windows never reads it
    tripping = with_section(program, b".x", lambda _: (empty_debug_entry, {6: (0, 28)}))
    assert opened(tripping).reasons == opened(program[:270]).reasons == {"damaged"}


def test_a_program_cut_within_its_headers_is_not_its_own_overlay(program):
    assert opened(program[:400]).members == []


@pytest.mark.parametrize("settings", [b"", b"#!python.exe\r\n", b";" * 100_000], ids=len)
@pytest.mark.parametrize("archive", [ARCHIVE, rar4(PAYLOAD), rar5(PAYLOAD), lzx_cab(PAYLOAD)], ids=len)
def test_a_self_extractors_archive_is_opened_once(program, settings, archive):
    result = opened(program + settings + archive)
    assert (result.contents.count(PAYLOAD), result.gaps) == (1, [])


@pytest.mark.parametrize("filler", [b"", b"settings"])
def test_a_program_behind_another_file_comes_out_whole(launchers, program, filler):
    inner = launchers["t32"].read_bytes()
    assert opened(program + filler + inner).contents == [inner]
    assert opened(PNG + filler + inner).contents == [inner]


def test_an_archive_in_a_resource_is_opened(program):
    span = max((resource.span for resource in read_pe(Sample(program)).resources), key=lambda span: span.size)
    result = opened(program[: span.start] + ARCHIVE.ljust(span.size, b"\0") + program[span.end :])
    assert (f"(resource at {span.start})!a.bin", PAYLOAD) in result.members


def test_an_installers_payload_is_a_note_and_no_gap(program):
    result = opened(program + struct.pack("<II", 0, 0xDEADBEEF) + b"NullsoftInst" + PAYLOAD)
    assert (result.notes, result.gaps) == ({"payload-not-unpacked"}, [])


def test_a_zip_behind_an_elf_program_is_opened():
    interpreter = Path(sys.executable).read_bytes()
    if not interpreter.startswith(b"\x7fELF"):
        pytest.skip("needs an ELF program")
    assert opened(interpreter + ARCHIVE).contents == [ARCHIVE, PAYLOAD]


def test_an_overlay_may_be_aligned(program):
    assert PAYLOAD in opened(program + bytes(100) + gzip.compress(PAYLOAD)).contents
