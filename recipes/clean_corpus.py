"""Gather known-clean files from published packages. Nothing in them is installed or run.

    python recipes/clean_corpus.py recipes/clean-packages/train.txt OUT

Files land in OUT/{pe,elf,pdf}/PACKAGE__HASH_NAME. It runs on Debian, with pip, npm, apt-get and micromamba.
A line of the list is one of:

    pip NAME==VERSION PLATFORM [PYTHON]
    npm NAME@VERSION
    deb NAME
    conda NAME[=VERSION]        (conda-forge's Windows build)
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from malsieve.formats.identify import identify

KINDS = ("pe", "elf", "pdf")
MOST_PER_PACKAGE = 120  # so that no one toolchain dominates


def unpack(line: str, scratch: Path) -> Path:
    """Fetch the package that a line names, and return the folder of its files."""
    files = scratch / "files"

    def run(*command: object, **environment: str) -> None:
        arguments = list(map(str, command))
        subprocess.run(arguments, cwd=scratch, env=os.environ | environment, check=True, capture_output=True)

    match line.split():
        case ["pip", name, platform, *python]:
            options = [f"--platform={platform}", f"--python-version={python[0] if python else '3.11'}"]
            options += [f"--abi=cp{version.replace('.', '')}m" for version in python if version < "3.8"]
            run(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", *options, name)
            shutil.unpack_archive(next(scratch.iterdir()), files, "zip")
        case ["npm", name]:
            run("npm", "pack", "--silent", "--ignore-scripts", name)
            run("tar", "xf", next(scratch.iterdir()), f"--one-top-level={files.name}")
        case ["deb", name]:
            run("apt-get", "download", name)
            run("dpkg", "-x", next(scratch.iterdir()), files)
        case ["conda", name]:
            options = ["--download-only", "--no-deps", "--platform=win-64", "-c", "conda-forge"]
            cache = {"CONDA_PKGS_DIRS": str(files), "MAMBA_LOCAL_REPODATA_TTL": "3600"}
            run("micromamba", "create", "-y", "-p", scratch / "unused", *options, name, **cache)
        case _:
            sys.exit(f"cannot read the line: {line}")
    return files


def gather(line: str, out: Path) -> str:
    package = re.sub(r"[^\w.]+", "-", " ".join(line.split()[1:])).strip("-")
    if any(out.glob(f"*/{package}__*")):
        return f"have {line}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = unpack(line, Path(scratch))
        except subprocess.CalledProcessError:
            return f"FAIL {line}"
        found = {}
        for path in sorted(files.rglob("*")):
            if path.is_file() and not path.is_symlink():
                data = path.read_bytes()
                if data.startswith((b"MZ", b"\x7fELF", b"%PDF-")) and (kind := identify(data)) in KINDS:
                    found[hashlib.sha256(data).hexdigest()] = kind, path
        chosen = sorted(found)[:MOST_PER_PACKAGE]
        for digest in chosen:
            kind, path = found[digest]
            (out / kind).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / kind / f"{package}__{digest[:8]}_{path.name}")
    return f"{len(chosen):4} {line}"


def project_of(path: str) -> str:
    """`numpy-1.11.3-win32__...` is of `numpy`, as its other versions are."""
    return re.split(r"-\d|__", Path(path).name)[0].lower()


def drop_repeats(out: Path, others: list[Path]) -> None:
    """Packages bundle the same runtime libraries. Keep one of each, and none that another corpus has."""
    seen = {hashlib.sha256(path.read_bytes()).digest() for other in others for path in other.glob("*/*")}
    for path in sorted(out.glob("*/*")):
        if (digest := hashlib.sha256(path.read_bytes()).digest()) in seen:
            path.unlink()
        seen.add(digest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("packages", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--without", type=Path, nargs="+", default=[], help="corpora not to overlap")
    arguments = parser.parse_args()
    lines = [line.partition("#")[0].strip() for line in arguments.packages.read_text().splitlines()]
    with ThreadPoolExecutor(2) as pool:
        for outcome in pool.map(lambda line: gather(line, arguments.out), filter(None, lines)):
            print(outcome, flush=True)
    drop_repeats(arguments.out, arguments.without)


if __name__ == "__main__":
    main()
