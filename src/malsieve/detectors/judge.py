"""What a model makes of one file's features."""

import math
from typing import TYPE_CHECKING

import msgspec

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import NOTHING, Finding
from malsieve.learn.manifest import Manifest, Threshold

if TYPE_CHECKING:
    from malsieve.learn.model import Model
    from malsieve.learn.table import Floats, Table


def judge(name: str, model: "Model", table: "Table") -> Finding:
    """The finding on a table of one row. Its evidence is the score, in words, whether or not that flags."""
    scores = model.score(table)
    best = float(scores.max())
    if math.isnan(best):  # the method abstained
        return NOTHING
    if model.manifest.target == "family":
        from malsieve.learn.conformal.carried import named_families

        (family,) = named_families(model, table, scores)
        closest = model.manifest.families[scores.argmax()]
        detail = (
            f"resembles {family}" if family == closest else f"of no known family; the closest is {closest}"
        )
        evidence = Evidence(name, f"family:{family}", f"{detail} (score {best:.3f})", best)
        return Finding(_with_credibility(evidence, model, table, scores).evidence)
    evidence = _weigh(name, model.manifest, best)
    if evidence.level is not Level.NOTE:
        for companion in model.companions.values():
            if companion.flags(companion.score(table))[0]:
                evidence = _as_lesser(evidence, companion.manifest.finds)
    return _with_credibility(evidence, model, table, scores)


def _with_credibility(evidence: Evidence, model: "Model", table: "Table", scores: "Floats") -> Finding:
    from malsieve.learn.conformal.carried import assess

    if (found := assess(model, table, scores)) is None:
        return Finding([evidence], evidence.score)
    if found.unsure[0]:
        why = "the file is unlike those" if found.strange[0] else "the score is unusual for the files"
        evidence = msgspec.structs.replace(
            evidence, detail=f"{evidence.detail}; unsure, as {why} it learned from"
        )
    return Finding([evidence], evidence.score, float(found.credibility[0]), bool(found.unsure[0]))


def _as_lesser(evidence: Evidence, kind: str) -> Evidence:
    """What is not malware is at most `suspicious`, whatever confirms it."""
    level = Level.ALERT if evidence.level is Level.STRICT else evidence.level
    return msgspec.structs.replace(evidence, name=kind, level=level)


def _weigh(name: str, manifest: Manifest, score: float) -> Evidence:
    strict, loose, alarm = manifest.strict, manifest.loose, manifest.alarm
    if strict and score > strict.score:
        detail = _compared(score, "strict", strict)
    elif loose and score > loose.score:
        detail = _compared(score, "loose", loose)
    else:
        lowest = loose or strict
        detail = _compared(score, "loose" if loose else "strict", lowest) if lowest else f"score {score:.3f}"
        return Evidence(name, "score", detail, score)
    if alarm is None or score <= alarm.score:
        level = Level.LOOSE
        detail += ", which does not flag by itself"
    elif strict and score > strict.score:
        level = Level.STRICT
    else:
        level = Level.ALERT
    return Evidence(name, manifest.finds, detail, score, level)


def _compared(score: float, which: str, threshold: Threshold) -> str:
    """With the digits that it takes to tell the two apart: thresholds often lie very near 1."""
    digits = next((n for n in range(3, 16) if round(score, n) != round(threshold.score, n)), 3)
    return (
        f"score {score:.{digits}f}, {'above' if score > threshold.score else 'not above'} its {which} "
        f"threshold of {threshold.score:.{digits}f} (set for {threshold.rate * 100:.2g}% false alarms)"
    )
