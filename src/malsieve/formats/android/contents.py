"""What an app's archive holds beside its manifest and code."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.android.archive import MANIFEST, Archive
from malsieve.formats.zip_directory import LOCAL

FOLDERS = ("res", "assets", "lib")

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_PROGRAMS = {b"dex\n": "dex", b"dey\n": "dex", b"\x7fELF": "elf"}
_MOST_SEARCHED = 64 * MIB  # of all the zips in one app


class Stowaway(NamedTuple):
    """Code among an app's data, known by its content whatever its name."""

    name: str
    folder: str  # res or assets
    kind: str  # apk, dex (a jar of DEX files too) or elf


@dataclass
class Contents:
    files: Counter[str] = field(default_factory=Counter)  # by top folder; "" outside FOLDERS
    sizes: Counter[str] = field(default_factory=Counter)
    pictures: Counter[str] = field(default_factory=Counter)
    stowaways: list[Stowaway] = field(default_factory=list)
    _searched: int = 0

    def add(self, archive: Archive) -> None:
        for name, entry in archive.entries.items():
            if name.endswith("/"):
                continue
            folder = name.partition("/")[0]
            folder = folder if folder in FOLDERS else ""
            self.files[folder] += 1
            self.sizes[folder] += entry.size
            self.pictures[folder] += name.lower().endswith(_PICTURE_SUFFIXES)
            if folder in ("res", "assets") and (kind := self._kind_of_code(archive, name)):
                self.stowaways.append(Stowaway(name, folder, kind))

    def _kind_of_code(self, archive: Archive, name: str) -> str | None:
        head = archive.head(name, len(LOCAL))
        return self._kind_of_zip(archive, name) if head == LOCAL else _PROGRAMS.get(head)

    def _kind_of_zip(self, archive: Archive, name: str) -> str | None:
        """A zip spells each name twice, so a search by chunks finds it without the zip being held whole."""
        if name.lower().endswith(".apk"):
            return "apk"
        kind = None
        with suppress(Unread):  # it is reported when the entry is unpacked
            for chunk in archive.chunks(name) if self._searched < _MOST_SEARCHED else ():
                if MANIFEST.encode() in chunk:
                    return "apk"
                kind = "dex" if b"classes.dex" in chunk else kind
                self._searched += len(chunk)
                if self._searched >= _MOST_SEARCHED:
                    break
        return kind
