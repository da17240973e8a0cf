"""Kernels are compiled once, and loaded before the first request."""

import os
import subprocess
import sys

import pytest

from malsieve.engine.specimens import specimens
from malsieve.formats.identify import identify

KERNEL = """
from malsieve.core.jit import kernel

@kernel()
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_misses.values()))
"""

FIRST_FILES = """
import sys
import malsieve
from numba.core import event
from malsieve.engine.walk import file_source

examiner = malsieve.Scanner(deep=True)._examiner
examiner.handle(None, print)
with event.install_recorder("numba:compiler_lock") as recorder:
    reports = [examiner.handle(file_source(path), lambda report: None) for path in sys.argv[1:]]
print(all(report.score for report in reports), len(recorder.buffer))
"""


def start(*arguments, **variables):
    return subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, text=True, env=os.environ | variables
    )


def test_the_specimens_are_what_they_pass_for():
    assert [identify(data) for data in specimens()] == ["pe", "elf", "pdf", "apk", "text"]


def test_a_warm_worker_loads_no_kernel_for_its_first_programs(launchers):
    assert start("-c", FIRST_FILES, *launchers.values()).communicate()[0] == "True 0\n"


@pytest.mark.skipif(os.name != "posix", reason="needs file locks")
def test_of_processes_that_start_together_one_compiles(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    together = [start(script, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert sorted(process.communicate()[0] for process in together) == ["42 0\n", "42 1\n"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's cache folder")
def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    (no_folder := tmp_path / "__pycache__").touch()
    places = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(no_folder))
    assert start(script, **places).communicate()[0] == "42 1\n"
