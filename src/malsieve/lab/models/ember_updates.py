"""Fetching the EMBER2024 models into the store: when asked to, and before a first scan."""

import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.store.download import PATIENCE, is_offline
from malsieve.store.ember2024 import RELEASES, REPOSITORY, Release
from malsieve.store.models import Located, ModelStore

log = logging.getLogger(__name__)

RETRY_AFTER = 24 * 3600  # seconds
FIRST_ANSWER = 2.0  # seconds that a scan waits for the hub


def fetch_ember(home: Path, progress: Progress = silent) -> Iterator[Located]:
    """Store each EMBER2024 model that is absent or damaged, and yield those that should go live.

    A live version that the user has calibrated or adapted stays live.
    """
    store = ModelStore(home)
    for release in (release for release in RELEASES if release.is_needed):
        intact = [each for each in store.versions(release.name) if each.is_intact]
        if store.live().get(release.name) not in intact:
            published = (each for each in intact if release.is_source_of(each.manifest))
            yield next(published, None) or _fetch(store, release, progress, PATIENCE)


def _fetch(store: ModelStore, release: Release, progress: Progress, first_answer: float) -> Located:
    try:
        model = release.fetch(progress, first_answer)
    except MalsieveError as error:
        raise MalsieveError(f"Could not fetch the EMBER2024 models ({error}).") from error
    return store.add(release.name, model, REPOSITORY)


def ember_is_due(home: Path) -> bool:
    """Whether a scan should try to fetch the EMBER2024 models."""
    if is_offline():
        return False
    failure = _last_failure(home)
    return not (failure.exists() and abs(time.time() - failure.stat().st_mtime) < RETRY_AFTER) and bool(
        _never_stored(home)
    )


def fetch_ember_for_scan(home: Path, progress: Progress = silent) -> None:
    """Any failure is one line of warning, and no new try for a day."""
    from malsieve.lab.models.gate import go_live

    failure = _last_failure(home)
    try:
        failure.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(home, os.W_OK):
            raise PermissionError(f"{home} is read-only")
        try:
            for release in _never_stored(home):
                go_live(home, _fetch(ModelStore(home), release, progress, FIRST_ANSWER))
        except MalsieveError as error:
            log.warning("%s Going on with the models at hand; `malsieve models update` tries again.", error)
            failure.touch()
    except OSError as error:
        log.warning("Could not store the EMBER2024 models (%s). Going on with the models at hand.", error)


def _never_stored(home: Path) -> list[Release]:
    """One that the user turned off stays off."""
    stored = {located.name for located in ModelStore(home).versions()}
    return [release for release in RELEASES if release.is_needed and release.name not in stored]


def _last_failure(home: Path) -> Path:
    return home / "cache" / "ember2024-unreachable"
