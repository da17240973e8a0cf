"""What holds for every container, feature set and layer. Each is found by its module, so a new one is too."""

import json
import math
import pickle
from contextlib import suppress
from random import Random

import numpy as np
import pytest

from malsieve import Evidence, Gap, Level, Limits
from malsieve.core.errors import Abstain, Unread
from malsieve.detectors.layer import Layer, Settings
from malsieve.detectors.layers import LAYERS
from malsieve.engine.specimens import specimens
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats.containers import UNPACKERS
from malsieve.formats.containers._shared.findings import guarded
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample
from tests.android_apps import apk
from tests.formats.containers.mutation import mutated
from tests.sandbox_reports import cuckoo

SANDBOX_REPORT = json.dumps(cuckoo()).encode()


@pytest.fixture(scope="module")
def clean_files(launchers):
    return [launchers["t32"].read_bytes(), apk(), SANDBOX_REPORT, *specimens()]


@pytest.fixture(scope="module")
def damaged_files(clean_files):
    random = Random(0)
    return [*(data[: len(data) // 2] for data in clean_files), *(mutated(d, random) for d in clean_files)]


@pytest.mark.parametrize("name", UNPACKERS)
def test_a_container_meets_any_bytes_with_members_gaps_and_evidence(name):
    for data in (b"x", bytes(4096), b"\xff" * 4096, Random(0).randbytes(4096), *specimens()):
        for item in guarded(UNPACKERS[name](Sample(data), Unpacking(Limits()))):
            assert isinstance(item, Member | Gap | Evidence)
            if isinstance(item, Member):
                assert isinstance(item.name, str)
                with suppress(Unread):
                    assert all(isinstance(chunk, bytes | bytearray | memoryview) for chunk in item.chunks)


def extracted(feature_set, files):
    for sample in filter(feature_set.reads, map(Sample, files)):
        with suppress(Abstain, Unread):
            yield sample, feature_set.extract(sample)


def shape(features):
    filled = [field for field, value in vars(features).items() if value is not None]
    return filled, np.shape(features.vector)


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_a_feature_set_is_repeatable_keeps_its_shape_and_has_words(name, clean_files, damaged_files):
    feature_set = FEATURE_SETS[name]
    rows = list(extracted(feature_set, clean_files))
    assert rows, "add a file that this set reads to `clean_files`"
    sample, first = rows[0]
    np.testing.assert_equal(vars(feature_set.extract(Sample(sample.data))), vars(first))
    for _, features in [*rows, *extracted(feature_set, damaged_files)]:
        assert shape(features) == shape(first)
        assert not any(map(math.isinf, (features.numbers or {}).values()))
    indices = range(0, 0 if first.vector is None else len(first.vector), 97)
    for feature in (*(first.numbers or ()), *(first.tokens or ()), *(f"vector[{i}]" for i in indices)):
        assert feature_set.describe(sample, feature).strip()


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_travels_to_a_worker_and_answers_in_form(name, clean_files, damaged_files, home, tmp_path):
    (rules := tmp_path / "rule.yar").write_text("rule SUSP_Any { condition: true }")
    no_clamd = str(tmp_path / "absent.sock")
    settings = Settings(home, (rules,), deep=True, emulate=True, learn=True, upstream=no_clamd)
    layers = [layer for layer in LAYERS[name](settings) if isinstance(layer, Layer)]
    assert layers, "turn this layer on in `settings`"
    for layer in pickle.loads(pickle.dumps(layers)):
        assert layer.name
        assert isinstance(layer.version, str)
        layer.load()
        for sample in map(Sample, [*clean_files, *damaged_files]):
            if layer.types is None or sample.type in layer.types:
                with suppress(Abstain, Unread):
                    check_answers(layer, sample)


def check_answers(layer, sample):
    finding = layer.inspect(sample)
    assert finding.score is None or 0 <= finding.score <= 1
    reasons = list(layer.elaborate(sample))
    assert all(item.level is Level.NOTE for item in reasons)  # or --deep would change a verdict
    for item in (*finding.evidence, *reasons):
        assert (item.layer, bool(item.name), bool(item.detail)) == (layer.name, True, True)
        assert item.level is not Level.MATCH
