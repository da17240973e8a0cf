"""Tables as people save them give the same data as a tidy one, or an error that names the cause."""

import gzip
import json
import logging
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.loading import load

RECORDS = [
    {
        "label": 0,
        "date": "2021-03-04",
        "family": None,
        "size": 1234567,
        "entropy": 0.5,
        "tokens": ["a:x", "b:y"],
    },
    {"label": 1, "date": "2021-12-25", "family": "Zbot", "size": 16, "entropy": None, "tokens": ["b:y"]},
    {"label": 1, "date": "2022-01-02", "family": "Zbot", "size": 2000, "entropy": -7.25, "tokens": []},
]
TIDY = """label,date,family,size,entropy,tokens
0,2021-03-04,,1234567,0.5,a:x b:y
1,2021-12-25,Zbot,16,,b:y
1,2022-01-02,Zbot,2000,-7.25,
"""


def dated(*dates):
    return (
        TIDY.replace("2021-03-04", dates[0]).replace("2021-12-25", dates[1]).replace("2022-01-02", dates[2])
    )


SAME = {
    "tidy": TIDY,
    "windows": "\ufeff" + TIDY.replace("\n", "\r\n"),
    "tabs": TIDY.replace(",", "\t"),
    "spaces": TIDY.replace(",", " , "),
    "title and empty rows": 'Samples, by date\n\n"Made by: us"\n'
    + TIDY.replace("\n1", "\n,,,,,\n \n1")
    + "\n\n",
    "german": TIDY.replace(",", ";")
    .replace(".", ",")
    .replace("1234567", "1.234.567")
    .replace("2000", "2.000"),
    "thousands": TIDY.replace("1234567", '"1,234,567"').replace("2000", '"2,000"'),
    "words": TIDY.replace("label,date", "Class,First Seen")
    .replace("\n0", "\nBenign")
    .replace("\n1", "\nMALICIOUS"),
    "family case": TIDY.replace("Zbot,2000", "ZBOT,2000").replace("04,,", "04,benign,"),
    "hex and n/a": TIDY.replace("16,,", "0x10,N/A,"),
    "row numbers and notes": "".join(f"{n or ''},{line},note\n" for n, line in enumerate(TIDY.splitlines())),
    "day first": dated("04/03/2021", "25/12/2021", "2/1/22"),
    "month first": dated("3/4/2021 1:05 PM", "12/25/2021", "01/02/2022"),
    "named months": dated("4 Mar 2021", '"December 25, 2021"', "02-JAN-22"),
    "machine dates": dated("1614859200", "44555", "20220102"),
    "times": dated("2021-03-04T23:00:00Z", "2021-12-25 00:00:01.5+02:00", "02.01.2022"),
    "python lists": TIDY.replace("a:x b:y", "['a:x' 'b:y']").replace(",b:y", ',"[""b:y""]"'),
    "bars": TIDY.replace("a:x b:y", "a:x | b:y"),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)).replace('"entropy": null', '"entropy": NaN'),
    "mixed json": "\n".join(map(json.dumps, RECORDS))
    .replace('"label": 0', '"label": "clean"')
    .replace("null", '"n/a"'),
    "json array": json.dumps(RECORDS, indent=1),
}

REFUSED = {
    "'03/04/2021' could be 2021-04-03 or 2021-03-04": dated("03/04/2021", "05/05/2021", "01/02/2022"),
    "row 2 has 'soon' as its date": dated("2021-03-04", "soon", "2022-01-02"),
    "row 1 has '2' as its label": TIDY.replace("\n0", "\n2"),
    "row 2 has 'about 16' as its size": TIDY.replace("16", "about 16"),
    "'1,234' as its size. Its mark could be": 'label,size\n0,"1,234"\n1,5\n',
    "'1.234' as its size. Its mark could be": "label;size\n0;1.234\n1;5\n",
    "mixes decimal commas and points": "label;a;b\n0;1,5;2.5\n",
    "two columns are called 'size'": "label,size,size\n0,1,2\n",
    "two columns are called 'label'": "label,Label,size\n0,1,2\n",
    "Expected 6 columns, got 7": TIDY + "1,2022-01-02,a,b,1,2,c\n",
    "It has 1 numbers, where most rows have 2": "label,vector\n0,[1 2]\n1,[3 4]\n1,[5]\n",
    "cut short": "label,vector\n0,[1. 2. ... 9.]\n",
    "no row names the columns": "1,2,3\n4,5,6\n",
    "no rows": "label,size\n",
    "has no features": "label,date\n0,2021-01-01\n",
    "empty": "\n",
    "record 2 is not valid JSON": '{"label": 0, "a": 1}\n{"label": 1,',
    "UTF-16": TIDY.encode("utf-16"),
    "UTF-8": TIDY.replace("Zbot", "Zbôt").encode("latin-1"),
    "Save a spreadsheet as CSV": b"PK\x03\x04\x14\0\0\0",
    "Parquet": b"PAR1\0\0 cut short",
}


def assert_is_the_table(data):
    assert data.labels.tolist() == [0, 1, 1]
    assert data.dates.tolist() == [date(2021, 3, 4), date(2021, 12, 25), date(2022, 1, 2)]
    assert data.families.tolist() == ["", "Zbot", "Zbot"]
    np.testing.assert_equal(
        data.table.numbers, {"size": [1234567, 16, 2000], "entropy": [0.5, np.nan, -7.25]}
    )
    assert [data.table.tokens.row(row) for row in range(3)] == [["a:x", "b:y"], ["b:y"], []]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", SAME)
def test_reads_the_same(saved, name):
    assert_is_the_table(load(saved(SAME[name])))


@pytest.mark.parametrize("cause", REFUSED)
def test_names_the_cause(saved, cause):
    with pytest.raises(MalsieveError, match=cause):
        load(saved(REFUSED[cause]))


def test_gzip(saved):
    assert_is_the_table(load(saved(gzip.compress(TIDY.encode()), "data.csv.gz")))


def test_parquet_whose_row_groups_have_their_own_dictionaries(tmp_path):
    records = [
        record | {"tokens": [None, *record["tokens"]] if record["tokens"] else None} for record in RECORDS
    ]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "data.parquet", row_group_size=1)
    assert_is_the_table(load(tmp_path / "data.parquet"))


def test_tables_of_different_forms_join(saved):
    first, rest = "".join(TIDY.splitlines(keepends=True)[:2]), "\n".join(map(json.dumps, RECORDS[1:]))
    assert_is_the_table(load([saved(first, "a.csv"), saved(rest, "b.jsonl")]))
    with pytest.raises(MalsieveError, match="differ in their 'tokens'"):
        load([saved(first, "a.csv"), saved("label,size\n1,2\n", "c.csv")])


def test_repeated_hashes_go_and_repeated_features_stay(saved, caplog):
    rows = (
        "AA,1,2022,1\naa,1,2020,1\naa,,2019,1\nbb,0,2020,2\nbb,1,2020,2\n,0,2020,3\n,0,2020,3\ncc,0,2020,3\n"
    )
    with caplog.at_level(logging.WARNING):
        data = load(saved("sha256,label,date,size\n" + rows))
    assert data.sha256.tolist() == ["aa", "", "", "cc"]
    assert data.dates[0] == np.datetime64("2020-01-01")
    assert caplog.messages == [
        "Dropped 2 rows with repeated hashes.",
        "Dropped 1 files with conflicting labels: bb.",
    ]


def test_dates_are_inclusive_and_cover_their_period(saved):
    data = load(saved(TIDY))
    assert [data.until(when).size for when in ("2021-12-24", "2021-12-25", "2021-12", "2021")] == [1, 2, 2, 2]
    assert [data.since(when).size for when in ("2021-12", "2021-12-26", "2023")] == [2, 1, 0]
    periods = {name: rows.tolist() for name, rows in data.periods("quarter")}
    assert periods == {"2021-Q1": [0], "2021-Q4": [1], "2022-Q1": [2]}
    with pytest.raises(MalsieveError, match="not a date"):
        data.until("2021-13")


def test_ember_records(reference_data, saved):
    indented = reference_data / "ember2024-record.json"
    record = json.loads(indented.read_text())
    other = record | {"sha256": "f" * 64, "label": 1, "family": "zbot"}
    data = load(saved(f"{json.dumps(record)}\n{json.dumps(other)}\n"))
    assert (data.feature_set, data.labels.tolist(), data.families.tolist()) == ("ember", [0, 1], ["", "zbot"])
    assert (data.types.tolist(), data.date_range()) == (["pe", "pe"], ("2023-09-29", "2023-09-29"))
    assert data.table.vector[0, 0] == record["general"]["size"]
    np.testing.assert_array_equal(load(indented).table.vector, data.table.vector[:1])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("tokens\n1,permission:android.permission.send_sms url:a.example", "android"),
        ("tokens\n1,permission:android.permission.send_sms ours:x", None),
        ("sequence\n1,push mov add call", "opcodes"),
        ("sequence\n1,open read", None),
        (
            "Characteristics,DllCharacteristics,NumberOfSections,SizeOfCode,SizeOfImage\n1,1,2,3,4,5",
            "pe-header",
        ),
        (
            "Characteristics,DllCharacteristics,NumberOfSections,SizeOfCode,SizeOfImage,ours\n1,1,2,3,4,5,6",
            None,
        ),
        ("vector\n1," + "0 " * 2568, "ember"),
        ("vector\n1," + "0 " * 2381, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_tables_shape_names_its_feature_set(saved, content, expected):
    assert load(saved(f"label,{content}")).feature_set == expected
    assert load(saved(f"label,{content}"), "none").feature_set is None
