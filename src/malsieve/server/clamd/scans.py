"""The answers to clamd's scanning commands."""

import os
import stat
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from malsieve.core.limits import MIB
from malsieve.core.report import Report
from malsieve.core.text import valid_text
from malsieve.engine.walk import walk
from malsieve.server import clamav_words
from malsieve.server.service import MeteredUpload, Service


def scan_upload(service: Service, upload: MeteredUpload) -> Iterator[str]:
    with closing(upload):
        report = service.submit(upload.source()).result()
    yield next(_problems(service, report), f"{report.path}: OK")


def scan_descriptor(service: Service, descriptor: int | None) -> Iterator[str]:
    """It is read here, since the client may well pass a file that our workers have no right to open."""
    if descriptor is None:
        yield "No file descriptor received. ERROR"
        return
    name = f"fd[{descriptor}]"
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            yield f"{name}: Not a regular file. ERROR"
            return
        with closing(MeteredUpload(name, service)) as upload:
            upload.expect(status.st_size)
            while chunk := os.pread(descriptor, MIB, upload.size):
                upload.write(chunk)
            report = service.submit(upload.source()).result()
    finally:
        os.close(descriptor)
    yield next(_problems(service, report), f"{name}: OK")


def scan_path(service: Service, command: str, path: str, is_trusted: bool) -> Iterator[str]:
    """A line for each file that is not OK, or else one OK for the whole path."""
    real = os.path.realpath(path) if path and "\0" not in path else ""
    if not is_trusted and not any(Path(real).is_relative_to(root) for root in service.terms.allowed_paths):
        yield f"{path}: Access denied. ERROR"
        return
    try:
        os.stat(real)  # noqa: PTH116
    except OSError as error:
        yield f"{path}: File path check failure: {error.strerror}. ERROR"
        return
    scanner, is_ok = service.live.scanner, True
    inside = len(valid_text(real).rstrip("/"))
    as_named = (
        msgspec.structs.replace(file, path=valid_text(path.rstrip("/")) + file.path[inside:])
        for file in walk(real)
    )
    for _, report in scanner.scan_sources(as_named):
        for line in _problems(service, service.count(report)):
            is_ok = False
            yield line
            if command == "SCAN" and line.endswith(" FOUND"):
                return
            if command != "ALLMATCHSCAN":
                break
    if is_ok:
        yield f"{path}: OK"


def _problems(service: Service, report: Report) -> Iterator[str]:
    if failure := clamav_words.failure(report):
        yield f"{report.path}: {error_line(failure)}"
    else:
        for name in clamav_words.found_names(report, service.terms.fail_on):
            yield f"{report.path}: {name} FOUND"


def error_line(message: object) -> str:
    """Clients split a line at its last colon."""
    return f"{str(message).replace(':', ' -').rstrip('.')}. ERROR"
