"""What follows a program's image: a self-extractor's archive, or an installer's payload."""

from collections.abc import Iterable

from malsieve.core.report import Evidence
from malsieve.formats.containers._shared.carving import carved, last_zip
from malsieve.formats.containers._shared.findings import note, past_zeros
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice


def overlay(data: Data, start: int, stop: int, taken: Iterable[Slice] = ()) -> Unpacked:
    """`stop` leaves out what belongs to the program although it comes last, such as its signature."""
    first = past_zeros(data, start)  # builders align what they append
    if first < stop and holds_file(data[first : min(stop, first + 1024)]):
        yield Member("(overlay)", Slice(data, first, stop))
        yield from carved(data, stop)
        return
    yield from carved(data, start)
    yield from last_zip(data, start, taken)  # a section may have been stretched to cover it


def not_unpacked(tool: str) -> Evidence:
    return note(
        "payload-not-unpacked", f"made with {tool}: judged as a program, with its payload left packed"
    )
