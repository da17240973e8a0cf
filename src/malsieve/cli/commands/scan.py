"""`malsieve scan`"""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console, findings
from malsieve.cli.scanner_options import FailOn, ScannerOptions, with_scanner_options
from malsieve.core.errors import MalsieveError
from malsieve.core.progress import silent
from malsieve.core.report import Report, Verdict
from malsieve.engine.source import Source, from_stream
from malsieve.engine.walk import walk

if TYPE_CHECKING:
    from malsieve.store.quarantine import Quarantine

app = console.command()

_COUNTED_AHEAD = 20_000  # files listed before the first is scanned, to give the progress bar its total


@app.command(epilog="Example: malsieve scan ~/Downloads --rules my-rules/ --json")
@with_scanner_options
def scan(
    paths: Annotated[list[str], typer.Argument(help="Files and folders, or - for standard input.")],
    options: ScannerOptions,
    json: console.JsonFlag = False,
    fail_on: FailOn = Verdict.INCOMPLETE,
    quarantine: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Move malicious files here, made inert.")
    ] = None,
) -> None:
    """Judge files and all that they contain. Exits 0 clean, 1 malicious, 2 incomplete, 3 suspicious."""
    started = time.perf_counter()
    tally = findings.Tally()
    not_clean: list[Report] = []
    with ExitStack() as stack:
        scanner = stack.enter_context(options.scanner())
        vault = _open_quarantine(quarantine, scanner.settings.home) if quarantine else None
        progress = stack.enter_context(console.progress_bar(unless=json and sys.stdout.isatty()))
        sources = _sources(paths, tally, vault, stack)
        ahead = list(itertools.islice(sources, 0 if progress is silent else _COUNTED_AHEAD))
        total = len(ahead) if len(ahead) < _COUNTED_AHEAD else None
        for done, (source, report) in enumerate(scanner.scan_sources(itertools.chain(ahead, sources)), 1):
            progress("Scanning", done, total)
            tally.add(report)
            if json:
                console.say_line(report.to_json())
            elif report.verdict is not Verdict.CLEAN:
                not_clean.append(report)
            if vault and report.verdict is Verdict.MALICIOUS and source.file and source.path != "-":
                _move(vault, Path(source.file), report)
    if not json:
        for report in findings.worst_first(not_clean):
            findings.say_finding(report)
        findings.say_summary(tally, time.perf_counter() - started, scanner.layers, scanner.missing)
    elif tally.skipped:
        console.warn(tally.skipped_line)
    raise typer.Exit(tally.worst.exit_code if tally.worst.reaches(fail_on) else 0)


def _sources(
    paths: list[str], tally: findings.Tally, vault: "Quarantine | None", stack: ExitStack
) -> Iterator[Source]:
    for path in paths:
        if path == "-":
            yield stack.enter_context(from_stream(sys.stdin.buffer, path))
        elif vault:
            yield from (source for source in walk(path, tally.skip) if not vault.holds(source.file))
        else:
            yield from walk(path, tally.skip)


def _open_quarantine(folder: Path, home: Path) -> "Quarantine":
    from malsieve.store.quarantine import Quarantine

    vault = Quarantine(folder)
    vault.open_for(home)
    return vault


def _move(vault: "Quarantine", file: Path, report: Report) -> None:
    try:
        console.warn(f"quarantined {report.path} as {vault.take(file, report).id}")
    except (OSError, MalsieveError) as error:
        console.warn(f"error: could not quarantine {report.path}: {error}")
