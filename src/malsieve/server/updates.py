"""The Scanner in use, and its replacement when rules or models change."""

import logging
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.engine.scanner import Scanner
from malsieve.engine.walk import walk
from malsieve.learn.manifest import MANIFEST

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5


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
        self._tried = self._stamps()
        self.scanner = self._start()
        self.generation = 1
        self.loaded_at = time.time()
        self.error: str | None = None  # why the latest update was refused

    def update(self) -> None:
        """Take up the current rules and models. If they fail to load, the old stay, and this raises."""
        with self._updating:
            stamps = self._stamps()
            if stamps == self._tried and self.error is None:
                return
            self._tried = stamps
            try:
                self.scanner = self._start()
            except (MalsieveError, OSError) as error:
                self.error = str(error)
                log.error("The update was refused, and the old rules and models stay. %s", error)
                raise MalsieveError(self.error) from error
            self.generation += 1
            self.error, self.loaded_at = None, time.time()

    @property
    def is_current(self) -> bool:
        return self._stamps() == self._tried

    def update_soon(self) -> None:
        self._asked.set()

    def watch(self, until: threading.Event) -> None:
        """Update when asked to, and when the files have changed and then stood still."""
        before = self._tried
        while not until.is_set():
            was_asked = self._asked.wait(_WATCH_SECONDS)
            self._asked.clear()
            now = self._stamps()
            if was_asked or before == now != self._tried:
                with suppress(MalsieveError):
                    self.update()
            before = now

    def _start(self) -> Scanner:
        # A model's own folder may be rewritten at any time, and a replaced worker must still find it whole.
        copies = tempfile.TemporaryDirectory(prefix="malsieve-")
        scanner = self._make(
            [_copied(model, Path(copies.name, str(n))) for n, model in enumerate(self._models)]
        )
        weakref.finalize(scanner, copies.cleanup)
        try:
            scanner.warm()
        except BaseException:
            scanner.close()
            raise
        return scanner

    def _stamps(self) -> list[tuple[str, int, int | str]]:
        stored = [self._home / "models.db", *sorted(self._home.glob("rules/*.json"))]
        files = walk([*stored, *self._rules, *(Path(model, MANIFEST) for model in self._models)])
        return [(file.path, file.size, file.stamp) for file in files]


def _copied(model: str, into: Path) -> str:
    folder = Path(model).resolve()
    return str(shutil.copytree(folder, into / folder.name)) if (folder / MANIFEST).is_file() else model
