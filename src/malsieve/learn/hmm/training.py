"""From the rows of several sources to an HMM for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.alphabet import LONGEST_GRAM, Alphabet
from malsieve.learn.hmm.bank import Bank, across_cores, normalised
from malsieve.learn.hmm.baum_welch import baum_welch, likeliest
from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.genetic import POPULATION, evolve
from malsieve.learn.hmm.rows import FEWEST_WORDS, as_rows, as_sequences, excerpt, long_enough, tidy_rows
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.kmeans import kmeans
from malsieve.learn.method import Lesson
from malsieve.learn.splits import folds, units_of
from malsieve.learn.table import Indices, Ragged, Table

OPTIONS = {
    "states": "hidden states of each HMM (8; in hmm-ngram 4)",
    "n": "the longest n-gram that is one symbol; 1 for single opcodes (4)",
    "symbols": "the most n-grams to keep (12000)",
    "restarts": "starting points, of which the likeliest result is kept (8)",
    "rounds": "of Baum-Welch (10)",
    "words": "the most that one HMM trains on, taken evenly from its files (50000 to 150000, by method)",
    "optimizer": "baum-welch, or genetic, which evolves the starting points first (baum-welch)",
    "generations": "of the genetic optimizer (100)",
}
_DEFAULTS_AND_LIMITS = {
    "states": (8, 1, 64),
    "n": (4, 1, LONGEST_GRAM),
    "symbols": (12_000, 0, 100_000),
    "restarts": (8, 1, 256),
    "rounds": (10, 0, 10_000),
    "words": (100_000, 1000, 100_000_000),
    "generations": (100, 1, 10_000),
}
OPTIMIZERS = ("baum-welch", "genetic")
INNER_FOLDS = 3
ROWS_PER_KIND = 8
COMMON_WORDS = 200
STAYING = 0.98  # a state starts out as a kind of code that lasts some dozens of opcodes

Sources = Mapping[str, Indices]
"""The rows of each model that is to be trained, by its name."""


@dataclass(frozen=True)
class Trainer:
    rows: Ragged
    units: Indices  # near-duplicates share one
    lesson: Lesson
    settings: Mapping[str, int]
    genetic: bool

    @classmethod
    def of(cls, table: Table, lesson: Lesson, **defaults: int) -> Self:
        settings = {}
        for name, (default, least, most) in _DEFAULTS_AND_LIMITS.items():
            settings[name] = lesson.number(name, defaults.get(name, default))
            if not least <= settings[name] <= most:
                raise MalsieveError(f"The option {name} must be from {least} to {most}.")
        optimizer = lesson.choice("optimizer", OPTIMIZERS)
        units = units_of(lesson.groups, table.size)
        return cls(tidy_rows(table), units, lesson, settings, optimizer == "genetic")

    def members(self, of_class: int) -> Indices:
        return np.flatnonzero((self.lesson.classes == of_class) & long_enough(self.rows))

    def malware(self) -> Indices:
        if not len(members := self.members(1)):
            raise MalsieveError(f"There is no malicious row of {FEWEST_WORDS} tokens or more to learn from.")
        return members

    def malware_families(self) -> Sources:
        """One source for each named family of three rows or more, and one for the rest."""
        members = self.malware()
        named = np.array(self.lesson.families if self.lesson.families is not None else [""] * len(self.units))
        names, owners, sizes = np.unique(named[members], return_inverse=True, return_counts=True)
        names = np.where((sizes < 3) | (names == ""), "malware", names)[owners]
        return {str(name): members[names == name] for name in np.unique(names)}

    def kinds(self, members: Indices, most: int) -> list[Indices]:
        """These rows, grouped by their mix of opcodes: they seldom say which compiler or packer made them."""
        rows = as_sequences(self.rows).take(members)
        counts = np.array(
            [np.bincount(row, minlength=len(self.rows.vocabulary))[self._common] for row in rows]
        )
        count = min(most, 1 + len(members) // ROWS_PER_KIND)
        mixes = np.sqrt(counts / rows.lengths[:, None])
        kinds = kmeans(mixes, count, np.random.default_rng(self.lesson.seed)).clusters
        return [members[kinds == kind] for kind in range(kinds.max() + 1)]

    @cached_property
    def _common(self) -> Indices:
        return np.argsort(-np.bincount(self.rows.ids), kind="stable")[:COMMON_WORDS]

    def fit(self, sources: Sources, sharing: Alphabet | None = None) -> Ensemble:
        """Unsmoothed: see `Ensemble.blended`. The alphabet takes in the one that it is `sharing`."""
        randoms = np.random.default_rng(self.lesson.seed).spawn(len(sources))
        excerpts = [
            excerpt(self.rows, members, self.units, self.settings["words"], random)
            for members, random in zip(sources.values(), randoms, strict=True)
        ]
        alphabet = Alphabet.fit(as_rows(self.rows, excerpts), self.settings["n"], self.settings["symbols"])
        if sharing:
            alphabet = alphabet.extended(sharing)

        def train(number: int) -> Bank:
            self.lesson.progress("Training HMMs", number, len(sources))
            sequences = alphabet.encode(as_rows(self.rows, [excerpts[number]]))
            return self._train(sequences, len(alphabet), randoms[number])

        return Ensemble.of(list(sources), alphabet, Bank.joined(across_cores(train, range(len(sources)))))

    def inner_folds(self, sources: Sources) -> Iterator[tuple[Sources, Sources]]:
        """Rows to train on and rows held out. A source that is all one group is never held out."""
        owners = np.full(len(self.units), len(sources))
        for number, members in enumerate(sources.values()):
            owners[members] = number
        fold_of = folds(owners, self.units, None, INNER_FOLDS, self.lesson.seed)
        for fold in range(INNER_FOLDS):
            out = {
                name: (fold_of[rows] == fold) & (fold_of[rows] != fold).any()
                for name, rows in sources.items()
            }
            if any(mask.any() for mask in out.values()):
                yield (
                    {name: rows[~out[name]] for name, rows in sources.items()},
                    {name: rows[out[name]] for name, rows in sources.items()},
                )

    def _train(self, sequences: Sequences, symbols: int, random: np.random.Generator) -> Bank:
        """Over just the symbols that occur, which is much of the speed."""
        present, renumbered = np.unique(np.concatenate(list(sequences)), return_inverse=True)
        sequences = Sequences.of(np.split(renumbered, np.cumsum(sequences.lengths)[:-1]))
        restarts = self.settings["restarts"]
        starts = self._starts(sequences, POPULATION if self.genetic else restarts, random)
        if self.genetic:
            starts, fitness = next(
                islice(evolve(starts, sequences, random), self.settings["generations"], None)
            )
            starts = starts.take(np.argsort(-fitness)[:restarts])
        best = likeliest(baum_welch(starts, sequences, self.settings["rounds"]), sequences).smoothed()
        emissions = np.zeros((*best.start.shape, symbols))
        emissions[..., present] = best.emissions
        # Windows begin anywhere and files at their start, so what was learned of the first state is void.
        return Bank(normalised(np.ones_like(best.start)), best.transitions, emissions)

    def _starts(self, sequences: Sequences, count: int, random: np.random.Generator) -> Bank:
        """Each state leans to one random window. That takes far fewer rounds than near-uniform."""
        states = self.settings["states"]
        overall = normalised(np.bincount(sequences.symbols).astype(np.float64))
        chosen = random.integers(len(sequences), size=count * states)
        windows = np.array([np.bincount(sequences[i], minlength=len(overall)) for i in chosen], np.float64)
        emissions = 0.7 * overall + 0.3 * normalised(windows).reshape(count, states, -1)
        transitions = STAYING * np.eye(states) + (1 - STAYING) / states
        return Bank(np.full((count, states), 1 / states), np.tile(transitions, (count, 1, 1)), emissions)
