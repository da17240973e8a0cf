"""The headers of one MIME part."""

import re

from malsieve.formats.sample import Data

MOST_READINGS = 4  # of any one header
CONTENT_HEADER = re.compile(
    rb"^content-(type|transfer-encoding|disposition)[ \t]*:([^\n]*+(?:\n[ \t][^\n]*+)*+)",
    re.IGNORECASE | re.MULTILINE,
)
_PLAIN_NAME = re.compile(r'name="([^"\\]+)"')  # as nearly all are, which spares the `email` package
_BOUNDARY = re.compile(r'boundary\s*=\s*(?:"([^"]+)"|([^\s;"]+))', re.IGNORECASE)


class Headers:
    """Every value of the three headers that decide how a part is read."""

    def __init__(self, data: Data, start: int, stop: int) -> None:
        self.values: dict[str, list[str]] = {"type": [], "transfer-encoding": [], "disposition": []}
        for name, value in CONTENT_HEADER.findall(data, start, stop):
            unfolded = value.lstrip()[:8192].replace(b"\r", b"").replace(b"\n", b"")
            self.values[name.decode().lower()].append(unfolded.decode(errors="surrogateescape").strip())

    def is_only_multipart(self) -> bool:
        return all(value.lower().startswith("multipart/") for value in self.values["type"])

    def boundaries(self) -> list[bytes]:
        found = [quoted or bare for value in self.values["type"] for quoted, bare in _BOUNDARY.findall(value)]
        in_pieces = (value for value in self.values["type"][:MOST_READINGS] if "boundary*" in value.lower())
        found += [_parameter(value, "boundary") for value in in_pieces]
        return [
            text.rstrip().encode(errors="surrogateescape") for text in dict.fromkeys(found) if text.strip()
        ]

    def encodings(self) -> list[str]:
        """The empty name stands for none."""
        values = [value.lower() for value in self.values["transfer-encoding"]] or [""]
        known = ("base64", "quoted-printable", "uue")
        return list(dict.fromkeys(next((name for name in known if name in value), "") for value in values))

    def file_name(self) -> str:
        for header, parameter in (("disposition", "filename"), ("type", "name")):
            for value in self.values[header][:1]:
                plain = _PLAIN_NAME.search(value)
                if plain or parameter in value.lower():
                    name = plain[1] if plain else _parameter(value, parameter)
                    return _words_decoded(name) if "=?" in name else name
        return ""


def _parameter(value: str, name: str) -> str:
    from email.message import Message
    from email.utils import collapse_rfc2231_value

    message = Message()
    message["content-type"] = value.encode(errors="replace").decode()
    try:
        return collapse_rfc2231_value(message.get_param(name, ""))
    except (ValueError, TypeError):  # it has no error of its own for malformed RFC 2231
        return ""


def _words_decoded(name: str) -> str:
    from email.errors import MessageError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(name)))
    except (MessageError, LookupError, ValueError):
        return name
