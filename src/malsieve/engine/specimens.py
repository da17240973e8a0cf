"""A tiny file of each common type. Reading them loads the modules and kernels that real ones need."""

import io
import struct
import zipfile

_CODE = b"\x55\x48\x89\xe5\x31\xc0\x5d\x90" * 63 + b"\xc3" * 8  # saves a register and restores it
_NONE = 0xFFFFFFFF


def specimens() -> list[bytes]:
    return [_pe(), _elf(), _pdf(), _apk(), b"Some text.\n"]


def _pe() -> bytes:
    """One section: the code, then an exception table, its unwind data and a block of relocations."""
    start, tables = 0x1000, 0x1000 + len(_CODE)
    body = _CODE + struct.pack("<3I4B2I2H", start, tables, tables + 12, 1, 0, 0, 0, start, 12, 0xA000, 0)
    directories = [0] * 32
    directories[6:8], directories[10:12] = (tables, 12), (tables + 16, 12)
    headers = (
        struct.pack("<2s58xI", b"MZ", 64),
        struct.pack("<4s2H12x2H", b"PE", 0x8664, 1, 240, 0x22),
        struct.pack("<H14x2IQ2I16x2I4xH38xI", 0x20B, start, start, 1 << 32, 0x1000, 512, 0x2000, 512, 3, 16),
        struct.pack("<32I", *directories),
        struct.pack("<8s4I12xI", b".text", len(body), start, 1024, 512, 0x60000020),
    )
    return b"".join(headers).ljust(512, b"\0") + body.ljust(1024, b"\0")


def _elf() -> bytes:
    start, size = 64 + 56, 64 + 56 + len(_CODE)
    header = struct.pack("<4s3B9x2HI2Q12x3H6x", b"\x7fELF", 2, 1, 1, 2, 62, 1, start, 64, 64, 56, 1)
    return header + struct.pack("<2I24x3Q", 1, 5, size, size, 0x1000) + _CODE


def _pdf() -> bytes:
    return b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\ntrailer\n<< /Root 1 0 R >>\n%%EOF\n"


def _apk() -> bytes:
    """Its manifest is `<manifest/>`, in compiled XML."""
    strings = struct.pack("<2H7I2B10s", 1, 28, 44, 1, 0, 0x100, 32, 0, 0, 8, 8, b"manifest")
    opening = struct.pack("<2H5I2H8x", 0x102, 16, 36, 1, _NONE, _NONE, 0, 20, 20)
    closing = struct.pack("<2H5I", 0x103, 16, 24, 1, _NONE, _NONE, 0)
    chunks = strings + opening + closing
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as app:
        app.writestr("AndroidManifest.xml", struct.pack("<2HI", 3, 8, 8 + len(chunks)) + chunks)
    return archive.getvalue()
