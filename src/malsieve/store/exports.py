"""A model as one file, to carry to another machine: a zip of its folder, with its name and checksum."""

import hashlib
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

import msgspec

from malsieve.core.documents import decode_document
from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.files import replacing
from malsieve.learn.manifest import MANIFEST, Manifest
from malsieve.learn.model import Model
from malsieve.store.models import Located

FORMAT = 1
LARGEST = 1 << 30  # bytes, packed or unpacked
_LARGEST_DOCUMENT = 16 << 20
_LABEL = "export.json"
_FIX = "Export it again."


class _Label(msgspec.Struct):
    format: int
    name: str
    manifest: str  # its SHA-256; it holds those of the other files


def write_export(model: Located, path: Path) -> str:
    """The same model always gives the same bytes. Returns their SHA-256."""
    model.check()
    with replacing(path) as scratch:
        with zipfile.ZipFile(scratch, "w") as archive:

            def put(name: str, content: bytes) -> None:
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

            put(_LABEL, msgspec.json.encode(_Label(FORMAT, model.name, model.checksum)))
            for name in (MANIFEST, *model.manifest.files):
                put(f"model/{name}", (model.folder / name).read_bytes())
        return hashlib.sha256(scratch.read_bytes()).hexdigest()


def read_export(file: Path | IO[bytes], origin: object) -> tuple[str, Model]:
    """The name and the model. Only the files that the manifest lists are unpacked, under checked names."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(file) as archive:
                name, manifest = _unpack(archive, Path(scratch), origin)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError) as error:
            raise DamagedStore(origin, f"not a model that `models export` wrote ({error})", _FIX) from error
        try:
            return name, Model.load(Path(scratch), manifest)
        except DamagedStore as error:
            path, problem, fix = error.args
            part = Path(str(origin), Path(path).relative_to(scratch))
            raise DamagedStore(part, problem, fix if fix.startswith("Upgrade") else _FIX) from error


def _unpack(archive: zipfile.ZipFile, folder: Path, origin: object) -> tuple[str, Manifest]:
    label = decode_document(_read(archive, _LABEL, _LARGEST_DOCUMENT), _Label, FORMAT, origin, _FIX)
    content = _read(archive, f"model/{MANIFEST}", _LARGEST_DOCUMENT)
    if hashlib.sha256(content).hexdigest() != label.manifest:
        raise DamagedStore(origin, "its manifest does not match its checksum", _FIX)
    manifest = Manifest.from_json(content, origin)
    if sum(archive.getinfo(f"model/{name}").file_size for name in manifest.files) > LARGEST:
        raise MalsieveError(f"{origin} unpacks to over {LARGEST >> 20} MiB, the limit for a model.")
    for name in manifest.files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(_read(archive, f"model/{name}", LARGEST))
    return label.name, manifest


def _read(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.header_offset < 0:
        raise ValueError(f"{name} lies outside the file")
    # zipfile holds only these two methods to the size that is asked for.
    if entry.file_size > most or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is too large, or packed in another way")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)
