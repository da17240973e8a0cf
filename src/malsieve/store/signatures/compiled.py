"""Signatures compiled once, and cached under a name that changes with them."""

import atexit
import contextlib
import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import msgspec

from malsieve.core.errors import MalsieveError
from malsieve.core.files import replacing, write_atomically
from malsieve.core.text import valid_text
from malsieve.store.signatures.sources import RuleSource, SourceLevel

log = logging.getLogger(__name__)

_FORMAT = 1
_DAY = 24 * 3600
_DAYS_KEPT_UNUSED = 30
_DAYS_KEPT_OUTDATED = 1  # a scan that began before its rules changed may still need to start a worker
_MOST_PROBLEMS_SHOWN = 20


class Compiled(msgspec.Struct, frozen=True):
    """The lists have an entry for each source."""

    folder: str
    levels: list[SourceLevel]
    rule_counts: list[int]
    hash_counts: list[int]
    algorithms: list[str]
    problems: list[str]
    sizes: dict[str, int]

    @property
    def version(self) -> str:
        return Path(self.folder).name[:12]

    @property
    def rules_file(self) -> Path:
        return Path(self.folder, "rules.bin")

    @property
    def hashes_file(self) -> Path:
        return Path(self.folder, "hashes.db")


def compile_sources(sources: Sequence[RuleSource], home: Path) -> Compiled:
    """Warns of each skipped rule, and refuses a source with no usable one."""
    cache = home / "cache" / "signatures"
    name = f"{_fingerprint(sources)}.{_digest([source.name for source in sources])[:8]}"
    compiled = _cached(cache / name) or _build(sources, _writable(cache) / name)
    # Those of stored sources were named when they were added.
    problems = [] if all(source.is_stored for source in sources) else compiled.problems
    for problem in problems[:_MOST_PROBLEMS_SHOWN]:
        log.warning("%s", problem)
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        more = len(problems) - _MOST_PROBLEMS_SHOWN
        log.warning("%s more are listed in %s", more, Path(compiled.folder, "compiled.json"))
    for source, rules, hashes in zip(sources, compiled.rule_counts, compiled.hash_counts, strict=True):
        if not rules + hashes:
            raise MalsieveError(
                f"{source.name}: no usable rule or hash. It takes UTF-8 text: YARA rules (.yar), "
                "ClamAV hash lists (.hdb, .hsb, .fp, .sfp), or one MD5, SHA-1 or SHA-256 hash a line."
            )
    return compiled


def _writable(folder: Path) -> Path:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):  # a read-only store, as in a container
        folder = Path(tempfile.mkdtemp(prefix="malsieve-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _fingerprint(sources: Sequence[RuleSource]) -> str:
    """By the files' sizes and times, since reading a million hashes again would cost what the cache saves."""
    compiler = find_spec("yara_x")  # compiled rules load only in the yara-x that made them
    files = [Path(str(compiler and compiler.origin)), *(file for source in sources for file in source.files)]
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, files)]
    return _digest((_FORMAT, list(sources), stamps))[:32]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _cached(folder: Path) -> Compiled | None:
    try:
        compiled = msgspec.json.decode((folder / "compiled.json").read_bytes(), type=Compiled)
        is_whole = all((folder / name).stat().st_size == size for name, size in compiled.sizes.items())
    except (OSError, msgspec.DecodeError):
        return None
    with contextlib.suppress(OSError):  # a read-only store
        os.utime(folder)
    return compiled if is_whole and compiled.folder == str(folder) else None


def _build(sources: Sequence[RuleSource], folder: Path) -> Compiled:
    from malsieve.store.signatures.hash_index import HashIndexBuilder
    from malsieve.store.signatures.yara_rules import compile_rules

    _forget_unused(beside=folder)
    problems: list[str] = []
    hashes = HashIndexBuilder(problems)
    with replacing(folder / "rules.bin") as rules_file, replacing(folder / "hashes.db") as hashes_file:
        rule_counts = compile_rules(sources, rules_file, problems)
        hash_counts = hashes.build(sources, hashes_file)
        sizes = {"rules.bin": rules_file.stat().st_size, "hashes.db": hashes_file.stat().st_size}
    compiled = Compiled(
        str(folder),
        [source.level for source in sources],
        rule_counts,
        hash_counts,
        sorted(hashes.algorithms),
        list(map(valid_text, problems)),
        sizes,
    )
    write_atomically(folder / "compiled.json", msgspec.json.encode(compiled))
    return compiled


def _forget_unused(beside: Path) -> None:
    """Folders with one suffix come from the same sources, such as a feed that changes every hour."""
    for folder in beside.parent.iterdir():
        days = _DAYS_KEPT_OUTDATED if folder.suffix == beside.suffix else _DAYS_KEPT_UNUSED
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - days * _DAY:
                shutil.rmtree(folder)
