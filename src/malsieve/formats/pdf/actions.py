"""What a PDF does: its scripts, and the files that it launches."""

from itertools import islice
from typing import Any, NamedTuple

from malsieve.formats.pdf import Document, read_pdf
from malsieve.formats.pdf.objects import Place
from malsieve.formats.pdf.syntax import Reference, as_text
from malsieve.formats.sample import Sample
from malsieve.formats.streams import head_of

_MOST_SCRIPTS, _SCRIPT_HEAD = 256, 1 << 18
_ROOTS = ("OpenAction", "AA", "JavaScript")  # the last is the tree of scripts that run as the file opens
_WITHOUT_A_CLICK = ("O", "C", "PO", "PC", "PV", "PI", "WC")  # a page or the file opens, shows or closes
_LEADS_ON = ("Next", "Names", "Kids")


class Action(NamedTuple):
    target: bytes  # the start of a script, or a command
    automatic: bool


def scripts(sample: Sample) -> list[Action]:
    document = sample.view(read_pdf)
    found = (
        Action(
            script if isinstance(script, bytes) else head_of(document.decoded(script), _SCRIPT_HEAD),
            repr(action) in sample.view(_automatic),
        )
        for action, owner in document.dictionaries_with("JS")
        for script in document.contents(action["JS"], owner)
    )
    return [
        action._replace(target=as_text(action.target).encode()) for action in islice(found, _MOST_SCRIPTS)
    ]


def launches(sample: Sample) -> list[Action]:
    document = sample.view(read_pdf)
    if not document.first_offsets("Launch"):
        return []
    found = []
    for action, owner in document.dictionaries_with("F", "Win"):
        if document.objects.resolve(action.get("S")) == "Launch":
            command = _command(document, action, owner)
            found.append(Action(command.encode(), repr(action) in sample.view(_automatic)))
    return found


def _command(document: Document, action: dict[str, Any], owner: Place | None) -> str:
    """The file and its parameters, named by the action itself or by a dictionary inside it."""
    inner = (document.objects.resolve(action.get(key)) for key in ("F", "Win"))
    holders = [action, *(holder for holder in inner if isinstance(holder, dict))]
    values = (holder.get(key) for holder in holders for key in ("F", "P"))
    parts = (part for value in values for part in document.contents(value, owner))
    return " ".join(as_text(part) for part in parts if isinstance(part, bytes))


def _automatic(sample: Sample) -> set[str]:
    """The actions that need no click. Each goes by its `repr`, since it may be part of another object."""
    document = sample.view(read_pdf)
    pending = [holder.get(key) for holder, _ in document.dictionaries_with(*_ROOTS) for key in _ROOTS]
    followed, found = set(), set()
    while pending:
        value = pending.pop()
        if isinstance(value, Reference) and value not in followed:
            followed.add(value)
            pending.append(document.objects.resolve(value))
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            found.update([repr(value)] if "S" in value else [])
            pending += (value.get(key) for key in (*_WITHOUT_A_CLICK, *_LEADS_ON))
    return found
