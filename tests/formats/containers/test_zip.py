import io
import struct
import zipfile
import zlib

import pytest

from malsieve.core.limits import MIB
from tests.formats.containers.build import PAYLOAD, PNG, zip_of
from tests.formats.containers.opening import made, opened

DECOY = zip_of({"decoy.txt": b"nothing here"})
HIDING = zip_of({"a.bin": PAYLOAD})


def entries_of(archive):
    return archive[: archive.index(b"PK\1\2")]


def patched(archive, signature, offset, layout, *values):
    changed = bytearray(archive)
    struct.pack_into(layout, changed, archive.index(signature) + offset, *values)
    return bytes(changed)


def with_filler(filler):
    """The decoy, with bytes between its entry and its directory."""
    entries = entries_of(DECOY)
    return patched(entries + filler + DECOY[len(entries) :], b"PK\5\6", 16, "<I", len(entries) + len(filler))


def test_an_ordinary_zip_gives_its_files_and_no_remarks():
    result = opened(zip_of({"a.txt": b"one", "folder/": b"", "folder/é.txt": b"two", "empty": b""}))
    assert result.members == [("a.txt", b"one"), ("folder/é.txt", b"two"), ("empty", b"")]
    assert (result.gaps, result.notes) == ([], set())


def test_a_zip_of_nothing_is_whole():
    assert opened(zip_of({})).gaps == []


@pytest.mark.parametrize(
    ("archive", "note"),
    [
        (HIDING + DECOY, "prepended-data"),
        (DECOY + HIDING, "prepended-data"),
        (entries_of(HIDING) + DECOY, "unlisted-entry"),
        (with_filler(entries_of(HIDING)), "unlisted-entry"),
        (with_filler(PAYLOAD), "unlisted-data"),
        (DECOY + PAYLOAD, "appended-data"),
        (HIDING + b"x" * 100_000, "appended-data"),
        (zip_of({"decoy.txt": b"x"}, comment=HIDING), "prepended-data"),
        (PNG + HIDING + b"x" * 100_000, "embedded-file"),
        (b"Plain words.\n" * 200 + HIDING, None),
        (patched(HIDING, b"PK\1\2", 10, "<H", zipfile.ZIP_STORED), "header-mismatch"),
        (patched(HIDING, b"PK\3\4", 8, "<H", zipfile.ZIP_STORED), "header-mismatch"),
        (patched(HIDING, b"PK\1\2", 20, "<II", 0, 0), "header-mismatch"),
        (patched(patched(HIDING, b"PK\1\2", 8, "<H", 1), b"PK\3\4", 6, "<H", 1), "false-encryption"),
        (patched(HIDING, b"PK\5\6", 8, "<HH", 0, 0), "entry-count"),
        (zip_of({"folder/": PAYLOAD}), None),
    ],
    ids=range(16),
)
def test_what_any_reader_would_find_is_found(archive, note):
    result = opened(archive)
    assert PAYLOAD in result.contents
    assert note is None or note in result.notes


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_both_entries_of_one_name_are_read():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a", b"first")
        archive.writestr("a", b"second")
    result = opened(buffer.getvalue())
    assert (result.contents, result.notes) == ([b"first", b"second"], {"duplicate-name"})


def test_content_longer_than_stated_is_read_at_both_lengths():
    archive = zip_of({"a.bin": PAYLOAD + b"more"})
    for signature, offset in ((b"PK\1\2", 24), (b"PK\3\4", 22)):
        archive = patched(archive, signature, offset, "<I", len(PAYLOAD))
    assert opened(archive).contents == [PAYLOAD + b"more", PAYLOAD]


def test_an_entry_behind_an_early_descriptor_is_found():
    early = b"decoy" + struct.pack("<4sIII", b"PK\7\x08", zlib.crc32(b"decoy"), 5, 5)
    archive = patched(zip_of({"a": early + entries_of(HIDING)}, zipfile.ZIP_STORED), b"PK\3\4", 6, "<H", 8)
    result = opened(archive)
    assert {b"decoy", PAYLOAD} <= set(result.contents)
    assert "size-mismatch" in result.notes


def test_a_wrong_checksum_is_a_gap_but_costs_no_content():
    archive = patched(patched(HIDING, b"PK\1\2", 16, "<I", 1), b"PK\3\4", 14, "<I", 1)
    result = opened(archive)
    assert (result.contents, result.reasons) == ([PAYLOAD], {"damaged"})


def test_without_a_directory_the_local_headers_serve():
    result = opened(entries_of(HIDING))
    assert (result.contents, result.reasons) == ([PAYLOAD], {"damaged"})


def test_an_unknown_method_is_named():
    archive = patched(patched(HIDING, b"PK\1\2", 10, "<H", 98), b"PK\3\4", 8, "<H", 98)
    assert [(gap.reason, gap.detail) for gap in opened(archive).gaps] == [
        ("unsupported", "zip compression method PPMd")
    ]


def test_entries_that_share_their_bytes_are_read_once():
    entries, record = entries_of(HIDING), HIDING[HIDING.index(b"PK\1\2") : -22]
    end = struct.pack("<4s4xHHIIH", b"PK\5\6", 1000, 1000, len(record) * 1000, len(entries), 0)
    result = opened(entries + record * 1000 + end)
    assert result.contents == [PAYLOAD]
    assert "overlapping-entries" in result.notes


def test_a_large_entry_comes_in_bounded_chunks():
    result = opened(zip_of({"zeros": bytes(8 * MIB)}))
    assert (len(result.contents[0]), result.largest_chunk) == (8 * MIB, MIB)


@pytest.mark.parametrize("cipher", ["ZipCrypto", "AES256"])
def test_a_large_encrypted_entry_opens_with_the_second_password(cipher):
    content = bytes(range(256)) * 5000
    archive = made(f"7z a -mx0 -psecret -mem={cipher} out.zip in", content)
    assert opened(archive, passwords=("infected", "secret")).contents == [content]


def test_a_malformed_deflate64_code_table_is_damage():
    archive = zip_of({"a": bytes.fromhex("05075651a13649d455020157d8abbc30")}, zipfile.ZIP_STORED)
    assert opened(patched(patched(archive, b"PK\1\2", 10, "<H", 9), b"PK\3\4", 8, "<H", 9)).reasons == {
        "damaged"
    }


def test_entries_that_share_a_run_of_descriptors_reach_the_limit():
    archive = bytearray(zip_of({"a": b"a" + b"PK\7\x08" * 50_000}, zipfile.ZIP_STORED))
    archive[6] |= 8  # the sizes follow the content
    directory, end = archive.rindex(b"PK\1\2"), archive.rindex(b"PK\5\6")
    records = archive[directory:end] * 5000
    ending = struct.pack("<4s4xHHII2x", b"PK\5\6", 5000, 5000, len(records), directory)
    assert opened(bytes(archive[:directory] + records + ending)).reasons == {"limit"}
