"""Exports that the first release wrote. Users keep such files, so never write these again: they must open."""

from pathlib import Path

import numpy as np
import pytest

from malsieve.core.features import Features
from malsieve.detectors.judge import judge
from malsieve.learn.table import Table
from malsieve.store.exports import read_export

ROW = Features(np.array([1.5, 0], np.float32), {"size": 900.0}, ["api:1"], ["mov", "xor"], "ab")


@pytest.mark.parametrize(
    ("method", "score", "credibility"),
    [
        ("trees", 0.456292, 0.316667),
        ("linear", 0.505965, 0.133333),
        ("bayes", 0.107514, 0.300000),
        ("flagnet", 0.537467, 0.066667),
    ],
)
def test_it_scores_as_it_did(method, score, credibility):
    name, model = read_export(Path(__file__).with_name("format-1") / f"{method}.malsieve", method)
    finding = judge(name, model, Table.of([ROW]))
    assert (finding.score, finding.credibility) == pytest.approx((score, credibility), abs=1e-5)
