"""The PKCS #7 structure of an Authenticode signature. Anything malformed raises."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from asn1crypto import algos, core, keys, x509

from malsieve.formats.der import CONTEXT, INTEGER, OCTET_STRING, OID, SEQUENCE, SET, Element
from malsieve.formats.pe.authenticode import Signature


def _oids(prefix: str, *suffixes: str) -> list[bytes]:
    return [core.ObjectIdentifier(f"{prefix}.{suffix}").contents for suffix in suffixes]


_SIGNED_DATA, _CONTENT_TYPE, _DIGEST, _SIGNING_TIME, _COUNTERSIGNATURE, _TIMESTAMP_INFO = _oids(
    "1.2.840.113549.1", "7.2", "9.3", "9.4", "9.5", "9.6", "9.16.1.4"
)
_INDIRECT_DATA, _STATEMENT, _OPUS_INFO, _PE_IMAGE, _NESTED, _TIMESTAMP = _oids(
    "1.3.6.1.4.1.311", "2.1.4", "2.1.11", "2.1.12", "2.1.15", "2.4.1", "3.3.1"
)
_DIGESTS = ("md5", "sha1", "sha256", "sha384", "sha512")
_MAX_CACHED_SIZE = 4096

Attributes = dict[bytes, list[Element]]


class _Certificate(NamedTuple):
    serial_number: bytes
    issuer: bytes
    subject: bytes


class _Signer(NamedTuple):
    serial_number: bytes
    issuer: bytes
    signed: Attributes
    unsigned: Attributes


def read_signed_data(encoded: bytes) -> Iterator[Signature]:
    """The signature, then those nested in it. Damage anywhere spoils all of them, except in a name."""
    for signature, certificates in list(_signatures(Element.at(encoded))):
        self_signed = False
        try:
            for each in certificates[:-1]:
                self_signed |= _decoded(_name, each.issuer) == _decoded(_name, each.subject)
        finally:
            yield signature._replace(self_signed=self_signed)


def _signatures(envelope: Element) -> Iterator[tuple[Signature, list[_Certificate]]]:
    content, certificates, signer, has_revocations = _signed_data(envelope, _INDIRECT_DATA)
    image, digest, *_ = content.children()
    _check(not has_revocations and image.children()[0].expect(OID).contents == _PE_IMAGE)
    _check_digest_algorithm(digest.children()[0])
    if _STATEMENT in signer.signed:
        _only(signer.signed, _STATEMENT).children()
    subjects = {(each.issuer, each.serial_number): each.subject for each in certificates}
    signature = Signature(
        _common_name(subjects.get((signer.issuer, signer.serial_number))),
        _common_name(signer.issuer),
        _program_name(signer.signed),
        _countersigning_time(signer.unsigned),
        len(certificates),
    )
    yield signature, certificates
    for nested in signer.unsigned.get(_NESTED, []):
        yield from _signatures(nested)


def _signed_data(envelope: Element, content_type: bytes) -> tuple[Element, list[_Certificate], _Signer, bool]:
    kind, wrapped, *_ = envelope.children()
    _check(kind.expect(OID).contents == _SIGNED_DATA)
    version, algorithms, content_info, *optional, signers = wrapped.inner(CONTEXT).children()
    version.expect(INTEGER)
    (algorithm,) = algorithms.children(SET)
    _check_digest_algorithm(algorithm)
    kind, content, *_ = content_info.children()
    _check(kind.expect(OID).contents == content_type)
    fields = {field.tag: field for field in optional}
    _check(fields.keys() <= {CONTEXT, CONTEXT + 1})
    certificates = fields[CONTEXT].children(CONTEXT) if CONTEXT in fields else []
    _check(all(each.tag == SEQUENCE or CONTEXT <= each.tag <= CONTEXT + 3 for each in certificates))
    (signer,) = map(_signer, signers.children(SET))
    _check(_only(signer.signed, _CONTENT_TYPE).contents == content_type)
    return (
        content.inner(CONTEXT),
        [_decoded(_certificate, each.encoded) for each in certificates if each.tag == SEQUENCE],
        signer,
        CONTEXT + 1 in fields,
    )


def _signer(element: Element) -> _Signer:
    _, identity, algorithm, signed, signature_algorithm, signature, *rest = element.children()
    issuer, serial_number, *_ = identity.children()
    _check_digest_algorithm(algorithm)
    signature_algorithm.children()[0].expect(OID)
    signature.expect(OCTET_STRING)
    attributes = _attributes(signed, CONTEXT)
    _only(attributes, _CONTENT_TYPE).expect(OID)
    _only(attributes, _DIGEST).expect(OCTET_STRING)
    if _SIGNING_TIME in attributes:
        _time(_only(attributes, _SIGNING_TIME))
    unsigned = _attributes(rest[0], CONTEXT + 1) if rest and rest[0].tag == CONTEXT + 1 else {}
    return _Signer(
        serial_number.expect(INTEGER).contents, issuer.expect(SEQUENCE).encoded, attributes, unsigned
    )


def _attributes(element: Element, tag: int) -> Attributes:
    pairs = (attribute.children() for attribute in element.children(tag))
    return {kind.expect(OID).contents: values.children(SET) for kind, values, *_ in pairs}


def _only(attributes: Attributes, kind: bytes) -> Element:
    (value,) = attributes[kind]
    return value


def _program_name(signed: Attributes) -> str | None:
    fields = _only(signed, _OPUS_INFO).children() if _OPUS_INFO in signed else []
    if not fields or fields[0].tag != CONTEXT:
        return None
    text = fields[0].inner(CONTEXT)
    return text.contents.decode({0x80: "utf-16-be", 0x81: "ascii"}[text.tag])


def _countersigning_time(unsigned: Attributes) -> float | None:
    if _COUNTERSIGNATURE in unsigned:
        _check(_TIMESTAMP not in unsigned)
        return _time(_only(_signer(_only(unsigned, _COUNTERSIGNATURE)).signed, _SIGNING_TIME))
    if _TIMESTAMP in unsigned:  # RFC 3161
        content, *_ = _signed_data(_only(unsigned, _TIMESTAMP), _TIMESTAMP_INFO)
        version, _, imprint, _, time, *_ = content.inner(OCTET_STRING).children()
        _check(version.expect(INTEGER).contents == b"\x01")
        _check_digest_algorithm(imprint.children()[0])
        return _time(time)
    return None


def _time(element: Element) -> float:
    return float(x509.Time.load(element.encoded).native.timestamp())


def _check(condition: bool) -> None:
    if not condition:
        raise ValueError("not a sound Authenticode signature")


def _check_digest_algorithm(element: Element) -> None:
    algorithm = _decoded(_native, element.encoded, algos.DigestAlgorithm)
    _check(algorithm["algorithm"] in _DIGESTS and not algorithm["parameters"])


def _certificate(encoded: bytes) -> _Certificate:
    body, algorithm, signature, *_ = Element.at(encoded).children()
    fields = body.children()
    serial_number, _, issuer, validity, subject, key, *rest = fields[fields[0].tag == CONTEXT :]
    _decoded(_native, algorithm.encoded, algos.SignedDigestAlgorithm)
    _native(signature.encoded, core.OctetBitString)
    _native(validity.encoded, x509.Validity)
    _decoded(_native, key.children()[0].encoded, keys.PublicKeyAlgorithm)
    keys.PublicKeyInfo.load(key.encoded)["public_key"].dump()
    for extensions in (field for field in rest if field.tag == CONTEXT + 3):
        for extension in extensions.inner(CONTEXT + 3).children():
            _decoded(_native, extension.encoded, x509.Extension)
    names = (name.expect(SEQUENCE).encoded for name in (issuer, subject))
    return _Certificate(serial_number.expect(INTEGER).contents, *names)


def _name(encoded: bytes) -> list[tuple[str, Any]]:
    """The first attribute of each part."""
    parts = (part.children(SET)[0].encoded for part in Element.at(encoded).children())
    return [tuple(_decoded(_native, part, x509.NameTypeAndValue).values()) for part in parts]


def _common_name(encoded: bytes | None) -> str:
    try:
        return str(dict(_decoded(_name, encoded)).get("common_name", "")) if encoded else ""
    except (ValueError, LookupError, TypeError):  # only shown, so a broken name does not spoil the signature
        return ""


def _native(encoded: bytes, spec: Any) -> Any:
    return spec.load(encoded).native


def _decoded(decode: Callable[..., Any], encoded: bytes, *arguments: Any) -> Any:
    """The same few authorities sign most files, so their certificates are decoded once."""
    if len(encoded) > _MAX_CACHED_SIZE:
        return decode(encoded, *arguments)
    return _cached(decode, encoded, *arguments)


@lru_cache(maxsize=2048)
def _cached(decode: Callable[..., Any], *arguments: Any) -> Any:
    return decode(*arguments)
