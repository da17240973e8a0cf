"""Tiny ELF programs around harmless machine code."""

import struct

ENTRY = 0x400100


def elf(code, machine="x86-64"):
    """One segment, readable, writable and executable, with the entry point at the start of the code."""
    size = 0x100 + len(code)
    if machine == "x86":
        header = struct.pack(
            "<4s3B9xHHIIIII6H", b"\x7fELF", 1, 1, 1, 2, 3, 1, ENTRY, 52, 0, 0, 52, 32, 1, 0, 0, 0
        )
        segment = struct.pack("<8I", 1, 0, 0x400000, 0, size, size, 7, 0x1000)
    else:
        number = {"x86-64": 62, "arm64": 183, "mips": 8}[machine]
        header = struct.pack(
            "<4s3B9xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 2, number, 1, ENTRY, 64, 0, 0, 64, 56, 1, 0, 0, 0
        )
        segment = struct.pack("<II6Q", 1, 7, 0, 0x400000, 0, size, size, 0x1000)
    return (header + segment).ljust(0x100, b"\0") + code
