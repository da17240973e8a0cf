"""Training by a genetic algorithm (after Dastidar et al., 2012). A chromosome is a whole HMM."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.hmm.bank import Bank, normalised
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.table import Floats

POPULATION = 40
ELITE = 2
TOURNAMENT = 3
CROSSOVER = 0.8
MUTATION = 0.1  # for each row
MUTATION_SPREAD = 0.3


def evolve(
    population: Bank, sequences: Sequences, random: np.random.Generator
) -> Iterator[tuple[Bank, Floats]]:
    """Generation after generation, without end, each with its members' log-likelihoods."""
    while True:
        population = _states_in_order(population)
        fitness = population.log_likelihoods(sequences).sum(axis=0)
        yield population, fitness
        contenders = random.integers(len(fitness), size=(2, len(fitness), TOURNAMENT))
        winners = fitness[contenders].argmax(2, keepdims=True)
        mothers, fathers = np.take_along_axis(contenders, winners, 2)[..., 0]
        fathers = np.where(random.random(len(fitness)) < CROSSOVER, fathers, mothers)
        mothers[:ELITE] = fathers[:ELITE] = np.argsort(-fitness)[:ELITE]
        start, transitions, emissions = (
            _offspring(rows, mothers, fathers, random)
            for rows in (population.start[:, None], population.transitions, population.emissions)
        )
        population = Bank(start[:, 0], transitions, emissions)


def _offspring(
    rows: Floats, mothers: NDArray[np.int64], fathers: NDArray[np.int64], random: np.random.Generator
) -> Floats:
    """Each whole row comes from either parent, and a few are shaken."""
    shape = rows.shape[:2]
    parents = np.where(random.random(shape) < 0.5, mothers[:, None], fathers[:, None])
    children = rows[parents, np.arange(shape[1])]
    mutants = random.random(shape) < MUTATION
    mutants[:ELITE] = False
    shaken = children[mutants]
    children[mutants] = normalised(shaken * random.lognormal(0, MUTATION_SPREAD, shaken.shape))
    return children


def _states_in_order(bank: Bank) -> Bank:
    """By the entropy of their emissions: a state's number is arbitrary, and crossing needs like with like."""
    entropies = -np.einsum("knm,knm->kn", bank.emissions, np.log(np.maximum(bank.emissions, 1e-300)))
    models, order = np.arange(len(bank))[:, None], entropies.argsort(axis=1)
    transitions = bank.transitions[models[..., None], order[:, :, None], order[:, None, :]]
    return Bank(bank.start[models, order], transitions, bank.emissions[models, order])
