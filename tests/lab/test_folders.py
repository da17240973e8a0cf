import hashlib
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.engine.extract import Extracted
from malsieve.engine.walk import walk
from malsieve.lab.data import extraction
from malsieve.lab.data.feature_file import write_features
from malsieve.lab.data.loading import load, read
from malsieve.lab.data.sources.labelling import apply_sheets, label_by_folder

NONE = (None, None)


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ("d", {"Clean/a": (0, None), "clean/bad/b": (0, None), "malicious/c": (1, None), "stray": NONE}),
        ("d", {"malware/zbot/2020/a": (1, "zbot"), "unsorted/b": NONE}),
        ("d", {"zbot/a": (1, "zbot"), "emotet/x/b": (1, "emotet"), "benign/c": (0, None), "README": NONE}),
        ("d", {"2020/clean/a": (0, None), "2021/malicious/b": (1, None)}),
        ("x/malware", {"clean/a": (0, None), "zbot/b": (1, "zbot")}),
        ("clean/zbot", {"a": (1, "zbot")}),
        ("clean", {"a": (0, None), "malware/b": (0, None)}),
    ],
)
def test_folders_give_labels(root, expected):
    table = label_by_folder(pa.table({"path": [f"{root}/{path}" for path in expected]}), root, True)
    assert [(row["label"], row["family"]) for row in table.to_pylist()] == list(expected.values())


def test_a_sheet_names_files_by_hash_or_by_any_unique_ending():
    files = pa.table(
        {"path": ["d/x/a.exe", "d/y/a.exe", "d/b.exe", "d/c.exe"], "sha256": [c * 64 for c in "1234"]}
    )
    sheet = {"path": ["y\\a.exe", "./b.exe", "renamed"], "sha256": [None, None, "1" * 64], "label": [1, 0, 0]}
    assert apply_sheets(files, [pa.table(sheet)])["label"].to_pylist() == [0, 1, 0, None]
    with pytest.raises(MalsieveError, match="Give more of its path"):
        apply_sheets(files, [pa.table({"path": ["a.exe"], "label": [1]})])
    with pytest.raises(MalsieveError, match="No row of the labels names a file"):
        apply_sheets(files, [pa.table({"sha256": ["5" * 32], "label": [1]})])


@pytest.fixture
def folder(tmp_path, launchers):
    (tmp_path / "files").mkdir()
    for name in ("t32", "t64", "w32", "w64"):
        shutil.copy(launchers[name], tmp_path / "files" / name)
    return tmp_path / "files"


def test_a_folder_and_its_sheet(folder):
    sha256 = hashlib.sha256((folder / "t64").read_bytes()).hexdigest()
    lines = f"t32;;clean;31.01.2020;9\n;{sha256.upper()};malicious;01.02.2021;9\nw32;;0;;9\nw32;;1;;9\n"
    (folder / "labels.csv").write_text("File;SHA-256;Label;First seen;Size\n" + lines)
    (folder / ".DS_Store").write_text("clutter")

    data = load(folder, jobs=1)

    assert [Path(path).name for path in data.paths] == ["t32", "t64", "w64"]
    assert (data.labels.tolist(), data.date_range()) == ([0, 1, -1], ("2020-01-31", "2021-02-01"))
    assert (data.feature_set, set(data.types), data.table.columns.names) == ("ember", {"pe"}, ["vector"])
    assert data.table.vector[0, 0] == (folder / "t32").stat().st_size


def test_extraction_resumes_and_sees_changes(folder, monkeypatch):
    sources, asked, extract = list(walk([folder])), [], extraction.extract_sources

    def watched(files, *rest):
        asked.append([Path(file.path).name for file in files])
        return extract(files, *rest)

    monkeypatch.setattr(extraction, "extract_sources", watched)
    interrupted = extraction.extract_resumably(sources, "ember", 1)
    before = list(islice(interrupted, 3))
    interrupted.close()
    (folder / "t64").write_bytes(b"changed")

    after = list(extraction.extract_resumably(list(walk([folder])), "ember", 1))

    assert asked[1] == ["t64", "w64"]
    assert [row.path for row in after] == [source.path for source in sources]
    assert (after[1].type, after[2].sha256) == ("text", before[2].sha256)
    np.testing.assert_array_equal(after[2].features.vector, before[2].features.vector)


def test_feature_files_keep_every_column_and_name_their_set(tmp_path):
    def row(number):
        features = Features(
            numbers={"late" if number == 1500 else "Size": number}, tokens=[f"dll:{number % 3}"]
        )
        return Extracted(f"d/{('clean', 'malicious')[number % 2]}/{number}", f"{number:064}", "pe", features)

    path = tmp_path / "features.parquet"
    assert (
        write_features(path, [Extracted("unread", problem="no"), *map(row, range(1501))], "pe-header") == 1501
    )
    assert [each.name for each in tmp_path.iterdir()] == [path.name]

    data = load(path)
    assert (data.feature_set, data.labels[:3].tolist()) == ("pe-header", [0, 1, 0])
    assert (data.table.numbers["late"][1500], data.table.tokens.row(1499)) == (1500, ["dll:2"])
    with pytest.raises(MalsieveError, match="do not go together"):
        load(path, "android")

    table = pq.read_table(path)
    pq.write_table(
        table.replace_schema_metadata(table.schema.metadata | {b"malsieve.feature_version": b"0"}), path
    )
    with pytest.raises(MalsieveError, match="Run `malsieve features` again"):
        load(path)


def test_a_folder_of_parts_is_one_table_once_it_is_complete(tmp_path):
    for number, family in enumerate(("zbot", "emotet")):
        row = Extracted(f"d/{family}/a", f"{number:064}", "pe", Features(numbers={"Size": number}))
        write_features(tmp_path / f"part-{number}.parquet", [row], "pe-header")
    (tmp_path / "_job.json").write_text("{}")
    with pytest.raises(MalsieveError, match="has not finished"):
        load(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert load(tmp_path).families.tolist() == ["zbot", "emotet"]


def test_urls_and_lists_of_files(folder, tmp_path):
    pytest.importorskip("fsspec")
    for name, place in {"t32": "clean", "t64": "clean", "w32": "malicious", "w64": "malicious"}.items():
        (folder / place).mkdir(exist_ok=True)
        (folder / name).rename(folder / place / name)
    (tmp_path / "list").write_text(f"{folder / 'malicious' / 'w32'}\n{folder / 'clean' / 't64'}\n")
    (tmp_path / "table.csv").write_text("label,size\n1,7\n")

    assert load(folder.as_uri(), jobs=1).labels.tolist() == [0, 0, 1, 1]
    assert read((), file_list=str(tmp_path / "list"), jobs=1).labels.tolist() == [1, 0]
    assert load((tmp_path / "table.csv").as_uri()).table.numbers["size"].tolist() == [7]


def test_an_error_in_a_table_names_its_url(tmp_path):
    pytest.importorskip("fsspec")
    (tmp_path / "table.csv").write_text("label,size\nmaybe,7\n")
    with pytest.raises(MalsieveError, match=r"^file://.*table\.csv: data row 1"):
        load((tmp_path / "table.csv").as_uri())


def test_pe_headers_in_any_letter_case_make_a_model_that_scans(tmp_path):
    names = ["Characteristics", "DllCharacteristics", "NumberOfSections", "SizeOfCode", "SizeOfImage"]
    (tmp_path / "table.csv").write_text(f"LABEL,{','.join(names).upper()}\n1,2,3,4,5,6\n")
    data = load(tmp_path / "table.csv")
    assert (data.feature_set, list(data.table.numbers)) == ("pe-header", names)
