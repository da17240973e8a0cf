"""Coverage-guided fuzzing of the container parsers, with atheris (`pip install atheris`).

usage: python fuzz/containers.py WORK_DIR [PREFIX] [libFuzzer options]

    python fuzz/containers.py .cache/fuzz pdf -max_total_time=60

The seeds are the tests' own specimens whose names start with PREFIX (default: all), and any files that you
put in WORK_DIR/PREFIX. A finding is any exception but Unread, a chunk of unbounded size, or a slow input.
Its input is saved in WORK_DIR.
"""

import importlib
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path

import atheris
from zlib_ng import zlib_ng

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["malsieve"], exclude=["malsieve.formats.pe", "malsieve.core.jit"]):
    from malsieve.formats import containers

    for module in pkgutil.walk_packages(containers.__path__, f"{containers.__name__}."):
        importlib.import_module(module.name)
    importlib.import_module("malsieve.formats.pdf.security")

from tests.formats.containers.build import PAYLOAD, WRAPPERS, MissingProgram
from tests.formats.containers.opening import opened

MIB = 1 << 20


class AnyChecksum(int):
    """Passes every comparison, so that a mutated header gets past its CRC to the parser behind it."""

    def __eq__(self, other: object) -> bool:
        return True

    def __ne__(self, other: object) -> bool:
        return False


def try_one(data: bytes) -> None:
    assert opened(data, most_bytes=MIB // 4).largest_chunk <= 8 * MIB


def main() -> None:
    options = [argument for argument in sys.argv[1:] if argument.startswith("-")]
    work, prefix, *_ = *(argument for argument in sys.argv[1:] if argument not in options), ""
    seeds = Path(work) / (prefix or "all")
    seeds.mkdir(parents=True, exist_ok=True)
    for name, wrap in WRAPPERS.items():
        if name.startswith(prefix):
            with suppress(MissingProgram):
                (seeds / name).write_bytes(wrap(PAYLOAD))
    crc32 = zlib_ng.crc32
    zlib_ng.crc32 = lambda *arguments: AnyChecksum(crc32(*arguments))
    atheris.Setup([sys.argv[0], str(seeds), f"-artifact_prefix={work}/", "-timeout=20", *options], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
