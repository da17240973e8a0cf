"""One file's features: what `features` makes and `learn` reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Features:
    """A feature set fills the same fields for every file, and leaves the others None.

    A single feature is named by its column, its token, or `vector[INDEX]`.
    """

    vector: "NDArray[np.float32] | None" = None
    numbers: Mapping[str, float] | None = None
    tokens: Sequence[str] | None = None  # a set of `kind:value`
    sequence: Sequence[str] | None = None  # ordered
    text: str | None = None


def vector_name(place: int) -> str:
    return f"vector[{place}]"


def vector_place(name: str) -> int:
    return int(name.removeprefix("vector[").removesuffix("]"))
