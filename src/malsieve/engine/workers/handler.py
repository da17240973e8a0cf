"""What a worker can be given to do."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from malsieve.core.limits import Limits
from malsieve.core.report import Gap

Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result")


class Handler(Protocol[Item, Result]):
    """A job for workers. It is pickled once for each of them, and keeps its state between items."""

    limits: Limits

    def handle(self, item: Item, keep: Callable[[Result], None]) -> Result:
        """Runs in the worker. What it passes to `keep` outlives a crash."""

    def salvage(self, item: Item, gap: Gap, kept: list[Result]) -> Result:
        """Runs in the caller, for an item that cost its worker's life."""
