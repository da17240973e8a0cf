"""Workers on a Dask cluster. Each Dask worker drives disposable processes, as one machine does."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import IO, Any

from malsieve.core.errors import MalsieveError
from malsieve.core.extras import needs_extra
from malsieve.core.limits import GIB, MIB
from malsieve.core.text import valid_text
from malsieve.engine.source import Source
from malsieve.engine.workers.base import Item, Result, Workers
from malsieve.engine.workers.handler import Handler
from malsieve.engine.workers.kit import Kit
from malsieve.engine.workers.pool import usable_cores

with needs_extra("dask"):
    import dask
    import distributed

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_LONGEST_STREAM = GIB  # it travels through the scheduler, in memory


class Cluster(Workers):
    batch_items = 256
    batch_bytes = 64 * MIB

    def __init__(self, address: str, jobs: int | None = None) -> None:
        self._resources = ExitStack()
        self._client = self._connect(address, jobs or usable_cores())
        self._kit: tuple[object, distributed.Future[Kit]] | None = None
        threads = sum(self._client.nthreads().values())
        if not threads:
            log.warning("The cluster at %s has no workers yet. Waiting for some.", address)
        self.jobs = max(threads, jobs or 1)

    def submit(self, handler: Handler[Item, Result], items: Sequence[Item]) -> Future[list[Result]]:
        future: Future[list[Result]] = Future()
        self._send(self._kit_of(handler), _Opaque(items), future)
        return future

    def receiving(self, stream: IO[bytes], name: str) -> AbstractContextManager[Source]:
        data = bytearray()
        while chunk := stream.read(MIB):
            data += chunk
            if len(data) > _LONGEST_STREAM:
                raise MalsieveError("A cluster takes streams of up to 1G. Give it a path or a URL instead.")
        return nullcontext(Source(valid_text(name), len(data), data=bytes(data)))

    def close(self) -> None:
        self._resources.close()

    def _connect(self, address: str, jobs: int) -> distributed.Client:
        try:
            client = distributed.Client(
                self._local_cluster(jobs) if address == "local" else address,
                timeout=_CONNECT_SECONDS,
                set_as_default=False,
            )
        except (OSError, ValueError) as error:
            raise MalsieveError(f"No Dask scheduler answers at {address}: {error}") from error
        self._resources.enter_context(client)
        return client

    def _local_cluster(self, jobs: int) -> distributed.LocalCluster:
        # Its threads only wait for our own processes. It opens no port that another machine can reach.
        cluster = distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=jobs,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
        )
        self._resources.enter_context(cluster)
        return cluster

    def _kit_of(self, handler: Handler[Any, Any]) -> "distributed.Future[Kit]":
        # As a task, not scattered: the scheduler then keeps the kit, and can restore it to a new worker.
        if self._kit is None or self._kit[0] is not handler:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                self._kit = handler, self._client.submit(_itself, Kit(handler), pure=False)
        return self._kit[1]

    def _send(self, kit: "distributed.Future[Kit]", batch: "_Opaque", future: Future[Any]) -> None:
        # Results are taken in order, so the oldest batch goes first.
        task = self._client.submit(_run, kit, batch, pure=False, fifo_timeout="0 ms")

        def settle(done: "distributed.Future[Any]") -> None:
            try:
                outcome = done.result()
            except distributed.KilledWorker:  # no file can kill a Dask worker, so this was bad luck
                self._send(kit, batch, future)
                return
            except BaseException as error:
                outcome = (
                    error
                    if isinstance(error, MalsieveError)
                    else MalsieveError(f"The cluster failed: {error!r}")
                )
            if future.set_running_or_notify_cancel():
                (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)

        task.add_done_callback(settle)


class _Opaque:
    """Keeps Dask from searching each item of a batch for tasks."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


def _itself(kit: Kit) -> Kit:
    return kit


def _run(kit: Kit, batch: _Opaque) -> list[Any]:
    worker = distributed.get_worker()
    return kit.run(batch.items, worker.state.nthreads, worker.local_directory)  # Dask clears it after a kill
