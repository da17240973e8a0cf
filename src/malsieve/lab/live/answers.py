"""Taking an analyst's answers."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.engine.extract import extract
from malsieve.lab.models.clean_collection import forget_clean
from malsieve.lab.models.known_files import hashes_of, is_hash
from malsieve.store.labels import Answer, Labels
from malsieve.store.sightings import Sighting, Sightings, now

log = logging.getLogger(__name__)


def label_hashes(home: Path, answers: Mapping[str, Answer], paths: Mapping[str, str] | None = None) -> None:
    """All or none, and in force at once. It reads no file, so it is safe for hashes from the network."""
    if odd := [text for text in answers if not re.fullmatch("[0-9a-f]{64}", text)]:
        raise MalsieveError(f"'{odd[0]}' is not a SHA-256 in lower case. Nothing was changed.")
    names = Sightings(home).paths() | dict(paths or {})
    Labels(home).set((sha256, answer, names.get(sha256, "")) for sha256, answer in answers.items())
    forget_clean(home, [sha256 for sha256, answer in answers.items() if answer == "malicious"])


def label(home: Path, given: Iterable[tuple[str, Answer]], jobs: int | None = None) -> dict[str, Answer]:
    """Label files, folders and hashes, and record the features of any file that no scan has recorded."""
    answers: dict[str, Answer] = {}
    paths: dict[str, str] = {}
    for target, answer in given:
        for sha256, path in hashes_of([target]).items():
            if answers.setdefault(sha256, answer) != answer:
                raise MalsieveError(
                    f"{path or sha256} is labelled both clean and malicious. Nothing was changed."
                )
            if path:
                paths[sha256] = path
    label_hashes(home, answers, paths)
    recorded = Sightings(home).paths()
    _record(home, [path for sha256, path in paths.items() if sha256 not in recorded], jobs)
    if unknown := len(answers.keys() - recorded.keys() - paths.keys()):
        log.warning("Hashes of no recorded file: %d. Scans obey them, but `adapt` cannot use them.", unknown)
    return answers


def read_answers(sheet: Path) -> list[tuple[str, Answer]]:
    """From the columns `label`, and `sha256` or `path`. A row with no label is one not answered yet."""
    from malsieve.lab.data.sources.tables import read_table

    if not sheet.is_file():
        raise MalsieveError(f"There is no file {sheet}.")
    table = read_table(sheet)
    if "label" not in table.column_names or {"sha256", "path"}.isdisjoint(table.column_names):
        raise MalsieveError(f"{sheet} needs a header that names the column label, and sha256 or path.")
    answers: list[tuple[str, Answer]] = [
        (_target(row.get("sha256"), row.get("path"), sheet), "malicious" if row["label"] else "clean")
        for row in table.to_pylist()
        if row["label"] in (0, 1)
    ]
    if not answers:
        raise MalsieveError(f"No row of {sheet} has a label. Write malicious or clean in that column.")
    return answers


def _target(sha256: str | None, path: str | None, sheet: Path) -> str:
    if sha256:
        if not is_hash(sha256):
            raise MalsieveError(f"{sheet}: '{sha256}' is not a SHA-256. Nothing was changed.")
        return sha256
    if not path:
        raise MalsieveError(f"{sheet}: a row has a label, but no hash or path. Nothing was changed.")
    places = {place.resolve() for place in (sheet.parent / path, Path(path)) if place.exists()}
    if len(places) > 1:
        raise MalsieveError(f"{sheet}: '{path}' is found beside the sheet and here too. Give the whole path.")
    return str(places.pop()) if places else path


def _record(home: Path, paths: Sequence[str], jobs: int | None) -> None:
    if not paths:
        return
    from malsieve.lab.live.subjects import watched_layers

    sightings, layers = Sightings(home), watched_layers(home)
    for set_name in dict.fromkeys(str(layer.manifest.feature_set) for layer in layers):
        users = [layer for layer in layers if layer.manifest.feature_set == set_name]
        for found in extract(paths, set_name, jobs):
            is_judged = any(layer.judges(found.type) for layer in users)
            if is_judged and found.sha256 and found.features:
                sighting = Sighting(found.sha256, found.type, found.path, now())
                sightings.add(sighting, set_name, users[0].feature_set.version, found.features)
