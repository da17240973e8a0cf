"""An evaluation as one self-contained page."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from malsieve.lab import wording
from malsieve.lab.data.dataset import CLEAN, MALICIOUS, Mask
from malsieve.lab.evaluation.evaluate import Evaluation
from malsieve.lab.evaluation.figures import Detection, Naming
from malsieve.learn.metrics import roc_curve
from malsieve.pages.page import paragraph, section, side_by_side, table, write_page
from malsieve.pages.plots import Axis, histogram, line_chart

_EDGES = np.linspace(0, 1, 41)
_ROC_POINTS = 400


def write_evaluation_page(path: Path, title: str, evaluation: Evaluation) -> None:
    figures = evaluation.figures
    summary = wording.summary(figures)
    parts = [section("Warnings", *map(paragraph, figures.warnings))] if figures.warnings else []
    parts.append(section(summary.title, table(summary.header, summary.rows)))
    parts.append(section("Plots", side_by_side(*_plots(evaluation))))
    details = (
        wording.by_perturbation(figures),
        wording.by_rejection(figures),
        wording.by_period(figures),
        wording.by_family(figures),
    )
    parts += [section(sheet.title, table(sheet.header, sheet.rows)) for sheet in details if sheet.rows]
    write_page(path, title, *parts)


def _plots(evaluation: Evaluation) -> Iterator[Markup]:
    figures, labels = evaluation.figures, evaluation.data.labels
    scores = np.nan_to_num(evaluation.scores).max(axis=1)
    if isinstance(figures, Detection):
        if 0 < figures.malicious < figures.n:
            yield _roc(labels, scores, figures)
        sides = {"clean": labels == CLEAN, "malicious": labels == MALICIOUS}
        yield _scores("Scores", scores, sides, [(figures.threshold, "threshold")])
    else:
        yield _scores("The winning family's score", scores, {"all rows": np.ones(figures.n, bool)}, [])
    if len(figures.periods) > 1:
        yield from _decay(figures)


def _roc(labels: NDArray[np.int8], scores: NDArray[np.float64], figures: Detection) -> Markup:
    fpr, recall = roc_curve(labels, scores)
    least = min(1e-2, 1 / (figures.n - figures.malicious))
    rates = np.geomspace(least, 1, _ROC_POINTS)
    points = zip(rates.tolist(), recall[np.searchsorted(fpr, rates, "right") - 1].tolist(), strict=True)
    rate_axis = Axis("false-positive rate", (least, 1), log=True)
    return line_chart(
        "ROC", {"recall": points}, rate_axis, Axis("recall", (0, 1)), [(figures.fpr, "threshold")]
    )


def _scores(
    title: str, scores: NDArray[np.float64], sides: dict[str, Mask], marks: list[tuple[float, str]]
) -> Markup:
    shares = {
        name: (np.histogram(scores[rows], _EDGES)[0] / rows.sum()).tolist()
        for name, rows in sides.items()
        if rows.any()
    }
    share_axis = Axis("share of the class", (min(1e-2, 0.5 / max(len(scores), 1)), 1), log=True)
    return histogram(title, _EDGES.tolist(), shares, Axis("score", (0, 1)), share_axis, marks)


def _decay(figures: Detection | Naming) -> Iterator[Markup]:
    time = Axis(names=[each.period for each in figures.periods])
    trained = sum(not each.after_training for each in figures.periods)
    marks = [(trained - 0.5, "training ends")] if 0 < trained < len(figures.periods) else []

    def chart(title: str, axis: Axis, **names: str) -> Markup:
        series = {
            shown: enumerate([getattr(each, name) for each in figures.periods])
            for name, shown in names.items()
        }
        return line_chart(title, series, time, axis, marks)

    if isinstance(figures, Naming):
        yield chart("Decay over time", Axis(span=(0, 1)), accuracy="accuracy", macro_f1="macro F1")
    else:
        highest = np.nan_to_num([each.fpr for each in figures.periods]).max()
        yield chart("Decay over time", Axis(span=(0, 1)), f1="F1", recall="recall")
        yield chart("False positives over time", Axis("rate", (0, max(1.1 * highest, 0.001))), fpr="rate")
