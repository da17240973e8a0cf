"""Compiled loops. Importing this module imports numba, which is slow: keep it off the start-up path."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from malsieve.core.clock import CLOCK

with CLOCK.paused():
    import numba
    from numba.core import caching, event, runtime

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk and free of the GIL, keeping the function's type for mypy."""

    def compiled(function: F) -> F:
        dispatcher = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = _QuickCache(function)
        return cast(F, dispatcher)

    return compiled


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing the tables that only the compiler needs, and scipy with them.

    That is a third of a small scan's time. It leans on numba's internals, hence the pin on its version.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        runtime.rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _PauseWhileCompiling(event.Listener):
    def on_start(self, event: event.Event) -> None:
        CLOCK.pause()

    def on_end(self, event: event.Event) -> None:
        CLOCK.resume()


event.register("numba:compiler_lock", _PauseWhileCompiling())
