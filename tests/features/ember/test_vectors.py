import json

import msgspec
import numpy as np
import pyarrow.parquet
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.features.ember.extract import read_record
from malsieve.features.ember.jsonl import is_ember_record, read_line
from malsieve.features.ember.layout import NAMES
from malsieve.features.sets.ember import extract
from malsieve.formats.sample import Sample
from malsieve.learn.table import Table
from malsieve.store.ember2024 import releases_at
from tests.formats.pe.builders import signature, with_certificate_table


def named(data):
    return dict(zip(NAMES, extract(Sample(data)).vector.tolist(), strict=True))


def line_of(data, **changes):
    return json.dumps(msgspec.to_builtins(read_record(Sample(data))) | changes).encode()


def test_a_tiny_file():
    values = {name: value for name, value in named(b"ab").items() if value}
    assert values == {
        "general.size": 2,
        "general.entropy": 1,
        "start_bytes.0": 97,
        "start_bytes.1": 98,
        "histogram.97": 0.5,
        "histogram.98": 0.5,
        "byte_entropy.6": 1,
    }


def test_an_empty_file_is_all_zeros():
    assert extract(Sample(b"")).vector.tolist() == [0] * 2568


def test_a_signed_program(launchers):
    signed = signature("Outer", "Demo", "210101000000Z", nested=signature("Inner"))
    values = named(with_certificate_table(launchers["t64"].read_bytes(), signed))
    assert (values["general.is_pe"], values["header.Machine"], values["header.Subsystem"]) == (1, 32, 3)
    assert (values["file_flags.EXECUTABLE_IMAGE"], values["file_flags.DLL"]) == (1, 0)
    assert values["overlay.size"] == values["directories.SECURITY.size"] > len(signed)
    facts = [value for name, value in values.items() if name.startswith("authenticode.")]
    assert facts[:7] == [2, 1, 1, 1, 0, 2, 1609459200]


def test_the_reference_vectors(reference_data, corpus, clamav_testfiles):
    golden = pyarrow.parquet.read_table(reference_data / "ember-golden.parquet")
    rows = golden["vector"].combine_chunks().flatten().to_numpy().reshape(-1, 2568)
    expected = dict(zip(golden["sha256"].to_pylist(), rows, strict=True))
    compared = 0
    for path in [*corpus.glob("*/*"), *clamav_testfiles.iterdir()]:
        sample = Sample(path.read_bytes())
        if sample.sha256 in expected:
            assert np.allclose(extract(sample).vector, expected[sample.sha256], rtol=1e-4, atol=0), path
            compared += 1
    assert compared > 500


def test_a_real_record_gets_its_published_score(reference_data):
    line = (reference_data / "ember2024-record.json").read_bytes()
    row = read_line(line)
    assert is_ember_record(line)
    assert (row.sha256[:8], *row[1:5]) == ("0008071d", 0, 1695997157, None, "Win32")
    ((release, path),) = releases_at(reference_data / "ember2024-models" / "EMBER2024_PE.model")
    assert release.read(path).score(Table(1, row.vector[None]))[0, 0] == pytest.approx(0.03461431, abs=1e-8)


def test_a_line_and_its_file_give_one_vector(launchers):
    data = launchers["t32"].read_bytes()
    row = read_line(line_of(data, label=-1, family="demo"))
    assert (row.label, row.family) == (None, "demo")
    assert (row.vector == extract(Sample(data)).vector).all()


def test_a_line_of_a_file_with_no_strings_and_no_pe_parts():
    strings = {"numstrings": 0, "avlength": 0, "printables": 0, "entropy": 0.0, "string_counts": {}}
    empty = {
        "header": {},
        "section": {},
        "authenticode": {},
        "strings": strings | {"printabledist": [0.0] * 96},
    }
    assert (read_line(line_of(b"\1\2", **empty)).vector == extract(Sample(b"\1\2")).vector).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"histogram": [1, 2]}, "histogram"),
        ({"strings": {"numstrings": 1}}, "avlength"),
        ({"header": {}}, "header"),
        ({"pefilewarnings": ["Novel..."]}, "Novel"),
        ({"label": "maybe"}, "label"),
    ],
)
def test_a_bad_line_is_refused_with_its_cause(launchers, changes, cause):
    with pytest.raises(MalsieveError, match=cause):
        read_line(line_of(launchers["t32"].read_bytes(), **changes))
