"""What is to be trained, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from malsieve.core.errors import MalsieveError
from malsieve.learn.conformal.calibration import REJECTION_BUDGET
from malsieve.learn.manifest import Target
from malsieve.learn.method import Method, described_options
from malsieve.learn.methods import METHODS
from malsieve.learn.thresholds import STRICT_RATE


@dataclass(frozen=True)
class Plan:
    method: str = "trees"
    target: Target = "label"
    options: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    select: int | None = None
    fpr: float | None = None  # for the threshold at which a scan flags
    rejection_budget: float = REJECTION_BUDGET

    @property
    def rate(self) -> float:
        return STRICT_RATE if self.fpr is None else self.fpr

    def checked_method(self) -> type[Method]:
        """Refuses a plan that cannot work, before any long work is spent on it."""
        method = METHODS.require(self.method)
        if self.target not in method.targets:
            raise MalsieveError(f"The method {self.method} needs --target {' or '.join(method.targets)}.")
        if unknown := sorted(set(self.options) - set(method.options)):
            known = described_options(method.options)
            raise MalsieveError(f"The method {self.method} has no option '{unknown[0]}'. It has {known}.")
        if not 0 < self.rate < 1:
            raise MalsieveError("A false-positive rate lies between 0 and 1: 0.001 is 0.1%.")
        if self.target == "family" and self.fpr is not None:
            raise MalsieveError("A model of families flags nothing, so it takes no false-positive rate.")
        return method
