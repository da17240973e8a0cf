"""From what the user names as DATA to a Dataset."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.core.text import listing
from malsieve.engine.source import Source
from malsieve.engine.walk import StrPath, path_list
from malsieve.features.sets import FEATURE_SETS
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.data.feature_file import stamped_set
from malsieve.lab.data.feature_sets import (
    NO_SET,
    file_types,
    respelt,
    set_for_files,
    set_for_table,
    with_pefile_names,
)
from malsieve.lab.data.repeats import find_repeats
from malsieve.lab.data.sources.arrays import dataset_from
from malsieve.lab.data.sources.columns import LISTS_AND_TEXT, feature_columns
from malsieve.lab.data.sources.files import look_at, look_at_list, on_disk, read_files
from malsieve.lab.data.sources.labelling import apply_sheets, label_by_folder
from malsieve.lab.data.sources.tables import read_table

log = logging.getLogger(__name__)

Paths = StrPath | Iterable[StrPath]


def load(
    paths: Paths, set_name: str | None = None, *, jobs: int | None = None, progress: Progress = silent
) -> Dataset:
    """As `read`, with one row for each hash."""
    return find_repeats(read(paths, set_name, jobs=jobs, progress=progress)).distinct


def read(
    paths: Paths,
    set_name: str | None = None,
    *,
    for_files: str | None = None,
    labels: StrPath | None = None,
    file_list: str | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Every row of the tables, then every file in the folders and in the list, in order.

    `set_name` is the user's word on the feature set. Without it, tables speak for themselves, and files are
    read with `for_files` or by their type. `labels` is a sheet of labels and dates, by path or by hash.
    """
    chosen = None if set_name == NO_SET else set_name
    if chosen:
        FEATURE_SETS.check(chosen)
    places = [*map(look_at, path_list(paths)), *([look_at_list(file_list)] if file_list else ())]
    if not places:
        raise MalsieveError("Name a folder, a table or a URL, or give --file-list. See --help.")
    files = [file for place in places for file in place.files]
    sheet_files = look_at(os.fspath(labels)).tables if labels else []
    sheets = [
        _read_table(sheet, progress) for sheet in sheet_files or [s for place in places for s in place.sheets]
    ]

    tables: list[pa.Table] = []
    stated: set[str] = set()
    for place in places:
        if parts := [_read_table(source, progress) for source in place.tables]:
            stated |= {name for part in parts if (name := stamped_set(part, place.name))}
            table = _joined(parts)
            (sheets if _is_sheet(table, beside_files=bool(files)) else tables).append(table)
    tables = [_labelled(table, None, bool(sheets)) for table in tables]
    if files:
        stated.add(chosen := chosen or min(stated, default=for_files) or set_for_files(files))
        tables += [
            _labelled(read_files(place, chosen, jobs, dask, progress), place.root, bool(sheets))
            for place in places
            if place.files
        ]
    if not tables:
        raise MalsieveError(
            f"{places[0].name} has no features: no column of numbers, nor any of {listing(LISTS_AND_TEXT)}. "
            "If it labels files, name their folder too."
        )

    data = dataset_from(apply_sheets(_joined(tables), sheets), [place.name for place in places])
    data = replace(data, feature_set=_feature_set(data, stated, set_name))
    return respelt(replace(data, types=file_types(data)))


def _read_table(source: Source, progress: Progress) -> pa.Table:
    with on_disk(source) as path:
        return with_pefile_names(read_table(path, progress, source.url and source.path))


def _is_sheet(table: pa.Table, beside_files: bool) -> bool:
    """A sheet may have a numeric column, such as a size, but files are not joined by bare numbers."""
    features = feature_columns(table)
    if beside_files and stamped_set(table, "") is None:
        return bool({"path", "sha256"} & set(table.column_names)) and set(features).isdisjoint(LISTS_AND_TEXT)
    return not features


def _labelled(table: pa.Table, folder: str | None, has_sheet: bool) -> pa.Table:
    if "path" not in table.column_names or {"label", "family"} & set(table.column_names):
        return table
    return label_by_folder(table, folder, guess_families=not has_sheet)


def _joined(parts: Sequence[pa.Table]) -> pa.Table:
    for name in LISTS_AND_TEXT:
        kinds = {part.schema.field(name).type if name in part.column_names else None for part in parts}
        if len(kinds) > 1:
            raise MalsieveError(f"These data do not go together: they differ in their '{name}' column.")
    columns = [set(feature_columns(part)) for part in parts if not stamped_set(part, "")]
    if columns and (uneven := sorted(set.union(*columns) - set.intersection(*columns))):
        log.warning(
            "Only some of the data has %s: a model can tell the sources apart by that.", listing(uneven)
        )
    return pa.concat_tables(parts, promote_options="default")


def _feature_set(data: Dataset, stated: set[str], set_name: str | None) -> str | None:
    if set_name == NO_SET:
        return None
    named = sorted(stated | {set_name} if set_name else stated)
    if len(named) > 1:
        raise MalsieveError(f"The feature sets {' and '.join(named)} do not go together.")
    guess = set_for_table(data.table)
    if named == ["ember"] and guess != "ember":
        raise MalsieveError("The feature set 'ember' is a 'vector' of 2,568 numbers, which this data lacks.")
    return named[0] if named else guess if guess in FEATURE_SETS else None
