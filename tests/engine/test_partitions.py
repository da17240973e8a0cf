"""A restarted job loses no file and repeats none."""

from pathlib import Path

import pyarrow.parquet
import pytest

from malsieve import MalsieveError
from malsieve.core.progress import silent
from malsieve.engine.output.partitions import PartitionedJob, Parts
from malsieve.engine.walk import walk

LINES = Parts("txt", 3, lambda rows: "".join(f"{row}\n" for row in rows).encode(), lambda row: {"done": 1})


@pytest.fixture
def files(tmp_path):
    for letter in "abcdefghij":
        (tmp_path / letter).write_text(letter)
    return tmp_path


def run(files, stop_at=None, settings="", name="job"):
    """Copies each file's text into a folder among them. Returns the texts that this run read."""
    read = []

    def work(sources):
        for source in sources:
            if len(read) == stop_at:
                raise KeyboardInterrupt
            read.append(Path(source.file).read_text())
            yield source, read[-1]

    PartitionedJob(str(files / "out"), name, settings, LINES).run(walk([files, files / "a"]), work, silent)
    return "".join(read)


def output(files):
    return "".join(sorted(line for part in files.glob("out/part-*") for line in part.read_text().split()))


def test_a_restart_does_only_what_is_left(files):
    with pytest.raises(KeyboardInterrupt):
        run(files, stop_at=7)
    assert not (files / "out" / "_SUCCESS").exists()
    (cut_short := files / "out" / ".0123456789abcdef.partial").touch()
    assert (run(files), run(files)) == ("ghij", "")
    assert not cut_short.exists()
    assert output(files) == "abcdefghij"
    assert (files / "out" / "_SUCCESS").exists()


@pytest.mark.parametrize("lost", ["_part-00001.json", "part-00001.txt"])
def test_half_a_part_is_done_again(files, lost):
    run(files)
    (files / "out" / lost).unlink()
    assert (run(files), output(files)) == ("def", "abcdefghij")


def test_no_result_outlives_its_file_or_its_settings(files):
    run(files)
    (files / "b").write_text("XX")
    (files / "j").unlink()
    assert (run(files), output(files)) == ("aXXc", "XXacdefghi")
    assert run(files, settings="new rules") == "aXXcdefghi"


def test_another_jobs_folder_is_left_alone(files):
    run(files)
    with pytest.raises(MalsieveError, match="new folder"):
        run(files, name="other")
    assert output(files) == "abcdefghij"


def test_a_finished_scan_gives_the_same_exit_code_and_table_again(malsieve, files, eicar, tmp_path_factory):
    (files / "j").write_text("j" * 300_000)
    (files / "k").write_bytes(eicar)
    out = tmp_path_factory.mktemp("reports")
    for _ in ("first", "again"):
        summary = malsieve("scan", files, "-o", out, exit_code=1).stdout
        assert "1 malicious, 0 suspicious, 0 incomplete, 10 clean" in summary
        assert "11 files (0.3 MB)" in summary
        assert "no model's score: 11 files" in summary
        assert pyarrow.parquet.read_table(out)["verdict"].to_pylist() == ["clean"] * 10 + ["malicious"]
