"""A parser that hangs, crashes or runs out of memory costs one file."""

import os
import signal
import subprocess
import sys
import tarfile
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO

import pytest

from malsieve import Limits, MalsieveError, Scanner
from malsieve.detectors.layers.eicar import EicarLayer
from malsieve.engine.examiner import Examiner
from malsieve.engine.source import Source
from malsieve.engine.workers.pool import Pool
from tests.engine.faults import FaultyLayer

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def examine(*contents, seconds=60):
    examiner = Examiner([EicarLayer(), FaultyLayer()], Limits(seconds=seconds), ())
    sources = [Source(f"file{number}", len(data), data=data) for number, data in enumerate(contents)]
    with Pool(1) as pool:
        return [report for _, report in pool.map(examiner, sources, lambda source: source.size)]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (b"segfault", "crash"),
        (b"exit", "crash"),
        (b"raise", "crash"),
        pytest.param(b"hoard", "limit", marks=linux_only),
    ],
)
def test_a_fault_costs_only_its_own_file(fault, reason, eicar):
    before, faulty, after = examine(b"fine", fault, eicar)
    assert [before.verdict, faulty.verdict, after.verdict] == ["clean", "incomplete", "malicious"]
    assert [gap.reason for gap in faulty.gaps] == [reason]


def test_a_hang_is_cut_off_but_loading_is_not_held_against_a_file():
    hung, loading = examine(b"hang", b"slow set-up", seconds=0.3)
    assert [gap.reason for gap in hung.gaps] == ["timeout"]
    assert loading.verdict == "clean"


def test_a_library_that_prints_does_not_disturb_the_answers():
    assert [report.verdict for report in examine(b"print", b"fine")] == ["clean", "clean"]


@pytest.mark.parametrize(("deep", "notes"), [(False, []), (True, ["it is too short"])])
def test_a_close_look_says_why_a_layer_abstained(deep, notes):
    report = Examiner([FaultyLayer()], Limits(), (), deep).handle(Source("a", data=b"abstain"), print)
    assert (report.verdict, [note.detail for note in report.evidence]) == ("clean", notes)


def test_a_finding_outlives_a_later_crash(eicar):
    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in {"found": eicar, "fatal": b"segfault"}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, BytesIO(data))
    (report,) = examine(archive.getvalue())
    assert report.verdict == "malicious"
    assert [member.path for member in report.members] == ["file0!found"]
    assert [gap.reason for gap in report.gaps] == ["crash"]


def test_threads_share_one_scanner(eicar):
    with Scanner(jobs=2) as scanner, ThreadPoolExecutor(8) as threads:
        verdicts = list(threads.map(lambda n: scanner.scan(eicar if n % 3 else b"fine").verdict, range(90)))
    assert verdicts == ["clean", "malicious", "malicious"] * 30


def test_closing_fails_the_work_in_hand_and_refuses_more():
    examiner = Examiner([FaultyLayer()], Limits(), ())
    pool = Pool(1)
    hung = pool.submit(examiner, [Source("a", data=b"hang")])
    threading.Timer(0.2, pool.close).start()
    with pytest.raises(MalsieveError, match="closed"):
        hung.result()
    with pytest.raises(MalsieveError, match="closed"):
        pool.submit(examiner, [])


@linux_only
def test_it_works_with_no_main_guard_in_a_daemonic_fork_and_imports_nothing_from_the_folder(tmp_path, eicar):
    (tmp_path / "eicar").write_bytes(eicar)
    (tmp_path / "msgspec.py").write_text("raise SystemExit('imported from the scanned folder')")
    script = tmp_path / "app" / "script.py"
    script.parent.mkdir()
    script.write_text(
        textwrap.dedent("""
            import multiprocessing, malsieve
            scanner = malsieve.Scanner()
            def scan(): print(scanner.scan("eicar").verdict, flush=True)
            scan()
            child = multiprocessing.get_context("fork").Process(target=scan, daemon=True)
            child.start(), child.join()
            scan()
        """)
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["malicious"] * 3


@linux_only
def test_ctrl_c_stops_the_command_and_its_workers(tmp_path):
    for number in range(4):
        with (tmp_path / f"{number}.img").open("wb") as sparse:
            sparse.truncate(1 << 21 if number == 0 else 1 << 40)
    command = [sys.executable, "-m", "malsieve", "scan", "--json", tmp_path]
    # A shell's background job inherits an ignored SIGINT, and would pass that on.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as scan:
        scan.stdout.readline()
        workers = subprocess.run(["pgrep", "-P", str(scan.pid)], capture_output=True).stdout.split()
        scan.send_signal(signal.SIGINT)
        _, errors = scan.communicate(timeout=30)
    assert scan.returncode == 130
    assert "Traceback" not in errors
    assert workers
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker), 0)
