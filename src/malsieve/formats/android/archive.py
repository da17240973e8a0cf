"""An APK's zip, read as Android reads it.

Android goes by the central directory, knows no encryption, and takes every method but deflate to mean
stored. So an app still installs with flags, methods and sizes forged to make other readers refuse it.
"""

from collections.abc import Iterable

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB, Limits
from malsieve.formats.android.oddities import Oddities
from malsieve.formats.sample import Data
from malsieve.formats.streams import Decompressed, DeflateError, Slice
from malsieve.formats.zip_directory import (
    DEFLATED,
    ENCRYPTED,
    STORED,
    Entry,
    android_directory,
    central_entries,
    find_directory,
    local_entry,
)

MANIFEST = "AndroidManifest.xml"
LARGEST_MANIFEST = 32 * MIB

_SHADOWS = (f"{MANIFEST}/", "classes.dex/", "resources.arsc/")
_DEFLATE64 = 9
_OTHER_METHODS = frozenset({_DEFLATE64, 12, 14, 93, 95, 98})  # those that archivers write unencrypted
_LONGEST_FILE_NAME = 255
_MOST_ENTRIES = 200_000
_PROBE = 512


class Archive:
    def __init__(self, data: Data, oddities: Oddities) -> None:
        directory = android_directory(data)
        if directory is None:
            raise Unread("damaged", "the app has no zip directory")
        self.data, self.directory = data, directory
        self.entries: dict[str, Entry] = {}
        self._starts: dict[str, int] = {}
        self._oddities = oddities
        self._allowance = Limits().unpacked_from(len(data))
        if data[:4] == b"dex\n":
            oddities.tampering("dex-before-zip", "a DEX file precedes the archive (Janus, CVE-2017-13156)")
        if directory != find_directory(data):
            oddities.tampering("decoy-directory", "archivers find another zip directory than Android does")
        for number, (central, _) in enumerate(central_entries(data, directory, as_android=True)):
            if number == _MOST_ENTRIES:
                raise Unread("limit", f"the app has more than {_MOST_ENTRIES:,} entries")
            self._add(central)

    def _add(self, central: Entry) -> None:
        name = central.name
        self._check_name(name)
        if name in self.entries or not (found := local_entry(self.data, central.offset)):
            return
        local, self._starts[name] = found
        entry = self.entries[name] = as_android_reads(self.data, central)
        if entry is not central or local[:3] != central[:3]:
            self._report_forgery(entry, central, local)

    def _check_name(self, name: str) -> None:
        if name in self.entries:
            runs = name == MANIFEST or name.endswith((".dex", ".so"))
            report = self._oddities.tampering if runs else self._oddities.note
            report("duplicate-code" if runs else "duplicate-entry", f"two entries are named {name}")
        if name.startswith(_SHADOWS):
            self._oddities.tampering(
                "shadowed-entry", f"{name} makes a folder of one of the app's main files"
            )
        if len(name) > _LONGEST_FILE_NAME and max(map(len, name.split("/"))) > _LONGEST_FILE_NAME:
            self._oddities.tampering("long-entry-name", f"{name[:40]}... is too long a name to extract")

    def _report_forgery(self, entry: Entry, central: Entry, local: Entry) -> None:
        report, name = self._oddities.tampering, entry.name
        if (central.flags | local.flags) & ENCRYPTED and not entry.flags & ENCRYPTED:
            report("false-encryption", f"{name} is marked as encrypted, and is not")
        if forged := {central.method, local.method} - {entry.method}:
            truth = "deflated" if entry.method == DEFLATED else "stored"
            report("false-compression", f"{name} claims compression method {max(forged)}, and is {truth}")
        elif entry.packed_size != central.packed_size:
            report("false-size", f"{name} is stored, yet declares two different sizes")
        if local.raw_name != central.raw_name:
            report("false-name", f"{name} has another name in its local header")

    def chunks(self, name: str) -> Iterable[bytes]:
        """The entry's content. Its checksum is not looked at, as Android does not look at it."""
        if name not in self.entries:
            raise Unread("damaged", "it is missing")
        entry, start = self.entries[name], self._starts[name]
        if entry.flags & ENCRYPTED:
            raise Unread("encrypted", "it is encrypted")
        if entry.method not in (STORED, DEFLATED):
            raise Unread("unsupported", f"it has compression method {entry.method}, which Android lacks")
        span = Slice(self.data, start, start + entry.packed_size)
        for chunk in Decompressed(span) if entry.method == DEFLATED else span:
            self._allowance -= len(chunk)
            if self._allowance < 0:
                raise Unread("limit", "the app unpacks to too many bytes")
            yield chunk

    def read(self, name: str, most: int) -> bytearray:
        """The whole entry, without the second copy that `bytes` would cost."""
        whole = bytearray()
        for chunk in self.chunks(name):
            whole += chunk
            if len(whole) > most:
                raise Unread("limit", f"it is larger than {most // MIB} MiB")
        return whole

    def head(self, name: str, size: int) -> bytes:
        """The entry's first few bytes, or none where they cannot be had."""
        entry, start = self.entries[name], self._starts[name]
        if entry.method == DEFLATED:
            return _inflate(self.data, start, entry, size)
        return self.data[start : start + min(size, entry.size)]


def as_android_reads(data: Data, central: Entry) -> Entry:
    """The entry with forged fields put right. One that really is encrypted or compressed stays as it is."""
    is_flagged = central.flags & ENCRYPTED
    sizes_agree = central.packed_size == central.size
    if not is_flagged and (central.method == DEFLATED or (central.method == STORED and sizes_agree)):
        return central
    if not (found := local_entry(data, central.offset)):
        return central
    _, start = found
    plain = central._replace(flags=central.flags & ~ENCRYPTED)
    if central.method != _DEFLATE64 and _is_deflated(data, start, central):
        return plain._replace(method=DEFLATED)
    if central.method == DEFLATED:
        return plain if central.packed_size <= 2 else central  # an empty stream
    could_be_true = is_flagged or central.method in _OTHER_METHODS
    if sizes_agree or not could_be_true or _is_stored_manifest(data, start, central):
        return plain._replace(method=STORED, packed_size=central.size)
    return central


def _is_deflated(data: Data, start: int, entry: Entry) -> bool:
    """Random bytes pass for deflate only briefly, so a short entry must match its checksum as well."""
    head = _inflate(data, start, entry, _PROBE)
    return len(head) == _PROBE or (bool(head) and zlib_ng.crc32(head) == entry.crc)


def _is_stored_manifest(data: Data, start: int, entry: Entry) -> bool:
    if entry.name != MANIFEST or entry.size > LARGEST_MANIFEST:
        return False
    return zlib_ng.crc32(data[start : start + entry.size]) == entry.crc


def _inflate(data: Data, start: int, entry: Entry, size: int) -> bytes:
    try:
        return zlib_ng.decompressobj(-15).decompress(data[start : start + min(entry.packed_size, 2048)], size)
    except DeflateError:
        return b""
