"""Office files, RTF and PDF."""

import io
import zlib

import pytest
from msoffcrypto.format.ooxml import OOXMLFile

from malsieve.formats import vba
from malsieve.formats.pdf import read_pdf
from malsieve.formats.sample import Sample
from tests.formats.containers.build import (
    PAYLOAD,
    PNG,
    ole_of,
    outlook_message,
    pdf_attaching,
    pdf_of,
    pdf_stream,
    rtf,
    with_macro,
    zip_of,
)
from tests.formats.containers.opening import made, opened

MACRO = b'Attribute VB_Name = "Module1"\r\nSub Greet()\r\n  MsgBox "Hello"\r\nEnd Sub\r\n'


def flate(content, entries=b""):
    return pdf_stream(zlib.compress(content), b"/Filter /FlateDecode " + entries)


def test_macro_source_is_a_member_of_its_own_type():
    document = zip_of({"word/vbaProject.bin": with_macro(MACRO)})
    assert ("word/vbaProject.bin!Macros/VBA/Module1.vba", MACRO) in opened(document).members
    assert Sample(MACRO).type == "vba"
    assert vba.macros(Sample(with_macro(MACRO))) == [("Module1", MACRO)]


def test_vba_decompression_matches_the_example_in_the_specification():
    compressed = bytes.fromhex(
        "012fb000236161616263646582660070616768696a013808616b6c00306d6e6f700671027004107273747576107778797a003c"
    )
    assert (
        b"".join(vba.decompressed(compressed, 0))
        == b"#aaabcdefaaaaghijaaaaaklaaamnopqaaaaaaaaaaaarstuvwxyzaaa"
    )


def test_a_stream_outside_the_directory_tree_is_read():
    result = opened(ole_of({"seen": b"hello" * 2000, "hidden": PAYLOAD}, orphans=["hidden"]))
    assert result.members == [("seen", b"hello" * 2000), ("hidden", PAYLOAD)]
    assert result.notes == {"unlisted-entry"}


def test_an_outlook_attachment_has_its_name():
    assert ("__attach_version1.0_#00000000/a.bin", PAYLOAD) in opened(outlook_message(PAYLOAD)).members


def test_a_workbook_with_excels_own_password_opens_unasked():
    encrypted = io.BytesIO()
    types = b'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>'
    workbook = zip_of({"[Content_Types].xml": types, "a.bin": PAYLOAD, "filler": bytes(5000)}, method=0)
    OOXMLFile(io.BytesIO(workbook)).encrypt("VelvetSweatshop", encrypted)
    result = opened(encrypted.getvalue(), passwords=())
    assert (PAYLOAD in result.contents, result.gaps) == (True, [])


@pytest.mark.parametrize(
    "document",
    [
        ole_of({"EncryptedPackage": PAYLOAD}),
        ole_of({"WordDocument": b"\xec\xa5" + bytes(9) + b"\1"}),
        zip_of(
            {"META-INF/manifest.xml": b'<?xml version="1.0"?><manifest:manifest><manifest:encryption-data/>'}
        ),
    ],
    ids=["ooxml", "word", "opendocument"],
)
def test_a_document_that_stays_encrypted_is_a_gap(document):
    assert opened(document).reasons == {"encrypted"}


@pytest.mark.parametrize(
    "spell",
    [
        lambda digits: b"\r\n\t".join(bytes([digit]) for digit in digits),
        lambda digits: digits[:9] + rb"{\*\comment 00ff}\par " + digits[9:],
        lambda digits: digits[:9] + b"{" + digits[9:20] + b"}" + digits[20:],
        lambda digits: rb"\bin2 " + bytes.fromhex(digits[:4].decode()) + digits[4:],
    ],
    ids=["spaces", "skipped-group", "group", "raw"],
)
def test_rtf_objects_are_read_through_what_word_skips(spell):
    assert ("a.bin", PAYLOAD) in opened(rtf(PAYLOAD, spell)).members


def test_rtf_groups_nested_without_end_are_a_gap():
    assert opened(rb"{\rtf1" + rb"{\pict" * 2000).reasons == {"limit"}


def test_a_pdfs_attachment_and_script_are_named():
    result = opened(pdf_attaching(PAYLOAD))
    assert result.members == [("a.bin", PAYLOAD), ("(script 1).js", b"app.alert(1)")]


@pytest.mark.parametrize(
    "objects",
    [
        [b"<< /#4a#53 <%b> >>" % b"alert(2)".hex().encode()],
        [b"<< /JS (\xfe\xff%b) >>" % "alert(2)".encode("utf-16-be")],
        [
            rb"<< /JS (\141le\
rt\(2\)) >>"
        ],
        [b"<< /JS 5 0 R >>", flate(b"alert(2)")],
        [flate(b"9 0 << /JS (alert(2)) >>", b"/Type /ObjStm /N 1 /First 4")],
    ],
    ids=["escaped-name", "utf-16", "escaped-string", "stream", "object-stream"],
)
def test_scripts_are_found_however_they_are_spelt(objects):
    assert ("(script 1).js", b"alert(2)") in opened(pdf_of(*objects)).members


@pytest.mark.parametrize(
    "document",
    [
        pdf_of(flate(PAYLOAD)) + b"4 0 obj\n<< >>\nendobj\n%%EOF\n",
        pdf_of(flate(PAYLOAD).replace(b"/Length ", b"/Length 1")),
        pdf_of(flate(PAYLOAD, b"/Title (7 0 obj)")),
        pdf_of(flate(PAYLOAD, b"/Title (a stream 7 0 obj)")),
        pdf_of(pdf_stream(b"\n9 0 obj\n" + flate(PAYLOAD))),
        pdf_of(pdf_stream(zlib.compress(PAYLOAD)[:-4], b"/Filter 5 0 R"), b"/FlateDecode"),
        pdf_of(flate(PAYLOAD).replace(b">>", b">> junk")),
        b"junk\n" * 100 + pdf_of(flate(PAYLOAD)),
        PNG + pdf_of(flate(PAYLOAD)),
        pdf_of(*[flate(b"page")] * 40, flate(zip_of({"a.bin": PAYLOAD}))),
    ],
    ids=range(10),
)
def test_streams_are_found_without_the_cross_reference_table(document):
    result = opened(document)
    assert (PAYLOAD in result.contents, result.gaps) == (True, [])


def test_a_books_streams_make_one_member():
    ((name, content),) = opened(pdf_of(*(flate(b"page %d." % n) for n in range(100)))).members
    assert name == "(streams)"
    assert all(b"page %d." % n in content for n in range(100))


def test_an_object_stream_bomb_is_a_gap():
    bomb = zlib.compress(zlib.compress(b"9 0 " + b"/JS " * (2 << 20)))
    assert opened(pdf_of(pdf_stream(bomb, b"/N 1 /First 4 /Filter [/Fl /Fl]"))).reasons == {"limit"}


def test_a_filter_that_we_lack_is_a_gap():
    assert opened(pdf_of(pdf_stream(PAYLOAD, b"/Filter /BrotliDecode"))).reasons == {"unsupported"}
    assert opened(pdf_attaching(PAYLOAD, entries=b"/Filter /JBIG2Decode")).reasons == {"unsupported"}
    assert opened(pdf_of(pdf_stream(PAYLOAD, b"/Subtype /Image /Filter /JBIG2Decode"))).gaps == []


def test_a_pdf_that_only_restricts_its_use_needs_no_password():
    document = made("qpdf --encrypt '' owner 256 -- in out", pdf_attaching(PAYLOAD))
    result = opened(document, passwords=())
    assert sorted(result.members)[:2] == [("(script 1).js", b"app.alert(1)"), ("a.bin", PAYLOAD)]


def test_names_are_listed_from_object_streams_but_not_from_stream_data():
    document = pdf_of(flate(b"9 0 << /L#61unch 1 >>", b"/N 1 /First 4"), pdf_stream(b"/Launched"))
    pdf = read_pdf(Sample(document))
    assert pdf.first_offsets("Launch", "Launched", "Pages") == {
        "Pages": document.index(b"/Pages"),
        "Launch": document.index(b"stream\n") + 7,
    }
    assert {"Launch", "Catalog"} <= pdf.names().keys()


def test_a_pdf_needs_no_header():
    assert PAYLOAD in opened(b"junk\n" * 400 + pdf_attaching(PAYLOAD)).contents


def test_a_pdf_stream_that_seems_to_end_early_is_a_gap():
    document = pdf_attaching(b"\nendstream\n" + PAYLOAD, lambda content: zlib.compress(content, 0))
    assert opened(document).gaps == []
    assert opened(document.replace(b"/Length ", b"/Length 1")).reasons == {"damaged"}
