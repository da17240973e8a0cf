"""What follows a program's image: a self-extractor's archive, or an installer's payload."""

from malsieve.core.report import Evidence
from malsieve.formats.containers._carving import carved, embedded, zips
from malsieve.formats.containers._findings import note
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice
from malsieve.formats.zip_directory import END_REACH


def overlay(data: Data, start: int, stop: int) -> Unpacked:
    """`stop` leaves out what belongs to the program although it comes last, such as its signature."""
    if start < stop and holds_file(data[start : min(stop, start + 1024)]):
        yield Member("(overlay)", Slice(data, start, stop))
        yield from carved(data, stop)
        return
    yield from carved(data, start)
    # A zip near the end opens as one, even where a section has been stretched to cover it.
    for first, last in zips(data, max(0, len(data) - END_REACH), start):
        if first and last == len(data):
            yield from embedded(data, first, last, "zip")


def not_unpacked(tool: str) -> Evidence:
    return note(
        "payload-not-unpacked", f"made with {tool}: judged as a program, with its payload left packed"
    )
