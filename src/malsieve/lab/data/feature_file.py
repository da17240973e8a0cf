"""The Parquet file that `malsieve features` writes: a table that names its feature set."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.files import replacing
from malsieve.core.text import valid_text
from malsieve.features.sets import FEATURE_SETS
from malsieve.learn.table import Ragged, Table

if TYPE_CHECKING:
    from malsieve.engine.extract import Extracted

_FORMAT, _SET, _VERSION = b"malsieve.format", b"malsieve.feature_set", b"malsieve.feature_version"
_BATCH_ROWS = 1024
_IDENTITY = pa.schema(dict.fromkeys(("path", "sha256", "type"), pa.string()))


def write_features(path: Path, rows: Iterable["Extracted"], set_name: str) -> int:
    """Write the rows that have features, holding one batch in memory at a time, and count them.

    Batches wait on disk until the last has come, since any file may bring a column of its own.
    """
    with (
        replacing(path) as scratch,
        TemporaryDirectory(prefix=".", suffix=".partial", dir=path.parent) as spool,
    ):
        parts, schema, count = [], _IDENTITY, 0
        for number, batch in enumerate(feature_batches(rows)):
            parts.append(Path(spool, str(number)))
            with pa.ipc.new_stream(str(parts[-1]), batch.schema) as spooled:
                spooled.write_table(batch)
            schema, count = pa.unify_schemas([schema, batch.schema]), count + batch.num_rows
        schema = pa.schema([field.with_type(_portable(field.type)) for field in schema], stamp(set_name))
        with pq.ParquetWriter(scratch, schema, compression="zstd") as writer:
            for part in parts:
                batch = pa.ipc.open_stream(part.read_bytes()).read_all()
                part.unlink()
                columns = [
                    batch[name] if name in batch.schema.names else pa.nulls(len(batch))
                    for name in schema.names
                ]
                writer.write_table(pa.table(columns, schema.names).cast(schema))
    return count


def feature_batches(rows: Iterable["Extracted"]) -> Iterator[pa.Table]:
    readable = (row for row in rows if row.features is not None)
    while batch := list(islice(readable, _BATCH_ROWS)):
        yield _batch(batch)


def stamp(set_name: str) -> dict[bytes, bytes]:
    return {_FORMAT: b"1", _SET: set_name.encode(), _VERSION: b"%d" % FEATURE_SETS.require(set_name).version}


def stamped_set(table: pa.Table, source: object) -> str | None:
    """The feature set that a table names, which must be one that this release would compute alike."""
    metadata = table.schema.metadata or {}
    if _FORMAT not in metadata:
        return None
    name: str = metadata.get(_SET, b"").decode(errors="replace")
    if name not in FEATURE_SETS or not stamp(name).items() <= metadata.items():
        raise MalsieveError(
            f"{source}: its '{name}' features are of a version that this release does not compute. "
            "Run `malsieve features` again."
        )
    return name


def vector_array(vectors: NDArray[np.float32]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


def _batch(rows: Sequence["Extracted"]) -> pa.Table:
    table = Table.of([row.features for row in rows if row.features is not None])
    columns = {
        "path": pa.array([valid_text(str(row.path)) for row in rows], pa.string()),
        "sha256": pa.array([row.sha256 for row in rows], pa.string()),
        "type": pa.array([row.type for row in rows], pa.string()),
        **table.numbers,
    }
    if table.vector is not None:
        columns["vector"] = vector_array(table.vector)
    if table.text is not None:
        columns["text"] = _strings(table.text)
    ragged = {"tokens": table.tokens, "sequence": table.sequence}
    return pa.table(columns | {name: _word_lists(rows) for name, rows in ragged.items() if rows is not None})


def _word_lists(rows: Ragged) -> pa.Array:
    words = pa.DictionaryArray.from_arrays(rows.ids, _strings(rows.vocabulary))
    return pa.ListArray.from_arrays(pa.array(rows.offsets, pa.int32()), words)


def _strings(texts: Sequence[str]) -> pa.Array:
    return pa.array(map(valid_text, texts), pa.string())


def _portable(kind: pa.DataType) -> pa.DataType:
    """Plain lists of words, which every reader of Parquet takes."""
    return pa.list_(pa.string()) if pa.types.is_list(kind) else kind
