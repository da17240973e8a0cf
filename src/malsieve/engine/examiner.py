"""One top-level file through every layer, members included. This runs in a worker."""

import os
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import msgspec

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Abstain, MalsieveError, Unread
from malsieve.core.limits import Limits
from malsieve.core.report import Evidence, Gap, Level, Report, Verdict
from malsieve.core.text import valid_text
from malsieve.detectors.layer import Layer
from malsieve.engine import policy
from malsieve.engine.budget import Budget
from malsieve.engine.reading import Spool, opened
from malsieve.engine.source import Source
from malsieve.formats import containers
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample

_LONGEST_NAME = 512  # a member's name recurs in the path of everything inside it
_WORTH_KEEPING = 1 << 16  # from this size, sending a file's identity ahead costs next to nothing


@dataclass
class Examiner:
    layers: Sequence[Layer]
    limits: Limits
    passwords: tuple[str, ...]
    deep: bool = False
    degraded: bool = False
    _layers_by_type: dict[str, list[Layer]] = field(default_factory=dict)

    def handle(self, source: Source | None, keep: Callable[[Report], None]) -> Report:
        """With no source, it only warms up."""
        if source is None:
            self._warm_up()
            return Report(path="")
        try:
            with opened(source) as sample:
                return _Examination(self, len(sample.data), keep).examine(sample)
        except Unread as unread:
            return self.salvage(source, Gap(unread.reason, unread.detail), [])

    def _warm_up(self) -> None:
        """The costly look reaches every kernel. The cheap one is left out: it may record a file."""
        from malsieve.engine.specimens import specimens

        with CLOCK.paused():
            for layer in self.layers:
                layer.load()
            for sample in map(Sample, specimens()):
                _elaborate(self.layers_for(sample.type), sample, Report(path=""))
                list(containers.unpack(sample, Unpacking(self.limits)))

    def salvage(self, source: Source | None, gap: Gap, kept: list[Report]) -> Report:
        """What was found before the worker died still stands."""
        if source is None:
            return Report(path="", gaps=[gap])
        latest = {(report.path, report.sha256): report for report in kept}.values()
        report = next((r for r in latest if r.path == source.path), None)
        report = report or Report(path=source.path, degraded=self.degraded)
        report.members = [member for member in latest if member is not report]
        report.gaps.append(Gap(gap.reason, f"{source.path}: {gap.detail}"))
        report.verdict = policy.verdict_of(report)
        return report

    def layers_for(self, kind: str) -> list[Layer]:
        if kind not in self._layers_by_type:
            self._layers_by_type[kind] = [layer for layer in self.layers if layer.judges(kind)]
        return self._layers_by_type[kind]


class _Examination:
    def __init__(self, examiner: Examiner, size: int, keep: Callable[[Report], None]) -> None:
        self._examiner = examiner
        self._limits = examiner.limits
        self._budget = Budget(examiner.limits, size)
        self._keep = keep
        self._enclosing: list[str] = []  # the hashes of the containers that are open

    def examine(self, sample: Sample, inside: str = "") -> Report:
        sample.name_starts = len(inside)
        size = len(sample.data)
        report = Report(
            path=sample.path,
            sha256=sample.sha256,
            size=size,
            type=sample.type,
            degraded=self._examiner.degraded,
        )
        if size >= _WORTH_KEEPING and not self._enclosing:
            self._keep(report)
        if size:
            self._look_at(sample, report)
        report.verdict = policy.verdict_of(report)
        return report

    def _look_at(self, sample: Sample, report: Report) -> None:
        is_oversize = len(sample.data) > self._limits.file_size
        layers = self._examiner.layers_for(sample.type)
        if self._enclosing:
            layers = [layer for layer in layers if layer.sees_members]
        if is_oversize:
            layers = [layer for layer in layers if layer.streams]
        ran = []
        for layer in layers:
            if layer.only_confirms and not (
                self._examiner.deep or policy.awaits_confirmation(report.evidence)
            ):
                continue
            ran.append(layer)
            evidence = self._inspect(layer, sample, report)
            if not evidence:
                continue
            if any(item.level is Level.ALLOWED for item in evidence):
                return
            self._keep_if_flagged(report)
        if is_oversize:
            why = f"over {self._limits.file_size:,} bytes (--max-file-size), so only hashes and rules ran"
            _add_gap(report, Unread("limit", why))
        else:
            self._open(sample, report)
        if self._examiner.deep or policy.weigh(report.evidence).is_flagged:
            _elaborate(ran, sample, report)

    def _inspect(self, layer: Layer, sample: Sample, report: Report) -> Sequence[Evidence]:
        """Adds the layer's finding to the report, and returns its evidence."""
        report.layers[layer.name] = layer.version
        try:
            finding = layer.inspect(sample)
        except Abstain as reason:
            if self._examiner.deep:  # or `explain` would say that it looked and found nothing
                report.evidence.append(Evidence(layer.name, "abstained", valid_text(str(reason))))
            return ()
        except Exception as error:
            _add_gap(report, error, layer.name)
            return ()
        if report.score is None:
            report.score = finding.score
        if finding.score is not None and finding.credibility is not None:  # the user's own model comes last
            report.credibility, report.unsure = finding.credibility, finding.unsure
        report.evidence += finding.evidence
        return finding.evidence

    def _keep_if_flagged(self, report: Report) -> None:
        if (verdict := policy.weigh(report.evidence)).is_flagged:
            self._keep(msgspec.structs.replace(report, verdict=verdict, members=[]))

    def _open(self, sample: Sample, report: Report) -> None:
        self._enclosing.append(sample.sha256)
        try:
            for item in containers.unpack(sample, Unpacking(self._limits, self._examiner.passwords)):
                if isinstance(item, Evidence):
                    report.evidence.append(item)
                elif isinstance(item, Gap):
                    report.gaps.append(Gap(item.reason, f"{report.path}: {valid_text(item.detail)}"))
                else:
                    self._admit_member()
                    member, is_abandoned = self._examine_member(item, sample.path)
                    report.members.append(member)
                    report.gaps += member.gaps
                    if is_abandoned and not item.skippable:
                        break  # to reach the next member, the unpacker would inflate the rest of this one
        except Exception as error:
            _add_gap(report, error, "unpacking")
        self._enclosing.pop()

    def _admit_member(self) -> None:
        if len(self._enclosing) > self._limits.depth:
            raise Unread("limit", f"nested more than {self._limits.depth} deep (--max-depth)")
        if self._enclosing[-1] in self._enclosing[:-1]:
            raise Unread("limit", "the archive contains itself")
        self._budget.take_member()

    def _examine_member(self, member: Member, container: str) -> tuple[Report, bool]:
        """Its report, and whether we stopped reading it before its end."""
        inside = f"{container}!"
        path = inside + valid_text(member.name[:_LONGEST_NAME])
        with closing(Spool()) as spool:
            error = self._drain(member, spool)
            if error is None:
                return self.examine(spool.sample(path), inside), False
            if spool.size:
                report = self.examine(spool.sample(path), inside)
            else:
                report = Report(path=path, degraded=self._examiner.degraded)
        _add_gap(report, error, "unpacking")
        report.verdict = Verdict.worst([report.verdict, Verdict.INCOMPLETE])
        return report, isinstance(error, Unread) and error.reason in ("limit", "timeout")

    def _drain(self, member: Member, spool: Spool) -> Exception | None:
        try:
            for chunk in member.chunks:
                spool.write(chunk)
                self._budget.take_bytes(len(chunk))
        except Exception as error:
            return error
        return None


def _elaborate(layers: Sequence[Layer], sample: Sample, report: Report) -> None:
    for layer in layers:
        try:
            report.evidence.extend(layer.elaborate(sample))
        except Exception as error:
            _add_gap(report, error, layer.name)


def _add_gap(report: Report, error: Exception, during: str = "") -> None:
    if not isinstance(error, Abstain):
        gap = gap_from(error, during)
        placed = Gap(gap.reason, f"{report.path}: {gap.detail}")
        if placed not in report.gaps:  # layers that share a view meet the same fault
            report.gaps.append(placed)


def gap_from(error: Exception, during: str) -> Gap:
    """Any failure on a file's bytes is a gap. A fault in the set-up is not the file's, and passes on."""
    if isinstance(error, MalsieveError):
        raise error
    if isinstance(error, Unread):
        return Gap(error.reason, valid_text(error.detail))
    if isinstance(error, MemoryError):
        return Gap("limit", f"{during} ran out of memory (--max-memory)")
    if os.environ.get("MALSIEVE_DEBUG"):
        traceback.print_exception(error)
    return Gap("crash", valid_text(f"{during} failed with {type(error).__name__}: {error}"[:300]))
