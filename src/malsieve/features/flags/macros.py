"""Flags for the VBA macros of an Office document."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from malsieve.features.flags.flag import FlagGroup, Hit, excerpt, first
from malsieve.formats.sample import Sample
from malsieve.formats.vba import macros


def _pattern(text: str) -> re.Pattern[bytes]:
    return re.compile(text.encode(), re.IGNORECASE | re.MULTILINE)


_CONTINUATION = _pattern(r"[ \t]_[ \t]{0,80}\n")
_STRING_OR_COMMENT = _pattern(r"""("[^"\n]*")|'.*|(?:^|:)[ \t]{0,80}Rem\b.*""")
_STRING = _pattern(r'"[^"\n]*"')
_WORD = _pattern(r"[\w\x80-\xff]+")
_PROCEDURE = _pattern(
    r"(?:^|:)[ \t]*(?:(?:Public|Private|Friend|Static)[ \t]+){0,2}(?:Sub|Function|Property[ \t]+[GLS]et)"
    r"[ \t]+([\w\x80-\xff]+)"
)
_DECLARATION = _pattern(r"\bDeclare[ \t]+(?:PtrSafe[ \t]+)?(?:Sub|Function)[ \t]+([\w\x80-\xff]+)([^(\n]*)")

_STARTS_ITSELF = _pattern(
    r"Auto_?(?:Open|Close|Exec|Exit|New)|Document_?(?:Open|Close|BeforeClose|New)"
    r"|Workbook_(?:Open|Activate|Deactivate|BeforeClose|WindowActivate)"
    r"|\w+_(?:Painted|Painting|Layout|NavigateComplete2|DocumentComplete)"  # of controls, as they are drawn
)
_CAUSED_BY_CODE = _pattern(r"\w+_(?:Change|Initialize|Terminate|Activate|Calculate)")
_CALLS_BY_NAME = _pattern(r"\b(?:CallByName|OnTime)\b|(?:(?<![.\w])|\bApplication\.)Run\b")
_STARTING_CALLS = _pattern(r"\b(?:WinExec|ShellExecute\w*|CreateProcess\w*|system|popen)\b")
_COMMAND = _pattern(
    r"(?:(?<![.\w])|\b(?:VBA|Interaction)\.)(?<!As )(?<!New )(?<!Dim )Shell\b(?![ \t]*(?:[.=]|As\b))"
    r"|\.ShellExecute\b|\b(?:MacScript|AppleScriptTask)\b"
)
_OBJECT_COMMAND = _pattern(r"(?<!Application)\.(?:Run|Exec)\b")
_MAKES_OBJECT = _pattern(r"\b(?:CreateObject|GetObject|WshShell)\b")
_WMI = _pattern(r"winmgmts|Win32_Process")
_WMI_COMMAND = _pattern(r"\.Create\b")


class Procedure(NamedTuple):
    name: bytes
    module: str
    body: bytes  # without comments

    @property
    def code(self) -> bytes:
        """Without what its strings say."""
        return _STRING.sub(b'""', self.body)

    def hit(self, text: bytes) -> Hit:
        return Hit(f"{excerpt(text)} in {self.module}.{excerpt(self.name)}")


@dataclass(frozen=True)
class Project:
    source: bytes  # of every module, without comments
    procedures: list[Procedure]

    def mention(self, pattern: re.Pattern[bytes]) -> Hit | None:
        match = pattern.search(self.source)
        return match and Hit(excerpt(match[0]))

    def starters(self) -> list[Procedure]:
        return [procedure for procedure in self.procedures if _STARTS_ITSELF.fullmatch(procedure.name)]

    def unattended(self) -> list[Procedure]:
        """What may run without a click: the starters, events that code can cause, and all they name."""
        reached = self.starters()
        waiting = defaultdict(list)
        for procedure in self.procedures:
            if reached and _CAUSED_BY_CODE.fullmatch(procedure.name):
                reached.append(procedure)
            else:
                waiting[procedure.name.lower()].append(procedure)
        for procedure in reached:  # which grows meanwhile
            if _CALLS_BY_NAME.search(procedure.code):
                return self.procedures
            for word in _WORD.findall(procedure.body.lower()):
                reached += waiting.pop(word, ())
        return reached

    def command_in(self, procedures: list[Procedure]) -> Hit | None:
        patterns = [_COMMAND]
        patterns += [_OBJECT_COMMAND] if _MAKES_OBJECT.search(self.source) else []
        patterns += [_WMI_COMMAND] if _WMI.search(self.source) else []
        declared = {m[1].lower() for m in _DECLARATION.finditer(self.source) if _STARTING_CALLS.search(m[0])}
        for procedure in procedures:
            code = procedure.code
            calls = [match[0] for pattern in patterns if (match := pattern.search(code))]
            if calls := calls or [word for word in _WORD.findall(code) if word.lower() in declared]:
                return procedure.hit(calls[0].lstrip(b"."))
        return None


def _read_project(sample: Sample) -> Project | None:
    sources = []
    procedures: list[Procedure] = []
    for macro in sample.view(macros):
        lines = _CONTINUATION.sub(b" ", macro.source.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        sources.append(source := _STRING_OR_COMMENT.sub(rb"\1", lines))
        _, *parts = _PROCEDURE.split(source)
        procedures += (
            Procedure(name, macro.name, body) for name, body in zip(parts[::2], parts[1::2], strict=True)
        )
    return Project(b"\n".join(sources), procedures) if sources else None


FLAGS = FlagGroup("macro source", _read_project)


@FLAGS.flag("macro-starts-itself", "A macro runs when the document is opened or closed", "T1204.002")
def _starts_itself(project: Project) -> Hit | None:
    return first(Hit(f"{starter.module}.{excerpt(starter.name)}") for starter in project.starters())


@FLAGS.flag("macro-runs-command", "A macro runs a command", "T1059.005")
def _runs_command(project: Project) -> Hit | None:
    return project.command_in(project.procedures)


@FLAGS.flag("macro-runs-command-unasked", "A macro starts itself and runs a command", "T1204.002", alert=True)
def _runs_command_unasked(project: Project) -> Hit | None:
    command = project.command_in(project.unattended())
    return command and Hit(f"{command.detail}, after {excerpt(project.starters()[0].name)}")


def _mentions(name: str, meaning: str, attack: str, words: str) -> None:
    pattern = _pattern(words)
    FLAGS.flag(name, meaning, attack)(lambda project: project.mention(pattern))


for _row in (
    ("macro-downloads", "A macro fetches from the network", "T1105",
     r"URLDownloadToFile|XMLHTTP|WinHttpRequest|InternetReadFile|Net\.WebClient"),
    ("macro-writes-file", "A macro writes a file", "T1059.005",
     r"ADODB\.Stream|\bSaveToFile\b|\bCreateTextFile\b|\bFor (?:Output|Binary|Append)\b"),
    ("macro-names-shell", "A macro names a command interpreter", "T1059",
     r"powershell|\bcmd(?:\.exe)? /|\b(?:mshta|rundll32|regsvr32|certutil|bitsadmin)\b"),
    ("macro-runs-memory", "A macro declares the calls that run raw bytes as code", "T1055",
     r"\b(?:VirtualAlloc|VirtualProtect|WriteProcessMemory|Create(?:Remote)?Thread)"),
    ("macro-hides-text", "A macro spells out text by character codes, or backwards", "T1027.010",
     r"(?:\bChr[BW]?\$?\([^()\n]{1,30}\) ?[&+] ?){6}|\bStrReverse\b"),
    ("macro-edits-macros", "A macro writes macros, as macro viruses do", "T1137.001",
     r"\b(?:AddFromString|InsertLines|OrganizerCopy|AccessVBOM)\b"),
):  # fmt: skip
    _mentions(*_row)
