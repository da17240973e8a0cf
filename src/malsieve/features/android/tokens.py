"""The open vocabulary, spelt as Drebin's features are in the APIGraph data set: `kind:value`, lower case."""

from collections.abc import Iterable, Iterator

from malsieve.formats.android.app import App
from malsieve.formats.android.signing import Certificate

WORDS = {
    "permission": "requests the permission",
    "activity": "declares the activity",
    "service": "declares the service",
    "receiver": "declares the receiver",
    "provider": "declares the provider",
    "action": "responds to the action",
    "hardware": "uses the feature",
    "api": "calls",
    "string": "holds the string",
    "certificate": "is signed with",
}
"""Each kind of token, with what it says of an app."""


def token_in_words(kind: str, value: str, is_present: bool = True) -> str:
    verb, _, rest = f"{WORDS[kind]} {value}".partition(" ")
    if is_present:
        return f"{verb} {rest}"
    return f"is not {rest}" if verb == "is" else f"does not {verb.removesuffix('s')} {rest}"


def tokens(app: App) -> list[str]:
    return sorted({f"{kind}:{value}".lower() for kind, values in _values(app) for value in values})


def spelling(app: App, kind: str, value: str) -> str | None:
    """A token's value in the app's own case. None if the app lacks it."""
    candidates = (each for found, values in _values(app) if found == kind for each in values)
    return next((each for each in candidates if each.lower() == value), None)


def _values(app: App) -> Iterator[tuple[str, Iterable[str]]]:
    manifest = app.require_manifest()
    yield "permission", manifest.permissions
    yield "hardware", manifest.hardware
    for component in manifest.components:
        if component.kind in WORDS and component.name:
            yield component.kind, (component.name,)
        yield "action", component.actions
    yield "api", app.code.apis
    yield "string", app.code.literals
    yield "string", app.code.fragments
    for certificate in app.signing.certificates:
        yield "certificate", _certificate_strings(certificate)


def _certificate_strings(certificate: Certificate) -> Iterator[str]:
    yield f"sha256={certificate.sha256}"
    yield from (f"subject.{field}={value}" for field, value in certificate.subject.items())
    if certificate.issuer != certificate.subject:  # nearly all apps are self-signed
        yield from (f"issuer.{field}={value}" for field, value in certificate.issuer.items())
