"""Small pieces of English for `words`."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from malsieve.formats.pe import Pe, Section

# One fact gets one wording, whichever position shows it, so that a file's reasons do not repeat it.
NO_EXPORTS = "exports nothing"
NO_IMPORTS = "imports nothing at load time"
NO_RICH_HEADER = "has no Rich header, which Microsoft's linker would write"
NO_SIGNATURE = "is not signed"

_LISTED = 4
_LONGEST_QUOTE = 80


def counted(count: float, noun: str, plural: str = "") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{f'{count:,.0f}' if count else 'no'} {plural or noun + 's'}"


def listed(items: Iterable[str], joint: str = "and") -> str:
    names = list(dict.fromkeys(items))
    if len(names) > _LISTED:
        names[_LISTED - 1 :] = [f"{len(names) - _LISTED + 1:,} more"]
    return f" {joint} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


def percent(share: float) -> str:
    return "under 0.01%" if 0 < share < 0.0001 else f"{100 * share:.3g}%"


def byte_name(value: int) -> str:
    return f"0x{value:02x}" + (f" ('{chr(value)}')" if 0x20 <= value < 0x7F else "")


def moment(seconds: float) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%d %H:%M} UTC"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= size:
            return counted(seconds // size, unit)
    return "under a minute"


def without_imports(pe: Pe) -> str:
    """Packers write import tables that Windows follows and pefile does not."""
    if pe.directory("IMPORT"):
        return "has an import directory in which pefile finds no import"
    return NO_IMPORTS


def section_name(section: Section | None) -> str:
    return f"section {section.label}" if section else "no section"
