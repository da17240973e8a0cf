"""Text cells to values. The work is Arrow's, or is done once per distinct value."""

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.dates import read_dates

Column = Any  # a pyarrow.ChunkedArray; pyarrow ships no types

BLANKS = ["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]
LABELS = {
    **dict.fromkeys(["0", "clean", "benign", "benignware", "goodware", "good", "false", "no"], 0),
    **dict.fromkeys(["1", "malicious", "malware", "bad", "true", "yes"], 1),
}
_NO_LABEL = ("-1", "unknown", "unlabelled", "unlabeled")
_TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"
_WITH_POINT = r"^[-+]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+|inf|infinity)(e[-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+|inf|infinity)(e[-+]?\d+)?$"
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_SAMPLE = 1000  # cells that tell a column of numbers from one of words


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def words(column: Column) -> Column:
    """Trimmed text, with null for each way of writing "nothing"."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(BLANKS)), None, text)


def labels(column: Column) -> Column:
    text = pc.replace_substring_regex(pc.utf8_lower(words(column)), r"[.,]0+$", "")
    known = pc.or_(pc.is_in(text, pa.array([*LABELS, *_NO_LABEL])), text.is_null())
    _require(known, column, "label", "Use 1 or 'malicious', 0 or 'clean'; families go in a 'family' column.")
    return _by_value(text, lambda values: [LABELS.get(value) for value in values], pa.int8())


def hashes(column: Column) -> Column:
    return pc.utf8_lower(words(column))


def dates(column: Column) -> Column:
    if pa.types.is_temporal(column.type):
        return column.cast(pa.date32(), safe=False)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None).cast(pa.int64(), safe=False)
    text = pc.replace_substring_regex(words(column), _TIME_OF_DAY, "")
    days = _by_value(text, read_dates, pa.date32())
    _require(pc.or_(days.is_valid(), text.is_null()), column, "date", "Write dates as YYYY-MM-DD.")
    return days


def holds_numbers(column: Column) -> bool:
    """Whether most of a text column is numbers, so that the rest are slips and not its nature."""
    sample = _figures(pc.drop_null(words(column))[:_SAMPLE])
    numeric = pc.or_(_matches(sample, _WITH_POINT), _matches(sample, _WITH_COMMA))
    return bool(2 * pc.sum(numeric, min_count=0).as_py() >= len(sample))


def numbers(columns: Mapping[str, Column], comma_likely: bool) -> dict[str, Column]:
    """A file's columns of numbers. All of them together tell whether `1,234` is about one or a thousand."""
    if not comma_likely:
        with suppress(pa.ArrowInvalid):
            return {name: column.cast(pa.float64()) for name, column in columns.items()}
    figures = {name: _figures(words(column)) for name, column in columns.items()}
    grouping = r"\." if _has_decimal_commas(figures, comma_likely) else ","
    return {
        name: pc.replace_substring(pc.replace_substring_regex(text, grouping, ""), ",", ".").cast(
            pa.float64()
        )
        for name, text in figures.items()
    }


def lists(column: Column, name: str) -> Column:
    """Lists in brackets, as JSON or Python writes them, or items between spaces, `|`, `;` or `,`."""
    text = pc.utf8_trim_whitespace(pc.replace_substring(column, "\N{NO-BREAK SPACE}", " ")).fill_null("")
    shortened = pc.and_(pc.starts_with(text, "["), pc.match_substring_regex(text, r"['\d.]\s+\.\.\.\s"))
    _require(pc.invert(shortened), column, name, "It was cut short with '...' when saved. Use Parquet.")
    if name == "vector":
        text = pc.utf8_trim(text, "[] \n")
    elif pc.all(pc.match_substring_regex(text, r"(?s)^(\[\s*(['\"].*)?\])?$")).as_py():
        kind = pa.list_(pa.string())
        return pa.chunked_array(
            [pa.array(map(_bracketed, part.to_pylist()), kind) for part in text.chunks], kind
        )
    counts = {mark: pc.sum(pc.count_substring(text, mark), min_count=0).as_py() for mark in "|;, "}
    mark = max(counts, key=lambda mark: counts[mark] / (2 if mark == " " else 1))
    separator = rf"\s*(\{mark}\s*)+" if counts[mark] and mark != " " else r"\s+"
    text = pc.replace_substring_regex(text, rf"^{separator}|{separator}$", "")
    return pc.split_pattern_regex(pc.if_else(pc.equal(text, ""), None, text), separator)


def _bracketed(cell: str) -> list[str]:
    try:
        return msgspec.json.decode(cell or "[]", type=list[str])
    except msgspec.DecodeError:
        return [ast.literal_eval(item) if "\\" in item else item[1:-1] for item in _QUOTED.findall(cell)]


def _figures(text: Column) -> Column:
    """Without the spaces that group digits, and with yes, no and hexadecimal numbers in decimal."""
    text = pc.replace_substring(pc.utf8_lower(text), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"[\pZ'\x{2019}](\d{3})", r"\1")
    if not pc.any(pc.match_substring_regex(text, r"^(true|false|yes|no|0x[0-9a-f]+)$")).as_py():
        return text
    return _by_value(text, lambda values: [_in_decimal(value) for value in values], pa.string())


def _in_decimal(cell: str) -> str:
    if re.fullmatch("0x[0-9a-f]{1,16}", cell):
        return str(int(cell, 16))
    return {"true": "1", "yes": "1", "false": "0", "no": "0"}.get(cell, cell)


def _has_decimal_commas(figures: Mapping[str, Column], comma_likely: bool) -> bool:
    fix = "Write numbers as 1234.5, with no mark between thousands."
    with_point = {name: _matches(text, _WITH_POINT) for name, text in figures.items()}
    with_comma = {name: _matches(text, _WITH_COMMA) for name, text in figures.items()}
    for name, text in figures.items():
        _require(
            pc.or_(with_point[name], with_comma[name]), text, name, "Put a number there, or leave it empty."
        )
    point, comma = (all(map(_all, fits.values())) for fits in (with_point, with_comma))
    for name, text in figures.items():
        if point and comma:
            marked = pc.match_substring_regex(text, "[.,]" if comma_likely else ",").fill_null(False)
            _require(pc.invert(marked), text, name, f"Its mark could be for decimals or for thousands. {fix}")
        elif not (point or comma):
            _require(with_point[name], text, name, f"The file mixes decimal commas and points. {fix}")
    return comma and not point


def _matches(text: Column, pattern: str) -> Column:
    return pc.match_substring_regex(text, pattern).fill_null(True)


def _all(flags: Column) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def _by_value(column: Column, convert: Callable[[list[Any]], list[Any]], kind: pa.DataType) -> Column:
    distinct = pc.drop_null(column.unique())
    return pc.take(pa.array(convert(distinct.to_pylist()), kind), pc.index_in(column, distinct))


def _require(good: Column, column: Column, name: str, fix: str) -> None:
    if not _all(good):
        refuse(column, pc.index(good, False).as_py(), name, fix)


def refuse(column: Column, row: int, name: str, fix: str) -> NoReturn:
    raise MalsieveError(f"data row {row + 1} has '{column[row].as_py()!s:.60}' as its {name}. {fix}")
