"""What the local pool and a cluster have in common."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import IO, ClassVar, Self, TypeVar

from malsieve.engine.source import Source, from_stream
from malsieve.engine.workers.handler import Handler

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCHES_AHEAD = 32  # for each worker: how far the others may run on past a slow file


class Workers(ABC):
    """Safe to share between threads."""

    jobs: int

    # Small files travel in batches, since a round trip costs more than scanning one.
    batch_items: ClassVar[int]
    batch_bytes: ClassVar[int]

    @abstractmethod
    def submit(self, handler: Handler[Item, Result], items: Sequence[Item]) -> Future[list[Result]]:
        """Give the items to one worker."""

    @abstractmethod
    def close(self) -> None:
        """End the workers at once. Unfinished work fails."""

    def receiving(self, stream: IO[bytes], name: str) -> AbstractContextManager[Source]:
        """What is left of a binary stream, in a form that these workers can reach."""
        return from_stream(stream, name)

    def map(
        self, handler: Handler[Item, Result], items: Iterable[Item], size: Callable[[Item], int]
    ) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order, holding only a bounded number at a time."""
        pending: deque[tuple[list[Item], Future[list[Result]]]] = deque()
        try:
            for batch in self._batches(items, size):
                pending.append((batch, self.submit(handler, batch)))
                while pending and (len(pending) > _BATCHES_AHEAD * self.jobs or pending[0][1].done()):
                    yield from _paired(*pending.popleft())
            while pending:
                yield from _paired(*pending.popleft())
        finally:
            for _, future in pending:
                future.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _batches(self, items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
        batch: list[Item] = []
        total = 0
        for item in items:
            batch.append(item)
            total += size(item)
            if len(batch) == self.batch_items or total >= self.batch_bytes:
                yield batch
                batch, total = [], 0
        if batch:
            yield batch


def start_workers(jobs: int | None = None, dask: str | None = None) -> Workers:
    """Processes on this machine, or with `dask` (a scheduler's address, or `local`) a cluster."""
    if dask:
        from malsieve.engine.workers.cluster import Cluster

        return Cluster(dask, jobs)
    from malsieve.engine.workers.pool import Pool

    return Pool(jobs)


def _paired(batch: list[Item], future: Future[list[Result]]) -> Iterator[tuple[Item, Result]]:
    return zip(batch, future.result(), strict=True)
