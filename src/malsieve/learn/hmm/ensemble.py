"""Named HMMs over one alphabet, so that their scores compare: one for each family or compiler."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.core.errors import unknown_format
from malsieve.learn.hmm.alphabet import Alphabet, Gram
from malsieve.learn.hmm.bank import Bank, normalised
from malsieve.learn.hmm.kernels import Symbols
from malsieve.learn.method import Contribution
from malsieve.learn.table import Floats, Ragged
from malsieve.learn.tensors import pack

FORMAT = 1
READINGS = 2
_DESCRIPTION, _WEIGHTS = "hmms.json", "hmms.safetensors"
_MOST_REASONS = 50


class _Description(msgspec.Struct):
    format: int
    names: Sequence[str]
    order: int
    grams: Sequence[Gram]


@dataclass(frozen=True)
class Ensemble:
    names: Sequence[str]
    alphabet: Alphabet
    start: Floats
    transitions: Floats
    log_emissions: NDArray[np.float16]  # nearly all of the size, and known to far fewer digits than this

    @classmethod
    def of(cls, names: Sequence[str], alphabet: Alphabet, bank: Bank) -> Self:
        logs = np.log(np.maximum(bank.emissions, 1e-12)).astype(np.float16, order="C")
        return cls(names, alphabet, bank.start.copy(), bank.transitions.copy(), logs)

    @cached_property
    def bank(self) -> Bank:
        return Bank(self.start, self.transitions, normalised(np.exp(self.log_emissions, dtype=np.float64)))

    def llpo(self, rows: Ragged) -> Floats:
        return self.bank.llpo(self.alphabet.encode(rows))

    def readings(self, rows: Ragged) -> Floats:
        """(rows, READINGS, models): each row's LLPO in full, and with each symbol only where it first occurs.

        In the second, one rare n-gram counts as much as a common one, such as a compiler's idiom.
        """
        full = self.alphabet.encode(rows)
        return np.stack([self.bank.llpo(full), self.bank.llpo(full.without_repeats())], axis=1)

    def first(self, count: int) -> "Ensemble":
        parts = self.start[:count], self.transitions[:count], self.log_emissions[:count]
        return Ensemble(self.names[:count], self.alphabet, *parts)

    def blended(self, share: float) -> "Ensemble":
        """With `share` of each state's emissions taken from the average of all models.

        An n-gram that one model happened to miss then counts against it by a bounded amount.
        """
        emissions = self.bank.emissions
        average = 0.9 * emissions.mean(axis=(0, 1)) + 0.1 / len(self.alphabet)
        bank = Bank(self.start, self.transitions, (1 - share) * emissions + share * average)
        return Ensemble.of(self.names, self.alphabet, bank)

    def joined(self, other: "Ensemble") -> "Ensemble":
        """The other's models after these. This alphabet must have been `extended` by the other's."""
        theirs = other.bank
        emissions = np.zeros((*theirs.start.shape, len(self.alphabet)))
        numbers = [self.alphabet.numbers[gram[: self.alphabet.order]] for gram in other.alphabet.grams]
        np.add.at(emissions.T, numbers, theirs.emissions.T)
        banks = self.bank, Bank(theirs.start, theirs.transitions, emissions)
        states = max(bank.start.shape[1] for bank in banks)
        joined = Bank.joined(bank.widened(states) for bank in banks)
        return Ensemble.of([*self.names, *other.names], self.alphabet, joined)

    def reasons(self, row: Ragged, model: int, rival: int | None = None) -> list[Contribution]:
        """The n-grams of the first row that suit `model` better than `rival`, or than blind chance."""
        symbols = self.alphabet.encode(row)[0]
        if not len(symbols):
            return []
        gains = self._fit(symbols, model)
        gains -= -np.log(len(self.alphabet)) if rival is None else self._fit(symbols, rival)
        weights = np.bincount(symbols, gains) / len(symbols)
        strongest = np.argsort(-np.abs(weights), kind="stable")[:_MOST_REASONS].tolist()
        grams = self.alphabet.grams
        return [
            Contribution(" ".join(grams[i]), float(weights[i])) for i in strongest if weights[i] and grams[i]
        ]

    def _fit(self, symbols: Symbols, model: int) -> Floats:
        """The log-probability of each symbol, in the states that the model is likely to be in."""
        single = self.bank.take([model])
        return np.asarray(
            np.log(np.einsum("tn,nt->t", single.posteriors(symbols), single.emissions[0][:, symbols]))
        )

    def save(self, folder: Path) -> None:
        description = _Description(FORMAT, self.names, self.alphabet.order, self.alphabet.grams)
        (folder / _DESCRIPTION).write_bytes(msgspec.json.encode(description))
        (folder / _WEIGHTS).write_bytes(
            pack({"start": self.start, "transitions": self.transitions, "log_emissions": self.log_emissions})
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        found = msgspec.json.decode((folder / _DESCRIPTION).read_bytes(), type=_Description)
        if found.format != FORMAT:
            raise unknown_format(folder, found.format)
        ensemble = cls(found.names, Alphabet(found.order, found.grams), **load_file(folder / _WEIGHTS))
        if ensemble.bank.emissions.shape[::2] != (len(found.names), len(found.grams)):
            raise ValueError("the HMMs do not fit their names and alphabet")
        if not all(((part >= 0) & (part <= 1)).all() for part in ensemble.bank.parts):
            raise ValueError("the HMMs hold numbers that are no probabilities")
        return ensemble
