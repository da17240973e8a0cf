"""Archives other than zip, where readers differ or give up."""

import bz2
import gzip
import lzma
import struct
import tarfile
from random import Random

import pytest

from malsieve.formats.containers import UNOPENED
from malsieve.formats.containers._shared import libarchive
from tests.formats.containers.build import (
    PAYLOAD,
    cpio,
    rar5,
    tar_entry,
    tar_of,
    xar_of,
    zip_of,
    zstd,
)
from tests.formats.containers.opening import made, opened, wrapped

DECOY = tar_of({"decoy.txt": b"nothing here"})
HIDDEN = tar_entry("a.bin", PAYLOAD)

every_compressor = pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress]
)


@every_compressor
def test_concatenated_streams_are_read_together_and_apart(compress):
    result = opened(compress(b"first") + compress(PAYLOAD))
    assert result.contents == [b"first" + PAYLOAD, b"first", PAYLOAD]
    assert (result.notes, result.gaps) == ({"concatenated"}, [])


@every_compressor
def test_the_blocks_of_a_parallel_compressor_are_one_file(compress):
    assert opened(compress(b"a" * 65280) * 2 + compress(b"b")).contents == [b"a" * 130560 + b"b"]


@every_compressor
def test_what_follows_a_stream_is_opened_too(compress):
    result = opened(compress(b"first") + zip_of({"a.bin": PAYLOAD}))
    assert PAYLOAD in result.contents
    assert (result.notes, result.gaps) == ({"appended-data"}, [])


@pytest.mark.parametrize(("compress", "checksum_at"), [(gzip.compress, -8), (lzma.compress, -30)])
def test_a_fault_at_the_end_costs_no_content(compress, checksum_at):
    damaged = bytearray(compress(PAYLOAD))
    damaged[checksum_at] ^= 1
    result = opened(bytes(damaged))
    assert (result.contents, result.reasons) == ([PAYLOAD], {"damaged"})


@pytest.mark.parametrize(
    ("archive", "note"),
    [
        (DECOY + HIDDEN, "concatenated"),
        (DECOY + b"junk" + HIDDEN, "concatenated"),
        (DECOY + zip_of({"a.bin": PAYLOAD}), "appended-data"),
        (tar_entry("a.bin", b"decoy") + HIDDEN, "duplicate-name"),
        (tar_entry("folder", HIDDEN, type=tarfile.DIRTYPE), "size-mismatch"),
        (tar_entry("b", PAYLOAD, pax_headers={"size": "0"}), "size-mismatch"),
        (tar_entry("b", b"", pax_headers={"size": str(len(HIDDEN))}) + HIDDEN, "size-mismatch"),
    ],
    ids=range(7),
)
def test_what_any_tar_reader_would_find_is_found(archive, note):
    result = opened(archive)
    assert PAYLOAD in result.contents
    assert note in result.notes


def test_a_zip_in_a_gzip_header_is_opened():
    archive, stream = zip_of({"a.bin": PAYLOAD}), gzip.compress(b"nothing here")
    both = stream[:3] + b"\4" + stream[4:10] + struct.pack("<H", len(archive)) + archive + stream[10:]
    assert opened(both).contents == [b"nothing here", archive, PAYLOAD]


def test_tar_goes_on_past_a_broken_header():
    result = opened(tar_entry("a", b"one") + b"?" * 512 + HIDDEN)
    assert PAYLOAD in result.contents
    assert result.reasons == {"damaged"}


@pytest.mark.parametrize("name", ["MZ.txt", "%PDF-1.4", "GIF89a", "MSVA"])
def test_a_tar_is_not_taken_for_its_first_name(name):
    result = opened(tar_of({name: PAYLOAD}))
    assert (result.members, result.gaps) == ([(name, PAYLOAD)], [])


def test_a_sparse_file_gets_its_holes_back():
    records = {"GNU.sparse.size": "1003", "GNU.sparse.map": "1000,3", "GNU.sparse.name": "holes"}
    assert opened(tar_entry("x", b"end", pax_headers=records) + bytes(1024)).members == [
        ("holes", bytes(1000) + b"end")
    ]


def test_an_initramfs_is_read_past_its_first_archive():
    assert PAYLOAD in opened(cpio(b"microcode") + bytes(400) + gzip.compress(cpio(PAYLOAD))).contents


@pytest.mark.parametrize(
    "name", ["7z", "rar4", "rar5", "cab-lzx", "deb", "ole-package", "rtf", "pdf", "iso", "tnef"]
)
def test_a_zip_behind_another_container_is_opened(name):
    host = wrapped(name, b"nothing here")
    assert opened(host + zip_of({"a.bin": PAYLOAD})).contents.count(PAYLOAD) == 1


@pytest.mark.parametrize("options", ["-mf=BCJ2 -pinfected", "-mf=BCJ", "-mf=ARM", "-m0=Deflate64"])
def test_7z_restores_a_real_program(launchers, options):
    program = launchers["t32"].read_bytes()
    result = opened(made(f"7z a {options} out.7z in", program))
    assert (result.members, result.gaps) == ([("in", program)], [])


@pytest.mark.parametrize("command", ["arj a out.arj in", "gcab -cz out in"])
def test_matches_reach_across_blocks(command):
    content = Random(0).randbytes(20_000) * 5
    assert opened(made(command, content)).contents == [content]


def test_szdd_follows_matches():
    result = opened(made("mscompress in", PAYLOAD * 20))
    assert result.contents == [PAYLOAD * 20]


def test_a_file_that_only_one_tree_of_a_disc_lists_is_read():
    image = made("genisoimage -quiet -J -hide-joliet in -o out in")
    result = opened(image)
    assert (result.members, result.notes) == ([("IN", PAYLOAD)], {"tree-mismatch"})


def test_a_disc_with_udf_alone_is_read():
    image = made("genisoimage -quiet -udf -hide in -o out in")
    assert opened(image).members == [("in", PAYLOAD)]


def test_without_libarchive_the_gap_names_it(monkeypatch):
    monkeypatch.setattr(libarchive, "_library", lambda: None)
    (gap,) = opened(rar5(PAYLOAD, compress=True)).gaps
    assert gap.reason == "unsupported"
    assert "libarchive" in gap.detail


UNOPENED_SAMPLES = {
    "ace": bytes(7) + b"**ACE**\x14\x14\2\0",
    "alz": b"ALZ\1",
    "babyl": b"BABYL OPTIONS:\nVersion: 5\n\x1f",
    "dbx": bytes.fromhex("cfad12fe"),
    "disk-image": b"\xeb\x52\x90NTFS    ",
    "dmg": bytes(2048) + b"koly\0\0\0\4".ljust(512, b"\0"),
    "egg": b"EGGA\0\1",
    "installshield-cab": b"ISc(\4\0\0\1",
    "kwaj": b"KWAJ\x88\xf0\x27\xd1",
    "lzop": b"\x89LZO\0",
    "lrzip": b"LRZI\0\6",
    "mmdf": b"\1\1\1\1\nFrom ",
    "pbzx": b"pbzx" + struct.pack(">Q", 1 << 24),
    "pst": b"!BDN" + bytes(4) + b"SM\x17\0",
    "rpm-payload": b"07070X00000000\0\0",
    "stuffit": b"SIT!" + bytes(6) + b"rLau",
    "warc": b"WARC/1.0\r\nWARC-Type: warcinfo",
    "zoo": b"ZOO 2.10 Archive.\x1a\0\0\xdc\xa7\xc4\xfd",
    "zpaq": bytes.fromhex("376b5374a03183d3"),
    "qcow": b"QFI\xfb",
    "sisx": struct.pack("<I", 0x10201A7A),
    "squashfs": b"hsqs" + bytes(24) + b"\4\0",
    "vhd": bytes(2048) + b"conectix".ljust(512, b"\0"),
    "vhdx": b"vhdxfile",
    "vmdk": b"KDMV\1\0",
    "wim": b"MSWIM\0\0\0",
    "zisofs": bytes.fromhex("37e45396c9dbd607"),
}


@pytest.mark.parametrize("kind", UNOPENED)
def test_a_container_that_we_cannot_open_is_a_gap(kind):
    (gap,) = opened(UNOPENED_SAMPLES[kind]).gaps
    assert gap.reason == "unsupported"
    assert UNOPENED[kind] in gap.detail


def test_file_system_images_are_a_gap():
    partition = struct.pack("<B3xB3xII", 0x80, 0x0C, 1, 3)
    partitioned = (bytes(446) + partition + bytes(48) + b"\x55\xaa").ljust(2048, b"\0")
    assert opened(partitioned).reasons == {"unsupported"}
    assert opened(made("mkfs.ext2 -q out 256k")).reasons == {"unsupported"}


def test_a_boot_image_that_no_tree_lists_is_read():
    image = made("genisoimage -quiet -b in -no-emul-boot -hide in -o out in", gzip.compress(PAYLOAD))
    assert PAYLOAD in opened(image).contents


def test_a_7z_whose_start_was_never_filled_in_is_a_gap():
    """7-Zip still extracts it."""
    archive = wrapped("7z")
    assert opened(archive[:8] + bytes(24) + archive[32:]).reasons == {"damaged"}


def test_xar_gives_extended_attributes_and_follows_no_links():
    place = b"<offset>0</offset><length>%d</length>" % len(PAYLOAD)
    listing = b'<file id="1"><name>a</name><type link="1">hardlink</type><ea><name>b</name>%b</ea></file>'
    result = opened(xar_of(listing % place, PAYLOAD))
    assert ("a/b", PAYLOAD) in result.members
    assert result.gaps == []


def test_records_that_happen_to_spell_a_signature_are_no_gap():
    result = opened(b"\0" + b"TYPE\0\0\0\0" * 30_000)
    assert (result.members, result.gaps) == ([], [])


def test_the_frames_of_a_parallel_zstd_are_not_read_apart():
    archive, skippable = tar_of({"a.bin": PAYLOAD * 100}), struct.pack("<II4x", 0x184D2A50, 4)
    frames = (skippable + zstd.compress(archive[at : at + 32768]) for at in range(0, len(archive), 32768))
    result = opened(b"".join(frames))
    assert result.contents == [archive, PAYLOAD * 100]
    assert (result.gaps, result.notes) == ([], set())
