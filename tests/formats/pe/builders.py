"""Harmless additions to a clean 64-bit launcher, for the parts that it lacks."""

import struct

import pefile
from asn1crypto import core, parser

_SECTION_HEADER = struct.Struct("<8s4I12xI")
READABLE, WRITABLE_CODE = 0x4000_0040, 0xE000_0020


def with_section(program, name, fill, flags=READABLE):
    """`fill(rva)` gives the new section's bytes, and the (offset, size) of directories in it by number."""
    pe = pefile.PE(data=program, fast_load=True)
    rva = pe.OPTIONAL_HEADER.SizeOfImage
    content, directories = fill(rva)
    content += bytes(-len(content) % 512)
    pe.FILE_HEADER.NumberOfSections += 1
    pe.OPTIONAL_HEADER.SizeOfImage += len(content) + -len(content) % 4096
    for number, (offset, size) in directories.items():
        entry = pe.OPTIONAL_HEADER.DATA_DIRECTORY[number]
        entry.VirtualAddress, entry.Size = rva + offset, size
    data = pe.write()
    header = (name, len(content), rva, len(content), len(data), flags)
    _SECTION_HEADER.pack_into(data, pe.sections[-1].get_file_offset() + 40, *header)
    return bytes(data) + content


def library_tables(rva):
    """Exports, delay imports, a TLS callback and a short exception table with chained entries."""
    content = bytearray(1024)

    def put(offset, layout, *values):
        struct.pack_into("<" + layout, content, offset, *values)

    put(0, "12x7I", rva + 200, 5, 3, 2, rva + 40, rva + 52, rva + 60)
    put(40, "5I2H", 0x1000, 0x1010, 0x1020, rva + 210, rva + 216, 0, 2)
    put(200, "10s6s5s", b"demo.dll", b"Alpha", b"Beta")
    put(256, "5I", 1, rva + 400, 0, rva + 352, rva + 320)
    for table in (320, 352):
        put(table, "3Q", rva + 420, 1 << 63 | 115, 0)
    put(400, "20s2x10s", b"ws2_32.dll", b"WSAIoctl")
    put(512, "24xQ", 0x1_4000_0000 + rva + 560)
    put(560, "Q", 0x1_4000_1234)
    put(600, "9I", 0x1000, 0x1010, rva + 700, 0x1010, 0x1020, rva + 720, 0x1020, 0x1030, rva + 720)
    put(700, "12B", 2, 4, 4, 0, 4, 0x06, 1, 0x06, 4, 0x01, 2, 0)
    put(720, "4BI", 1 | 4 << 3, 0, 0, 0, 0x1000)
    return bytes(content), {0: (0, 224), 13: (256, 64), 9: (512, 40), 3: (600, 36)}


def with_certificate_table(program, *entries):
    table = b""
    for entry in entries:
        table += struct.pack("<IHH", 8 + len(entry), 0x200, 2) + entry + bytes(-len(entry) % 8)
    pe = pefile.PE(data=program, fast_load=True)
    directory = pe.OPTIONAL_HEADER.DATA_DIRECTORY[4]
    directory.VirtualAddress, directory.Size = len(program), len(table)
    return bytes(pe.write()) + table


def _tagged(class_, tag):
    return lambda *parts: parser.emit(class_, 1, tag, b"".join(parts))


_sequence, _set, _field0, _field1 = _tagged(0, 16), _tagged(0, 17), _tagged(2, 0), _tagged(2, 1)


def _oid(dotted):
    return core.ObjectIdentifier(dotted).dump()


_ONE, _BLANK = core.Integer(1).dump(), core.OctetString(bytes(32)).dump()
_SHA256, _RSA = _sequence(_oid("2.16.840.1.101.3.4.2.1")), _sequence(_oid("1.2.840.113549.1.1.1"), b"\5\0")
_INDIRECT_DATA = _oid("1.3.6.1.4.1.311.2.1.4")


def _name(common_name):
    return _sequence(_set(_sequence(_oid("2.5.4.3"), core.UTF8String(common_name).dump())))


def _attribute(oid, value):
    return _sequence(_oid(oid), _set(value))


def _certificate(subject, issuer):
    validity = _sequence(*[core.UTCTime("200101000000Z").dump()] * 2)
    key = _sequence(_RSA, core.OctetBitString(_sequence(_ONE, _ONE)).dump())
    body = _sequence(_ONE, _RSA, _name(issuer), validity, _name(subject), key)
    return _sequence(body, _RSA, core.OctetBitString(b"blank").dump())


def _signer(signed, unsigned=()):
    required = _attribute("1.2.840.113549.1.9.3", _INDIRECT_DATA), _attribute("1.2.840.113549.1.9.4", _BLANK)
    identity = _sequence(_name("Test CA"), _ONE)
    return _sequence(_ONE, identity, _SHA256, _field0(*required, *signed), _RSA, _BLANK, _field1(*unsigned))


def signature(signer, program_name=None, countersigned=None, nested=None):
    """Well formed, with blanks for all cryptography. `countersigned` is a UTCTime."""
    signed, unsigned = [], []
    if program_name:
        text = parser.emit(2, 0, 0, program_name.encode("utf-16-be"))
        signed.append(_attribute("1.3.6.1.4.1.311.2.1.12", _sequence(_field0(text))))
    if countersigned:
        time = _attribute("1.2.840.113549.1.9.5", core.UTCTime(countersigned).dump())
        unsigned.append(_attribute("1.2.840.113549.1.9.6", _signer([time])))
    if nested:
        unsigned.append(_attribute("1.3.6.1.4.1.311.2.4.1", nested))
    image = _sequence(_sequence(_oid("1.3.6.1.4.1.311.2.1.15"), _sequence()), _sequence(_SHA256, _BLANK))
    certificates = _field0(_certificate("Root", "Root"), _certificate(signer, "Test CA"))
    content = _sequence(_INDIRECT_DATA, _field0(image))
    body = _sequence(_ONE, _set(_SHA256), content, certificates, _set(_signer(signed, unsigned)))
    return _sequence(_oid("1.2.840.113549.1.7.2"), _field0(body))
