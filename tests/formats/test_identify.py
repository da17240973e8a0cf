import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.formats.identify import identify
from tests.formats.containers.build import PNG, ar_of, mail, mailbox, pdf_of, zip_of

APP = zip_of({"AndroidManifest.xml": b"\3\0\x08\0", "classes.dex": b""})


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("empty", b""),
        ("text", "Grüße\r\n".encode()),
        ("text", "wide text".encode("utf-16")),
        ("text", b"MZ is how this sentence starts."),
        ("text", b"Metadata-Version: 2.1\nName: a\nDescription-Content-Type: text/plain\n\nFrom: here"),
        ("text", b'if head.startswith("%PDF-"): pass'),
        ("text", b'{"info": {"title": "an API"}}'),
        ("data", bytes(100)),
        ("data", b"\xde\x12\x04\x95\0Project-Id-Version: a\nLanguage: b\nMIME-Version: 1.0\n"),
        ("script", b"#!/bin/sh\n"),
        ("html", b"\xef\xbb\xbf\n<!DOCTYPE html>"),
        ("xml", b"<svg/>"),
        ("png", PNG),
        ("macho", b"\xca\xfe\xba\xbe\0\0\0\2"),
        ("java-class", b"\xca\xfe\xba\xbe\0\0\0\x34"),
        ("dos", b"MZ" + bytes(100)),
        ("pdf", b"\0junk" + pdf_of()),
        ("dex", b"dex\n035\0"),
        ("apk", APP),
        ("apk", b"dex\n035\0" + APP),
        ("apk", zip_of({"AndroidManifest.xml": b"\3\0\x08\0", "lib/a.so": b""})),
        ("zip", zip_of({"AndroidManifest.xml": b"<manifest/>", "classes.jar": b""})),
        ("zip", zip_of({"app/AndroidManifest.xml": b"\3\0\x08\0"})),
        ("android-bundle", zip_of({"manifest.json": b"{}", "app.apk": APP})),
        ("android-message", b"MSVA\1"),
        ("deb", ar_of({"debian-binary": b"2.0\n"})),
        ("eml", mail(b"")),
        ("mbox", mailbox(mail(b""))),
        ("encrypted", b"Salted__12345678"),
        # The first bytes of what GnuPG 2.2 wrote for a passphrase, a Curve25519 key and an RSA key.
        ("encrypted", bytes.fromhex("8c0d040903027446d3d2aa230d6fffd23901")),
        ("encrypted", bytes.fromhex("845e03c9cbcf940c3e1e56120107401bf492")),
        ("encrypted", bytes.fromhex("85010c036989ab6792346e920107ff755d3f")),
        (
            "stuffit",
            b"StuffIt (c)1997-2002 Aladdin Systems, Inc., http://www.aladdinsys.com/StuffIt/\r\n\x1a\0",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_types(kind, data):
    assert identify(data) == kind


def test_a_program_is_one_even_when_cut_short(launchers):
    program = launchers["t32"].read_bytes()
    assert identify(program) == identify(program[:128]) == "pe"


def test_real_sandbox_reports(reference_data):
    reports = [gzip.decompress(path.read_bytes()) for path in (reference_data / "sandbox-reports").iterdir()]
    assert {identify(report) for report in reports} == {"sandbox-report"}


@given(st.sampled_from([b"MZ", b"PK\3\4", b"dex\n035\0", b"\xff\xfe", b"From "]), st.binary(max_size=200))
def test_any_bytes_have_a_type(start, rest):
    assert identify(start + rest) != "empty"
