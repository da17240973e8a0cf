"""The user's known clean files: adding them to the collection, and scoring them with a model."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from malsieve.core.progress import Progress, silent
from malsieve.detectors.model_layer import feature_set_of
from malsieve.engine.extract import extract_sources
from malsieve.engine.walk import StrPath, walk
from malsieve.features.sets import FEATURE_SETS
from malsieve.store.clean_files import CleanFile, CleanFiles
from malsieve.store.labels import Labels
from malsieve.store.models import ModelStore

if TYPE_CHECKING:
    from malsieve.learn.model import Model

log = logging.getLogger(__name__)
_BATCH = 500  # files


def remember_clean(home: Path, paths: Iterable[StrPath], jobs: int | None = None) -> None:
    """Add files to the collection, in the set `ember`, which reads any file, and in those of the live models.

    The gate computes any other set when a model needs it, if the file is still in its place.
    """
    files = remember_in_set(home, paths, "ember", jobs)
    wanted: dict[str, set[str]] = {}
    for manifest in (located.manifest for located in ModelStore(home).live().values()):
        if manifest.feature_set and manifest.feature_set != "ember" and manifest.feature_set in FEATURE_SETS:
            judged = (file.path for file in files if manifest.types is None or file.type in manifest.types)
            wanted.setdefault(manifest.feature_set, set()).update(judged)
    for set_name, judged_paths in wanted.items():
        if judged_paths:
            remember_in_set(home, sorted(judged_paths), set_name, jobs)


def forget_clean(home: Path, hashes: Iterable[str]) -> None:
    CleanFiles(home).remove(hashes)


def remember_in_set(
    home: Path,
    paths: Iterable[StrPath],
    set_name: str,
    jobs: int | None = None,
    progress: Progress = silent,
    only: Collection[str] | None = None,
) -> list[CleanFile]:
    """Store one feature set of the files, or of those whose hash is in `only`. Returns the stored files."""
    stored: list[CleanFile] = []
    results = extract_sources(walk(paths), set_name, jobs)
    while batch := list(islice(results, _BATCH)):
        rows = []
        for source, result in batch:
            if result.is_unread or not result.sha256:
                log.warning("%s was not read: %s", result.path, result.problem)
            elif only is None or result.sha256 in only:
                rows.append(
                    (CleanFile(result.sha256, result.type, source.file or source.path), result.features)
                )
        CleanFiles(home).add(set_name, FEATURE_SETS[set_name].version, rows)
        stored += (file for file, _ in rows)
        progress("Reading clean files", len(stored), None)
    return stored


def trusted(home: Path, files: Iterable[CleanFile]) -> list[CleanFile]:
    """Each file once, without those that the user has labelled malicious."""
    condemned = {label.sha256 for label in Labels(home).all() if label.answer == "malicious"}
    return list({file.sha256: file for file in files if file.sha256 not in condemned}.values())


def clean_scores(home: Path, name: str, model: "Model", files: Sequence[CleanFile]) -> dict[str, float]:
    """The scores, by hash, of the files of the model's types: NaN where it abstains.

    A file is left out if its features were never stored and can no longer be computed.
    """
    from malsieve.learn.table import Table

    collection, set_name = CleanFiles(home), str(model.manifest.feature_set)
    version = feature_set_of(name, model.manifest).version
    judged = {file.sha256: file for file in files if judges(model, file)}
    known = collection.known_to(set_name, version)
    if to_read := [
        file.path for file in judged.values() if file.sha256 not in known and Path(file.path).is_file()
    ]:
        known |= {file.sha256 for file in remember_in_set(home, to_read, set_name, only=judged)}
    scores = dict.fromkeys(known & judged.keys(), math.nan)
    rows = (row for row in collection.features(set_name, version) if row[0] in judged)
    while batch := dict(islice(rows, _BATCH)):
        scores.update(zip(batch, model.score(Table.of(list(batch.values())))[:, 0].tolist(), strict=True))
    return scores


def judges(model: "Model", file: CleanFile) -> bool:
    types = model.manifest.types or FEATURE_SETS[str(model.manifest.feature_set)].types
    return file.type != "empty" and (types is None or file.type in types)
