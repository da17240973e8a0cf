"""Timing and set-up that the benchmarks share."""

import hashlib
import os
import random
import re
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tables import row

MALSIEVE = str(Path(sys.executable).with_name("malsieve"))
_FAILURE = re.compile(rb"^(error|Traceback|Usage)", re.IGNORECASE | re.MULTILINE)  # a skipped rule is none
VERDICTS = (0, 1, 2, 3)  # the exit codes of a scan
# A process starts with its parent's peak memory on record, so a small one stands in between.
_METER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print("\\n", time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def seconds(command: Sequence[object], runs: int = 3) -> float:
    """The median wall time of a whole process, after one run that fills the caches."""
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        done = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        times.append(time.perf_counter() - started)
        if done.returncode not in VERDICTS or _FAILURE.search(done.stderr):
            sys.exit(f"{command[0]} failed: {done.stderr.decode()}")
    return statistics.median(times[1:])


def cpu_seconds(work: Callable[[], object], runs: int = 5) -> list[float]:
    """Of each run, in this process."""
    return timeit.repeat(work, "gc.enable()", time.process_time, repeat=runs, number=1)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of the largest single process, workers included
    output: bytes


def cost_of(
    command: Sequence[object], exits: Container[int] = (0,), env: dict[str, str] | None = None
) -> Cost:
    """Of one run, which must end with one of `exits`. Needs a POSIX system."""
    done = subprocess.run([sys.executable, "-Sc", _METER, *map(str, command)], env=env, capture_output=True)
    *errors, figures = done.stderr.decode().splitlines()
    if done.returncode not in exits:
        sys.exit("\n".join([f"failed: {' '.join(map(str, command))}", *errors]))
    wall, cpu, peak = map(float, figures.split())
    return Cost(wall, cpu, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stdout)


def peak_megabytes(command: Sequence[object]) -> float:
    return cost_of(command, VERDICTS).megabytes


def use_new_store(folder: Path, ember2024: Path) -> None:
    os.environ.update(MALSIEVE_HOME=str(folder / "home"), MALSIEVE_OFFLINE="1")
    subprocess.run([MALSIEVE, "models", "add", ember2024], check=True, stdout=subprocess.DEVNULL)


def two_signatures(folder: Path) -> Path:
    """The least database that makes ClamAV read a file: one hash and one byte pattern."""
    (database := folder / "clamav").mkdir()
    (database / "one.hdb").write_text(f"{hashlib.md5(b'a harmless marker').hexdigest()}:17:Test.Hash\n")
    (database / "two.ndb").write_text(f"Test.Pattern:0:*:{b'a harmless marker'.hex()}\n")
    return database


def small_files(folder: Path, count: int, donors: Iterable[Path]) -> Path:
    """Real files of up to 32 kB from the donors. Each ends in its number, as clamscan skips repeats."""
    found = sorted(
        f for donor in donors for f in donor.rglob("*") if f.is_file() and 0 < f.stat().st_size <= 1 << 15
    )
    draw = random.Random(0)
    for number, original in enumerate(draw.choices(found, k=count)):
        (file := folder / f"{number // 1000}" / f"{number}{original.suffix}").parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_bytes(original.read_bytes() + b"\n%d" % number)
    return folder


def versus(what: str, ours: float, peer_name: str, peer: float) -> None:
    row(what, f"{ours:.3g} s", f"{peer_name}: {peer:.3g} s", f"{peer / ours:.2f}x")
