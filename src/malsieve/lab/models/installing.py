"""Bringing models into the store: from a folder, an export or a URL."""

import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.learn.manifest import MANIFEST
from malsieve.store.download import download
from malsieve.store.ember2024 import RELEASES, REPOSITORY, Release, releases_at
from malsieve.store.models import Located, ModelStore

if TYPE_CHECKING:
    from malsieve.learn.model import Model

log = logging.getLogger(__name__)


def read_models(source: str, progress: Progress = silent) -> list[tuple[str, "Model"]]:
    """The models at a path or URL, each with the name that it would have."""
    from malsieve.store.exports import read_export

    if source.lower().startswith(("http://", "https://")):
        return [_tried(*read_export(_downloaded(source, progress), shown(source)), shown(source))]
    path = Path(source).expanduser()
    if not path.exists():
        raise MalsieveError(f"{path} does not exist.")
    if (path / MANIFEST).exists():
        located = Located.at(path)
        return [_tried(located.name, located.load(), path)]
    if found := releases_at(path):
        return [_published(release, file) for release, file in found]
    if path.is_file() and not path.name.startswith("EMBER2024_"):
        return [_tried(*read_export(path, path), path)]
    published = ", ".join(release.file_name for release in RELEASES)
    raise MalsieveError(f"Found no model at {path}: expected a {MANIFEST}, an export, or one of {published}.")


def open_model(home: Path, model: str) -> tuple[str, "Model"]:
    """A model by folder or name, or straight from an export or EMBER2024's files, with nothing stored."""
    path = Path(model).expanduser()
    if path.exists() and (found := releases_at(path)):
        release, file = found[0]
        if len(found) > 1:
            log.warning("Using %s. For another of the folder's models, name its file.", file.name)
        return _published(release, file)
    if path.is_file():
        return read_models(model)[0]
    located = ModelStore(home).find(model)
    return located.name, located.load()


def _published(release: Release, file: Path) -> tuple[str, "Model"]:
    try:
        return release.name, release.read(file)
    except MalsieveError as error:
        raise MalsieveError(f"{error}. Fetch it again from {REPOSITORY} on Hugging Face.") from error


def _tried(name: str, model: "Model", origin: object) -> tuple[str, "Model"]:
    """Checksums do not show that a model's parts fit together, and one that fails would fail every scan."""
    from malsieve.detectors.judge import judge
    from malsieve.learn.table import Table

    try:
        for part in (model, *model.companions.values()):
            if part.score(Table(1)).shape != (1, len(part.manifest.families) or 1):
                raise ValueError("it does not give one score for each answer")
            judge(name, part, Table(1))
    except Exception as error:
        raise DamagedStore(origin, f"the model cannot score a file ({error})", "Train it again.") from error
    return name, model


def shown(source: str) -> str:
    """A source as it is safe to print and keep: a URL may carry a password or token."""
    scheme, separator, rest = source.partition("://")
    return scheme + separator + rest.partition("?")[0].rpartition("@")[2] if separator else source


def _downloaded(url: str, progress: Progress) -> io.BytesIO:
    from malsieve.store.exports import LARGEST

    body = io.BytesIO()
    try:
        for chunk in download(url, LARGEST):
            body.write(chunk)
            progress("Fetching (kB)", body.tell() // 1000, None)
    except MalsieveError as error:
        raise MalsieveError(f"Could not fetch {shown(url)}: {error}.") from error
    return body
