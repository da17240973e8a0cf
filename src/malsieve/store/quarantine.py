"""A folder of files that were moved out of harm's way.

An entry is `ID.inert`, the file with every byte changed so that nothing runs or opens it, and `ID.json`, its
Report and how to put it back. A copy is whole and on disk before the other copy is deleted, in either
direction, so a kill at any moment loses nothing.
"""

import contextlib
import hashlib
import os
import re
import secrets
import stat
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from malsieve.core.documents import decode_document
from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.files import SCRATCH_NAME, replacing, sync_folder, write_atomically
from malsieve.core.report import Report
from malsieve.core.text import valid_text
from malsieve.store.database import Database

_FORMAT = 1
_XOR_A5 = bytes(byte ^ 0xA5 for byte in range(256))
_ENTRY_FILE = re.compile(rf"([0-9a-f]{{12}}\.(json|inert)|{SCRATCH_NAME.pattern})$")
_CHUNK = 1 << 20


class Entry(msgspec.Struct, frozen=True):
    format: int
    id: str
    path: str  # to read
    path_bytes: bytes  # to restore, whatever its encoding
    sha256: str
    mode: int
    user: int
    group: int
    modified_ns: int
    quarantined: str
    report: dict[str, Any]


class Quarantine:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def open_for(self, home: Path) -> None:
        """Create the folder, and note it in the store so that `quarantine list` needs no argument."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with contextlib.suppress(OSError, MalsieveError), _known_folders(home).transaction() as known:
            known.execute("INSERT OR IGNORE INTO folders VALUES (?)", (os.fsencode(self.folder),))

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob(f"{'[0-9a-f]' * 12}.json"))

    def holds(self, file: str | None) -> bool:
        """Whether a file is part of an entry. Its Report quotes what the rules look for, and may match."""
        return bool(file and _ENTRY_FILE.search(file)) and Path(str(file)).parent.resolve() == self.folder

    def take(self, file: Path, report: Report) -> Entry:
        """Move a file here, provided it still is the one that the report is about."""
        file = file.resolve()
        name = secrets.token_hex(6)
        inert, record = self.folder / f"{name}.inert", self.folder / f"{name}.json"
        before = file.stat()
        if not stat.S_ISREG(before.st_mode):
            raise _changed(report)
        try:
            with file.open("rb") as original, replacing(inert) as scratch, _private(scratch) as copy:
                if _copy_flipped(original, copy, hash_output=False) != report.sha256:
                    raise _changed(report)
            entry = _entry(name, file, before, report)
            write_atomically(record, msgspec.json.encode(entry))
            if _identity(file.stat()) != _identity(before):
                raise _changed(report)
            file.unlink()
        except (OSError, MalsieveError):
            if file.exists():  # it stays where it was, so our copy can go
                record.unlink(missing_ok=True)
                inert.unlink(missing_ok=True)
            raise
        return entry


def known_quarantines(home: Path) -> list[Quarantine]:
    folders = _known_folders(home).rows("SELECT path FROM folders")
    return [Quarantine(Path(os.fsdecode(path))) for (path,) in folders]


def read_entry(record: Path) -> Entry:
    fix = f"The file itself is {record.stem}.inert, with every byte XORed with 0xA5."
    return decode_document(record.read_bytes(), Entry, _FORMAT, record, fix)


def restore(record: Path, destination: Path | None = None) -> Path:
    """Put a file back with its mode, owner and time. It never replaces another file."""
    entry, inert = read_entry(record), record.with_suffix(".inert")
    target = destination or Path(os.fsdecode(entry.path_bytes))
    if not destination and target.parent.resolve() != target.parent:
        raise MalsieveError(f"{target.parent} now leads elsewhere, through a link. Choose a place with --to.")
    if os.path.lexists(target):
        raise MalsieveError(f"{target} exists. Move it away, or choose another place with --to.")
    with replacing(target, exclusive=True) as scratch, inert.open("rb") as stored, _private(scratch) as copy:
        if _copy_flipped(stored, copy, hash_output=True) != entry.sha256:
            raise DamagedStore(inert, "its content has changed", "Restore it from a backup.")
        copy.flush()
        _restore_metadata(copy.fileno() if os.name == "posix" else scratch, entry)
    record.unlink()
    inert.unlink()
    sync_folder(record.parent)
    return target


def _restore_metadata(file: int | Path, entry: Entry) -> None:
    mode = entry.mode
    if hasattr(os, "chown"):
        try:
            os.chown(file, entry.user, entry.group)
        except OSError:  # it would run as us, not as its old owner
            mode &= ~(stat.S_ISUID | stat.S_ISGID)
    os.utime(file, ns=(entry.modified_ns, entry.modified_ns))
    os.chmod(file, mode)  # noqa: PTH101


def _entry(name: str, file: Path, status: os.stat_result, report: Report) -> Entry:
    return Entry(
        format=_FORMAT,
        id=name,
        path=valid_text(str(file)),
        path_bytes=os.fsencode(file),
        sha256=str(report.sha256),
        mode=stat.S_IMODE(status.st_mode),
        user=status.st_uid,
        group=status.st_gid,
        modified_ns=status.st_mtime_ns,
        quarantined=datetime.now(UTC).isoformat(timespec="seconds"),
        report=msgspec.to_builtins(report),
    )


def _copy_flipped(source: IO[bytes], target: IO[bytes], hash_output: bool) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(_CHUNK):
        flipped = chunk.translate(_XOR_A5)
        digest.update(flipped if hash_output else chunk)
        target.write(flipped)
    return digest.hexdigest()


def _private(path: Path) -> IO[bytes]:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _changed(report: Report) -> MalsieveError:
    return MalsieveError(f"{report.path} has changed since it was scanned, so it stays where it is.")


def _known_folders(home: Path) -> Database:
    return Database(home / "quarantines.db", 1, "CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY)")
