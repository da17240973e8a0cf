"""Whose certificates an app carries, under signature schemes v1 to v3.2. The signatures are not verified.

The layouts are those of https://source.android.com/docs/security/features/apksigning.
"""

import hashlib
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from asn1crypto import cms, x509

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.android.archive import Archive
from malsieve.formats.android.oddities import Oddities
from malsieve.formats.zip_directory import APK_SIGNATURES

_SCHEMES = {0x7109871A: "v2", 0xF05368C0: "v3", 0x1B93AD61: "v3.1", 0x70E1C89F: "v3.2"}
_JAR_SIGNATURE = re.compile(r"META-INF/[^/]*\.(RSA|DSA|EC)", re.IGNORECASE)
_MOST_SIGNERS = 10
_MOST_BLOCK_PAIRS = 1000
_LONGEST_FIELD = 200

# asn1crypto parses on access, and fails on malformed input in all of these ways.
_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Certificate:
    sha256: str
    subject: Mapping[str, str]  # by field, such as `common_name`
    issuer: Mapping[str, str]
    valid_days: int


@dataclass(frozen=True)
class Signing:
    schemes: frozenset[str] = frozenset()
    certificates: tuple[Certificate, ...] = ()  # each signer's own, once, those of the newest scheme first


def read_signing(archive: Archive, oddities: Oddities) -> Signing:
    schemes, certificates = set(), {}
    for scheme, signers in sorted(_signatures(archive), key=lambda pair: pair[0], reverse=True):
        try:
            for encoded in islice(signers, _MOST_SIGNERS):
                if encoded not in certificates:
                    certificates[encoded] = _certificate(encoded)
                schemes.add(scheme)
        except (*_MALFORMED, Unread):
            oddities.note("malformed-signature", f"the {scheme} signature cannot be parsed")
    return Signing(frozenset(schemes), tuple(certificates.values()))


def _signatures(archive: Archive) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each scheme with its signers' certificates, which are parsed only as they are asked for."""
    for scheme, value in dict(reversed([*_block_pairs(archive)])).items():  # the first of each counts
        yield scheme, _block_signers(value)
    for name in islice(filter(_JAR_SIGNATURE.fullmatch, archive.entries), _MOST_SIGNERS):
        yield "v1", _jar_signers(archive, name)


def _block_pairs(archive: Archive) -> Iterator[tuple[str, bytes]]:
    """The APK Signing Block lies just before the central directory, and ends in its size and magic."""
    data, stop = archive.data, archive.directory.start - 8 - len(APK_SIGNATURES)
    if stop < 0 or data[stop + 8 : archive.directory.start] != APK_SIGNATURES:
        return
    at = archive.directory.start - struct.unpack_from("<Q", data, stop)[0]
    for _ in range(_MOST_BLOCK_PAIRS):
        if not 0 <= at <= stop - 12:
            return
        size, kind = struct.unpack_from("<QI", data, at)
        if kind in _SCHEMES:
            yield _SCHEMES[kind], data[at + 12 : at + 8 + min(size, MIB)]
        at += 8 + size


def _block_signers(value: bytes) -> Iterator[bytes]:
    for signer in _sized_parts(_part(value, 0)):
        signed_data = _part(signer, 0)
        certificates = _part(signed_data, 1)
        yield _part(certificates, 0)


def _sized_parts(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start], "little")
        if at > len(data):
            raise ValueError("a part is longer than what holds it")
        yield data[start:at]


def _part(data: bytes, index: int) -> bytes:
    return list(islice(_sized_parts(data), index + 1))[index]


def _jar_signers(archive: Archive, name: str) -> Iterator[bytes]:
    """A PKCS #7 block may carry a chain, or decoys: the signer's certificate is the one that it names."""
    signed = cms.ContentInfo.load(bytes(archive.read(name, MIB)))["content"]
    carried = {choice.chosen.serial_number: choice.chosen for choice in signed["certificates"]}
    for signer in signed["signer_infos"]:
        yield carried[signer["sid"].chosen["serial_number"].native].dump()


def _certificate(encoded: bytes) -> Certificate:
    parsed = x509.Certificate.load(encoded)
    valid_days = (parsed.not_valid_after - parsed.not_valid_before).days
    digest = hashlib.sha256(encoded).hexdigest()
    return Certificate(digest, _fields(parsed.subject), _fields(parsed.issuer), valid_days)


def _fields(name: x509.Name) -> dict[str, str]:
    pairs = (pair for part in name.chosen for pair in part)
    return {pair["type"].native: str(pair["value"].native)[:_LONGEST_FIELD] for pair in pairs}
