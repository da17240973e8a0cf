"""The gate: before a model goes live, it must leave the user's known clean files alone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from malsieve.core.errors import MalsieveError
from malsieve.core.text import listing
from malsieve.detectors.model_layer import feature_set_of
from malsieve.lab.models.clean_collection import clean_scores, judges, trusted
from malsieve.store.clean_files import CleanFile, CleanFiles
from malsieve.store.models import Located, ModelStore

if TYPE_CHECKING:
    from malsieve.learn.model import Model


_MOST_NAMED = 20


@dataclass(frozen=True)
class Trial:
    """How a model fared on the collection."""

    checked: int = 0
    allowance: int = 0  # the new alarms that its own stated rate accounts for
    new_alarms: Sequence[str] = ()  # files that it flags and the live version does not
    unchecked: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        return len(self.new_alarms) <= self.allowance

    def __str__(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if self.new_alarms:
            yield (
                f"It raises new alarms on {len(self.new_alarms):,} of {self.checked:,} known clean files, "
                f"where its stated rate allows {self.allowance:,}: {listing(self.new_alarms, _MOST_NAMED)}."
            )
        elif self.checked:
            yield f"It raises no new alarm on the known clean files ({self.checked:,})."
        if self.unchecked:
            names = listing(self.unchecked, _MOST_NAMED)
            yield f"These could not be checked, as they have moved or changed: {names}."


class Refused(MalsieveError):
    def __init__(self, model: object, trial: Trial) -> None:
        super().__init__(
            f"{model} was refused. {trial} To use it all the same: malsieve models use {model} --force"
        )
        self.trial = trial


def try_model(home: Path, name: str, model: "Model") -> Trial:
    """Compare a model, which need not be stored yet, with the live one of that name."""
    if model.manifest.feature_set is None:
        return Trial()
    feature_set_of(name, model.manifest)
    if (alarm := model.manifest.alarm) is None:
        return Trial()
    files = [file for file in trusted(home, CleanFiles(home).files()) if judges(model, file)]
    scores = clean_scores(home, name, model, files) if files else {}
    flagged = [file for file in files if scores.get(file.sha256, 0) > alarm.score]
    familiar = _flagged_by_live(home, name, flagged) if flagged else set()
    return Trial(
        len(scores),
        math.floor(alarm.rate * len(scores) + 1e-9),
        [file.name for file in flagged if file.sha256 not in familiar],
        [file.name for file in files if file.sha256 not in scores],
    )


def _flagged_by_live(home: Path, name: str, files: Sequence[CleanFile]) -> set[str]:
    live = ModelStore(home).live().get(name)
    try:
        if live is None or (alarm := live.manifest.alarm) is None:
            return set()
        scores = clean_scores(home, name, live.load(), files)
    except MalsieveError:  # a damaged or outdated live model must not bar its own replacement
        return set()
    return {sha256 for sha256, score in scores.items() if score > alarm.score}


def go_live(home: Path, located: Located, force: bool = False) -> Trial:
    """Put a stored version to use, if it passes or is forced."""
    trial = try_model(home, located.name, located.load())
    if not trial.passed and not force:
        raise Refused(located, trial)
    ModelStore(home).use(located)
    return trial
