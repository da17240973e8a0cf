from random import Random

import pytest

from malsieve.formats.pe.authenticode import Signature, Signatures, read_signatures
from malsieve.formats.sample import Sample
from tests.formats.pe.builders import signature, with_certificate_table


@pytest.fixture
def read(launchers):
    program = launchers["t32"].read_bytes()
    return lambda *entries: read_signatures(Sample(with_certificate_table(program, *entries)))


def test_an_unsigned_program(read):
    assert read() == Signatures()


def test_signers_and_nested_signatures(read):
    found = read(signature("Outer Ltd", "Demo", "210101000000Z", nested=signature("Inner Ltd")))
    assert found == Signatures(
        (
            Signature("Outer Ltd", "Test CA", "Demo", 1609459200, certificates=2, self_signed=True),
            Signature("Inner Ltd", "Test CA", None, None, certificates=2, self_signed=True),
        )
    )


def test_damage_keeps_the_signatures_before_it(read):
    found = read(signature("First"), signature("Second")[:-9], signature("Third"))
    assert ([each.signer for each in found.signatures], found.damaged) == (["First"], True)


def test_a_damaged_nested_signature_spoils_its_parent(read):
    assert read(signature("Outer", nested=b"\x30\x00")) == Signatures(damaged=True)


def test_a_broken_name_is_damage_but_its_signature_counts(read):
    found = read(signature("Signer").replace(b"Root", b"R\xff\xfft"))
    assert (len(found.signatures), found.damaged) == (1, True)


def test_a_payload_behind_the_signature_is_no_damage(read):
    assert read(signature("Signer") + bytes(3 << 20)) == read(signature("Signer"))


def test_any_changed_byte_gives_an_answer(read):
    original, random = signature("Signer", "Demo", "210101000000Z"), Random(1)
    answers = set()
    for _ in range(300):
        mutant = bytearray(original)
        mutant[random.randrange(len(mutant))] = random.choice([0, 0x80, 0xFF, random.randrange(256)])
        answers.add(read(bytes(mutant)).damaged)
    assert answers == {True, False}
