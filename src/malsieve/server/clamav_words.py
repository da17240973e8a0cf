"""A Report in ClamAV's words, which are OK, FOUND and ERROR. It has none for "uncertain"."""

import re
from collections.abc import Iterator
from importlib.metadata import version

from malsieve.core.report import Evidence, Gap, Level, Report, Verdict
from malsieve.engine import policy

_ENCRYPTED = {"7z": "7Zip", "rar": "RAR", "pdf": "PDF", "ole": "OLE2"}
_LIMITS = {
    "--max-file-size": "MaxFileSize",
    "--max-members": "MaxFiles",
    "--max-depth": "MaxRecursion",
    "contains itself": "MaxRecursion",
}


def engine_version() -> str:
    """Clients look for the word ClamAV and a number: that of the release whose protocol this is."""
    return f"ClamAV 1.4.0-malsieve-{version('malsieve')}"


def failure(report: Report) -> str | None:
    """Why the file itself could not be opened, if it could not."""
    if report.sha256 is None and report.gaps and report.gaps[0].reason == "unreadable":
        return report.gaps[0].detail.removeprefix(f"{report.path}: ")
    return None


def found_names(report: Report, fail_on: Verdict) -> list[str]:
    """Worst first. Empty where the file passes."""
    if report.verdict is Verdict.CLEAN or not report.verdict.reaches(fail_on):
        return []
    if report.verdict is Verdict.INCOMPLETE:
        first_of_each_kind = {gap.reason: gap for gap in reversed(report.gaps)}.values()
        return [_gap_name(gap, report) for gap in sorted(first_of_each_kind, key=report.gaps.index)]
    return list(dict.fromkeys(re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII) for name in _names(report)))


def _names(report: Report) -> Iterator[str]:
    for part in report.walk():
        if policy.weigh(part.evidence) is report.verdict:
            weighty = (item for item in part.evidence if item.level is not Level.NOTE)
            for item in sorted(weighty, key=lambda item: list(Level).index(item.level)):
                yield _evidence_name(item, report.verdict)


def _evidence_name(item: Evidence, verdict: Verdict) -> str:
    if item.level is not Level.MATCH:
        kind = "Malsieve" if verdict is Verdict.MALICIOUS else "Heuristics.Malsieve"
        return f"{kind}.{item.layer}.{item.name}"[:200]
    form = {"yara": "YARA.{}.UNOFFICIAL", "hashes": "{}.UNOFFICIAL"}.get(item.layer, "{}")
    return form.format(item.name[:200])


def _gap_name(gap: Gap, report: Report) -> str:
    if gap.reason == "encrypted":
        containers = (part.type for part in report.walk() if part.sha256 and gap in part.gaps)
        return f"Heuristics.Encrypted.{_ENCRYPTED.get([report.type, *containers][-1], 'Zip')}"
    if gap.reason == "timeout":
        return "Heuristics.Limits.Exceeded.MaxScanTime"
    if gap.reason == "limit":
        limit = next((name for sign, name in _LIMITS.items() if sign in gap.detail), "MaxScanSize")
        return f"Heuristics.Limits.Exceeded.{limit}"
    return f"Heuristics.Unread.{gap.reason.title()}"
