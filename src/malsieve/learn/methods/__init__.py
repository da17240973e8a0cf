"""One module per `train --method`, named for it, each with a `METHOD`."""

from typing import TYPE_CHECKING

from malsieve.core.registry import Registry

if TYPE_CHECKING:
    from malsieve.learn.method import Method

METHODS: "Registry[type[Method]]" = Registry("method", __name__, "METHOD")
