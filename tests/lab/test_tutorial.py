import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "training.md"


@pytest.mark.skipif(sys.platform != "linux", reason="the tutorial copies Linux programs")
def test_the_tutorial_works_as_written(tmp_path):
    tutorial = PAGE.read_text().split("\n## ")[1]
    prepare, train_and_scan, evaluate = re.findall(r"```sh\n(.*?)\n```", tutorial, re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script, exit_code=0):
        command = ["bash", "-e", "-c", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == exit_code, done.stderr
        return done

    run(prepare)
    scanned = run(train_and_scan, exit_code=3)
    figures = json.loads(run(f"{evaluate} --json").stdout)

    assert "these 20 support 5% at best" in scanned.stderr
    assert "5 suspicious, 0 incomplete, 5 clean" in scanned.stdout + scanned.stderr
    assert [figures[key] for key in ("n", "auc", "f1", "recall", "fpr", "recall_at_1pct")] == [
        10,
        1,
        1,
        1,
        0,
        1,
    ]
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_train_keeps_what_is_not_a_model(tmp_path, malsieve):
    (tmp_path / "notes.txt").write_text("mine")
    assert "no part of a model" in malsieve("train", "absent.csv", "-o", tmp_path, exit_code=2).stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"
