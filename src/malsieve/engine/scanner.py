"""The Scanner, behind the library, the command line and the servers."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Self

from malsieve.core.errors import MalsieveError
from malsieve.core.limits import Limits
from malsieve.core.report import Report
from malsieve.core.text import valid_text
from malsieve.detectors.layer import Layer, Missing, Settings
from malsieve.detectors.layers import LAYERS
from malsieve.engine import policy
from malsieve.engine.examiner import Examiner
from malsieve.engine.source import Source
from malsieve.engine.walk import StrPath, file_source, path_list, walk
from malsieve.engine.workers.base import start_workers
from malsieve.store.home import default_home
from malsieve.store.labels import Labels

Scannable = StrPath | bytes | bytearray | memoryview | IO[bytes]


class Scanner:
    """Judges files in worker processes, so that none can hang or kill the caller.

    Keep one and share it between threads: its workers stay warm. It never uses the network unasked.
    """

    def __init__(
        self,
        *,
        rules: StrPath | Iterable[StrPath] = (),
        models: StrPath | Iterable[StrPath] = (),
        passwords: str | Iterable[str] = (),
        deep: bool = False,
        emulate: bool = False,
        learn: bool = False,
        upstream: str | None = None,
        require_models: bool = False,
        limits: Limits | None = None,
        jobs: int | None = None,
        dask: str | None = None,
        home: StrPath | None = None,
    ) -> None:
        if dask and learn:
            raise MalsieveError("--learn records into this machine's store, so it cannot go with --dask.")
        self.settings = Settings(
            home=Path(home).absolute() if home else default_home(),
            rules=tuple(Path(path).absolute() for path in path_list(rules)),
            models=tuple(path_list(models)),
            deep=deep,
            emulate=emulate,
            learn=learn,
            upstream=upstream,
        )
        self.limits = limits or Limits()
        self._passwords = (*([passwords] if isinstance(passwords, str) else passwords), "infected")
        self._examiner, self.missing = self._prepare(require_models)
        self._workers = start_workers(jobs, dask)

    @property
    def layers(self) -> dict[str, str]:
        """The layers in use, with their versions."""
        return {layer.name: layer.version for layer in self._examiner.layers}

    @property
    def signatures(self) -> int:
        return sum(layer.signatures for layer in self._examiner.layers)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that could change a Report."""
        labels = Labels(self.settings.home).all()
        state = self.layers, self.limits, self._passwords, self.settings.deep, [label[:2] for label in labels]
        return hashlib.sha256(ascii(state).encode()).hexdigest()

    @property
    def jobs(self) -> int:
        return self._workers.jobs

    def scan(self, target: Scannable, name: str | None = None) -> Report:
        """Scan a path, bytes or a binary file. `name` is the path to report for the last two.

        A folder gives one Report, with its files as members.
        """
        if isinstance(target, str | os.PathLike):
            if os.path.isdir(target):  # noqa: PTH112
                return self._scan_folder(os.fspath(target))
            return self.submit(file_source(target)).result()
        if isinstance(target, bytes | bytearray | memoryview):
            target = io.BytesIO(target)
        own_name = getattr(target, "name", None)
        with self.receiving(target, name or (own_name if isinstance(own_name, str) else "-")) as source:
            return self.submit(source).result()

    def receiving(self, stream: IO[bytes], name: str) -> AbstractContextManager[Source]:
        """What is left of a binary stream, in a form that this Scanner's workers can reach."""
        return self._workers.receiving(stream, name)

    def scan_all(self, paths: StrPath | Iterable[StrPath]) -> Iterator[Report]:
        """A Report for every file at or under the paths, in order, scanned in parallel."""
        return (report for _, report in self.scan_sources(walk(paths)))

    def scan_sources(self, sources: Iterable[Source]) -> Iterator[tuple[Source, Report]]:
        return self._workers.map(self._examiner, sources, lambda source: source.size)

    def submit(self, source: Source) -> Future[Report]:
        """Start a scan without waiting for it."""
        future: Future[Report] = Future()
        future.set_running_or_notify_cancel()

        def unwrap(batch: Future[list[Report]]) -> None:
            if error := batch.exception():
                future.set_exception(error)
            else:
                future.set_result(batch.result()[0])

        self._workers.submit(self._examiner, [source]).add_done_callback(unwrap)
        return future

    def warm(self) -> None:
        """Start every worker, and load its rules, models and kernels. Raises MalsieveError if one fails."""
        for loading in [self._workers.submit(self._examiner, [None]) for _ in range(self.jobs)]:
            (report,) = loading.result()
            if report.gaps:
                raise MalsieveError(f"The rules and models would not load: {report.gaps[0].detail}.")

    def close(self) -> None:
        """End the workers now, rather than when the Scanner is collected."""
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare(self, require_models: bool) -> tuple[Examiner, list[str]]:
        prepared = [layer for prepare in LAYERS.values() for layer in prepare(self.settings)]
        layers = sorted(
            (layer for layer in prepared if isinstance(layer, Layer)), key=lambda layer: layer.order
        )
        missing = [layer.name for layer in prepared if isinstance(layer, Missing)]
        if missing and require_models:
            raise MalsieveError(
                f"These models are not installed: {', '.join(missing)}. "
                "Run `malsieve models update`, or `malsieve models add FOLDER`."
            )
        return Examiner(layers, self.limits, self._passwords, self.settings.deep, bool(missing)), missing

    def _scan_folder(self, path: str) -> Report:
        members = list(self.scan_all(path))
        gaps = [gap for member in members for gap in member.gaps]
        report = Report(
            path=valid_text(path), type="folder", degraded=bool(self.missing), gaps=gaps, members=members
        )
        report.verdict = policy.verdict_of(report)
        return report
