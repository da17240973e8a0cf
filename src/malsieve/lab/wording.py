"""Figures as people read them: the tables that the terminal and the page both show."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from malsieve.lab.evaluation.figures import Detection, Naming
from malsieve.learn.manifest import Threshold


class Sheet(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def percent(share: float | None) -> str:
    return "-" if share is None or math.isnan(share) else f"{100 * share:.3g}%"


def decimal(figure: float) -> str:
    return "-" if math.isnan(figure) else f"{figure:.4f}"


def thresholds(**named: Threshold) -> Sheet:
    header = ("Threshold", "Score", "Set for", "Held-out false positives", "95% interval", "Held-out recall")
    rows = [
        (
            name,
            decimal(threshold.score),
            percent(threshold.rate if threshold.clean else None),
            f"{percent(threshold.measured)} of {threshold.clean:,}" if threshold.clean else "not measured",
            _between(threshold.interval),
            percent(threshold.recall),
        )
        for name, threshold in named.items()
    ]
    return Sheet("Thresholds", header, rows)


def summary(figures: Detection | Naming) -> Sheet:
    intervals = figures.intervals
    if isinstance(figures, Naming):
        rows = [
            ("Rows", f"{figures.n:,}", ""),
            ("Accuracy", percent(figures.accuracy), _between(intervals["accuracy"])),
            ("Macro F1", decimal(figures.macro_f1), ""),
            ("Called unknown", f"{figures.unknown:,}", ""),
        ]
    else:
        rows = [
            ("Rows", f"{figures.n:,} ({figures.malicious:,} malicious)", ""),
            ("ROC AUC", decimal(figures.auc), " to ".join(map(decimal, intervals["auc"]))),
            ("PR AUC", decimal(figures.pr_auc), ""),
            ("Recall at 1% false positives", percent(figures.recall_at_1pct), ""),
            ("Recall at 0.1% false positives", percent(figures.recall_at_01pct), ""),
            ("Threshold at which a scan flags", decimal(figures.threshold), ""),
            ("Recall there", percent(figures.recall), _between(intervals["recall"])),
            ("False positives there", percent(figures.fpr), _between(intervals["fpr"])),
            ("F1 there", decimal(figures.f1), ""),
        ]
    if figures.periods:
        rows.append(("AUT of F1 after training", decimal(figures.aut), ""))
    return Sheet("Summary", ("Figure", "Value", "95% interval"), [row for row in rows if row[1] != "-"])


def by_rejection(figures: Detection | Naming) -> Sheet:
    header = ("Rejected by", "Rows", "F1 of kept rows", "F1 of rejected rows", "Errors rejected")
    rows = []
    if isinstance(figures, Detection) and (found := figures.rejection):
        rows = [
            (
                name,
                percent(found.rate),
                decimal(split.f1_kept),
                decimal(split.f1_rejected),
                percent(split.errors_rejected),
            )
            for name, split in (("credibility", found.conformal), ("probability", found.probability))
        ]
    return Sheet("Rejecting unsure predictions", header, rows)


def by_perturbation(figures: Detection | Naming) -> Sheet:
    measure = "Accuracy" if isinstance(figures, Naming) else "Recall"
    shares = [percent(share) for each in figures.robustness[:1] for share in each.shares]
    rows = [(each.kind, *map(percent, each.figures)) for each in figures.robustness]
    return Sheet("Robustness", (f"{measure} under", *shares), rows)


def by_period(figures: Detection | Naming) -> Sheet:
    cells: list[tuple[str, ...]]
    if isinstance(figures, Naming):
        header: tuple[str, ...] = ("Accuracy", "Macro F1")
        cells = [(percent(each.accuracy), decimal(each.macro_f1)) for each in figures.periods]
    else:
        header = ("Malicious", "F1", "Recall", "False positives", "ROC AUC")
        cells = [
            (
                f"{each.malicious:,}",
                decimal(each.f1),
                percent(each.recall),
                percent(each.fpr),
                decimal(each.auc),
            )
            for each in figures.periods
        ]
    rows = [
        (each.period + ("" if each.after_training else " (trained on)"), f"{each.n:,}", *rest)
        for each, rest in zip(figures.periods, cells, strict=True)
    ]
    return Sheet("By period", ("Period", "Rows", *header), rows)


def by_family(figures: Detection | Naming) -> Sheet:
    if isinstance(figures, Detection):
        caught = [(f.family, f"{f.n:,}", f"{f.n - f.flagged:,}", percent(f.recall)) for f in figures.families]
        return Sheet("By family", ("Family", "Rows", "Missed", "Recall"), caught)
    answered = [
        (
            each.family + ("" if each.known else " (not trained on)"),
            f"{each.n:,}",
            decimal(each.f1),
            ", ".join(f"{answer} {count:,}" for answer, count in list(each.answers.items())[:4]),
        )
        for each in figures.families
    ]
    return Sheet("By family", ("Family", "Rows", "F1", "Commonest answers"), answered)


def _between(interval: tuple[float, float] | None) -> str:
    return " to ".join(map(percent, interval)) if interval else "-"
