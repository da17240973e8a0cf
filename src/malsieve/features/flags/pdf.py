"""Flags for what a PDF file holds, and what it does when it is opened or clicked."""

import re

from malsieve.features.flags.flag import FlagGroup, Hit, excerpt, first
from malsieve.formats.pdf import read_pdf
from malsieve.formats.pdf.actions import Action, launches, scripts
from malsieve.formats.sample import Sample

_PROGRAM = re.compile(
    rb"(?:^|[\s\\/])(?:cmd|powershell|pwsh|mshta|[cw]script|rundll32|regsvr32)(?:\s|$)"
    rb"|\.(?:exe|com|cmd|bat|scr|vbs|hta|ps1)(?:[\s\"]|$)|^/(?:usr/)?bin/",
    re.IGNORECASE,
)
_KEYS = (
    ("attachment", "Carries another file", "T1027.009", "EF"),
    ("rich-media", "Carries Flash or other active media", "T1203", "RichMedia"),
    ("xfa-form", "Holds an XFA form, which can carry scripts of its own", "", "XFA"),
    ("submits-form", "Sends a form's data away", "T1598.002", "SubmitForm"),
    ("opens-embedded", "Opens a document that it carries", "T1204.002", "GoToE"),
)
_IN_SCRIPTS = (
    ("script-decodes", "A script builds or runs text as code", "T1027.010",
     rb"\b(?:eval|unescape|fromCharCode)\b"),
    ("script-holds-binary", "A script holds escaped binary data, as heap sprays do", "T1203",
     rb"(?:%u\w{4}){8}"),
    ("exploited-call", "A script makes a call that exploits have long used", "T1203",
     rb"\b(?:collectEmailInfo|getIcon|newPlayer|customDictionaryOpen)\b"),
    ("opens-attachment", "A script opens an attached file", "T1204.002", rb"\bnLaunch\W{1,9}2"),
)  # fmt: skip


def _keys(sample: Sample) -> dict[str, int]:
    return sample.view(read_pdf).first_offsets(*(key for *_, key in _KEYS))


LAUNCHES = FlagGroup("actions", launches)
SCRIPTS = FlagGroup("scripts", scripts)
KEYS = FlagGroup("objects", _keys)


@LAUNCHES.flag("launches", "Opens another file or a program", "T1204.002")
def _launches(found: list[Action]) -> Hit | None:
    return first(Hit(excerpt(action.target)) for action in found)


@LAUNCHES.flag("launches-on-open", "Starts a program without a click", "T1204.002", alert=True)
def _launches_on_open(found: list[Action]) -> Hit | None:
    return first(Hit(excerpt(a.target)) for a in found if a.automatic and _PROGRAM.search(a.target))


@SCRIPTS.flag("script", "Holds JavaScript", "T1059.007")
def _script(found: list[Action]) -> Hit | None:
    return first(Hit(excerpt(action.target)) for action in found)


@SCRIPTS.flag("script-on-open", "Runs JavaScript without a click", "T1204.002")
def _script_on_open(found: list[Action]) -> Hit | None:
    return first(Hit(excerpt(action.target)) for action in found if action.automatic)


def _in_script(name: str, meaning: str, attack: str, pattern: bytes) -> None:
    @SCRIPTS.flag(name, meaning, attack)
    def test(found: list[Action]) -> Hit | None:
        matches = (re.search(pattern, action.target) for action in found)
        return first(match and Hit(excerpt(match[0])) for match in matches)


def _has_key(name: str, meaning: str, attack: str, key: str) -> None:
    @KEYS.flag(name, meaning, attack)
    def test(offsets: dict[str, int]) -> Hit | None:
        return Hit(f"/{key}", offsets[key]) if key in offsets else None


for _pattern_row in _IN_SCRIPTS:
    _in_script(*_pattern_row)
for _key_row in _KEYS:
    _has_key(*_key_row)
