"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage's name, the steps done, and the steps in all where that is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    """The Progress of a caller who does not watch."""
