"""Unpacks a file all the way down, in this process, and keeps what came out."""

from dataclasses import dataclass, field
from functools import cache

import pytest

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB, Limits
from malsieve.core.report import Gap
from malsieve.formats import containers
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample
from tests.formats.containers.build import PAYLOAD, WRAPPERS, MissingProgram, made_by

HAS_LIBARCHIVE = libarchive._library() is not None


@cache
def wrapped(name, payload=PAYLOAD):
    return _or_skip(WRAPPERS[name], payload)


def made(command, payload=PAYLOAD):
    return _or_skip(made_by, command, payload)


def _or_skip(make, *arguments):
    try:
        return make(*arguments)
    except MissingProgram as program:
        pytest.skip(f"needs {program}")


@dataclass
class Opened:
    members: list[tuple[str, bytes]] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)
    largest_chunk: int = 0
    bytes_left: int = 0

    @property
    def contents(self):
        return [content for _, content in self.members]

    @property
    def reasons(self):
        return {gap.reason for gap in self.gaps}


def opened(data, passwords=("infected",), most_bytes=64 * MIB):
    """Any exception but Unread passes on: the scanner would report it as a crash."""
    result = Opened(bytes_left=most_bytes)
    _open(Sample(data), Unpacking(Limits(), passwords), result, depth=8)
    if not HAS_LIBARCHIVE and any("needs the libarchive" in gap.detail for gap in result.gaps):
        pytest.skip("needs libarchive")
    return result


def _open(sample, unpacking, result, depth):
    for item in containers.unpack(sample, unpacking):
        if isinstance(item, Member):
            path, content = f"{sample.path}!{item.name}".removeprefix("!"), _drained(item, result)
            result.members.append((path, content))
            if result.bytes_left < 0:
                return
            if content and depth:
                _open(Sample(content, path), unpacking, result, depth - 1)
        elif isinstance(item, Gap):
            result.gaps.append(item)
        else:
            result.notes.add(item.name)


def _drained(member, result):
    content = bytearray()
    result.bytes_left -= 512
    try:
        for chunk in member.chunks:
            content += chunk
            result.largest_chunk = max(result.largest_chunk, len(chunk))
            result.bytes_left -= len(chunk)
            if result.bytes_left < 0:
                break
    except Unread as fault:
        result.gaps.append(Gap(fault.reason, fault.detail))
    return bytes(content)
