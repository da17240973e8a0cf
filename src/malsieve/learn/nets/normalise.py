"""Each numeric column to the range -1 to 1, by the technique that suits its shape (Wang, 2016).

Every technique is a rising line through a few knots that is flat beyond them, so one form stores them all.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.float64]

QUANTILE_KNOTS = 256
FITTING_ROWS = 100_000  # more would not move a knot by much


class Curve(NamedTuple):
    knots: Column
    levels: Column


def standard_score(values: Column) -> Curve:
    """For a bell: three standard deviations either side of the mean."""
    return _ramp(values.mean() - 3 * values.std(), values.mean() + 3 * values.std())


def cutting(values: Column) -> Curve:
    """For noise and several peaks: from the 1st to the 99th percentile."""
    return _ramp(*np.percentile(values, [1, 99]))


def quantile(values: Column) -> Curve:
    """For a long tail: the rank among the training values, with ties at their middle."""
    ranked = np.sort(values)
    knots = np.unique(ranked[np.linspace(0, len(ranked) - 1, QUANTILE_KNOTS).astype(np.intp)])
    twice_the_rank = np.searchsorted(ranked, knots) + np.searchsorted(ranked, knots, side="right")
    return Curve(knots, twice_the_rank / len(ranked) - 1)


def by_shape(values: Column) -> Curve:
    z = (values - values.mean()) / (values.std() or 1)
    skew, excess_kurtosis = abs(np.mean(z * z * z)), abs(np.mean((z * z) ** 2) - 3)
    if skew > 2:
        return quantile(values)
    return standard_score(values) if skew < 0.5 and excess_kurtosis < 1 else cutting(values)


def unchanged(values: Column) -> Curve:
    ends = np.unique([values.min(), values.max()])
    return Curve(ends, ends)


def _ramp(low: float, high: float) -> Curve:
    if low < high:
        return Curve(np.array([low, high]), np.array([-1.0, 1.0]))
    return Curve(np.array([low]), np.zeros(1))


TECHNIQUES: Mapping[str, Callable[[Column], Curve]] = {
    "auto": by_shape,
    "standard": standard_score,
    "cutting": cutting,
    "quantile": quantile,
    "none": unchanged,
}


@dataclass(frozen=True)
class Normaliser:
    """Columns of 0 and 1 stay as they are. A missing value becomes its column's median."""

    curves: Sequence[Curve]
    medians: Column
    binary: NDArray[np.bool_]

    @classmethod
    def fit(cls, columns: NDArray[np.float32], technique: str = "auto") -> Self:
        curves, medians, binary = [], [], []
        for column in columns.T:
            known = column[np.isfinite(column)].astype(np.float64)
            values = known[:: len(known) // FITTING_ROWS + 1] if len(known) else np.zeros(1)
            binary.append(bool(((known == 0) | (known == 1)).all()))
            curves.append(TECHNIQUES["none" if binary[-1] else technique](values))
            medians.append(np.quantile(values, 0.5, method="lower"))
        return cls(curves, np.array(medians, np.float64), np.array(binary, np.bool_))

    def __call__(self, columns: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        scaled = np.where(np.isnan(columns), self.medians.astype(np.float32), columns).astype(
            np.float32, copy=False
        )
        for index in np.flatnonzero(~self.binary).tolist():
            scaled[:, index] = np.interp(scaled[:, index], *self.curves[index])
        return scaled.clip(0, 1, out=scaled, where=self.binary)

    def to_tensors(self) -> dict[str, NDArray[Any]]:
        return {
            "knots": np.concatenate([[], *(curve.knots for curve in self.curves)]),
            "levels": np.concatenate([[], *(curve.levels for curve in self.curves)]),
            "ends": np.cumsum([len(curve.knots) for curve in self.curves], dtype=np.int64),
            "medians": self.medians,
            "binary": self.binary,
        }

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]]) -> Self:
        knots, levels = (np.split(tensors[name], tensors["ends"])[:-1] for name in ("knots", "levels"))
        return cls(list(map(Curve, knots, levels)), tensors["medians"], tensors["binary"])
