"""clamscan's flags."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import typer

from malsieve.cli.scanner_options import parse_size
from malsieve.core.report import Verdict

_SWITCHES = {
    "--recursive -r": "Scan subfolders too.",
    "--infected -i": "Print only the files that are FOUND.",
    "--suppress-ok-results -o": "Print no OK lines.",
    "--quiet": "Print only errors.",
    "--stdout": "Print errors on stdout too.",
    "--allmatch -z": "Print every name that a file is FOUND under.",
    "--remove": "Delete malicious files.",
    "--version -V": "Print the version.",
}
_ON_BY_DEFAULT = {
    "--summary": "Print the summary.",
    "--alert-encrypted": "Encrypted content is FOUND.",
    "--alert-exceeds-max": "Content past a limit is FOUND.",
}
# They tune ClamAV's own engine, or turn off a kind of reading that malsieve always does.
_WITHOUT_EFFECT = re.compile(
    r"--(verbose|archive-verbose|debug|bell|leave-temps|force-to-disk|disable-cache|nocerts|normalize|"
    r"(scan|bytecode|phishing|heuristic|pcre)[\w-]*|(detect|include|exclude)-pua|"
    r"alert-(broken|macros|phishing|partition|encrypted-)[\w-]*|"
    r"max-(embeddedpe|html\w+|scriptnormalize|ziptypercg|partitions|iconspe|rechwp3))(=.*)?"
)
_YES_OR_NO = re.compile(r"--([\w-]+)=(yes|true|no|false)", re.IGNORECASE)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [_spelt_out(flag) for flag in arguments[:end] if not _WITHOUT_EFFECT.fullmatch(flag)]
    options = _parser().parse_intermixed_args(flags)
    options.paths += arguments[end + 1 :]
    return options


def _spelt_out(flag: str) -> str:
    if not (found := _YES_OR_NO.fullmatch(flag)):
        return flag
    name, is_on = found[1], found[2].lower() in ("yes", "true")
    return f"--{name}" if is_on else f"--no-{name}".replace("no-no-", "")


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except typer.BadParameter as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "malsieve-clamscan",
        description="Scan with malsieve, as clamscan is called. Exits 0 for nothing found, 1 found, 2 error.",
        epilog="Example: malsieve-clamscan -r -i --move=infected/ uploads/",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="Files and folders, or - for standard input.")
    for flags, help in (_SWITCHES | _ON_BY_DEFAULT).items():
        add(*flags.split(), action=argparse.BooleanOptionalAction, default=flags in _ON_BY_DEFAULT, help=help)
    add("-v", "-a", action="store_true", help=argparse.SUPPRESS)  # without effect, but may be joined, as -rv
    add("--database", "-d", type=Path, action="append", default=[], help="Hash lists or YARA rules.")
    add("--log", "-l", type=Path, metavar="FILE", help="Append the output to this file.")
    add("--file-list", "-f", metavar="FILE", help="Scan the paths in this file.")
    add("--move", type=Path, metavar="DIR", help="Move malicious files here.")
    add("--copy", type=Path, metavar="DIR", help="Copy the files that are FOUND here.")
    add("--tempdir", metavar="DIR", help="Where large members are unpacked.")
    for flag in ("--exclude", "--exclude-dir", "--include", "--include-dir"):
        add(flag, type=_pattern, action="append", default=[], metavar="REGEX")
    for flag in ("--max-filesize", "--max-scansize"):
        add(flag, type=_size, metavar="SIZE")
    for flag in ("--max-files", "--max-recursion", "--max-scantime", "--max-dir-recursion"):
        add(flag, type=int, metavar="N")
    add("--cross-fs", action=argparse.BooleanOptionalAction, default=True, help="Enter other file systems.")
    add("--upstream", metavar="ADDRESS", help="Ask this clamd too.")
    add("--fail-on", type=Verdict, choices=list(Verdict)[:-1], default=Verdict.INCOMPLETE)
    return parser
