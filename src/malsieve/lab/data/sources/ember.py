"""EMBER version 3 JSON Lines: raw records, which become vectors as they are read."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from malsieve.core.errors import MalsieveError
from malsieve.features.ember.jsonl import Row, read_line
from malsieve.lab.data.feature_file import stamp, vector_array

_BATCH_ROWS = 1024
_FILE_TYPES = {"win32": "pe", "win64": "pe", "dot_net": "pe", "elf": "elf", "pdf": "pdf", "apk": "apk"}


def read_ember(lines: Iterator[bytes], count: Callable[[int], None]) -> pa.Table:
    rows = (_read(line, number) for number, line in enumerate(lines, 1))
    batches = []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(_batch(batch))
        count(sum(map(len, batches)))
    return pa.Table.from_batches(batches).replace_schema_metadata(stamp("ember"))


def _read(line: bytes, number: int) -> Row:
    try:
        return read_line(line)
    except MalsieveError as error:
        raise MalsieveError(f"record {number}: {error}") from error


def _batch(rows: list[Row]) -> pa.RecordBatch:
    return pa.record_batch(
        {
            "sha256": pa.array([row.sha256 and row.sha256.lower() for row in rows], pa.string()),
            "label": pa.array([row.label for row in rows], pa.int8()),
            "date": pa.array([row.first_seen for row in rows], pa.timestamp("s")).cast(
                pa.date32(), safe=False
            ),
            "family": pa.array([row.family for row in rows], pa.string()),
            "type": pa.array([_FILE_TYPES.get((row.file_type or "").lower()) for row in rows], pa.string()),
            "vector": vector_array(np.stack([row.vector for row in rows])),
        }
    )
