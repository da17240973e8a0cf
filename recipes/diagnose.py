"""Train the shipped model `diagnose` on made-up answers drawn from its model-labelled table.

    python recipes/diagnose.py

It prints how the network does on fresh answers of the same kind. That shows how it copes with gaps and
mistakes, and says nothing about real cases.
"""

import numpy as np

from malsieve.detectors.diagnosis.diagnose import FEWEST_ANSWERS, LEAST_PROBABILITY, NO, UNKNOWN, YES
from malsieve.detectors.diagnosis.table import symptom_table
from malsieve.learn.manifest import Manifest, Provenance
from malsieve.learn.method import Lesson
from malsieve.learn.methods.flagnet import FlagNet
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.models import SHIPPED

ROWS = 200_000
WRONG = 0.05
USUALLY, SOMETIMES = 0.9, 0.45


def made_up_answers(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cause, and an answer for every symptom, a few of them wrong."""
    table = symptom_table()
    chances = np.array(
        [
            [USUALLY * (s in cause.usually) + SOMETIMES * (s in cause.sometimes) for s in table.symptoms]
            for cause in table.causes.values()
        ]
    )
    causes = rng.integers(len(chances), size=rows)
    present = rng.random((rows, len(table.symptoms))) < chances[causes]
    return causes, np.where(present ^ (rng.random(present.shape) < WRONG), YES, NO)


def as_table(answers: np.ndarray) -> Table:
    return Table(len(answers), numbers=dict(zip(symptom_table().symptoms, answers.T, strict=True)))


def train() -> Model:
    rng = np.random.default_rng(0)
    causes, answers = made_up_answers(ROWS, rng)
    # Rows range from full to nearly empty, so that a few answers earn no more confidence than they deserve.
    answers[rng.random(answers.shape) < rng.uniform(0, 0.95, (ROWS, 1))] = UNKNOWN
    table, options = as_table(answers), {"steps": "20000", "decay": "0.00001"}
    manifest = Manifest(
        method="flagnet",
        target="family",
        columns=table.columns,
        families=tuple(symptom_table().causes),
        data=Provenance(rows=ROWS, seed=0, options=options, credit="Synthetic, from a model-labelled table."),
    )
    return Model(manifest, FlagNet.fit(table, Lesson(causes, "family", options=options)))


def report(model: Model) -> None:
    print(
        "| Unanswered | Names the cause | Names another | Not enough information | Cause in the top three |"
    )
    print("| --- | --- | --- | --- | --- |")
    rng = np.random.default_rng(1)
    for unanswered in (0, 0.3, 0.6, 0.9):
        causes, answers = made_up_answers(10_000, rng)
        answers[rng.random(answers.shape) < unanswered] = UNKNOWN
        scores = model.score(as_table(answers))
        named = (scores.max(axis=1) >= LEAST_PROBABILITY) & (
            (answers != UNKNOWN).sum(axis=1) >= FEWEST_ANSWERS
        )
        is_cause = np.argsort(-scores)[:, :3] == causes[:, None]
        shares = (named & is_cause[:, 0], named & ~is_cause[:, 0], ~named, is_cause.any(axis=1))
        print(f"| {unanswered:.0%} |", " | ".join(f"{share.mean():.1%}" for share in shares), "|")


if __name__ == "__main__":
    network = train()
    network.save(SHIPPED / "diagnose")
    report(network)
