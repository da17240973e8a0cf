"""Labels for rows that came without: from the folders that their files lie in, or from a sheet."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import pyarrow as pa
import pyarrow.compute as pc

from malsieve.core.errors import MalsieveError
from malsieve.core.text import listing
from malsieve.lab.data.dataset import CLEAN, MALICIOUS
from malsieve.lab.data.sources.columns import feature_columns

log = logging.getLogger(__name__)

_CLASSES = {
    **dict.fromkeys(("clean", "benign", "benignware", "goodware", "good"), CLEAN),
    **dict.fromkeys(("malicious", "malware", "bad"), MALICIOUS),
}
_FROM_SHEET = ("label", "family", "date", "group", "fold")

_Folders = tuple[str, ...]


def label_by_folder(table: pa.Table, root: str | None, guess_families: bool) -> pa.Table:
    """Adds `label` and `family` from each `path`. Without a root, it is the folder that all paths share."""
    places = [_parts(path or "")[:-1] for path in table["path"].to_pylist()]
    depth = len(_parts(root) if root else os.path.commonprefix(places))  # noqa: RUF071
    top = Path(os.path.abspath(root)).name if root else "".join(places[0][depth - 1 : depth])  # noqa: PTH100
    answers = _read_layout(
        {place: (top, *place[depth:]) for place in set(places)},
        guess_families and bool(root or len(set(places)) > 1),
    )
    labels, families = zip(*(answers[place] for place in places), strict=True)
    table = table.append_column("label", pa.array(labels, pa.int8()))
    return table.append_column("family", pa.array(families, pa.string()))


def _read_layout(
    layout: dict[_Folders, _Folders], guess_families: bool
) -> dict[_Folders, tuple[int | None, str | None]]:
    answers = {place: _named_class(folders) for place, folders in layout.items()}
    # Beside a folder called `malicious`, one called `unsorted` is no family.
    if not guess_families or any(label == MALICIOUS for label, _ in answers.values()):
        return answers
    is_flat = all(len(folders) == 1 for folders in layout.values())
    for place, folders in layout.items():
        if answers[place][0] is None and (is_flat or len(folders) > 1):
            answers[place] = MALICIOUS, folders[0 if is_flat else 1]
            if is_flat:
                log.warning("Taking the files in '%s' for one family of malware.", folders[0])
    return answers


def _named_class(folders: _Folders) -> tuple[int | None, str | None]:
    """The label of the outermost folder that names one, and for malware the family under it."""
    classes = [_CLASSES.get(name.casefold()) for name in folders]
    if classes[0] == MALICIOUS and classes[1:2] not in ([], [None]):  # such as malware/clean/
        classes[0] = None
    for level, label in enumerate(classes):
        if label is not None:
            return label, folders[level + 1] if label == MALICIOUS and level + 1 < len(folders) else None
    return None, None


def apply_sheets(table: pa.Table, sheets: Sequence[pa.Table]) -> pa.Table:
    """A sheet's word goes before the table's. A file that is listed twice becomes a repeated row."""
    if not sheets:
        return table
    facts = [sheet.drop_columns(feature_columns(sheet)) for sheet in sheets]
    sheet = pa.concat_tables(facts, promote_options="default")
    if not {"sha256", "path"} & set(sheet.column_names) & set(table.column_names):
        raise MalsieveError("The labels and the data need a column in common: 'sha256' or 'path'.")
    matches = _match(table, sheet)
    matched = {line for lines in matches for line in lines}
    if not matched:
        raise MalsieveError("No row of the labels names a file in the data, by path or by SHA-256.")
    if len(matched) < len(sheet):
        log.warning("%d rows of the labels name no file in the data.", len(sheet) - len(matched))
    no_line: Sequence[int | None] = [None]
    pairs = [(row, line) for row, found in enumerate(matches) for line in found or no_line]
    rows, lines = (pa.array(numbers, pa.int64()) for numbers in zip(*pairs, strict=True))
    table, sheet = table.take(rows) if len(rows) > len(table) else table, sheet.take(lines)
    if "label" in table.column_names and "label" in sheet.column_names:
        overruled = table["path" if "path" in table.column_names else "sha256"]
        if overruled := overruled.filter(pc.not_equal(table["label"], sheet["label"])).to_pylist():
            log.warning("Conflicting labels, where the sheet's are used: %s.", listing(overruled))
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name in _FROM_SHEET:
        if name in sheet.column_names:
            columns[name] = pc.coalesce(sheet[name], columns.get(name, sheet[name]))
    return pa.table(columns, metadata=table.schema.metadata)


def _match(table: pa.Table, sheet: pa.Table) -> list[list[int]]:
    """For each row, the sheet's lines with its hash, or else with the longest ending of its path."""
    by_hash: dict[str, list[int]] = defaultdict(list)
    by_path: dict[_Folders, list[int]] = defaultdict(list)
    for line, (sha256, path) in enumerate(zip(_cells(sheet, "sha256"), _cells(sheet, "path"), strict=True)):
        if len(sha256) == 64 and "sha256" in table.column_names:
            by_hash[sha256].append(line)
        elif path:
            by_path[tuple(part for part in _parts(path) if part != "..")].append(line)
    matches = []
    taken: dict[_Folders, tuple[str, str]] = {}
    for sha256, path in zip(_cells(table, "sha256"), _cells(table, "path"), strict=True):
        parts = _parts(str(Path(path).absolute()))
        ending = next((parts[start:] for start in range(len(parts)) if parts[start:] in by_path), ())
        if ending and (other := taken.setdefault(ending, (sha256, path)))[0] != sha256:
            raise MalsieveError(
                f"In the labels, '{'/'.join(ending)}' could be {other[1]} or {path}. Give more of its path."
            )
        matches.append(by_hash.get(sha256, []) + by_path.get(ending, []))
    return matches


def _cells(table: pa.Table, name: str) -> Sequence[str]:
    return table[name].fill_null("").to_pylist() if name in table.column_names else [""] * len(table)


def _parts(path: str) -> _Folders:
    """Split at either kind of slash, since a sheet may come from another system."""
    return PureWindowsPath(path).parts
