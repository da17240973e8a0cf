"""Reports as a person reads them on a terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from malsieve.cli import console
from malsieve.core.report import Evidence, Level, Report, Verdict
from malsieve.core.text import counted

_COLOURS = {
    Verdict.MALICIOUS: "red",
    Verdict.SUSPICIOUS: "yellow",
    Verdict.INCOMPLETE: "magenta",
    Verdict.CLEAN: "green",
}
_MOST_LISTED = 6  # of a layer's reasons, or a file's members or gaps; `explain` and --json give all


@dataclass
class Tally:
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    size: int = 0
    unscored: int = 0

    def add(self, counts: Mapping[str, int]) -> None:
        """Takes `counts_of` a report, or a sum of those."""
        self.verdicts.update({verdict: counts[verdict] for verdict in Verdict if verdict in counts})
        self.size += counts.get("bytes", 0)
        self.unscored += counts.get("unscored", 0)

    def skip(self, path: str, kind: str) -> None:
        self.skipped[kind] += 1

    @property
    def worst(self) -> Verdict:
        return Verdict.worst(self.verdicts)

    @property
    def skipped_line(self) -> str:
        return "Skipped: " + ", ".join(counted(count, kind) for kind, count in self.skipped.items())


def counts_of(report: Report) -> dict[str, int]:
    is_unscored = report.sha256 is not None and all(part.score is None for part in report.walk())
    return {report.verdict.value: 1, "bytes": report.size or 0, "unscored": int(is_unscored)}


def worst_first(reports: Iterable[Report]) -> list[Report]:
    return sorted(reports, key=lambda r: (r.verdict.rank, -max(map(_telling_score, r.walk()))))


def heading(report: Report) -> str:
    facts = [report.type]
    if (flag := _flagging_score(report)) and flag.score != report.score:
        facts.append(f"{flag.layer} {flag.score:.3f}")
    elif report.score is not None:
        facts.append(f"score {report.score:.3f}")
    if report.credibility is not None:
        facts.append(f"credibility {report.credibility:.2f}")
    if report.unsure:
        facts.append("unsure")
    return f"{report.path}  ({', '.join(facts)})"


def say_heading(report: Report) -> None:
    console.say(f"{report.verdict:<10}  {heading(report)}", fg=_COLOURS[report.verdict], bold=True)


def weightiest_first(evidence: Iterable[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=lambda item: list(Level).index(item.level))


def by_layer(report: Report) -> dict[str, list[Evidence]]:
    """Every layer that ran, with what it found."""
    layers: dict[str, list[Evidence]] = {layer: [] for layer in report.layers}
    for evidence in weightiest_first(report.evidence):
        layers.setdefault(evidence.layer, []).append(evidence)
    return layers


def is_notable(member: Report) -> bool:
    return member.verdict is not Verdict.CLEAN or bool(member.evidence) or member.score is not None


def say_finding(report: Report) -> None:
    say_heading(report)
    _say_reasons(report, "    ")
    flagged = [part for part in report.walk() if part is not report and _is_flagged_itself(part)]
    for member in worst_first(flagged)[:_MOST_LISTED]:
        console.say(f"    {member.verdict}: {heading(member)}", fg=_COLOURS[member.verdict])
        _say_reasons(member, "        ")
    _say_rest(len(flagged), "flagged member", "    ")
    for gap in report.gaps[:_MOST_LISTED]:
        console.say(f"    not read ({gap.reason}): {gap.detail}")
    _say_rest(len(report.gaps), "gap", "    ")
    console.say()


def say_summary(tally: Tally, seconds: float, layers: Iterable[str], missing: list[str]) -> None:
    counts = ", ".join(f"{tally.verdicts[verdict]:,} {verdict}" for verdict in Verdict)
    files = counted(tally.verdicts.total(), "file")
    console.say(f"Scanned {files} ({tally.size / 1e6:,.1f} MB) in {seconds:.1f} s: {counts}", bold=True)
    console.say(f"Layers: {', '.join(layers)}")
    if tally.unscored:
        console.say(
            f"Judged by hashes and rules alone, with no model's score: {counted(tally.unscored, 'file')}"
        )
    if tally.skipped:
        console.say(tally.skipped_line)
    say_degraded(missing)


def say_degraded(missing: list[str]) -> None:
    if missing:
        line = f"This scan was degraded: it lacked {', '.join(missing)}. Run `malsieve models update`."
        console.say(line, fg="yellow")


def _flagging_score(report: Report) -> Evidence | None:
    """It need not come from the main model, whose score the Report carries."""
    scores = (
        e for e in weightiest_first(report.evidence) if e.score is not None and e.level is not Level.NOTE
    )
    return next(scores, None) if report.verdict.is_flagged else None


def _telling_score(report: Report) -> float:
    return (_flagging_score(report) or report).score or 0


def _is_flagged_itself(report: Report) -> bool:
    return report.verdict.is_flagged and any(item.level is not Level.NOTE for item in report.evidence)


def _say_reasons(report: Report, indent: str) -> None:
    layers = by_layer(report)
    for layer in dict.fromkeys(item.layer for item in weightiest_first(report.evidence)):
        for item in layers[layer][:_MOST_LISTED]:
            console.say(f"{indent}{layer}: {item.name}: {item.detail}", dim=item.level is Level.NOTE or None)
        _say_rest(len(layers[layer]), "reason", indent)


def _say_rest(count: int, noun: str, indent: str) -> None:
    if count > _MOST_LISTED:
        console.say(f"{indent}and {counted(count - _MOST_LISTED, 'more ' + noun)}: see `malsieve explain`")
