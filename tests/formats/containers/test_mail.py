"""Mail, and files inside text."""

import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.formats.containers._shared import text_encodings
from tests.formats.containers.build import PAYLOAD, binhex, mail, mailbox, uuencoded, zip_of
from tests.formats.containers.opening import made, opened

ENCODED = base64.encodebytes(PAYLOAD)
PART = b"Content-Transfer-Encoding: base64\n\n" + ENCODED
TOP = b"From: sender@example.com\n"
MULTIPART = TOP + b"Content-Type: multipart/mixed; boundary=a\n"


def test_members_carry_their_full_path():
    result = opened(mailbox(mail(b"hello"), mail(zip_of({"a.exe": PAYLOAD}), name="fäktura.zip")))
    assert ("(message 2)!fäktura.zip!a.exe", PAYLOAD) in result.members
    assert (result.gaps, result.notes) == ([], set())


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_any_line_ending_will_do(line_end):
    assert PAYLOAD in opened(mail(PAYLOAD).replace(b"\n", line_end)).contents


@pytest.mark.parametrize(
    "message",
    [
        TOP + b"Content-Transfer-Encoding: 7bit\n" + PART,
        TOP + b"Content-Transfer-Encoding: base64\nContent-Transfer-Encoding: 7bit\n\n" + ENCODED,
        MULTIPART + b"Content-Type: multipart/mixed; boundary=b\n\n--a\n\n--b\n" + PART + b"--b--\n--a--\n",
        TOP + b"Content-Type: multipart/mixed; boundary=a; boundary=b\n\n--b\n" + PART + b"--b--\n",
        MULTIPART + b"\n--a\n\ndecoy\n--a--\n--a\n" + PART + b"--a--\n",
        MULTIPART + b"\n--other\n" + PART + b"--other--\n",
        TOP
        + b"Content-Transfer-Encoding: base64\n\n"
        + base64.b64encode(PAYLOAD[:4])
        + base64.b64encode(PAYLOAD[4:]),
        TOP + b"Content-Transfer-Encoding: base64\n\n" + ENCODED[:6] + b"=" + ENCODED[6:],
    ],
    ids=range(8),
)
def test_ambiguous_mail_is_read_each_way(message):
    result = opened(message)
    assert PAYLOAD in result.contents
    assert "ambiguous-mime" in result.notes


@pytest.mark.parametrize(
    "message",
    [
        MULTIPART + b"\n--a\n" + PART,
        MULTIPART + b"\n--a \t\n" + PART + b"--a--",
        TOP + b"Content-Type: multipart/mixed;\n boundary*0=a; boundary*1=b\n\n--ab\n" + PART + b"--ab--\n",
        TOP + b"this line is no header\n" + PART,
        TOP + b"content-transfer-encoding :\n\t(comment) BASE64\n\n" + ENCODED.replace(b"\n", b"!\0*\n"),
        TOP + b"Content-Type: message/rfc822\n\n" + mail(PAYLOAD),
        TOP + b"\n" + uuencoded(PAYLOAD),
        b"\xef\xbb\xbf" + mail(PAYLOAD),
        b"Subject: only this\nContent-Type: application/zip\n" + PART,
        b"1234      \n" + mail(PAYLOAD) + b'<?xml version="1.0"?><plist/>',  # as Apple Mail keeps it
        b">From sender@example.com\n" + mail(PAYLOAD),
        TOP + b"Content-Transfer-Encoding:" + b" " * 9000 + b"base64\n\n" + ENCODED,
        mailbox(b"\nno headers\n", mail(PAYLOAD)),
        b"X-Long:" + b" filler\n" * 10_000 + mail(PAYLOAD),
        b"Subject: raw\nContent-Type: application/octet-stream\n\n" + PAYLOAD,
        mailbox(mail(PAYLOAD)).decode().encode("utf-16"),
    ],
    ids=range(16),
)
def test_sloppy_mail_still_gives_its_attachment(message):
    result = opened(message)
    assert PAYLOAD in result.contents
    assert result.gaps == []


@pytest.mark.parametrize(
    "kind", [b"multipart/encrypted", b"application/pkcs7-mime; smime-type=enveloped-data"]
)
def test_encrypted_mail_is_a_gap(kind):
    assert opened(TOP + b"Content-Type: %b\n\nsealed" % kind).reasons == {"encrypted"}


def test_deep_nesting_is_a_gap():
    levels = (b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1000))
    assert opened(TOP + b"".join(levels) + PART).reasons == {"limit"}


@pytest.mark.parametrize(
    "page",
    [
        b"<img src=data:;base64,%b>" % base64.b64encode(PAYLOAD),
        b"<a href='DATA:a/b;BASE64,%b'>" % ENCODED.replace(b"\n", b"&#10; "),
        b'<a href="data:a/b;base64,%b">' % quote(base64.b64encode(PAYLOAD)).encode(),
        b'<a href="data:a/b,%b">' % quote(PAYLOAD).encode(),
        b'<svg><image href="data:a/b;base64,%b"/></svg>' % ENCODED,
        b'<a href="dAtA:a/b,%b">' % quote(PAYLOAD).encode(),
        b'GIF89a<a href="data:a/b;base64,%b">' % ENCODED,
        b'\0<a href="data:a/b;base64,%b">' % ENCODED,
        b"words " * 500 + b'location = "data:a/b;base64,%b";' % base64.b64encode(PAYLOAD),
        (b'<a href="data:a/b;base64,%b">' % ENCODED).decode().encode("utf-16"),
    ],
    ids=range(10),
)
def test_data_uris_are_decoded_as_a_browser_would(page):
    assert PAYLOAD in opened(page).contents


def test_text_that_only_speaks_of_encodings_has_no_members():
    result = opened(
        b'write("(This file must be converted with BinHex 4.0)")\nbegin 644 is the mode\nx;base64,abc'
        b" such as data:application/zip;base64,UEsDBBQAAAAI..."
    )
    assert (result.members, result.gaps) == ([], [])


@given(st.binary(min_size=1, max_size=300))
def test_text_encodings_give_back_any_bytes(content):
    for encode in (binhex, uuencoded, mail):
        assert content in opened(encode(content)).contents


@given(st.binary(max_size=200), st.integers(1, 9))
def test_decoding_does_not_depend_on_where_chunks_end(content, size):
    for text, decode in (
        (base64.encodebytes(content), text_encodings.base64),
        (b"".join(b"=%02X=\r\n" % byte for byte in content), text_encodings.quoted_printable),
    ):
        assert b"".join(decode(text[at : at + size] for at in range(0, len(text), size))) == content


def test_a_message_comes_out_of_a_mailbox_as_it_went_in():
    messages = [mail(b"one"), TOP + b"\ntwo\n"]
    assert set(messages) < set(opened(mailbox(*messages)).contents)


@pytest.mark.parametrize("content", [b"hello", PAYLOAD])
def test_uuencode_in_base64(content):
    assert content in opened(b"begin-base64 100644 a\n%b====\n" % base64.encodebytes(content)).contents


@pytest.mark.parametrize("start", [b"From: ", b"From a\nTo: "])
def test_a_zip_behind_a_mail_header_is_found(start):
    assert PAYLOAD in opened(start + zip_of({"a\nb": PAYLOAD})).contents


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    path = tmp_path_factory.mktemp("smime") / "identity.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj /CN=a -keyout out -out out"
    path.write_bytes(made(request))
    return path.as_posix()


@pytest.mark.parametrize("options", ["", "-nodetach", "-nodetach -stream"])
def test_signed_mail_gives_its_attachment(identity, options):
    content = PAYLOAD * 20  # which a streamed signature holds in several pieces
    result = opened(made(f"openssl cms -sign {options} -signer {identity} -in in", mail(content)))
    assert content in result.contents
    assert result.gaps == []


@pytest.mark.parametrize("cipher", ["aes-128-cbc", "aes-128-gcm"])
def test_sealed_mail_is_a_gap_without_its_headers(identity, cipher):
    assert opened(made(f"openssl cms -encrypt -{cipher} -outform DER -in in {identity}")).reasons == {
        "encrypted"
    }
