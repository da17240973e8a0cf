"""Feature set `android` beside androguard: agreement, speed and memory.

    python benchmarks/android.py APPS --peer PYTHON

APPS is a folder of APK files, and PYTHON an interpreter that has androguard installed. Every app is compared;
times are CPU seconds, and are shown for the apps with at least 1 MB of DEX.
"""

import argparse
import json
import statistics
import subprocess
import tracemalloc
from pathlib import Path

from tables import header, row
from timing import cpu_seconds

from malsieve.features.sets.android import extract
from malsieve.formats.android.app import read_app
from malsieve.formats.sample import Sample

# Runs in the peer's interpreter. Only reading the manifest and the DEX tables is timed.
PEER = """
import hashlib, json, sys, time
from loguru import logger
logger.remove()
from androguard.core.apk import APK
from androguard.core.dex import DEX

for path in sys.argv[1:]:
    start = time.process_time()
    apk = APK(path)
    files = [DEX(content) for content in apk.get_all_dex()]
    seconds = time.process_time() - start
    xml = apk.get_android_manifest_xml()
    names = lambda *paths: sorted(
        {v for path in paths for e in xml.findall(path) for k, v in e.items() if k.endswith("}name")}
    )
    certificates = {hashlib.sha256(c.dump()).hexdigest() for c in apk.get_certificates()}
    facts = {
        "package": apk.get_package(),
        "version": [int(apk.get_androidversion_code() or 0), apk.get_androidversion_name() or ""],
        "sdk": [int(apk.get_min_sdk_version() or 1), apk.get_effective_target_sdk_version()],
        "permissions": names("uses-permission", "uses-permission-sdk-23"),
        "hardware": names("uses-feature"),
        "actions": names("application/*/intent-filter/action"),
        **{kind: names(f"application/{kind}") for kind in ("activity", "service", "receiver", "provider")},
        "certificates": sorted(certificates),
        "classes": sorted(c.get_name()[1:-1].replace("/", ".") for dex in files for c in dex.get_classes()),
        "strings": sum(len(dex.get_strings()) for dex in files),
        "methods": sum(len(dex.get_methods()) for dex in files),
        "fields": sum(len(dex.get_fields()) for dex in files),
    }
    print(json.dumps([seconds, facts]))
"""


def our_facts(data: bytes) -> dict[str, object]:
    app = read_app(Sample(data))
    manifest = app.require_manifest()
    return {
        "package": manifest.package,
        "version": [manifest.version_code, manifest.version_name],
        "sdk": [manifest.min_sdk, manifest.target_sdk],
        "permissions": sorted(manifest.permissions),
        "hardware": sorted(manifest.hardware),
        "actions": sorted({action for each in manifest.components for action in each.actions}),
        **{
            kind: sorted({each.name for each in manifest.components if each.kind == kind})
            for kind in ("activity", "service", "receiver", "provider")
        },
        "certificates": sorted(each.sha256 for each in app.signing.certificates),
        "classes": sorted(app.code.classes),
        **{table: app.code.table_sizes[table] for table in ("strings", "methods", "fields")},
    }


def our_seconds(data: bytes) -> float:
    return statistics.median(cpu_seconds(lambda: extract(Sample(data))))


def our_peak_memory(data: bytes) -> int:
    tracemalloc.start()
    extract(Sample(data))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("apps", type=Path)
    parser.add_argument("--peer", required=True)
    arguments = parser.parse_args()
    paths = sorted(arguments.apps.rglob("*.apk"))
    answers = subprocess.run([arguments.peer, "-c", PEER, *paths], stdout=subprocess.PIPE, check=True).stdout

    header("App", "DEX", "androguard", "malsieve", "Ratio", "Peak memory / DEX")
    differences = {}
    for path, (peer_seconds, theirs) in zip(paths, map(json.loads, answers.splitlines()), strict=True):
        data = path.read_bytes()
        if differing := [fact for fact, value in our_facts(data).items() if value != theirs[fact]]:
            differences[path.name] = differing
        if (dex_size := read_app(Sample(data)).code.size) >= 1e6:
            seconds = our_seconds(data)
            row(
                path.stem[:60],
                f"{dex_size / 1e6:.1f} MB",
                f"{peer_seconds:.2f} s",
                f"{seconds * 1e3:.0f} ms",
                f"{peer_seconds / seconds:.0f}x",
                f"{our_peak_memory(data) / dex_size:.1f}",
            )
    print(f"\n{len(paths) - len(differences)} of {len(paths)} apps agree on every value.")
    for name, facts in differences.items():
        print(f"- {name} differs in: {', '.join(facts)}")


if __name__ == "__main__":
    main()
