"""Build harmless families (by default zlib) in many ways, and other programs built the same ways.

usage: python benchmarks/builds.py SOURCES OUT [FAMILY...]

SOURCES holds the unpacked source of each program below, as `apt-get source` leaves it. The compilers are
Debian's gcc, gcc-11, clang and gcc-mingw-w64. Builds land in OUT/PROGRAM/COMPILER_LEVEL_VARIANT, stripped.
Nothing that is built is run.
"""

import itertools
import random
import subprocess
import sys
from pathlib import Path

BUILDS_PER_OTHER_PROGRAM = 16

# Name: the folder, then its sources and options.
PROGRAMS = {
    "zlib": ("zlib-*", "*.c test/minigzip.c -I. -DHAVE_UNISTD_H"),
    "argon2": ("*argon2-*", "src/{argon2,core,encoding,ref,run}.c src/blake2/*.c -Iinclude "
               "-DARGON2_NO_THREADS"),
    "bzip2": ("bzip2-*", "bzip2.c bzlib.c blocksort.c *compress.c *table.c huffman.c"),
    "cjson": ("c[jJ][sS][oO][nN]-*", "test.c cJSON.c cJSON_Utils.c"),
    "csv": ("libcsv-*", "libcsv.c test_csv.c"),
    "giflib": ("giflib-*", "gif2rgb.c [de]gif_lib.c gif_[eh]*.c gifalloc.c getarg.c q*.c openbsd-*.c"),
    "gsm": ("*gsm-*", "src/[acdglprs]*.c src/table.c tst/lin2cod.c -Iinc -DSASR"),
    "http-parser": ("http-parser-*", "http_parser.c contrib/parsertrace.c -I."),
    "md4c": ("md4c-*", "src/*.c md2html/*.c -Isrc -DMD_VERSION_{MAJOR,MINOR,RELEASE}=0"),
    "mspack": ("libmspack-*", "mspack/*d.c mspack/{system,crc32}.c examples/msexpand.c -Imspack -Itest"),
    "yaml": ("libyaml-*", "src/*.c tests/run-loader.c -Iinclude -DYAML_DECLARE_STATIC "
             "-DYAML_VERSION_{MAJOR,MINOR,PATCH}=0 -DYAML_VERSION_STRING=__FILE__"),
}  # fmt: skip
COMPILERS = {
    "gcc12": "gcc-12",
    "gcc11": "gcc-11",
    "clang": "clang",
    "mingw64": "x86_64-w64-mingw32-gcc",
    "mingw32": "i686-w64-mingw32-gcc",
}
LEVELS = ("O0", "Og", "O1", "Os", "O2", "O3")
VARIANTS = {
    "plain": "",
    "guarded": "-fno-omit-frame-pointer -fstack-protector-all",
    "haswell": "-march=haswell",
    "atom": "-mtune=atom -fno-builtin",
    "flat": "-fno-inline -fno-jump-tables",
    "small-cpu": "-mtune=k8 -fwrapv -fno-strict-aliasing -funsigned-char",
}


def build(sources: Path, out: Path, program: str, compiler: str, level: str, variant: str) -> None:
    pattern, arguments = PROGRAMS[program]
    folder = next(path for path in sources.glob(pattern) if path.is_dir())
    target = out / program / f"{compiler}_{level}_{variant}{'.exe' * compiler.startswith('mingw')}"
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    line = f'{COMPILERS[compiler]} -w -s -pipe -{level} {VARIANTS[variant]} {arguments} -lm -o "$0"'
    done = subprocess.run(["bash", "-c", line, target], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        print(f"{target} does not build: {done.stderr[:200]}", file=sys.stderr, flush=True)


def main(sources: Path, out: Path, families: list[str]) -> None:
    ways = list(itertools.product(COMPILERS, LEVELS, VARIANTS))
    for program in PROGRAMS:
        count = len(ways) if program in families else BUILDS_PER_OTHER_PROGRAM
        for way in random.Random(program).sample(ways, count):
            build(sources, out, program, *way)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*(Path(argument).absolute() for argument in sys.argv[1:3]), families=sys.argv[3:] or ["zlib"])
