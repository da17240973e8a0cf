"""From what the user names as DATA to a Dataset."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.core.text import valid_text
from malsieve.engine.source import Source
from malsieve.engine.walk import StrPath
from malsieve.features.sets import FEATURE_SETS
from malsieve.lab.dataset import Dataset
from malsieve.lab.feature_file import stamped_set
from malsieve.lab.feature_sets import NO_SET, file_types, set_for_files, set_for_table
from malsieve.lab.repeats import find_repeats
from malsieve.lab.sources.arrays import dataset_from
from malsieve.lab.sources.columns import FACTS, LISTS_AND_TEXT, feature_columns, listing
from malsieve.lab.sources.files import SHEET, list_files, read_files
from malsieve.lab.sources.labelling import apply_sheet, label_by_folder
from malsieve.lab.sources.tables import SUFFIXES, read_table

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
    labels: Path | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Every row of the tables and every file in the folders, in order.

    `set_name` is the user's word on the feature set. Without it, tables speak for themselves, and files are
    read with `for_files` or by their type. `labels` is a sheet of labels and dates, by path or by hash.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if set_name not in (None, NO_SET):
        FEATURE_SETS.require(str(set_name))
    folders, table_paths = _sort_out(given)
    tables = {path: read_table(path, progress) for path in table_paths}
    sheets = [
        tables.pop(path) for path in list(tables) if _is_sheet(tables[path], beside_files=bool(folders))
    ]
    beside = [folder / SHEET for folder in folders if (folder / SHEET).is_file()]
    sheets += [read_table(path) for path in ([labels] if labels else [] if sheets else beside)]
    if not tables and not folders:
        raise MalsieveError(
            f"{given[0]} has no features: no column of numbers, nor any of {listing(LISTS_AND_TEXT)}. "
            "If it labels files, name their folder too."
        )

    parts = [_labelled(table, None, bool(sheets)) for table in tables.values()]
    stated = {name for path, table in tables.items() if (name := stamped_set(table, path))}
    if folders:
        named = set_name if set_name != NO_SET else None
        everything = [file for files in folders.values() for file in files]
        chosen = named or min(stated, default=for_files) or set_for_files(everything)
        stated.add(chosen)
        for folder, files in folders.items():
            parts.append(_labelled(read_files(folder, files, chosen, jobs, progress), folder, bool(sheets)))
    table = _joined(parts)
    if sheets:
        facts = [sheet.select([name for name in FACTS if name in sheet.column_names]) for sheet in sheets]
        table = apply_sheet(table, pa.concat_tables(facts, promote_options="default"))
    data = dataset_from(table, [valid_text(path.absolute().name) for path in given])
    data = replace(data, feature_set=_feature_set(data, stated, set_name))
    return replace(data, types=file_types(data))


def _sort_out(paths: Sequence[Path]) -> tuple[dict[Path, list[Source]], list[Path]]:
    """The folders of files, and the tables. A folder that holds nothing but tables stands for them."""
    folders, tables = {}, []
    for path in paths:
        if not path.exists():
            raise MalsieveError(f"There is no file or folder {path}.")
        if not path.is_dir():
            tables.append(path)
            continue
        files = list_files(path)
        if all(file.path.lower().removesuffix(".gz").endswith(SUFFIXES) for file in files):
            tables += [Path(str(file.file)) for file in files]
        else:
            folders[path] = files
    return folders, tables


def _is_sheet(table: pa.Table, beside_files: bool) -> bool:
    """A sheet may have a numeric column, such as a size, but files are not joined by bare numbers."""
    features = feature_columns(table)
    if beside_files and stamped_set(table, "") is None:
        return bool({"path", "sha256"} & set(table.column_names)) and set(features).isdisjoint(LISTS_AND_TEXT)
    return not features


def _labelled(table: pa.Table, folder: Path | None, has_sheet: bool) -> pa.Table:
    if "path" not in table.column_names or {"label", "family"} & set(table.column_names):
        return table
    return label_by_folder(table, folder, guess_families=not has_sheet)


def _joined(parts: Sequence[pa.Table]) -> pa.Table:
    for name in LISTS_AND_TEXT:
        kinds = {part.schema.field(name).type if name in part.column_names else None for part in parts}
        if len(kinds) > 1:
            raise MalsieveError(f"These data do not go together: they differ in their '{name}' column.")
    columns = [set(feature_columns(part)) for part in parts]
    if uneven := sorted(set.union(*columns) - set.intersection(*columns)):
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
