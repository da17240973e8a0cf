"""The parts of a report that we read. The rest, which is most of it, is skipped without being built."""

import json
import re
from typing import Any, TypeVar

import msgspec

from malsieve.core.errors import Unread
from malsieve.formats.sample import Data

T = TypeVar("T")

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_NOT_A_NUMBER = re.compile(r"-?(?:NaN|Infinity)(?=\s*[,\]}])")


class Call(msgspec.Struct, gc=False):
    api: str = ""
    arguments: msgspec.Raw = msgspec.Raw(b"null")  # few calls' are needed, and so parsed

    def argument(self, *names: str) -> str | None:
        """The first of these that it has. Cuckoo keeps them in an object, and CAPE in a list."""
        arguments = _decode(bytes(self.arguments), object)
        if isinstance(arguments, list):
            listed = (each for each in arguments if isinstance(each, dict))
            arguments = {str(each.get("name")): each.get("value") for each in listed}
        found = (arguments[name] for name in names if isinstance(arguments, dict) and name in arguments)
        return next(map(str, found), None)


class Process(msgspec.Struct):
    process_name: str | None = None
    calls: list[Call] | None = None


class Behaviour(msgspec.Struct):
    processes: list[Process] | None = None
    apistats: dict[str, dict[str, int]] | None = None  # Cuckoo's count of calls, by process and name
    summary: dict[str, Any] | None = None


class File(msgspec.Struct):
    name: str | list[str] | None = None
    type: str | None = None
    strings: Any = None


class Target(msgspec.Struct):
    file: File | None = None


class Signature(msgspec.Struct):
    name: str = ""


class Lookup(msgspec.Struct):
    domain: str | None = None
    request: str | None = None


class Network(msgspec.Struct):
    domains: list[Lookup] | None = None
    dns: list[Lookup] | None = None


class Document(msgspec.Struct):
    behavior: Behaviour | None = None
    target: Target | None = None
    signatures: list[Signature] | None = None
    dropped: list[File] | None = None
    network: Network | None = None
    strings: Any = None


def parse(data: Data) -> Document:
    """Its calls hold on to `data`, so let go of it before that is closed."""
    return _decode(data, Document)


def _decode(data: Data, kind: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise
        except ValueError:
            return msgspec.json.decode(_standard_json(data), type=kind)
    except (ValueError, RecursionError) as error:
        raise Unread("damaged", f"the sandbox report cannot be parsed: {error}") from None


def _standard_json(data: Data) -> str:
    """Python, in which the sandboxes are written, lets NaN and half characters through; editors add a BOM."""
    text = str(data, json.detect_encoding(data[:4]), "replace")
    return _NOT_A_NUMBER.sub("null", _SURROGATE.sub(r"\\ufffd", text))
