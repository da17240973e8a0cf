"""What holds for every container type."""

import hashlib
import mmap
from random import Random

import pytest

from tests.formats.containers.build import PAYLOAD, WRAPPERS
from tests.formats.containers.mutation import mutated
from tests.formats.containers.opening import opened, wrapped

ENCRYPTED = [name for name in WRAPPERS if any(word in name for word in ("crypt", "aes", "rc4"))]
# These state no size, or are only found when whole. What is left of them is still read.
MAY_END_ANYWHERE = {
    "eml",
    "eml-quoted-printable",
    "mbox",
    "uuencode",
    "html",
    "compress",
    "zlib",
    "zip-after-picture",
}

every_format = pytest.mark.parametrize("name", WRAPPERS)


@every_format
def test_the_payload_comes_out_whole(name):
    result = opened(wrapped(name))
    assert PAYLOAD in result.contents
    assert result.gaps == []


@every_format
def test_mapped_files_read_the_same(name, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(wrapped(name))
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    assert opened(mapped) == opened(wrapped(name))


@pytest.mark.parametrize("name", ENCRYPTED)
def test_without_the_password_there_is_a_gap(name):
    result = opened(wrapped(name), passwords=("wrong",))
    assert PAYLOAD not in result.contents
    assert result.reasons == {"encrypted"}


@pytest.mark.parametrize("name", sorted(WRAPPERS.keys() - MAY_END_ANYWHERE))
def test_cutting_off_the_payload_leaves_a_gap(name):
    data = wrapped(name).rstrip(b"\0")
    cuts = (opened(data[: len(data) * tenths // 10]) for tenths in range(9, 0, -1))
    first_loss = next(result for result in cuts if PAYLOAD not in result.contents)
    assert first_loss.gaps


@every_format
def test_damage_raises_nothing_but_gaps(name):
    random = Random(name)
    for _ in range(5 if name in ENCRYPTED else 60):  # each new salt costs a key derivation
        result = opened(mutated(wrapped(name), random), most_bytes=1 << 20)
        assert result.reasons <= {"damaged", "unsupported", "encrypted", "limit"}


def test_clamav_test_files_give_up_their_program(clamav_testfiles):
    wanted = hashlib.sha256((clamav_testfiles / "clam.exe").read_bytes()).digest()
    names = [path for path in clamav_testfiles.iterdir() if path.suffix not in (".exe", ".tgz")]
    assert len(names) == 26
    for path in names:
        result = opened(path.read_bytes())
        assert wanted in [hashlib.sha256(content).digest() for content in result.contents], path.name
        assert result.gaps == [], path.name


@pytest.mark.parametrize("name", ["clam.chm", "clam.impl.zip", "clam.exe.szdd", "clam.bin-be.cpio"])
def test_damage_to_formats_that_we_cannot_write(clamav_testfiles, name):
    data, random = (clamav_testfiles / name).read_bytes(), Random(name)
    for _ in range(60):
        assert "crash" not in opened(mutated(data, random), most_bytes=1 << 20).reasons
