"""`malsieve explain`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console, findings
from malsieve.cli.arguments import local_path
from malsieve.cli.scanner_options import ScannerOptions, with_scanner_options
from malsieve.core.errors import MalsieveError
from malsieve.core.report import Level, Report
from malsieve.core.text import counted
from malsieve.engine.walk import file_source

app = console.command()


@app.command(epilog="Example: malsieve explain setup.exe --html setup.html")
@with_scanner_options
def explain(
    file: Annotated[str, typer.Argument(help="A file, or - for standard input.")],
    options: ScannerOptions,
    json: console.JsonFlag = False,
    html: Annotated[
        Path | None, typer.Option(parser=local_path, metavar="OUT", help="Write one self-contained page too.")
    ] = None,
) -> None:
    """Show every layer's view of one file, the costly layers included. Exits as `scan` does."""
    if Path(file).is_dir():
        raise MalsieveError(f"{file} is a folder. Use `malsieve scan` to find a file to explain.")
    if html and html.exists() and file != "-" and html.samefile(file):
        raise MalsieveError("--html names the file to explain. Give the page another name.")
    options.deep = True
    with (
        options.scanner() as scanner,
        scanner.receiving(sys.stdin.buffer, file)
        if file == "-"
        else nullcontext(file_source(file)) as source,
    ):
        report = scanner.submit(source).result()
        if html:
            from malsieve.cli.explanation_page import write_explanation

            write_explanation(html, report, source, scanner.limits)
    if json:
        console.say_line(report.to_json())
    else:
        _say_explanation(report)
        findings.say_degraded(scanner.missing)
    raise typer.Exit(report.verdict.exit_code)


def _say_explanation(report: Report) -> None:
    _say_layers(report)
    members = list(report.walk())[1:]
    notable = [member for member in members if findings.is_notable(member)]
    for member in notable:
        _say_layers(member)
    if len(members) > len(notable):
        console.say(f"Nothing was found in {counted(len(members) - len(notable), 'other member')}.")
    for gap in report.gaps:
        console.say(f"not read ({gap.reason}): {gap.detail}")


def _say_layers(report: Report) -> None:
    findings.say_heading(report)
    if report.sha256:
        console.say(f"    {report.size:,} bytes, SHA-256 {report.sha256}")
    for layer, evidence in findings.by_layer(report).items():
        console.say(
            f"    {layer}" if evidence else f"    {layer}: nothing found", bold=bool(evidence) or None
        )
        for item in evidence:
            level = "" if item.level is Level.NOTE else f"[{item.level}] "
            console.say(f"        {level}{item.name}: {item.detail}")
    console.say()
