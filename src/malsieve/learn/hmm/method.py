"""What the HMM methods share: an ensemble, a few fitted numbers beside it, and abstaining on short rows."""

from abc import abstractmethod
from dataclasses import dataclass, fields
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import load_file

from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.rows import long_enough, tidy_rows
from malsieve.learn.hmm.training import OPTIONS
from malsieve.learn.manifest import Target
from malsieve.learn.method import Contribution, Method
from malsieve.learn.table import Floats, Ragged, Table
from malsieve.learn.tensors import pack

LOG_ODDS_PER_NAT = 4  # of LLPO; it only spreads the scores over 0 to 1
_FILE = "decision.safetensors"


@dataclass(frozen=True)
class HmmMethod(Method):
    """Each further field of a subclass is an array."""

    ensemble: Ensemble

    targets: ClassVar[frozenset[Target]] = frozenset({"label"})
    feature_set: ClassVar = "opcodes"
    options: ClassVar = OPTIONS

    @abstractmethod
    def score_rows(self, rows: Ragged) -> Floats:
        """As `score`, for tidied rows."""

    @abstractmethod
    def contenders(self, row: Ragged) -> tuple[int, int | None]:
        """The model that speaks for the row's score, and the one that speaks against it."""

    def score(self, table: Table) -> Floats:
        rows = tidy_rows(table)
        return np.where(long_enough(rows)[:, None], self.score_rows(rows), np.nan)

    def explain(self, table: Table) -> list[Contribution]:
        row = tidy_rows(table.take(np.array([0])))
        return self.ensemble.reasons(row, *self.contenders(row))

    def save(self, folder: Path) -> None:
        self.ensemble.save(folder)
        arrays = {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)[1:]}
        (folder / _FILE).write_bytes(pack(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        method = cls(Ensemble.load(folder), **load_file(folder / _FILE))
        method.score(Table(1, sequence=Ragged.of([[]])))  # parts that do not fit fail here, and not in a scan
        return method
