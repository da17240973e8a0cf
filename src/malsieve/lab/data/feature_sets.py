"""Which feature set data belongs to, and so which files a model trained on it may judge."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from malsieve.core.errors import Unread
from malsieve.core.text import listing
from malsieve.engine.reading import opened
from malsieve.engine.source import Source
from malsieve.features.android.tokens import WORDS as ANDROID_KINDS
from malsieve.features.behaviour import tokens as behaviour_tokens
from malsieve.lab.data.dataset import CLEAN, Dataset, Mask, Strings
from malsieve.learn.matrix import rows_of
from malsieve.learn.table import Ragged, Table
from malsieve.store import ember2024

log = logging.getLogger(__name__)

NO_SET = "none"
"""What `--set` takes for a table whose columns are the user's own."""

_EMBER_FIRST_BYTES = slice(3, 7)
_TYPE_BY_MAGIC = {b"MZ": "pe", b"\x7fELF": "elf", b"%PDF": "pdf", b"PK\x03\x04": "apk"}
_SET_BY_TYPE = {"apk": "android", "sandbox-report": "behaviour"}
_PE_HEADER_FIELDS = {"Characteristics", "DllCharacteristics", "NumberOfSections", "SizeOfCode", "SizeOfImage"}
_COMMON_MNEMONICS = {"mov", "push", "call", "add"}
_COMMON_CALLS = {"ntclose", "ldrloaddll"}
_TOKEN_KINDS = {
    "android": set(ANDROID_KINDS),
    "behaviour": set(behaviour_tokens.KINDS),
    "pe-header": {"dll", "import"},
}
_DREBIN_ONLY = {"used-permission", "restricted-api", "url"}  # common in Android tables, and not computed here
_FILES_SAMPLED = 200
# A type is learnt with this many clean files, or this share of the malware.
_FEWEST_CLEAN, _LEAST_SHARE = 3, 0.1


def set_for_files(files: Sequence[Source]) -> str:
    """The default for the commonest type among the files."""
    types: Counter[str] = Counter()
    for file in files[:: len(files) // _FILES_SAMPLED + 1]:
        with suppress(Unread), opened(file) as sample:
            types[sample.type] += 1
    return _SET_BY_TYPE.get(max(types, key=types.__getitem__, default=""), "ember")


def set_for_table(table: Table) -> str | None:
    """The feature set whose shape a table has. Columns or kinds of token of the user's own rule one out."""
    tokens = table.tokens.vocabulary if table.tokens else ()
    kinds = set(map(_kind, tokens))
    if table.vector is not None:
        return "ember" if table.vector.shape[1] == ember2024.VECTOR_WIDTH else None
    if table.numbers:
        is_header = _PE_HEADER_FIELDS <= set(table.numbers) <= _pe_header_columns()
        return "pe-header" if is_header and kinds <= _TOKEN_KINDS["pe-header"] else None
    if table.sequence is not None and _COMMON_CALLS.isdisjoint(table.sequence.vocabulary):
        return "opcodes" if _COMMON_MNEMONICS.issubset(table.sequence.vocabulary) and not tokens else None
    if any(token.startswith("permission:android.") for token in tokens):
        return "android" if kinds <= _TOKEN_KINDS["android"] | _DREBIN_ONLY else None
    if table.sequence is not None or any(token.startswith(("api:Nt", "api:Ldr")) for token in tokens):
        return "behaviour" if kinds <= _TOKEN_KINDS["behaviour"] else None
    return None


def with_pefile_names(table: pa.Table) -> pa.Table:
    """A table of PE headers with its columns in the letter case that a scan gives them."""
    keys = [name.casefold() for name in table.column_names]
    if len(set(keys)) < len(keys) or any(field.casefold() not in keys for field in _PE_HEADER_FIELDS):
        return table
    spellings = {name.casefold(): name for name in _pe_header_columns()}
    names = list(map(spellings.get, keys, table.column_names))
    return table.rename_columns(names).replace_schema_metadata(table.schema.metadata)


def _kind(token: str) -> str:
    return token.partition(":")[0]


def _pe_header_columns() -> set[str]:
    from pefile import PE

    from malsieve.features.sets.pe_header import SECTIONS
    from malsieve.formats.pe.view import SECTION_FIELDS

    headers = (
        PE.__IMAGE_DOS_HEADER_format__,
        PE.__IMAGE_FILE_HEADER_format__,
        PE.__IMAGE_OPTIONAL_HEADER_format__,
    )
    fields = {field.split(",")[1] for _, header in headers for field in header}
    return {*fields, "Size", "Entropy", *(f"{name}_{field}" for name in SECTIONS for field in SECTION_FIELDS)}


def file_types(data: Dataset) -> Strings | None:
    """Each row's file type. An EMBER vector holds the first bytes of its file."""
    if data.feature_set != "ember" or data.table.vector is None:
        return data.types
    first_bytes = np.nan_to_num(data.table.vector[:, _EMBER_FIRST_BYTES]).astype(np.uint8)
    types = np.full(data.size, "data", object)
    for magic, name in _TYPE_BY_MAGIC.items():
        types[(first_bytes[:, : len(magic)] == list(magic)).all(axis=1)] = name
    return (
        types
        if data.types is None
        else np.where(np.isin(data.types, ["", "win32", "win64", "dot_net"]), types, data.types)
    )


def respelt(data: Dataset) -> Dataset:
    """With sandbox tokens as a scan spells them. A machine's identifiers tell only where a row is from."""
    if data.feature_set != "behaviour" or (tokens := data.table.tokens) is None:
        return data
    words = Ragged.of([map(behaviour_tokens.neutral, tokens.vocabulary)])
    cells = np.unique(rows_of(tokens.offsets).astype(np.int64) << 32 | words.ids[tokens.ids])
    offsets = np.searchsorted(cells >> 32, np.arange(data.size + 1)).astype(np.int64)
    merged = Ragged(words.vocabulary, cells.astype(np.int32), offsets)
    return replace(data, table=replace(data.table, tokens=merged))


def reproducible(data: Dataset) -> Dataset:
    """Without the features that a scan does not compute, and that every file would so seem to lack."""
    table, dropped = data.table, []
    if data.feature_set == "ember":
        dropped += [name for name in table.columns.names if name != "vector"]
        table = Table(table.size, table.vector)
    if data.feature_set == "pe-header":
        dropped += sorted(table.numbers.keys() - _pe_header_columns())
        table = replace(
            table, numbers={name: table.numbers[name] for name in table.numbers if name not in dropped}
        )
    if data.feature_set in _TOKEN_KINDS and table.tokens is not None:
        kinds = list(map(_kind, table.tokens.vocabulary))
        kept = np.array([kind in _TOKEN_KINDS[data.feature_set] for kind in kinds], bool)
        in_use = np.bincount(table.tokens.ids, minlength=len(kinds)) > 0
        dropped += sorted({f"{kinds[word]}:" for word in np.flatnonzero(in_use & ~kept)})
        table = replace(table, tokens=only_words(table.tokens, kept))
    if dropped:
        log.warning(
            "Leaving out %s, which the feature set '%s' cannot compute from a file. "
            "`--set %s` keeps them, for a model that only scores tables.",
            *(listing(dropped), data.feature_set, NO_SET),
        )
    return replace(data, table=table)


def only_words(rows: Ragged, kept: Mask) -> Ragged:
    """Rows with only those words of the vocabulary where `kept` is true."""
    if kept.all():
        return rows
    stays = kept[rows.ids]
    offsets = rows.offsets - np.searchsorted(np.flatnonzero(~stays), rows.offsets)
    return Ragged(rows.vocabulary, rows.ids[stays], offsets)


def judged_types(data: Dataset, rows: Mask, for_detection: bool) -> tuple[str, ...] | None:
    """The file types that a model trained on these rows knows; None for all that its feature set reads.

    A stray text file among the malware must not teach it that text is malicious.
    """
    if data.types is None or data.table.sequence is not None or "" in data.types[rows]:
        return None  # instructions mean the same in any kind of file
    clean, others = (
        Counter(data.types[rows & side]) for side in (data.labels == CLEAN, data.labels != CLEAN)
    )
    if not for_detection:
        return tuple(sorted(clean + others))
    types = {name for name, count in clean.items() if count >= min(_FEWEST_CLEAN, clean.total() / 2)}
    common = {name for name, count in others.items() if count >= _LEAST_SHARE * others.total()}
    if clean and (unmatched := sorted(common - set(clean))):
        log.warning("No clean file is of type %s, so the model may flag every such file.", listing(unmatched))
    return tuple(sorted(types | common))
