"""river's drift detectors, as the three levels of Fast & Furious (Ceschin et al. 2023)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from typing import Any

from malsieve.core.extras import needs_extra

with needs_extra("train"):
    from river import drift


class Level(Enum):
    NORMAL = "normal"
    WARNING = "warning"
    DRIFT = "drift"


class Detector(ABC):
    """Watches a model's errors. At a drift, `span` is how many of the latest rows show the new concept."""

    span = 0

    @abstractmethod
    def update(self, loss: float) -> Level:
        """`loss` is the score's distance from the label: over 0.5 is an error."""


class _Warning(Detector):
    """A detector that warns before it reports a drift. The span is that of the warning."""

    _detector: Any

    def update(self, loss: float) -> Level:
        self._detector.update(loss > 0.5)
        if self._detector.drift_detected:
            self.span += 1
            return Level.DRIFT
        self.span = self.span + 1 if self._detector.warning_detected else 0
        return Level.WARNING if self.span else Level.NORMAL


class Ddm(_Warning):
    """The error rate rises over its lowest (Gama et al. 2004)."""

    def __init__(self) -> None:
        self._detector = drift.binary.DDM()
        self._warm_start, self._errors = self._detector.warm_start, 0

    def update(self, loss: float) -> Level:
        self._errors += loss > 0.5
        # A flawless start would set the lowest rate to 0, and make the first error a drift.
        self._detector.warm_start = self._warm_start if self._errors >= 3 else float("inf")
        return super().update(loss)


class Eddm(_Warning):
    """The gaps between errors shrink (Baena-García et al. 2006)."""

    def __init__(self) -> None:
        self._detector = drift.binary.EDDM()


class Adwin(Detector):
    """The two ends of an adaptive window differ (Bifet and Gavaldà 2007). Getting better is no drift."""

    def __init__(self) -> None:
        self._detector: Any = drift.ADWIN()

    def update(self, loss: float) -> Level:
        before = self._detector.estimation
        self._detector.update(float(loss > 0.5))
        self.span = int(self._detector.width)
        got_worse = self._detector.drift_detected and self._detector.estimation > before
        return Level.DRIFT if got_worse else Level.NORMAL


class Kswin(Detector):
    """The newest losses are distributed unlike those before (Raab et al. 2020)."""

    def __init__(self, seed: int = 0) -> None:
        self._detector: Any = drift.KSWIN(seed=seed)

    def update(self, loss: float) -> Level:
        self._detector.update(loss)
        self.span = len(self._detector.window)
        return Level.DRIFT if self._detector.drift_detected else Level.NORMAL


DETECTORS: dict[str, Callable[[int], Detector]] = {
    "ddm": lambda seed: Ddm(),
    "eddm": lambda seed: Eddm(),
    "adwin": lambda seed: Adwin(),
    "kswin": Kswin,
}
"""Each makes a detector from a seed. A detector serves until its first drift."""
