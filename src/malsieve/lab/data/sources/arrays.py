"""A tidy Arrow table to a Dataset."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from malsieve.lab.data.dataset import NO_GROUP, UNLABELLED, Dataset, Strings
from malsieve.lab.data.sources.cells import BLANKS, LABELS, Column
from malsieve.lab.data.sources.columns import LISTS_AND_TEXT, feature_columns
from malsieve.learn.table import Ragged, Table


def dataset_from(table: pa.Table, sources: Sequence[str]) -> Dataset:
    def optional(name: str, convert: Callable[[Column], Any]) -> Any:
        present = name in table.column_names and table[name].null_count < len(table)
        return convert(table[name]) if present else None

    numbers = [name for name in feature_columns(table) if name not in LISTS_AND_TEXT]
    features = Table(
        len(table),
        optional("vector", _matrix),
        {name: _finite(table[name]) for name in numbers},
        optional("tokens", _ragged),
        optional("sequence", _ragged),
        optional("text", lambda column: column.fill_null("").to_pylist()),
    )
    families = optional("family", _families)
    labels = optional("label", lambda column: column.fill_null(UNLABELLED).to_numpy().astype(np.int8))
    labels = _labels_from(families, len(table)) if labels is None else labels
    return Dataset(
        features,
        labels,
        families=None if families is None else np.where(_is_label(families), "", families),
        dates=optional("date", lambda column: column.to_numpy()),
        groups=optional("group", _numbered),
        folds=optional("fold", _numbered),
        sha256=optional("sha256", _strings),
        paths=optional("path", _strings),
        types=optional("type", lambda column: _strings(pc.utf8_lower(column))),
        sources=tuple(sources),
    )


def _finite(column: Column) -> NDArray[np.float64]:
    values = column.to_numpy()
    return np.where(np.isinf(values), np.nan, values)


def _matrix(column: Column) -> NDArray[np.float32]:
    values = [chunk.flatten().to_numpy(zero_copy_only=False) for chunk in column.chunks]
    matrix: NDArray[np.float32] = np.concatenate(values).reshape(len(column), -1)
    return matrix


def _ragged(column: Column) -> Ragged:
    words = pc.list_flatten(column).combine_chunks()  # which merges the chunks' dictionaries
    ends = np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy(), dtype=np.int64)
    if words.null_count:
        ends -= np.searchsorted(pc.indices_nonzero(words.is_null()).to_numpy(), ends)
    ids = words.indices.drop_null().to_numpy()
    return Ragged(words.dictionary.to_pylist(), ids, np.concatenate([[0], ends]))


def _mapped(column: Column, convert: Callable[[list[str]], list[Any]], kind: type) -> NDArray[Any]:
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    values: NDArray[Any] = np.array(convert(encoded.dictionary.to_pylist()), kind)
    return values[np.asarray(encoded.indices, np.intp)]


def _strings(column: Column) -> Strings:
    return _mapped(column, list, object)


def _families(column: Column) -> Strings:
    """`Zbot` and `ZBOT` are one family, spelt as it first was."""
    spelling: dict[str, str] = {}
    return _mapped(
        column,
        lambda names: [spelling.setdefault(normalize("NFKC", name).casefold(), name) for name in names],
        object,
    )


def _is_label(families: Strings) -> NDArray[np.bool_]:
    """Where `benign` or `malware` stands for no family. Numbers are fine as names."""
    words = {name for name in set(families) if name.casefold() in LABELS and not name.isdigit()}
    return np.isin(families, list(words))


def _labels_from(families: Strings | None, size: int) -> NDArray[np.int8]:
    """Without a label column, a member of a family is malicious."""
    if families is None:
        return np.full(size, UNLABELLED, np.int8)
    labels = {**dict.fromkeys(BLANKS, UNLABELLED), **LABELS, "0": 1}
    return np.array([labels.get(name.casefold(), 1) for name in families], np.int8)


def _numbered(column: Column) -> NDArray[np.intp]:
    return _mapped(column, lambda names: [_number(name) if name else NO_GROUP for name in names], np.intp)


def _number(name: str) -> int:
    """The same in every table, so that a group is known again in test data."""
    with suppress(ValueError):
        if abs(number := int(name.removesuffix(".0"))) < 1 << 62:
            return number
    return int.from_bytes(hashlib.blake2b(name.casefold().encode(), digest_size=7).digest())
