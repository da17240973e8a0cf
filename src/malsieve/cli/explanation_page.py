"""The page that `explain --html` writes."""

from pathlib import Path

from markupsafe import Markup

from malsieve.cli import findings
from malsieve.core.limits import Limits
from malsieve.core.report import Level, Report
from malsieve.engine.entropy import entropy_profile
from malsieve.engine.source import Source
from malsieve.pages import page, plots

_MOST_MEMBERS = 200


def write_explanation(path: Path, report: Report, source: Source, limits: Limits) -> None:
    parts = [page.paragraph(page.badge(report.verdict)), _facts(report)]
    notable = findings.worst_first(filter(findings.is_notable, list(report.walk())[1:]))
    if notable:
        rows = [(page.badge(m.verdict), _name(m, report), _decisive(m)) for m in notable[:_MOST_MEMBERS]]
        parts.append(page.section("Members", page.table(("Verdict", "Member", "Found"), rows)))
    if report.gaps:
        gaps = page.table(("Reason", "What"), [(gap.reason, gap.detail) for gap in report.gaps])
        parts.append(page.section("Not read", gaps))
    parts.append(page.section("Layers", *_layers(report)))
    if profile := entropy_profile(source, limits):
        parts.append(page.section("Entropy", _entropy_plot(report, profile)))
    parts += (_member(member) for member in notable[:_MOST_MEMBERS] if member.evidence)
    if len(notable) > _MOST_MEMBERS:
        parts.append(page.paragraph(f"{len(notable) - _MOST_MEMBERS:,} milder members are left to --json."))
    page.write_page(path, report.path, *parts)


def _name(member: Report, container: Report) -> str:
    return member.path.removeprefix(f"{container.path}!")


def _decisive(report: Report) -> str:
    return "; ".join(f"{e.layer}: {e.name}" for e in report.evidence if e.level is not Level.NOTE)


def _member(member: Report) -> Markup:
    return page.section(
        member.path, page.paragraph(page.badge(member.verdict)), _facts(member), *_layers(member)
    )


def _facts(report: Report) -> Markup:
    facts = {
        "Type": report.type,
        "Size": None if report.size is None else f"{report.size:,} bytes",
        "SHA-256": report.sha256,
        "Score": None if report.score is None else f"{report.score:.3f}",
        "Credibility": None if report.credibility is None else f"{report.credibility:.2f}",
        "Unsure": "the model has seen few files like this one" if report.unsure else None,
        "Members": f"{sum(1 for _ in report.walk()) - 1:,}" if report.members else None,
        "Degraded": "a model that should be installed is not" if report.degraded else None,
    }
    return page.table((), [(name, value) for name, value in facts.items() if value])


def _layers(report: Report) -> list[Markup]:
    """What decided the verdict, then what moved each score, then the remarks."""
    plain = [item for item in findings.weightiest_first(report.evidence) if item.weight is None]
    parts = []
    if rows := [(page.badge(e.level), e.layer, e.name, e.detail) for e in plain if e.level is not Level.NOTE]:
        parts.append(page.table(("Level", "Layer", "Name", "Detail"), rows))
    layers = findings.by_layer(report)
    for layer, evidence in layers.items():
        if values := [(item.detail, item.weight) for item in evidence if item.weight is not None]:
            parts.append(plots.bars((f"What moved the score of {layer}", "Contribution"), values))
    if notes := [(e.layer, e.name, e.detail) for e in plain if e.level is Level.NOTE]:
        parts.append(page.table(("Layer", "Note", "Detail"), notes))
    if silent := [layer for layer, evidence in layers.items() if not evidence]:
        parts.append(page.paragraph(f"Nothing found by: {', '.join(silent)}."))
    return parts


def _entropy_plot(report: Report, profile: list[tuple[int, float]]) -> Markup:
    marks = [
        (e.offsets[0] / 1024, e.name) for e in report.evidence if e.offsets and e.level is not Level.NOTE
    ]
    return plots.line_chart(
        "Compressed or encrypted bytes lie near 8, code near 6, text below 5",
        {"entropy": [(offset / 1024, bits) for offset, bits in profile]},
        plots.Axis("Offset (KiB)", (0, (report.size or 0) / 1024)),
        plots.Axis("Bits per byte", (0, 8)),
        marks[:5],
    )
