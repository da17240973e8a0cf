"""Runs the scan, and prints it as clamscan would."""

import argparse
import itertools
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from malsieve.cli import console
from malsieve.cli.clamscan.arguments import parse
from malsieve.cli.clamscan.selection import Selection
from malsieve.cli.main import run
from malsieve.cli.scanner_options import ScannerOptions
from malsieve.core.errors import MalsieveError
from malsieve.core.limits import MIB
from malsieve.core.report import Report, Verdict
from malsieve.core.text import printable
from malsieve.engine.inputs import listed_in
from malsieve.engine.scanner import Scanner
from malsieve.engine.source import Source
from malsieve.engine.walk import file_source
from malsieve.server import clamav_words

_NO_LIMIT = 1 << 60  # clamscan's 0


def main() -> None:
    run(lambda: sys.exit(clamscan(parse(sys.argv[1:]))))


def clamscan(options: argparse.Namespace) -> int:
    if options.version:
        console.say(clamav_words.engine_version())
        return 0
    if (folder := options.move or options.copy) and not folder.is_dir():
        raise MalsieveError(f"{folder} is no folder. Create it first.")
    if options.tempdir:
        os.environ["TMPDIR"] = options.tempdir
    with ExitStack() as stack:
        log = stack.enter_context(options.log.open("a", encoding="utf-8")) if options.log else None
        session = _Session(options, log)
        scanner = stack.enter_context(_scanner_options(options).scanner())
        for source, report in scanner.scan_sources(session.sources(scanner, stack)):
            session.take(source, report)
        if options.summary:
            session.summarise(scanner)
    return 1 if session.found else 2 if session.errors else 0


def _scanner_options(options: argparse.Namespace) -> ScannerOptions:
    given = {
        "file_size": options.max_filesize,
        "unpacked": options.max_scansize,
        "members": options.max_files,
        "depth": options.max_recursion and min(options.max_recursion, 100),
        "seconds": options.max_scantime and options.max_scantime / 1000,
    }
    limits: dict[str, Any] = {name: value or _NO_LIMIT for name, value in given.items() if value is not None}
    return ScannerOptions(rules=options.database, upstream=options.upstream, **limits)


class _Session:
    def __init__(self, options: argparse.Namespace, log: IO[str] | None) -> None:
        self._options, self._log = options, log
        self._selection = Selection(options, self._mention)
        self._started = datetime.now()
        self._clock = time.perf_counter()
        self._files = self._read = self._unpacked = self.found = self.errors = 0
        if log:
            log.write(f"\n{'-' * 79}\n\n")

    def sources(self, scanner: Scanner, stack: ExitStack) -> Iterator[Source]:
        listed = listed_in(self._options.file_list) if self._options.file_list else None
        for path in listed or self._options.paths or [str(Path.cwd())]:
            if path == "-":
                yield stack.enter_context(scanner.receiving(sys.stdin.buffer, "stdin"))
            else:
                yield from self._selection.files(path)

    def take(self, source: Source, report: Report) -> None:
        if failure := clamav_words.failure(report):
            self._complain(f"{report.path}: {failure} ERROR")
            return
        if report.size == 0 and source.data is None:
            self._mention(f"{report.path}: Empty file")
            return
        self._files += 1
        self._read += report.size or 0
        self._unpacked += sum(part.size or 0 for part in report.walk())
        names = clamav_words.found_names(self._without_waived_gaps(report), self._options.fail_on)
        if not names:
            if not self._options.suppress_ok_results:
                self._mention(f"{report.path}: OK")
            return
        self.found += 1
        for name in names if self._options.allmatch else names[:1]:
            self._say(f"{report.path}: {name} FOUND")
        if source.file and source.stamp:
            self._dispose_of(source, report)

    def summarise(self, scanner: Scanner) -> None:
        seconds = time.perf_counter() - self._clock
        lines = {
            "Known viruses": scanner.signatures,
            "Engine version": clamav_words.engine_version().removeprefix("ClamAV "),
            "Scanned directories": self._selection.folders,
            "Scanned files": self._files,
            "Infected files": self.found,
            **({"Total errors": self.errors} if self.errors else {}),
            "Data scanned": f"{self._unpacked / MIB:.2f} MB",
            "Data read": f"{self._read / MIB:.2f} MB (ratio {self._unpacked / (self._read or 1):.2f}:1)",
            "Time": f"{seconds:.3f} sec ({seconds // 60:.0f} m {int(seconds) % 60} s)",
            "Start Date": f"{self._started:%Y:%m:%d %H:%M:%S}",
            "End Date": f"  {datetime.now():%Y:%m:%d %H:%M:%S}",
        }
        for line in ["", "----------- SCAN SUMMARY -----------", *(f"{k}: {v}" for k, v in lines.items())]:
            self._say(line)
        if scanner.missing:
            console.warn(f"warning: this scan was degraded: it lacked {', '.join(scanner.missing)}.")

    def _without_waived_gaps(self, report: Report) -> Report:
        alerts = {"encrypted": self._options.alert_encrypted, "limit": self._options.alert_exceeds_max}
        gaps = [gap for gap in report.gaps if alerts.get(gap.reason, True)]
        if report.verdict is not Verdict.INCOMPLETE:
            return report
        return msgspec.structs.replace(report, gaps=gaps, verdict=report.verdict if gaps else Verdict.CLEAN)

    def _dispose_of(self, source: Source, report: Report) -> None:
        """A file that is only suspicious or unread may be someone's work, so it is never moved or deleted."""
        options, file = self._options, Path(str(source.file)).resolve()
        may_go = report.verdict is Verdict.MALICIOUS and file_source(file).stamp == source.stamp
        try:
            if options.copy:
                self._say(f"{report.path}: copied to '{shutil.copy2(file, _free_name(options.copy, file))}'")
            if (options.move or options.remove) and not may_go:
                self._say(f"{report.path}: left in place, as it is not known to be malicious")
            elif options.move and file.parent != options.move.resolve():
                self._say(f"{report.path}: moved to '{shutil.move(file, _free_name(options.move, file))}'")
            elif options.remove and not options.move:
                file.unlink()
                self._say(f"{report.path}: Removed.")
        except OSError as error:
            self._complain(f"{report.path}: {error.strerror} ERROR")

    def _mention(self, line: str) -> None:
        if not self._options.infected:
            self._say(line)

    def _say(self, line: str) -> None:
        if not self._options.quiet:
            console.say(line)
        self._record(line)

    def _complain(self, line: str) -> None:
        self.errors += 1
        (console.say if self._options.stdout else console.warn)(line)
        self._record(line)

    def _record(self, line: str) -> None:
        if self._log:
            self._log.write(printable(line) + "\n")


def _free_name(folder: Path, file: Path) -> Path:
    names = itertools.chain([file.name], (f"{file.name}.{number:03}" for number in itertools.count(1)))
    return next(folder.resolve() / name for name in names if not os.path.lexists(folder / name))
