"""`malsieve scan`"""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console, findings
from malsieve.cli.arguments import DaskOption, FileList, all_targets
from malsieve.cli.scanner_options import FailOn, ScannerOptions, with_scanner_options
from malsieve.core.errors import MalsieveError
from malsieve.core.progress import silent
from malsieve.core.report import Report, Verdict
from malsieve.core.text import counted
from malsieve.engine.inputs import find_sources
from malsieve.engine.output.report_files import ReportFormat
from malsieve.engine.source import Source

if TYPE_CHECKING:
    from malsieve.engine.scanner import Scanner
    from malsieve.store.quarantine import Quarantine

app = console.command()

_COUNTED_AHEAD = 20_000  # files listed before the first is scanned, to give the progress bar its total


@app.command(epilog="Example: malsieve scan ~/Downloads --rules my-rules/ --json")
@with_scanner_options
def scan(
    options: ScannerOptions,
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files, folders and URLs, or - for standard input.")
    ] = None,
    file_list: FileList = None,
    json: console.JsonFlag = False,
    fail_on: FailOn = Verdict.INCOMPLETE,
    quarantine: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Move malicious files here, made inert.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="DIR", help="Write the reports here in parts. A rerun resumes."),
    ] = None,
    out_format: Annotated[
        ReportFormat | None,
        typer.Option("--format", help="Of the parts.", show_default="jsonl with --json or DIR.jsonl"),
    ] = None,
    dask: DaskOption = None,
) -> None:
    """Judge files and all that they contain. Exits 0 clean, 1 malicious, 2 incomplete, 3 suspicious."""
    started = time.perf_counter()
    targets = all_targets(paths, file_list)
    if out and (quarantine or "-" in (paths or ())):
        raise MalsieveError("--out resumes by the files' paths, so it takes neither --quarantine nor stdin.")
    tally = findings.Tally()
    with options.scanner(dask) as scanner, ExitStack() as streams:
        sources = _sources(scanner, targets, tally, streams)
        if out:
            is_json = json or out.rstrip("/").endswith((".jsonl", ".json"))
            out_format = out_format or (ReportFormat.JSONL if is_json else ReportFormat.PARQUET)
            _scan_to_parts(scanner, sources, tally, out, out_format, job=(paths, file_list))
        else:
            _scan_to_screen(scanner, sources, tally, json, quarantine)
    if not json:
        findings.say_summary(tally, time.perf_counter() - started, scanner.layers, scanner.missing)
    elif tally.skipped:
        console.warn(tally.skipped_line)
    raise typer.Exit(tally.worst.exit_code if tally.worst.reaches(fail_on) else 0)


def _sources(
    scanner: "Scanner", targets: Iterable[str], tally: findings.Tally, streams: ExitStack
) -> Iterator[Source]:
    for target in targets:
        if target == "-":
            yield streams.enter_context(scanner.receiving(sys.stdin.buffer, target))
        else:
            yield from find_sources([target], tally.skip)


def _scan_to_screen(
    scanner: "Scanner", sources: Iterator[Source], tally: findings.Tally, json: bool, quarantine: Path | None
) -> None:
    vault = _open_quarantine(quarantine, scanner.settings.home) if quarantine else None
    if vault:
        sources = (source for source in sources if not vault.holds(source.file))
    not_clean: list[Report] = []
    with console.progress_bar(unless=json and sys.stdout.isatty()) as progress:
        ahead = list(islice(sources, 0 if progress is silent else _COUNTED_AHEAD))
        total = len(ahead) if len(ahead) < _COUNTED_AHEAD else None
        for done, (source, report) in enumerate(scanner.scan_sources(chain(ahead, sources)), 1):
            progress("Scanning", done, total)
            tally.add(findings.counts_of(report))
            if json:
                console.say_line(report.to_json())
            elif report.verdict is not Verdict.CLEAN:
                not_clean.append(report)
            if vault and report.verdict is Verdict.MALICIOUS:
                _move(vault, source, report)
    for report in findings.worst_first(not_clean):
        findings.say_finding(report)


def _scan_to_parts(
    scanner: "Scanner",
    sources: Iterator[Source],
    tally: findings.Tally,
    out: str,
    kind: ReportFormat,
    job: object,
) -> None:
    from malsieve.engine.output.partitions import PartitionedJob, Parts

    parts = PartitionedJob(
        out, ("scan", job), scanner.fingerprint, Parts(kind, 10_000, kind.content, findings.counts_of)
    )
    with console.progress_bar() as progress:
        parts.run(sources, scanner.scan_sources, progress)
    tally.add(parts.totals)
    earlier = f" ({parts.resumed:,} from an earlier run)" if parts.resumed else ""
    console.warn(f"{counted(tally.verdicts.total(), 'report')} in {out}{earlier}")


def _open_quarantine(folder: Path, home: Path) -> "Quarantine":
    from malsieve.store.quarantine import Quarantine

    vault = Quarantine(folder)
    vault.open_for(home)
    return vault


def _move(vault: "Quarantine", source: Source, report: Report) -> None:
    try:
        if not source.file or source.path == "-":
            raise MalsieveError("it is no file on this machine")
        console.warn(f"quarantined {report.path} as {vault.take(Path(source.file), report).id}")
    except (OSError, MalsieveError) as error:
        console.warn(f"error: could not quarantine {report.path}: {error}")
