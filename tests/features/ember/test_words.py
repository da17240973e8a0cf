import re
from itertools import islice
from random import Random

import pytest

from malsieve.features.ember.layout import NAMES, PLACES, SIZE
from malsieve.features.sets.ember import describe, extract
from malsieve.formats.sample import Sample
from tests.formats.pe import builders
from tests.formats.pe.mutations import mutants


@pytest.fixture(scope="module")
def program(launchers):
    data = builders.with_section(
        launchers["t64"].read_bytes(), b".More", builders.library_tables, builders.WRITABLE_CODE
    )
    return builders.with_certificate_table(data, builders.signature("Demo Ltd", None, "300101000000Z"))


def words(sample, block, filled=True):
    vector = extract(sample).vector
    positions = range(SIZE)[PLACES[block]]
    return " | ".join(describe(sample, f"vector[{i}]") for i in positions if bool(vector[i]) == filled)


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("imports", "CreateProcessW from kernel32.dll"),
        ("libraries", "imports from shlwapi.dll"),
        ("exports", "exports Alpha"),
        ("section_flags", "section .More is writable and executable"),
        ("section_sizes", "section .More takes 1,024 bytes in the file"),
        ("entry_section", "the entry point is in section .text"),
        ("rich", "objects from Microsoft tool"),
        ("header", "the processor (Machine) is AMD64"),
        ("directories", "the thread-local storage directory takes 40 bytes"),
        ("authenticode", "has 1 signature, not verified, naming Demo Ltd"),
        ("authenticode", "the signature is dated 2030-01-01 00:00 UTC"),
        ("warnings", 'pefile warns: "Failed parsing FunctionEntry of UNWIND_INFO'),
        ("string_patterns", '"!This program cannot be run in DOS mode." at 0x4d'),
    ],
)
def test_a_position_is_traced_to_the_file(program, block, expected):
    assert expected in words(Sample(program), block)


def test_an_empty_bucket_names_only_what_the_file_lacks(program):
    lacking = words(Sample(program), "imports", filled=False)
    assert "does not import" in lacking
    assert "ShellExecuteA from shell32.dll" in lacking
    assert "CreateProcessW" not in lacking


def test_one_fact_has_one_wording(program, launchers):
    for block in ("warnings", "sections", "section_flags"):
        assert "section .More is writable and executable" in words(Sample(program), block)
    unsigned = Sample(launchers["t64"].read_bytes())
    for block in ("authenticode", "directories"):
        assert "is not signed" in words(unsigned, block, filled=False)


@pytest.mark.parametrize("name", [bytes(5), b"u\xdb\x8a\x02\0"])
def test_a_section_without_a_legible_name_goes_by_its_address(program, name):
    sample = Sample(program.replace(b".text", name, 1))
    assert "the entry point is in section @0x1000" in words(sample, "entry_section")


def test_every_position_has_words_for_every_kind_of_file(program):
    for data in (program, program[:400], b"", b"%PDF-1.4 /URI"):
        sample = Sample(data)
        for position in range(SIZE):
            text = describe(sample, f"vector[{position}]")
            assert " " in text
            assert not re.search(r"feature \d|vector\[|\bnan\b", text), NAMES[position]


def test_damaged_programs_have_words_too(program):
    random = Random(2)
    for mutant in islice(mutants(program, random), 60):
        sample = Sample(mutant)
        for place in PLACES.values():
            assert " " in describe(sample, f"vector[{random.randrange(place.start, place.stop)}]")


def test_an_unreadable_import_directory_is_not_called_absent(program):
    sample = Sample(builders.with_section(program, b".x", lambda _: (b"\xff" * 512, {1: (0, 40)})))
    for block in ("import_counts", "libraries"):
        assert words(sample, block, filled=False).startswith("has an import directory in which pefile")


def test_imports_that_the_format_overlooks_are_not_called_absent(program):
    sample = Sample(program.replace(b"KERNEL32.dll", b"SHLWAPI.dll\0"))
    assert "imports 86 functions (the model sees 3, as a library" in words(sample, "import_counts")
    assert "ws2_32.dll" not in words(sample, "libraries", filled=False)  # a delay import
