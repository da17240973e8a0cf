"""What a table's columns mean."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from malsieve.core.errors import MalsieveError
from malsieve.core.text import listing
from malsieve.lab.data.sources import cells
from malsieve.lab.data.sources.cells import Column

log = logging.getLogger(__name__)

FACTS = ("label", "family", "date", "group", "fold", "sha256", "path", "type")
"""The columns that tell about a file, and that no model may learn from."""

LISTS_AND_TEXT = ("vector", "tokens", "sequence", "text")
WORD_LIST = pa.list_(pa.dictionary(pa.int32(), pa.string()))

_ALIASES = {
    "label": ("labels", "class", "verdict", "malware", "malicious", "ismalware", "ismalicious"),
    "date": ("firstseen", "firstseendate", "firstseenutc", "dateseen", "firstsubmissiondate"),
    "sha256": ("hash", "sha256hash", "filehash"),
    "path": ("filepath", "file", "filename", "name"),
    "type": ("filetype",),
}
# Files are often sorted by class, so that a row's number would give its label away.
_ROW_NUMBER = re.compile(r"|#|id|index|row|unnamed: ?\d+|__index_level_\d+__", re.IGNORECASE)


def roles(names: Sequence[str]) -> dict[str, int]:
    """Where each column with a fixed meaning is, whatever its letter case."""
    keys = [re.sub(r"[\s_-]", "", name).casefold() for name in names]
    found = {}
    for role in (*FACTS, *LISTS_AND_TEXT):
        if spelling := next((key for key in (role, *_ALIASES.get(role, ())) if key in keys), None):
            if keys.count(spelling) > 1:
                raise MalsieveError(f"two columns are called '{spelling}'. Rename or remove one.")
            found[role] = keys.index(spelling)
    return found


def feature_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name not in FACTS]


def tidy(raw: pa.Table, source: str, comma_likely: bool = False) -> pa.Table:
    """The table with our names and one type for each column, and without what is neither fact nor feature."""
    positions = roles(raw.column_names)
    named = {role: _READERS.get(role, cells.words)(_plain(raw[at])) for role, at in positions.items()}
    others = [
        (name.strip(), _plain(raw[at]))
        for at, name in enumerate(raw.column_names)
        if at not in positions.values()
    ]
    others = [(name, column) for name, column in others if not _ROW_NUMBER.fullmatch(name)]
    if repeated := [name for name, count in Counter(name for name, _ in others).items() if count > 1]:
        raise MalsieveError(f"two columns are called '{repeated[0]}'. Rename or remove one.")
    numbers = _numbers(dict(others), comma_likely)
    if ignored := [name for name, _ in others if name not in numbers]:
        log.warning("%s: ignoring columns that do not hold numbers: %s.", source, listing(ignored))
    return pa.table(named | numbers, metadata=raw.schema.metadata)


def _plain(column: Column) -> Column:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _numbers(columns: dict[str, Column], comma_likely: bool) -> dict[str, Column]:
    spelt = {
        name: text for name, text in columns.items() if cells.is_text(text) and cells.holds_numbers(text)
    }
    columns = columns | cells.numbers(spelt, comma_likely)
    kinds = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_boolean,
        pa.types.is_decimal,
        pa.types.is_null,
    )
    return {
        name: column.cast(pa.float64(), safe=False)
        for name, column in columns.items()
        if any(is_kind(column.type) for is_kind in kinds)
    }


def _word_lists(name: str) -> Callable[[Column], Column]:
    def read(column: Column) -> Column:
        if column.type == WORD_LIST:
            return column
        chunks = []
        for chunk in _lists(column, name, pa.string()).chunks:
            offsets = pc.subtract(chunk.offsets, chunk.offsets[0])
            items = chunk.values[chunk.offsets[0].as_py() : chunk.offsets[-1].as_py()]
            chunks.append(pa.ListArray.from_arrays(offsets, items.dictionary_encode()))
        return pa.chunked_array(chunks, WORD_LIST)

    return read


def _lists(column: Column, name: str, item: pa.DataType) -> Column:
    try:
        return (cells.lists(column, name) if cells.is_text(column) else column).cast(
            pa.list_(item), safe=False
        )
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        what = "numbers" if name == "vector" else "words"
        raise MalsieveError(f"each '{name}' must be a list of {what} ({error}).") from error


def _vectors(column: Column) -> Column:
    vectors = _lists(column, "vector", pa.float32())
    lengths = pc.list_value_length(vectors).fill_null(0)
    width = pc.mode(lengths)[0]["mode"].as_py()
    if (odd := pc.index(pc.equal(lengths, width), False).as_py()) >= 0:
        cells.refuse(column, odd, "vector", f"It has {lengths[odd]} numbers, where most rows have {width}.")
    if not width:
        raise MalsieveError("the 'vector' column is empty.")
    return vectors.cast(pa.list_(pa.float32(), width))


def _families(column: Column) -> Column:
    names = cells.words(column)
    return pc.if_else(pc.equal(pc.utf8_lower(names), "unknown"), None, names)


_READERS: dict[str, Callable[[Column], Column]] = {
    "label": cells.labels,
    "family": _families,
    "date": cells.dates,
    "sha256": cells.hashes,
    "vector": _vectors,
    "tokens": _word_lists("tokens"),
    "sequence": _word_lists("sequence"),
    "text": lambda column: column.cast(pa.string()).fill_null(""),  # "null" and "nan" are real domain names
}
