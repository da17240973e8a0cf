import pefile
import pyarrow.parquet
import pytest

from malsieve.core.errors import Abstain
from malsieve.features.sets.pe_header import describe, extract
from malsieve.formats.sample import Sample


@pytest.fixture
def program(launchers):
    return Sample(launchers["t32"].read_bytes())


def test_values_are_pefiles(program):
    reference, features = pefile.PE(data=program.data), extract(program)
    assert features.numbers["AddressOfEntryPoint"] == reference.OPTIONAL_HEADER.AddressOfEntryPoint
    assert features.numbers["text_Misc_VirtualSize"] == reference.sections[0].Misc_VirtualSize
    assert features.numbers["bss_SizeOfRawData"] == 0
    assert {"dll:kernel32.dll", "import:CreateProcessW"} <= set(features.tokens)


def test_it_has_every_column_of_the_public_tables(program, reference_data):
    columns = {
        name for path in reference_data.glob("pe-*") for name in pyarrow.parquet.read_schema(path).names
    }
    assert columns - extract(program).numbers.keys() == {"label", "family", "date", "sha256", "tokens"}


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("import:CreateProcessW", "imports CreateProcessW"),
        ("dll:wininet.dll", "does not import from wininet.dll"),
        ("Characteristics", "its Characteristics flags are EXECUTABLE_IMAGE, 32BIT_MACHINE"),
        ("text_VirtualAddress", "section .text has VirtualAddress 0x1000"),
        ("bss_SizeOfRawData", "has no section .bss"),
        ("Magic", "is a 32-bit image (Magic)"),
        ("FileAlignment", "the header's FileAlignment is 0x200"),
    ],
)
def test_words(program, feature, words):
    assert describe(program, feature) == words


def test_every_number_has_words(program):
    assert all(" " in describe(program, name) for name in extract(program).numbers)


def test_it_abstains_without_headers():
    with pytest.raises(Abstain):
        extract(Sample(b"MZ" + bytes(100)))
