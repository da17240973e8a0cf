"""Compiled loops. Importing this module imports numba, which is slow: keep it off the start-up path."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from malsieve.core.clock import CLOCK

with CLOCK.paused():
    import numba
    from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached on disk and free of the GIL, keeping the function's type for mypy."""
    return cast(Callable[[F], F], numba.njit(cache=True, nogil=True, **options))


class _PauseWhileCompiling(event.Listener):
    def on_start(self, event: event.Event) -> None:
        CLOCK.pause()

    def on_end(self, event: event.Event) -> None:
        CLOCK.resume()


event.register("numba:compiler_lock", _PauseWhileCompiling())
