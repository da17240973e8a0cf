"""The view of an Android app: one APK, or a bundle (XAPK, APKM, APKS) of a base and its splits."""

import mmap
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count, takewhile

from malsieve.core.errors import Abstain, Unread
from malsieve.core.limits import MIB
from malsieve.core.report import Gap
from malsieve.formats.android.archive import LARGEST_MANIFEST, MANIFEST, Archive
from malsieve.formats.android.code import Code
from malsieve.formats.android.contents import Contents
from malsieve.formats.android.dex import read_dex
from malsieve.formats.android.manifest import Manifest, parse_manifest
from malsieve.formats.android.oddities import Oddities
from malsieve.formats.android.signing import Signing, read_signing
from malsieve.formats.sample import Data, Sample

_LARGEST_DEX = 512 * MIB
_NO_APP = "it is not one compiled Android app"
_CODE = re.compile(r"classes\.dex|lib/.*\.so")
_SOURCE_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|manifest|!--)")


@dataclass
class App:
    """All that could be read. `gaps` names the rest."""

    size: int
    manifest: Manifest | None = None  # None where it is unreadable, or the file is not one app
    signing: Signing = field(default_factory=Signing)
    code: Code = field(default_factory=Code)
    contents: Contents = field(default_factory=Contents)
    oddities: Oddities = field(default_factory=Oddities)
    gaps: list[Gap] = field(default_factory=list)

    @property
    def is_read(self) -> bool:
        """False for sources, libraries and archives that really are encrypted, which no phone installs."""
        return self.manifest is not None or self.code.files > 0

    def require_manifest(self) -> Manifest:
        if self.manifest is None:
            raise Abstain(self.gaps[0].detail if self.gaps else _NO_APP)
        return self.manifest


def read_app(sample: Sample) -> App:
    """For the types `apk` and `android-bundle`. Never raises for what the file holds."""
    app = App(len(sample.data))
    with _noting_gap(app, "the archive"), suppress(Abstain):
        if sample.type == "android-bundle":
            _read_bundle(app, Archive(sample.data, Oddities()))
        else:
            app.manifest = _read_apk(app, sample.data)
    return app if app.is_read else App(app.size, gaps=app.gaps)


def _read_apk(app: App, data: Data) -> Manifest | None:
    """Adds the APK's code and contents to the app. Raises Abstain, with nothing added, for what is no app."""
    archive = Archive(data, app.oddities)
    manifest = None
    with _noting_gap(app, MANIFEST):
        manifest = _read_manifest(archive, app.oddities)
    for name in _dex_names(archive):
        with _noting_gap(app, name):
            _add_dex(app.code, archive, name)
    app.contents.add(archive)
    if not app.signing.certificates:  # splits must be signed as their base is
        app.signing = read_signing(archive, app.oddities)
    return manifest


def _read_manifest(archive: Archive, oddities: Oddities) -> Manifest:
    """A manifest in plain text makes no app, and nor does an unreadable one with no code beside it."""
    try:
        data = bytes(archive.read(MANIFEST, LARGEST_MANIFEST))
        if b"\0" in data or not _SOURCE_XML.match(data):
            return parse_manifest(data, oddities)
    except Unread:
        if any(map(_CODE.fullmatch, archive.entries)):
            raise
    raise Abstain(_NO_APP)


def _dex_names(archive: Archive) -> Iterator[str]:
    """Android loads classes.dex, classes2.dex and so on, until one is missing."""
    names = (f"classes{number if number > 1 else ''}.dex" for number in count(1))
    return takewhile(archive.entries.__contains__, names)


def _add_dex(code: Code, archive: Archive, name: str) -> None:
    for dex in read_dex(archive.read(name, _LARGEST_DEX)):
        code.add(dex)


def _read_bundle(app: App, bundle: Archive) -> None:
    """A split adds code, contents and components. Only the base asks for permissions."""
    manifests = []
    for name in bundle.entries:
        if name.lower().endswith(".apk") and not name.startswith("__MACOSX/"):
            with _noting_gap(app, name), suppress(Abstain), _unpacked(bundle, name) as data:
                manifests.append(_read_apk(app, data))
    bases = [manifest for manifest in manifests if manifest and not manifest.split]
    if len(bases) == 1:
        components = (component for manifest in manifests if manifest for component in manifest.components)
        app.manifest = replace(bases[0], components=tuple(dict.fromkeys(components)))


@contextmanager
def _unpacked(bundle: Archive, name: str) -> Iterator[Data]:
    """On disk, since a split of assets can run to gigabytes."""
    with tempfile.TemporaryFile() as file:
        file.writelines(bundle.chunks(name))
        file.flush()
        if not file.tell():
            raise Unread("damaged", "it is empty")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data


@contextmanager
def _noting_gap(app: App, part: str) -> Iterator[None]:
    try:
        yield
    except Unread as unread:
        app.gaps.append(Gap(unread.reason, f"{part} cannot be parsed: {unread.detail}"))
