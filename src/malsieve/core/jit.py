"""Compiled loops. Importing this module imports numba, which is slow: keep it off the start-up path."""

# mypy: allow-untyped-calls

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from malsieve.core.clock import CLOCK

with CLOCK.paused():
    import numba
    from numba.core import caching, event
    from numba.core.runtime.nrt import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk and free of the GIL, keeping the function's type for mypy."""

    def compiled(function: F) -> F:
        dispatcher = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = _QuickCache(function)
        return cast(F, dispatcher)

    return compiled


class _ReadOnlyFolder(caching.InTreeCacheLocator):
    """The last resort. Without one, numba refuses to run for a user who can write to no folder."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyFolder)  # type: ignore[assignment]


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing the tables that only the compiler needs, and scipy with them.

    That is a third of a small scan's time. It leans on numba's internals, hence the pin on its version.
    """

    _impl_class = _CacheFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):
            if (loaded := self._load_overload(sig, target_context)) is not None:
                return loaded
            _compiler.wait_for_turn(Path(f"{self._cache_file._index_path}.lock"))
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a read-only or full disk costs time, and no verdict
            self._save_overload(sig, data)


class _Compiler(event.Listener, threading.local):
    """Stops the clock while numba loads or compiles, and has one process compile a kernel for all."""

    def __init__(self) -> None:
        self._steps: list[ExitStack] = []  # nested, as kernels call kernels

    def on_start(self, event: event.Event) -> None:
        self._steps.append(step := ExitStack())
        step.enter_context(CLOCK.paused())

    def on_end(self, event: event.Event) -> None:
        self._steps.pop().close()

    def wait_for_turn(self, lock: Path) -> None:
        """The turn lasts until the step in hand ends."""
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(self._steps[-1].enter_context(lock.open("w")), fcntl.LOCK_EX)


_compiler = _Compiler()
event.register("numba:compiler_lock", _compiler)
