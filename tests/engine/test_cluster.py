"""Real Dask workers, each a process with an empty store, and a real S3 server."""

import json
import logging
import os
import signal

import pyarrow.parquet
import pytest

from malsieve import MalsieveError, Scanner
from malsieve.store.labels import Labels

distributed = pytest.importorskip("distributed")
RULE = 'rule Marker { strings: $a = "marker" condition: $a }'


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as started:
        yield started


@pytest.fixture
def bucket(monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    s3 = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    s3.mkdir("files")
    yield s3
    server.stop()


def test_workers_get_rules_and_labels_from_the_client_and_a_lost_one_loses_no_file(
    cluster, home, tmp_path, eicar
):
    (tmp_path / "rules.yar").write_text(RULE)
    (folder := tmp_path / "files").mkdir()
    for number in range(3000):
        (folder / f"{number:04}").write_text(f"marker {number}" if number % 100 == 0 else f"{number}")
    (folder / "allowed").write_bytes(eicar)
    Labels(home).set([("275a021bbfb6489e54d471899f7db9d1663fc695ec2fe2a2c4538aabf651fd0f", "clean", "")])

    with Scanner(rules=tmp_path / "rules.yar", dask=cluster.scheduler_address) as scanner:
        reports = scanner.scan_all(folder)
        first = next(reports)
        for path in (tmp_path / "rules.yar", *home.glob("cache/signatures/*/*"), home / "labels.db"):
            path.unlink()
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        reports = [first, *reports]
    assert [os.path.basename(report.path) for report in reports] == sorted(os.listdir(folder))  # noqa: PTH119, PTH208
    assert [n for n, report in enumerate(reports) if report.verdict != "clean"] == list(range(0, 3000, 100))


def test_features_come_back_as_parts(cluster, malsieve, launchers, tmp_path):
    (tmp_path / "list").write_text("".join(f"{path}\r\n" for path in launchers.values()))
    options = ("--file-list", tmp_path / "list", "--dask", cluster.scheduler_address)
    malsieve("features", *options, "-o", tmp_path / "table")
    table = pyarrow.parquet.read_table(tmp_path / "table")
    assert table["path"].to_pylist() == [str(path) for path in launchers.values()]


def test_from_s3_to_s3_on_a_local_cluster(bucket, malsieve, eicar):
    bucket.pipe({"files/in/good": b"fine", "files/in/deep/bad": eicar, "files/input-of-another": eicar})
    malsieve(
        "scan",
        "s3://files/in",
        "s3://files/absent",
        "--dask",
        "local",
        "-o",
        "s3://files/out.jsonl",
        exit_code=1,
    )
    lines = bucket.cat("files/out.jsonl/part-00000.jsonl").splitlines()
    assert [(report["path"], report["verdict"]) for report in map(json.loads, lines)] == [
        ("s3://files/in/deep/bad", "malicious"),
        ("s3://files/in/good", "clean"),
        ("s3://files/absent", "incomplete"),
    ]


def test_the_library_takes_a_url_for_a_path():
    with Scanner() as scanner:
        assert "No such file" in scanner.scan("s3://files/in").gaps[0].detail


def test_a_bad_address_is_a_clear_error():
    with pytest.raises(MalsieveError, match="No Dask scheduler"):
        Scanner(dask="nonsense://127.0.0.1:1")
