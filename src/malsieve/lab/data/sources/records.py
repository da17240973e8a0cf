"""JSON records to columns. Python's own reader is used because it takes the `NaN` that Python writes."""

import json
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from malsieve.core.errors import MalsieveError

_BATCH_ROWS = 4096


def lines_of(stream: BinaryIO) -> Iterator[bytes]:
    """A record for each line, also where the file is one indented record or an array of them."""
    lines = (line for line in stream if not line.isspace())
    first = next(lines)
    if first.strip() != b"{" and not first.lstrip().startswith(b"["):
        return chain([first], lines)
    document = _parse(first + stream.read(), "the file")
    return (
        json.dumps(record).encode() for record in (document if isinstance(document, list) else [document])
    )


def read_records(lines: Iterator[bytes], count: Callable[[int], None]) -> pa.Table:
    records = (_record(line, number) for number, line in enumerate(lines, 1))
    batches = [pa.table({})]
    while batch := list(islice(records, _BATCH_ROWS)):
        names = dict.fromkeys(chain.from_iterable(batch))
        batches.append(pa.table({name: _array([record.get(name) for record in batch]) for name in names}))
        count(sum(map(len, batches)))
    spelt = {field.name for batch in batches for field in batch.schema if field.type == pa.string()}
    return pa.concat_tables([_with_text(batch, spelt) for batch in batches], promote_options="permissive")


def _parse(content: bytes, what: str) -> Any:
    try:
        return json.loads(content.decode())
    except (json.JSONDecodeError, RecursionError) as error:
        raise MalsieveError(f"{what} is not valid JSON ({error}).") from error


def _record(line: bytes, number: int) -> dict[str, Any]:
    if not isinstance(record := _parse(line, f"record {number}"), dict):
        raise MalsieveError(f"record {number} is not a JSON object with a key for each column.")
    return record


def _array(values: list[Any]) -> pa.Array:
    """Values of mixed kinds, such as numbers and "n/a", become text and are read as a CSV's are."""
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array(value if isinstance(value, str | None) else json.dumps(value) for value in values)


def _with_text(batch: pa.Table, names: set[str]) -> pa.Table:
    return batch.cast(
        pa.schema(field.with_type(pa.string()) if field.name in names else field for field in batch.schema)
    )
