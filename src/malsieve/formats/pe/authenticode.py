"""Authenticode signatures: who claims to have signed, and when. Nothing is verified.

What counts as damaged follows signify 0.7.1, whose verdict is part of the EMBER feature format.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from malsieve.formats.pe import Pe, read_pe
from malsieve.formats.pe.view import PE32, PE32_PLUS
from malsieve.formats.sample import Data, Sample

_ENTRY_HEAD = struct.Struct("<IHH")
_REVISION_2, _SIGNED_DATA = 0x200, 2
_MAX_BYTES = 1 << 20  # real tables hold tens of kilobytes
_MAX_ENTRIES = 256


class Signature(NamedTuple):
    signer: str  # the common name in the signer's certificate, or "" where that is missing
    issuer: str
    program_name: str | None
    signing_time: float | None  # by the countersigner, in Unix seconds
    certificates: int
    self_signed: bool = False  # whether a certificate other than the last is its own issuer


@dataclass(frozen=True)
class Signatures:
    signatures: tuple[Signature, ...] = ()  # nested ones too, up to the first damaged one
    damaged: bool = False


def read_signatures(sample: Sample) -> Signatures:
    pe = sample.view(read_pe)
    found: list[Signature] = []
    for entry in _signed_entries(sample.data, pe) if pe else ():
        from malsieve.formats.pe.pkcs7 import read_signed_data  # asn1crypto is slow to import

        try:
            found.extend(read_signed_data(entry))  # keeps what came before the damage
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            return Signatures(tuple(found), damaged=True)
    return Signatures(tuple(found))


def _signed_entries(data: Data, pe: Pe) -> Iterator[bytes]:
    """A broken table ends the list without counting as damage."""
    table = pe.certificate_table
    entry_end = {PE32: 136, PE32_PLUS: 152}.get(pe.header["Magic"])
    if table is None or entry_end is None or pe.header["SizeOfOptionalHeader"] < entry_end:
        return
    offset = table.start
    for _ in range(_MAX_ENTRIES):
        if offset + _ENTRY_HEAD.size > table.end:
            return
        length, revision, kind = _ENTRY_HEAD.unpack_from(data, offset)
        if length <= _ENTRY_HEAD.size or offset + length > table.end or revision != _REVISION_2:
            return
        if kind == _SIGNED_DATA:  # installers hide payloads behind the signature, so an entry may be huge
            yield data[offset + _ENTRY_HEAD.size : min(offset + length, table.start + _MAX_BYTES)]
        offset += length + -length % 8
