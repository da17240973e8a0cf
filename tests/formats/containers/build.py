"""Small containers of every type around a given payload, for the tests and as seeds for the fuzzers.

Real tools make them where there is one. `made_by` raises MissingProgram where it is not installed.
"""

import base64
import binascii
import bz2
import gzip
import hashlib
import io
import lzma
import shlex
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
import zlib
from email.message import EmailMessage
from functools import partial, reduce
from operator import xor
from pathlib import Path
from uuid import UUID

import compressed_rtf
from asn1crypto import cms
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class MissingProgram(Exception):
    pass


def made_by(command, payload):
    """Runs a command line on a file named `in`, and returns what it prints or the file that it writes."""
    words = shlex.split(command)
    if not shutil.which(words[0]):
        raise MissingProgram(words[0])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").write_bytes(payload)
        printed = subprocess.run(words, cwd=folder, check=True, capture_output=True).stdout
        return next((path.read_bytes() for path in folder.iterdir() if path.name != "in"), printed)


def zip_of(files, method=zipfile.ZIP_DEFLATED, comment=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
        archive.comment = comment
    return buffer.getvalue()


def tar_entry(name, content, dialect=tarfile.PAX_FORMAT, **attributes):
    entry = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **attributes}.items():
        setattr(entry, key, value)
    return entry.tobuf(dialect) + content + bytes(-len(content) % 512)


def tar_of(files, dialect=tarfile.PAX_FORMAT):
    return b"".join(tar_entry(name, content, dialect) for name, content in files.items()) + bytes(1024)


def ar_of(files):
    entries = (
        b"%-16b%-32b%-10d`\n%b%b" % (name.encode(), b"0", len(content), content, b"\n" * (len(content) % 2))
        for name, content in files.items()
    )
    return b"!<arch>\n" + b"".join(entries)


def cpio(payload):
    archive = b""
    for name, mode, content in ((b"a.bin\0", 0o100644, payload), (b"TRAILER!!!\0", 0, b"")):
        archive += b"070701" + b"%08x" * 13 % (1, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
        for part in (name, content):
            archive += part + bytes(-(len(archive) + len(part)) % 4)
    return archive


def rpm(payload):
    header = b"\x8e\xad\xe8\x01" + bytes(12)
    return b"\xed\xab\xee\xdb".ljust(96, b"\0") + header * 2 + gzip.compress(cpio(payload), mtime=0)


def lzx_cab(payload):
    """One uncompressed LZX block."""
    block = struct.pack("<HHIII", *divmod(3 << 28 | len(payload) << 4, 1 << 16), 1, 1, 1) + payload + b"\0"
    block = block[: len(block) & ~1]
    header = struct.pack("<4s4xI4xI4xBBHHH4x", b"MSCF", 70 + len(block), 44, 3, 1, 1, 1, 0)
    entries = struct.pack("<IHBBI12x2s", 62, 1, 3, 15, len(payload), b"a")
    return header + entries + struct.pack("<IHH", 0, len(block), len(payload)) + block


def _aes(plain, key, iv):
    return Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(plain + bytes(-len(plain) % 16))


def _rar_numbers(*values):
    spelt = b""
    for value in values:
        septets = [value >> shift & 0x7F for shift in range(0, max(1, value.bit_length()), 7)]
        spelt += bytes([septet | 0x80 for septet in septets[:-1]] + septets[-1:])
    return spelt


def _rar5_compressed(payload):
    """One block in which each byte is its own 8-bit code."""
    tables = "0001" + "0000" * 7 + "0001" + "0000" * 11 + "1" * 256 + "0" * 174
    bits = tables + "".join(f"{byte:08b}" for byte in payload)
    body = int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8), "big")
    flags, size = 0xC8 | (len(bits) - 1) % 8, len(body).to_bytes(2, "little")
    return bytes([flags, reduce(xor, size, 0x5A ^ flags)]) + size + body


def rar5(payload, password=None, compress=False, kind=2):
    def block(header):
        sized = _rar_numbers(len(header)) + header
        return struct.pack("<I", zlib.crc32(sized)) + sized

    packed, extra = _rar5_compressed(payload) if compress else payload, b""
    if password:
        salt, iv = b"s" * 16, b"i" * 16
        key, hashed = (hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 16 + more) for more in (0, 32))
        check = bytes(reduce(xor, hashed[n::8]) for n in range(8))
        record = _rar_numbers(1, 0, 1, 4) + salt + iv + check + hashlib.sha256(check).digest()[:4]
        packed, extra = _aes(packed, key, iv), _rar_numbers(len(record)) + record
    file = _rar_numbers(kind, 3, len(extra), len(packed), 4, len(payload), 32)
    file += struct.pack("<I", zlib.crc32(payload)) + _rar_numbers(0x180 if compress else 0, 0, 5) + b"a.bin"
    return b"Rar!\x1a\x07\1\0" + block(b"\1\0\0") + block(file + extra) + packed + block(b"\5\0\0")


def rar4(payload, password=None):
    def block(kind, flags, rest):
        header = struct.pack("<BHH", kind, flags, 7 + len(rest)) + rest
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    packed, salt = payload, b"saltsalt" if password else b""
    if password:
        seed, digest, iv = password.encode("utf-16-le") + salt, hashlib.sha1(), b""
        for turn in range(1 << 18):
            digest.update(seed + turn.to_bytes(3, "little"))
            if turn % (1 << 14) == 0:
                iv += digest.digest()[19:]
        packed = _aes(payload, b"".join(digest.digest()[n : n + 4][::-1] for n in (0, 4, 8, 12)), iv)
    file = struct.pack("<IIBIIBBHI", len(packed), len(payload), 2, zlib.crc32(payload), 0, 29, 0x30, 5, 32)
    entry = block(0x74, 0x8404 if password else 0x8000, file + b"a.bin" + salt) + packed
    return b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + entry + block(0x7B, 0, b"")


def ole_of(streams, orphans=()):
    """`streams` maps paths to contents. The names in `orphans` are left out of the directory tree."""
    none, end = 0xFFFFFFFF, 0xFFFFFFFE
    sectors, table, mini, mini_table = bytearray(), [], bytearray(), []

    def store(content, space=sectors, links=table, step=512):
        first, count = len(links), -(-len(content) // step)
        space += content.ljust(count * step, b"\0")
        links += [*range(first + 1, first + count), end][:count]
        return first if count else end

    entries = {"": {"name": "Root Entry", "kind": 5}}
    for path, content in streams.items():
        parts = path.split("/")
        for depth, name in enumerate(parts, 1):
            if (key := "/".join(parts[:depth])) not in entries:
                entries[key] = {"name": name, "kind": 1}
                if name not in orphans:
                    parent = entries["/".join(parts[: depth - 1])]
                    entries[key]["right"], parent["child"] = parent.get("child", none), len(entries) - 1
        first = store(content, mini, mini_table, 64) if len(content) < 4096 else store(content)
        entries[path] |= {"kind": 2, "first": first, "size": len(content)}
    entries[""] |= {"first": store(mini), "size": len(mini)}
    directory = b""
    for entry in entries.values():
        name, links = (
            entry["name"].encode("utf-16-le"),
            (entry.get(k, none) for k in ("left", "right", "child")),
        )
        place = (entry.get("first", 0), entry.get("size", 0))
        directory += struct.pack("<64sHBBIII36xIQ", name, len(name) + 2, entry["kind"], 1, *links, *place)
    directory_at = store(directory)
    mini_table_at = store(struct.pack(f"<{len(mini_table)}I", *mini_table))
    count = len(table) // 127 + 1
    listed = [*range(len(table), len(table) + count), *[none] * (109 - count)]
    table += [0xFFFFFFFD] * count
    counts = (count, directory_at, 0, 4096, mini_table_at, -(-len(mini_table) // 128), end, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x8I", 62, 3, 0xFFFE, 9, 6, *counts)
    tables = struct.pack(f"<{len(table)}I", *table).ljust(count * 512, b"\xff")
    return header + struct.pack("<109I", *listed) + bytes(sectors) + tables


def vba_compressed(source):
    """With literals alone."""
    chunks = b""
    for start in range(0, len(source), 3000):
        part = source[start : start + 3000]
        body = b"".join(b"\0" + part[at : at + 8] for at in range(0, len(part), 8))
        chunks += struct.pack("<H", 0xB000 | len(body) - 1) + body
    return b"\1" + chunks


def with_macro(source):
    name = "Module1".encode("utf-16-le")
    listing = struct.pack("<HI6xHI", 9, 4, 0x32, len(name)) + name + struct.pack("<HII", 0x31, 4, 100)
    module = bytes(100) + vba_compressed(source)
    return ole_of({"Macros/VBA/dir": vba_compressed(listing), "Macros/VBA/Module1": module})


def package(payload):
    return b"\2\0a.bin\0C:\\a.bin\0\0\0\3\0\2\0\0\0t\0" + struct.pack("<I", len(payload)) + payload + b"\0\0"


def with_package(payload):
    native = package(payload)
    return ole_of({"ObjectPool/_1/\1Ole10Native": struct.pack("<I", len(native)) + native})


def slides(payload):
    inner = with_package(payload)
    record = struct.pack("<I", len(inner)) + zlib.compress(inner)
    return ole_of({"PowerPoint Document": struct.pack("<HHI", 0x10, 0x1011, len(record)) + record})


def outlook_message(payload):
    folder = "__attach_version1.0_#00000000/__substg1.0_"
    return ole_of({f"{folder}37010102": payload, f"{folder}3707001F": "a.bin".encode("utf-16-le")})


def rtf(payload, spell=lambda digits: digits):
    native = package(payload)
    wrapped = struct.pack("<III8s8xI", 0x501, 2, 8, b"Package", len(native)) + native
    return rb"{\rtf1 Hello{\object\objemb{\*\objdata %b}}}" % spell(wrapped.hex().encode())


def pdf_stream(content, entries=b""):
    return b"<< /Length %d %b >>\nstream\n%b\nendstream" % (len(content), entries, content)


def pdf_of(*objects, catalogue=b""):
    """The objects are numbered from 4."""
    frame = (
        b"<< /Type /Catalog /Pages 2 0 R %b >>" % catalogue,
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9 9] /Resources << >> >>",
    )
    text, table = b"%PDF-1.7\n", b"0000000000 65535 f \n"
    for number, body in enumerate((*frame, *objects), 1):
        table += b"%010d 00000 n \n" % len(text)
        text += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 4
    ending = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (size, len(text))
    return text + b"xref\n0 %d\n" % size + table + ending


def pdf_attaching(payload, encode=zlib.compress, entries=b"/Filter /FlateDecode"):
    catalogue = b"/Names << /EmbeddedFiles << /Names [(a) 4 0 R] >> >> /OpenAction 6 0 R"
    attachment = b"<< /Type /Filespec /F (a.bin) /EF << /F 5 0 R >> >>"
    action = b"<< /S /JavaScript /JS (app.alert\\(1\\)) >>"
    return pdf_of(attachment, pdf_stream(encode(payload), entries), action, catalogue=catalogue)


def lzw(payload):
    """With literals alone, and so a fresh table before the codes would widen."""
    codes = [code for at in range(0, len(payload), 200) for code in (256, *payload[at : at + 200])]
    bits = "".join(f"{code:09b}" for code in (*codes, 257))
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8), "big")


def mail(payload, encoding="base64", name="a.bin"):
    message = EmailMessage()
    message["From"], message["Subject"] = "sender@example.com", "Invoice"
    message.set_content("See the attachment.")
    message.add_attachment(payload, "application", "octet-stream", filename=name, cte=encoding)
    message.set_boundary("edge")
    return message.as_bytes()


def mailbox(*messages):
    return b"".join(b"From sender@example.com Thu Jan  1 00:00:00 2026\n%b\n" % text for text in messages)


def uuencoded(payload):
    lines = (binascii.b2a_uu(payload[at : at + 45]) for at in range(0, len(payload), 45))
    return b"Here it is.\nbegin 644 a.bin\n%b`\nend\n" % b"".join(lines)


def binhex(payload):
    header = b"\5a.bin\0" + struct.pack(">10xII", len(payload), 0)
    forks = b"".join(part + struct.pack(">H", binascii.crc_hqx(part, 0)) for part in (header, payload, b""))
    usual = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    own = b"!\"#$%&'()*+,-012345689@ABCDEFGHIJKLMNPQRSTUVXYZ[`abcdefhijklmpqr"
    text = base64.encodebytes(forks.replace(b"\x90", b"\x90\0")).translate(bytes.maketrans(usual, own), b"=")
    return b"(This file must be converted with BinHex 4.0)\n:%b:\n" % text


def tnef(payload, as_property=False):
    def attribute(number, value):
        return struct.pack("<BHHI", 2, number, 6, len(value)) + value + struct.pack("<H", sum(value) & 0xFFFF)

    properties = struct.pack("<IHHIHHII", 2, 3, 0x3705, 1, 0x102, 0x3701, 1, len(payload)) + payload
    content = attribute(0x9005, properties) if as_property else attribute(0x800F, payload)
    return b"\x78\x9f\x3e\x22\0\0" + attribute(0x9002, bytes(14)) + attribute(0x8010, b"a.bin\0") + content


def sis(payload):
    packed = zlib.compress(payload)
    header = struct.pack("<4xII6xHH30xI", 0x10003A12, 0x10000419, 1, 1, 56)
    return header + struct.pack("<20x4I12x", 5, 104, len(packed), 109) + b"a.bin" + packed


def onenote(payload):
    guids = ("7b5c52e4-d88c-4da7-aeb1-5378d02996d3", "109add3f-911b-49f5-a5d0-1791edc8aed8")
    header = struct.pack("16s32x16s960x", *(UUID(guid).bytes_le for guid in guids))
    mark = UUID("bde316e7-2665-4511-a4c4-8d4d0b7a9eac").bytes_le
    return header + mark + struct.pack("<Q12x", len(payload)) + payload + bytes(16)


def word_xml(payload):
    wrapped = b"ActiveMime".ljust(0x32, b"\0") + zlib.compress(with_package(payload))
    return b'<?xml version="1.0"?><w:binData w:name="a.mso">%b</w:binData>' % base64.encodebytes(wrapped)


def signed_data(payload):
    content = {"content_type": "data", "content": payload}
    signed = {"version": 1, "digest_algorithms": [], "encap_content_info": content, "signer_infos": []}
    return cms.ContentInfo({"content_type": "signed_data", "content": signed}).dump()


def flash(payload, method=b"C"):
    """Unpacks to `payload` behind a header of eight bytes."""
    header = method + b"WS\x0d" + struct.pack("<I", 8 + len(payload))
    if method == b"C":
        return header + zlib.compress(payload)
    packed = lzma.compress(payload, lzma.FORMAT_ALONE, preset=0)
    return header + struct.pack("<I", len(packed) - 13) + packed[:5] + packed[13:]


def xar_of(listing, heap):
    table = b"<xar><toc>%b</toc></xar>" % listing
    packed = zlib.compress(table)
    return struct.pack(">4sHHQQ4x", b"xar!", 28, 1, len(packed), len(table)) + packed + heap


def xdp(payload):
    start = b'<?xml version="1.0"?><pdf xmlns="http://ns.adobe.com/xdp/pdf/"><document><chunk>'
    return start + base64.encodebytes(pdf_attaching(payload)) + b"</chunk></document></pdf>"


PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(17) + b"\0\0\0\0IEND\xaeB`\x82"

_COMMANDS = {
    "zip-deflate64": "7z a -mm=Deflate64 out.zip in",
    "zip-zipcrypto": "7z a -pinfected out.zip in",
    "zip-aes128": "7z a -pinfected -mem=AES128 out.zip in",
    "zip-aes256-lzma": "7z a -pinfected -mem=AES256 -mm=LZMA out.zip in",
    "zip-streamed": "bsdtar -cf - --format zip in",
    "zip-64": "bsdtar -cf out.zip --format zip --options zip64 in",
    "7z": "7z a out.7z in",
    "7z-lzma-bcj": "7z a -m0=BCJ -m1=LZMA out.7z in",
    "7z-bcj2": "7z a -mf=BCJ2 out.7z in",
    "7z-delta-deflate": "7z a -m0=Delta:4 -m1=Deflate out.7z in",
    "7z-bzip2": "7z a -m0=BZip2 out.7z in",
    "7z-copy": "7z a -m0=Copy -mhc=off out.7z in",
    "7z-ppmd": "7z a -m0=PPMd out.7z in",
    "7z-encrypted": "7z a -pinfected out.7z in",
    "7z-encrypted-names": "7z a -pinfected -mhe=on out.7z in",
    "cpio-odc": "bsdtar -cf out --format odc in",
    "tar-v7": "bsdtar -cf out --format v7 in",
    "iso": "bsdtar -cf out --format iso9660 --options !pad in",
    "udf": "genisoimage -quiet -udf -no-pad -o out in",
    "xar": "bsdtar -cf out --format xar in",
    "xar-bzip2": "bsdtar -cf out --format xar --options compression=bzip2 in",
    "xar-xz": "bsdtar -cf out --format xar --options compression=xz in",
    "lz4": "bsdtar -cf out --lz4 in",
    "lzip": "bsdtar -cf out --lzip in",
    "compress": "bsdtar -cZf out in",
    "cab-mszip": "gcab -cz out in",
    "cab-stored": "gcab -c out in",
    "arj": "arj a out.arj in",
}
_QPDF_OPTIONS = {
    "pdf-object-streams": "--object-streams=generate",
    "pdf-rc4-40": "--allow-weak-crypto --encrypt infected owner 40 --",
    "pdf-rc4-128": "--allow-weak-crypto --encrypt infected owner 128 --",
    "pdf-aes128": "--object-streams=generate --encrypt infected owner 128 --use-aes=y --",
    "pdf-aes256": "--encrypt infected owner 256 --",
}


def _szdd(payload):
    groups = (b"\xff" + payload[at : at + 8] for at in range(0, len(payload), 8))
    return b"SZDD\x88\xf0\x27\x33A\0" + struct.pack("<I", len(payload)) + b"".join(groups)


def _through_qpdf(options, payload):
    return made_by(f"qpdf {options} in out", pdf_attaching(payload))


def _run_length(payload):
    return b"".join(b"\0" + bytes([byte]) for byte in payload)


def _predicted(payload):
    """In rows of one byte, each stored as its difference from the one above."""
    return zlib.compress(
        b"".join(bytes([2, (b - a) % 256]) for a, b in zip(b"\0" + payload, payload, strict=False))
    )


WRAPPERS = {
    "zip": lambda payload: zip_of({"a.txt": b"hello", "folder/": b"", "folder/a.bin": payload}),
    "zip-stored": lambda payload: zip_of({"a.bin": payload}, zipfile.ZIP_STORED),
    "zip-bzip2": lambda payload: zip_of({"a.bin": payload}, zipfile.ZIP_BZIP2),
    "zip-lzma": lambda payload: zip_of({"a.bin": payload}, zipfile.ZIP_LZMA),
    "zip-after-picture": lambda payload: PNG + zip_of({"a.bin": payload}),
    "tar-pax": lambda payload: tar_of({"long/" * 60 + "a.bin": payload, "b": b"hello"}),
    "tar-gnu": lambda payload: tar_of({"long/" * 60 + "a.bin": payload}, tarfile.GNU_FORMAT),
    "gzip": partial(gzip.compress, mtime=0),
    "bzip2": bz2.compress,
    "xz": partial(lzma.compress, preset=0),
    "lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE, preset=0),
    "lzma-tuned": lambda payload: lzma.compress(
        payload, lzma.FORMAT_ALONE, filters=[{"id": lzma.FILTER_LZMA1, "lc": 4, "dict_size": 3 << 12}]
    ),
    "zstd": zstd.compress,
    "zlib": zlib.compress,
    "flash": lambda payload: flash(zip_of({"a.bin": payload})),
    "flash-lzma": lambda payload: flash(zip_of({"a.bin": payload}), b"Z"),
    "signed-data": signed_data,
    "deb": lambda payload: ar_of({"debian-binary": b"2.0\n", "data.tar": tar_of({"a.bin": payload})}),
    "cpio": cpio,
    "rpm": rpm,
    "cab-lzx": lzx_cab,
    "rar4": rar4,
    "rar4-encrypted": partial(rar4, password="infected"),
    "rar5": rar5,
    "rar5-ntfs-stream": partial(rar5, kind=3),
    "rar5-compressed": partial(rar5, compress=True),
    "rar5-encrypted": partial(rar5, password="infected", compress=True),
    "rar-after-picture": lambda payload: PNG + rar5(payload),
    "szdd": _szdd,
    "sis": sis,
    "ole-package": with_package,
    "ole-macro": with_macro,
    "ole-slides": slides,
    "outlook-message": outlook_message,
    "compressed-rtf": lambda payload: compressed_rtf.compress(rtf(payload)),
    "uncompressed-rtf": lambda payload: compressed_rtf.compress(rtf(payload), compressed=False),
    "onenote": onenote,
    "word-xml": word_xml,
    "rtf": rtf,
    "pdf": pdf_attaching,
    "xdp": xdp,
    "pdf-lzw": partial(pdf_attaching, encode=lzw, entries=b"/Filter /LZWDecode"),
    "pdf-hex": partial(pdf_attaching, encode=binascii.hexlify, entries=b"/Filter /#41SCIIHexDecode"),
    "pdf-run-length": partial(pdf_attaching, encode=_run_length, entries=b"/Filter /RL"),
    "pdf-ascii85": partial(
        pdf_attaching,
        encode=lambda p: base64.a85encode(zlib.compress(p)) + b"~>",
        entries=b"/Filter [/A85 /Fl]",
    ),
    "pdf-predictor": partial(
        pdf_attaching, encode=_predicted, entries=b"/Filter /Fl /DecodeParms << /Predictor 12 >>"
    ),
    "eml": mail,
    "eml-quoted-printable": partial(mail, encoding="quoted-printable"),
    "mbox": lambda payload: mailbox(mail(b"hello"), mail(payload)),
    "tnef": tnef,
    "tnef-property": partial(tnef, as_property=True),
    "uuencode": uuencoded,
    "binhex": binhex,
    "html": lambda payload: b'<html><a href="data:text/plain;base64,%b">' % base64.encodebytes(payload),
    "shell-self-extractor": lambda payload: b"#!/bin/sh\nexit\n" + gzip.compress(payload, mtime=0),
    **{name: partial(made_by, command) for name, command in _COMMANDS.items()},
    **{name: partial(_through_qpdf, options) for name, options in _QPDF_OPTIONS.items()},
}

PAYLOAD = b"A harmless marker. " * 12 + bytes(range(256)) + b"\xe8\x10\0\0\0\x0f\x84\x20\0\0\0" * 4
