"""Coverage-guided fuzzing of the Android readers, with atheris (`pip install atheris`).

usage: python fuzz/android.py WORK_DIR [libFuzzer options]

    python fuzz/android.py .cache/fuzz -max_total_time=60

An input's first byte says which part of an app the rest stands for. A finding is any exception but Abstain,
or a slow input. Its input is saved in WORK_DIR.
"""

import sys
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_STORED

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["malsieve.formats.android", "malsieve.features.android"]):
    from malsieve.features.sets.android import extract

from malsieve.core.errors import Abstain
from malsieve.formats.sample import Sample
from tests.android_apps import apk, archive, dex, jar_signature, manifest, with_signing_block

BODY = """<uses-sdk a:minSdkVersion="9"/><uses-permission a:name="A"/><application><receiver a:name=".R">
    <intent-filter a:priority="1"><action a:name="B"/></intent-filter></receiver></application>"""
XML = manifest(BODY)
CODE = dex(methods=[("java.lang.Runtime.exec", 1)], fields=[("org.example.app.Main.on", "Z")], strings=["/a"])
SIGNED = with_signing_block(apk(XML, CODE, {"assets/a": apk()}), {0x7109871A: "Signer"})
PARTS = [
    (XML, lambda part: apk(part, CODE, method=ZIP_STORED)),
    (manifest(BODY, utf8=True), lambda part: apk(part, CODE, method=ZIP_STORED)),
    (CODE, lambda part: apk(XML, part, method=ZIP_STORED)),
    (jar_signature("Signer"), lambda part: apk(XML, CODE, {"META-INF/A.EC": part}, ZIP_STORED)),
    (SIGNED, lambda part: part),
    (archive({"base.apk": SIGNED}, ZIP_STORED), lambda part: part),
]


def try_one(data: bytes) -> None:
    if data:
        _, into_app = PARTS[data[0] % len(PARTS)]
        with suppress(Abstain):
            extract(Sample(into_app(data[1:])))


def main() -> None:
    work, *options = sys.argv[1:]
    seeds = Path(work) / "android"
    seeds.mkdir(parents=True, exist_ok=True)
    for number, (seed, _) in enumerate(PARTS):
        (seeds / str(number)).write_bytes(bytes([number]) + seed)
    atheris.Setup([sys.argv[0], str(seeds), f"-artifact_prefix={work}/", "-timeout=20", *options], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
