"""Parquet, CSV and JSON Lines files, told apart by their content."""

import codecs
import csv
import io
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from malsieve.core.errors import MalsieveError
from malsieve.core.limits import MIB
from malsieve.core.progress import Progress, silent
from malsieve.lab.data.sources import records
from malsieve.lab.data.sources.columns import roles, tidy

_BLOCK = 16 * MIB  # Arrow reads text in blocks, each of which must hold a whole row
_TITLE_ROWS = 30
_BATCH_ROWS = 16_384


def read_table(path: Path, progress: Progress = silent, url: str | None = None) -> pa.Table:
    """Every error names the file, or the URL that it is a copy of."""
    try:
        return _read(path, progress)
    except UnicodeDecodeError as error:
        raise MalsieveError(f"{url or path}: the text is not UTF-8. Save it as UTF-8.") from error
    except (MalsieveError, pa.ArrowException, csv.Error) as error:
        raise MalsieveError(f"{url or path}: {error}") from error


def _read(path: Path, progress: Progress) -> pa.Table:
    with _open(path) as stream:
        head = stream.read(4096)
    if head.startswith(b"PAR1"):
        return _tidied(_read_parquet(path), path)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise MalsieveError("the text is UTF-16. Save it as UTF-8.")
    if b"\0" in head:
        raise MalsieveError(
            "this is not a Parquet, CSV or JSON Lines table. Save a spreadsheet as CSV; "
            "put files to learn from in a folder, under clean/ and malicious/."
        )
    if not head.strip():
        raise MalsieveError("the file is empty.")
    is_json = head.lstrip().startswith((b"{", b"[")) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return _read_json(path, progress) if is_json else _read_csv(path)


def _open(path: Path) -> BinaryIO:
    """Past any byte-order mark, and unpacked if it is named like `.gz` or `.zst`."""
    stream = io.BufferedReader(pa.input_stream(path), MIB)
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    return stream


def _tidied(raw: pa.Table, path: Path, comma_likely: bool = False) -> pa.Table:
    if not raw.num_rows:
        raise MalsieveError("the table has no rows.")
    return tidy(raw, str(path), comma_likely)


def _read_parquet(path: Path) -> pa.Table:
    """Lists of words stay as Parquet stores them, numbers into a dictionary: a tenth of the memory."""
    metadata = pq.read_metadata(path)
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    word_lists = [
        leaf.path for leaf in leaves if leaf.max_repetition_level and leaf.physical_type == "BYTE_ARRAY"
    ]
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=word_lists) as file:
        groups = range(metadata.num_row_groups)  # one by one, as a batch cannot span two dictionaries
        batches = chain.from_iterable(file.iter_batches(_BATCH_ROWS, [group]) for group in groups)
        return pa.Table.from_batches(batches, file.schema_arrow)


def _read_json(path: Path, progress: Progress) -> pa.Table:
    # These bring in numba, which other forms do without.
    from malsieve.features.ember.jsonl import is_ember_record
    from malsieve.lab.data.sources.ember import read_ember

    def count(done: int) -> None:
        progress(f"Reading {path.name}", done, None)

    with _open(path) as stream:
        lines = records.lines_of(stream)
        first = list(islice(lines, 1))
        if first and is_ember_record(first[0]):
            return read_ember(chain(first, lines), count)
        return _tidied(records.read_records(chain(first, lines), count), path)


def _read_csv(path: Path) -> pa.Table:
    title_rows, separator, names = _find_header(path)
    keys = [str(at) for at in range(len(names))]
    with _open(path) as stream:
        raw = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(skip_rows=title_rows + 1, column_names=keys, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(f'{separator} \t"\x1a') else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    filled = reduce(
        pc.or_, (pc.match_substring_regex(column, r"\S").fill_null(False) for column in raw.columns)
    )
    return _tidied(raw.filter(filled).rename_columns(names), path, comma_likely=separator == ";")


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The rows above the header, its separator and its names. It is the row with most names we know."""
    with io.TextIOWrapper(_open(path), "utf-8", newline="") as text:
        lines = list(islice(text, _TITLE_ROWS))
    candidates = [
        (number, separator, names)
        for number, line in enumerate(lines)
        for separator in ",;\t|"
        if len(names := _names(line, separator)) > 1 and _known_names(names)
    ]
    if not candidates:
        raise MalsieveError(
            "no row names the columns. The header needs 'label' or 'family', and the features."
        )
    return max(candidates, key=lambda header: (_known_names(header[2]), -header[0], len(header[2])))


def _names(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a field too long to be a name
        return []


def _known_names(names: list[str]) -> int:
    return len(roles(list({name.strip().casefold() for name in names})))
