"""`serve` beside clamd (two signatures, cache off), and a soak under updates and killed workers.

python benchmarks/serve.py PE_FOLDER EMBER2024_FOLDER [--soak 50000]
"""

import argparse
import http.client
import itertools
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from tables import header, row
from timing import MALSIEVE, two_signatures, use_new_store, versus

import malsieve

CLIENTS = 8
RULE = 'rule Marker{} {{ strings: $a = "bad-marker" condition: $a }}'


def instream(address: Path, data: bytes) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(address))
        connection.sendall(b"zINSTREAM\0" + len(data).to_bytes(4, "big"))
        connection.sendall(data)
        connection.sendall(bytes(4))
        return connection.recv(4096).decode().rstrip("\0")


def post(port: int, data: bytes) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("POST", "/scan", data)
    return connection.getresponse().read()


@contextmanager
def running(command: list[object], address: Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            for _ in range(600):
                with suppress(OSError):
                    instream(address, b"are you there?")
                    break
                time.sleep(0.1)
            yield server
        finally:
            server.terminate()


def corpus_seconds(send: Callable[[bytes], object], files: list[bytes]) -> float:
    times = []
    with ThreadPoolExecutor(CLIENTS) as clients:
        for _ in range(3):
            started = time.perf_counter()
            list(clients.map(send, files))
            times.append(time.perf_counter() - started)
    return statistics.median(times)


def latency(send: Callable[[bytes], object], data: bytes) -> str:
    times = []
    for _ in range(1000):
        started = time.perf_counter()
        send(data)
        times.append(1000 * (time.perf_counter() - started))
    return f"median {statistics.median(times):.2f} ms, p99 {statistics.quantiles(times, n=100)[-1]:.2f} ms"


def compare(files: list[bytes], scratch: Path) -> None:
    theirs, ours = scratch / "clamd.sock", scratch / "ours.sock"
    settings = f"LocalSocket {theirs}\nDatabaseDirectory {two_signatures(scratch)}\n"
    (scratch / "clamd.conf").write_text(settings + "Foreground yes\nDisableCache yes\n")
    with (
        running(["clamd", "-c", scratch / "clamd.conf"], theirs),
        running([MALSIEVE, "serve", "--clamd", ours, "--http", "127.0.0.1:0"], ours) as server,
        malsieve.Scanner() as scanner,
    ):
        port = next(
            int(found[1]) for line in server.stderr if (found := re.search(r"//127.0.0.1:(\d+)", line))
        )
        doors = {"INSTREAM": partial(instream, ours), "HTTP": partial(post, port)}
        peer = corpus_seconds(partial(instream, theirs), files)
        small = min(files, key=lambda data: abs(len(data) - 100_000))
        header("What", "malsieve", "Peer", "Speed-up")
        for name, send in doors.items():
            versus(
                f"{name}, {len(files)} files, {CLIENTS} clients",
                corpus_seconds(send, files),
                "clamd",
                peer,
            )
        scanner.scan(small)
        peer_latency = f"clamd: {latency(partial(instream, theirs), small)}"
        for name, send in {"`Scanner.scan`": scanner.scan, **doors}.items():
            row(f"{name}, one file of 100 kB", latency(send, small), peer_latency, "")


def family_of(server: subprocess.Popen[str]) -> list[int]:
    return [*map(int, subprocess.run(["pgrep", "-P", str(server.pid)], capture_output=True).stdout.split())]


def disturb(server: subprocess.Popen[str], rules: Path, done: threading.Event, counts: Counter[str]) -> None:
    draw = random.Random(0)
    for turn in itertools.count():
        if done.wait(0.7):
            return
        match turn % 6:
            case 0:
                rules.write_text(RULE.format(turn) if turn % 18 else "rule Broken {")
                counts["rule changes"] += 1
            case 3:
                command = (
                    ["rollback", "ember-pe"] if counts["model switches"] % 2 == 0 else ["use", "ember-pe"]
                )
                subprocess.run([MALSIEVE, "models", *command], check=True, capture_output=True)
                counts["model switches"] += 1
            case 2 | 5:
                with suppress(ProcessLookupError, IndexError):
                    os.kill(draw.choice(family_of(server)), signal.SIGKILL)
                    counts["killed workers"] += 1


def soak(files: list[bytes], scratch: Path, requests: int) -> None:
    address, rules = scratch / "soak.sock", scratch / "soak.yar"
    rules.write_text(RULE.format(""))
    bodies = [*sorted(files, key=len)[:100], *(b"text %d" % number for number in range(100))]
    counts: Counter[str] = Counter()

    def request(number: int) -> str:
        is_marked = number % 3 == 0
        reply = instream(address, bodies[number % len(bodies)] + b"bad-marker" * is_marked)
        if reply == "stream: OK":
            return "WRONG OK" if is_marked else "OK"
        return "Heuristics.Unread" if "Unread" in reply else reply.rpartition(" ")[2] or "NO ANSWER"

    done = threading.Event()
    with running([MALSIEVE, "serve", "--clamd", address, "--rules", rules], address) as server:
        (disturber := threading.Thread(target=disturb, args=(server, rules, done, counts))).start()
        memory, replies = [], Counter[str]()
        with ThreadPoolExecutor(CLIENTS) as clients:
            for fifth in range(5):
                replies.update(clients.map(request, range(fifth, requests, 5)))
                memory.append(
                    int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0])
                    // 1000
                )
        done.set()
        disturber.join()
        time.sleep(5)
        print(f"\n{requests:,} requests under {dict(counts)}: {dict(replies)}")
        print(
            f"The server's memory after each fifth: {memory} MB; workers at the end: {len(family_of(server))}"
        )
    if replies["WRONG OK"] or replies["NO ANSWER"]:
        raise SystemExit("The soak failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("ember2024", type=Path)
    parser.add_argument("--soak", type=int, metavar="REQUESTS")
    arguments = parser.parse_args()
    files = [file.read_bytes() for file in sorted(arguments.folder.iterdir())]
    with tempfile.TemporaryDirectory() as name:
        use_new_store(scratch := Path(name), arguments.ember2024)
        if arguments.soak:
            soak(files, scratch, arguments.soak)
        else:
            compare(files, scratch)


if __name__ == "__main__":
    main()
