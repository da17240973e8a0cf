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
    if report.gaps:
        gaps = page.table(("Reason", "What"), [(gap.reason, gap.detail) for gap in report.gaps])
        parts.append(page.section("Not read", gaps))
    parts.append(page.section("Layers", *_layers(report)))
    if profile := entropy_profile(source, limits):
        parts.append(page.section("Entropy", _entropy_plot(report, profile)))
    notable = findings.worst_first(filter(findings.is_notable, list(report.walk())[1:]))
    parts += map(_member, notable[:_MOST_MEMBERS])
    if len(notable) > _MOST_MEMBERS:
        parts.append(page.paragraph(f"{len(notable) - _MOST_MEMBERS:,} milder members are left to --json."))
    page.write_page(path, report.path, *parts)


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
    rows: list[tuple[object, ...]] = []
    charts = []
    for layer, evidence in findings.by_layer(report).items():
        contributions = [item for item in evidence if item.weight is not None]
        others = [item for item in evidence if item.weight is None]
        rows += [
            (layer, "" if e.level is Level.NOTE else page.badge(e.level), e.name, e.detail) for e in others
        ]
        if not evidence:
            rows.append((layer, "", "", "nothing found"))
        if contributions:
            values = [(item.detail, item.weight or 0) for item in contributions]
            charts.append(plots.bars((f"What moved the score of {layer}", "Contribution"), values))
    return [page.table(("Layer", "Level", "Name", "Detail"), rows), *charts]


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
