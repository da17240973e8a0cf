"""A file's type, from its content alone."""

import mmap

_MAGIC = {b"MZ": "pe", b"\x7fELF": "elf", b"%PDF-": "pdf"}


def identify(data: bytes | mmap.mmap) -> str:
    head = data[:8]
    if not head:
        return "empty"
    return next((kind for magic, kind in _MAGIC.items() if head.startswith(magic)), "data")
