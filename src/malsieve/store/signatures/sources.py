"""A file or folder of signatures, sorted by kind."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from pathlib import Path

from malsieve.core.errors import MalsieveError

log = logging.getLogger(__name__)

_YARA_SUFFIXES = {".yar", ".yara", ".yr", ".rule", ".rules"}
_ALLOW_SUFFIXES = {".fp", ".sfp"}
_HASH_SUFFIXES = {".hdb", ".hsb", ".hdu", ".hsu", ".md5", ".sha1", ".sha256", *_ALLOW_SUFFIXES}
_MAYBE_HASH_SUFFIXES = {"", ".txt", ".csv", ".tsv", ".list", ".lst", ".hashes"}
_UNREADABLE_CLAMAV_SUFFIXES = {
    *(".cvd", ".cld", ".cud", ".ndb", ".ndu", ".ldb", ".ldu", ".mdb", ".mdu", ".msb", ".msu", ".imp"),
    *(".cdb", ".cbc", ".crb", ".pdb", ".gdb", ".wdb", ".idb", ".ftm", ".pwdb", ".ign", ".ign2"),
}

HASH = r"(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})"
_STARTS_A_FIELD = re.compile(rf"(?:^|[,;\t])\W*{HASH}\b")
_FALSE_POSITIVES = re.compile(r"false[-_]?positive", re.IGNORECASE)  # how Loki's sets name an allow-list
RULE_HEADING = re.compile(r"^[ \t]*((?:(?:private|global)\s+)*)rule\s+(\w+)", re.MULTILINE)
INCLUDE = re.compile(r'^[ \t]*include\s+"([^"\n]+)"', re.MULTILINE)
_BLOCK_COMMENT = re.compile(r"^[ \t]*/\*.*?\*/", re.MULTILINE | re.DOTALL)


class SourceLevel(StrEnum):
    AUTO = "auto"  # each rule's name and metadata say whether it is a hint
    HINT = "hint"
    THREAT = "threat"


@dataclass(frozen=True)
class RuleSource:
    name: str  # for messages and evidence
    yara: tuple[Path, ...]
    included: tuple[Path, ...]  # compiled through the files that include them
    hash_lists: tuple[Path, ...]
    level: SourceLevel = SourceLevel.AUTO
    is_stored: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        return self.yara + self.included + self.hash_lists


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def discover(path: Path, level: SourceLevel = SourceLevel.AUTO) -> RuleSource:
    """The signatures at a path. In a folder, other files (READMEs, licences) are passed over."""
    if not path.exists():
        raise MalsieveError(f"{path}: no such file or folder of rules.")
    if not path.is_dir() and not path.is_file():
        raise MalsieveError(f"{path}: rules must be in a regular file, since each worker reads them.")
    files = files_of(path)
    if unreadable := [file for file in files if file.suffix.lower() in _UNREADABLE_CLAMAV_SUFFIXES]:
        raise MalsieveError(
            f"{unreadable[0]}: of ClamAV's databases, only .hdb, .hsb, .fp, .sfp and YARA can be read. "
            "To keep the others in use, run clamd behind `malsieve serve --upstream`."
        )
    hash_lists = [file for file in files if _is_hash_list(file, is_named=file == path)]
    yara = [f for f in files if f not in hash_lists and (f == path or f.suffix.lower() in _YARA_SUFFIXES)]
    included = _included_by(yara)
    entries = [file for file in yara if file.resolve() not in included] or yara
    return RuleSource(str(path), tuple(entries), tuple(sorted(included)), tuple(hash_lists), level)


def files_of(source: Path) -> list[Path]:
    """All but the hidden ones, through links too."""
    return sorted(_files_under(source)) if source.is_dir() else [source]


def is_allow_list(file: Path) -> bool:
    return file.suffix.lower() in _ALLOW_SUFFIXES or bool(_FALSE_POSITIVES.search(file.name))


def _files_under(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif not folder.resolve().is_relative_to(entry.resolve()):  # a link may lead back up
            yield from _files_under(entry)


def _is_hash_list(file: Path, is_named: bool) -> bool:
    suffix = file.suffix.lower()
    if suffix in _HASH_SUFFIXES:
        return True
    if suffix in _YARA_SUFFIXES or not (is_named or suffix in _MAYBE_HASH_SUFFIXES):
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        head = list(islice((line for line in text if line.strip(" \t\n,;") and not line.startswith("#")), 20))
    hashes = sum(bool(_STARTS_A_FIELD.search(line)) for line in head)
    has_rules = bool(RULE_HEADING.search("".join(head)))
    # A title and a header may come first. A stray hash in a README does not make it a list.
    if hashes and not has_rules and (is_named or len(head) - hashes <= max(hashes, 2)):
        return True
    if not is_named and (hashes or has_rules or (suffix and "\0" in "".join(head))):
        log.warning("%s: passed over. If it holds signatures, save it as UTF-8 and name it by itself.", file)
    return False


def _included_by(files: list[Path]) -> set[Path]:
    included: set[Path] = set()
    unread = list(files)
    while unread:
        file = unread.pop()
        text = read_text(file)
        for name in INCLUDE.findall(_BLOCK_COMMENT.sub("", text)) if "include" in text else ():
            target = (file.parent / name).resolve()
            if target not in included and target.is_file():
                included.add(target)
                unread.append(target)
    return included
