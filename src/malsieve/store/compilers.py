"""The shipped HMMs of ordinary compilers' code. They flag nothing: others are held against them."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from malsieve.learn.hmm.ensemble import Ensemble

FOLDER = Path(__file__).parent / "shipped" / "compilers"


@cache
def load() -> "Ensemble":
    """Smoothed for scoring. The stored models are not, since a duel blends them with its own."""
    from malsieve.learn.hmm.ensemble import Ensemble

    return Ensemble.load(FOLDER).blended(0.1)
