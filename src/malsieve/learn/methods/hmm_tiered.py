"""The duel in two tiers (after Kalbhor, 2014): a glance clears most files, and only the rest get the duel.

The glance scores a few windows, spread over the file, under the families and the first clean models. It
never flags: its margins run higher than the duel's, so one threshold would not suit both.
"""

from functools import cached_property

import numpy as np

from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.lanes import LANES
from malsieve.learn.methods.hmm_duel import Duel, margins
from malsieve.learn.table import Floats, Ragged

GLANCE_WINDOW, GLANCE_WINDOWS = 250, 12
CLEARS_BELOW = -0.1  # nats of LLPO by which the families must lose the glance


class Tiered(Duel):
    def margins(self, rows: Ragged) -> Floats:
        result = self.glance(rows)
        undecided = np.flatnonzero(result >= CLEARS_BELOW)
        result[undecided] = super().margins(rows.take(undecided))
        return result

    def glance(self, rows: Ragged) -> Floats:
        readings = self._first_tier.readings(_spread_windows(rows))
        return margins(readings, self.is_malware[: len(self._first_tier.names)]) - self.lead

    @cached_property
    def _first_tier(self) -> Ensemble:
        """The families, and as many clean models as ride along in the same vectors for free."""
        return self.ensemble.first(LANES * (int(self.is_malware.sum()) // LANES + 1))


def _spread_windows(rows: Ragged) -> Ragged:
    lengths = np.diff(rows.offsets)
    kept = np.minimum(lengths, GLANCE_WINDOW * GLANCE_WINDOWS)
    gaps = (lengths - kept) // (GLANCE_WINDOWS - 1)
    places = [
        first + np.arange(count) + np.arange(count) // GLANCE_WINDOW * gap
        for first, count, gap in zip(rows.offsets[:-1], kept, gaps, strict=True)
    ]
    return Ragged(rows.vocabulary, rows.ids[np.hstack([kept[:0], *places])], np.append(0, np.cumsum(kept)))


METHOD = Tiered
