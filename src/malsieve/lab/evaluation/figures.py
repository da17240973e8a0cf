"""What `evaluate --json` prints. A figure that the data cannot give is NaN, which JSON shows as null."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.lab.data.dataset import MALICIOUS, Dataset, Period
from malsieve.lab.evaluation.rejection import Rejection, rejection
from malsieve.learn import metrics
from malsieve.learn.conformal.carried import named_families
from malsieve.learn.metrics import Confusion, Interval
from malsieve.learn.model import UNKNOWN, Model
from malsieve.learn.table import Indices


class Robustness(msgspec.Struct):
    """One kind of disturbance. At each share: the recall, or for families the accuracy."""

    kind: str
    shares: tuple[float, ...]
    figures: list[float]


class Figures(msgspec.Struct, kw_only=True):
    n: int
    unjudged: int  # rows on which the model abstained
    aut: float  # over the periods after training
    repeated: int = 0
    conflicting: tuple[str, ...] = ()
    warnings: list[str] = []
    robustness: list[Robustness] = []  # with --perturb


class PeriodFigures(msgspec.Struct):
    period: str
    after_training: bool
    n: int


class DetectionPeriod(PeriodFigures):
    malicious: int
    f1: float
    recall: float
    fpr: float
    auc: float


class FamilyRecall(msgspec.Struct):
    family: str
    n: int
    flagged: int
    recall: float


class Detection(Figures, kw_only=True):
    malicious: int
    threshold: float
    auc: float
    pr_auc: float
    recall_at_1pct: float
    recall_at_01pct: float
    f1: float  # this and the rest are at the threshold
    precision: float
    recall: float
    fpr: float
    intervals: dict[str, Interval]
    confusion: dict[str, int]
    rejection: Rejection | None
    families: list[FamilyRecall]
    periods: list[DetectionPeriod]


class NamingPeriod(PeriodFigures):
    accuracy: float
    macro_f1: float


class FamilyAnswers(msgspec.Struct):
    family: str
    known: bool  # whether the model was trained on it; if not, `unknown` is the best answer
    n: int
    f1: float
    answers: dict[str, int]


class Naming(Figures, kw_only=True):
    accuracy: float
    macro_f1: float
    unknown: int
    intervals: dict[str, Interval]
    families: list[FamilyAnswers]
    periods: list[NamingPeriod]


def detection(model: Model, data: Dataset, scores: NDArray[np.float64], length: Period) -> Detection:
    labels, flagged, ranks = data.labels, model.flags(scores), np.nan_to_num(scores[:, 0])
    periods = []
    for name, is_after, rows in _periods(model, data, length):
        part, auc = Confusion.of(labels[rows], flagged[rows]), metrics.roc_auc(labels[rows], ranks[rows])
        malicious = part.tp + part.fn
        f1 = part.f1 if malicious else math.nan
        periods.append(DetectionPeriod(name, is_after, len(rows), malicious, f1, part.recall, part.fpr, auc))
    whole = Confusion.of(labels, flagged)
    return Detection(
        n=data.size,
        unjudged=int(np.isnan(scores[:, 0]).sum()),
        aut=_aut(period.f1 for period in periods if period.after_training),
        malicious=whole.tp + whole.fn,
        threshold=model.threshold,
        auc=metrics.roc_auc(labels, ranks),
        pr_auc=metrics.pr_auc(labels, ranks),
        recall_at_1pct=metrics.recall_at(labels, ranks, 0.01),
        recall_at_01pct=metrics.recall_at(labels, ranks, 0.001),
        f1=whole.f1,
        precision=whole.precision,
        recall=whole.recall,
        fpr=whole.fpr,
        intervals={
            "auc": metrics.auc_interval(labels, ranks),
            "recall": metrics.rate_interval(whole.tp, whole.tp + whole.fn),
            "fpr": metrics.rate_interval(whole.fp, whole.fp + whole.tn),
        },
        confusion=whole._asdict(),
        rejection=rejection(model, data, scores),
        families=_recall_by_family(data, flagged),
        periods=periods,
    )


def naming(model: Model, data: Dataset, scores: NDArray[np.float64], length: Period) -> Naming:
    known = {name.casefold(): name for name in model.manifest.families}
    given = () if data.families is None else data.families
    truth = np.array([known.get(name.casefold(), name) for name in given], object)
    answers = np.array(named_families(model, data.table, scores), object)
    right = truth == answers
    periods = [
        NamingPeriod(
            name, is_after, len(rows), float(right[rows].mean()), metrics.macro_f1(truth[rows], answers[rows])
        )
        for name, is_after, rows in _periods(model, data, length)
    ]
    f1 = metrics.f1_by_class(truth, answers)
    return Naming(
        n=data.size,
        unjudged=int(np.isnan(scores[:, 0]).sum()),
        aut=_aut(period.macro_f1 for period in periods if period.after_training),
        accuracy=float(right.mean()) if data.size else math.nan,
        macro_f1=metrics.macro_f1(truth, answers),
        unknown=int(np.sum(answers == UNKNOWN)),
        intervals={"accuracy": metrics.rate_interval(int(right.sum()), data.size)},
        families=[
            FamilyAnswers(
                name,
                name.casefold() in known,
                count,
                f1[name],
                dict(Counter(answers[truth == name]).most_common()),
            )
            for name, count in Counter(truth).most_common()
        ],
        periods=periods,
    )


def _recall_by_family(data: Dataset, flagged: NDArray[np.bool_]) -> list[FamilyRecall]:
    if data.families is None:
        return []
    members = data.in_family() & (data.labels == MALICIOUS)
    caught = Counter(data.families[members & flagged])
    sizes = Counter(data.families[members]).most_common()
    return [FamilyRecall(name, count, caught[name], caught[name] / count) for name, count in sizes]


def _periods(model: Model, data: Dataset, length: Period) -> Iterator[tuple[str, bool, Indices]]:
    if data.dates is not None:
        last = model.manifest.data.last
        for name, rows in data.periods(length):
            yield name, last is None or bool(data.dates[rows].min() > np.datetime64(last)), rows


def _aut(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return metrics.aut(defined) if len(defined) > 1 else math.nan
