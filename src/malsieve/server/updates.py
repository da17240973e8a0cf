"""The Scanner in use, and its replacement when rules or models change."""

import logging
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.engine.scanner import Scanner
from malsieve.engine.walk import file_source
from malsieve.learn.manifest import MANIFEST
from malsieve.store.signatures.sources import discover, files_of

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_RENEW_SECONDS = 24 * 3600  # so that missing models are asked for again, and compiled rules count as in use


class LiveScanner:
    """An update is a whole new Scanner, which takes over once its workers have loaded everything.

    A request holds the Scanner that it began with, whose workers end when the last such request does.
    """

    def __init__(
        self, make: Callable[[list[str]], Scanner], home: Path, rules: Sequence[Path], models: Sequence[str]
    ) -> None:
        self._make, self._home, self._rules, self._models = make, home, rules, models
        self._updating = threading.Lock()
        self._asked = threading.Event()
        self._included = self._find_included()
        self._tried = self._stamps()
        self.scanner = self._start()
        self.generation = 1
        self.loaded_at = time.time()
        self._renew_at = time.monotonic() + _RENEW_SECONDS
        self.error: str | None = None  # why the latest update was refused

    def update(self) -> None:
        """Take up the current rules and models. If they fail to load, the old stay, and this raises."""
        with self._updating:
            if self.is_current and self.error is None:
                return
            self._included = self._find_included()
            self._tried, self._renew_at = self._stamps(), time.monotonic() + _RENEW_SECONDS
            try:
                self.scanner = self._start()
            except Exception as error:  # whatever it is, it must not end the watching
                self.error = str(error) or repr(error)
                log.error("The update was refused, and the old rules and models stay. %s", error)
                raise MalsieveError(self.error) from error
            self.generation += 1
            self.error, self.loaded_at = None, time.time()

    @property
    def is_current(self) -> bool:
        return self._stamps() == self._tried and time.monotonic() < self._renew_at

    def update_soon(self) -> None:
        self._asked.set()

    def watch(self, until: threading.Event) -> None:
        """Update when asked to, and when the files have changed and then stood still."""
        before = self._tried
        while not until.is_set():
            was_asked = self._asked.wait(_WATCH_SECONDS)
            self._asked.clear()
            now = self._stamps()
            if was_asked or before == now != self._tried or time.monotonic() > self._renew_at:
                with suppress(MalsieveError):
                    self.update()
            before = now

    def _start(self) -> Scanner:
        with ExitStack() as resources:
            models = [_copied(model, resources) for model in self._models]
            with ExitStack() as on_failure:
                scanner = on_failure.enter_context(self._make(models))
                scanner.warm()
                on_failure.pop_all()
            weakref.finalize(scanner, resources.pop_all().close)
        return scanner

    def _find_included(self) -> list[Path]:
        """They may lie outside the paths of the rules."""
        with suppress(MalsieveError, OSError):  # the update itself will say what is wrong
            return [file for path in self._rules for file in discover(path).included]
        return []

    def _stamps(self) -> list[tuple[str, int, int | str]]:
        stored = [self._home / "models.db", *sorted(self._home.glob("rules/*.json"))]
        watched = [*stored, *self._included, *(Path(model, MANIFEST) for model in self._models)]
        for path in self._rules:
            with suppress(OSError):
                watched += files_of(path)
        return [(file.path, file.size, file.stamp) for file in map(file_source, watched)]


def _copied(model: str, resources: ExitStack) -> str:
    """A model's own folder may be rewritten at any time, and a replaced worker must still find it whole."""
    folder = Path(model).resolve()
    if not (folder / MANIFEST).is_file():
        return model
    copies = resources.enter_context(tempfile.TemporaryDirectory(prefix="malsieve-"))
    return str(shutil.copytree(folder, Path(copies, folder.name)))
