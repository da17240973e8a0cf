"""One module per `replay --strategy`, named for it, each with a `STRATEGY`."""

from typing import TYPE_CHECKING

from malsieve.core.registry import Registry

if TYPE_CHECKING:
    from malsieve.lab.replay.strategy import Strategy

STRATEGIES: "Registry[type[Strategy]]" = Registry("strategy", __name__, "STRATEGY")
