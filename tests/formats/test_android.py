import hashlib
import shutil
import struct
import subprocess
import tracemalloc
import zipfile

import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given
from hypothesis import strategies as st

from malsieve.core.errors import Abstain
from malsieve.core.limits import Limits
from malsieve.features.sets.android import extract
from malsieve.formats.android.app import read_app
from malsieve.formats.android.archive import Archive
from malsieve.formats.android.oddities import Oddities
from malsieve.formats.containers import unpack
from malsieve.formats.member import Member, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.zip_directory import android_directory, central_entries, find_directory
from tests.android_apps import (
    ANDROID,
    apk,
    archive,
    dex,
    jar_signature,
    manifest,
    patched,
    signer,
    with_signing_block,
)

SEND_SMS = "android.permission.SEND_SMS"
BODY = f"""
    <uses-sdk a:minSdkVersion="21"/>
    <uses-permission a:name="{SEND_SMS}"/>
    <application><activity a:name=".Main"/></application>"""
XML = manifest(BODY)
CODE = dex(methods=[("java.lang.Runtime.exec", 1)])
DEFLATED, STORED = apk(XML, CODE), apk(XML, CODE, method=zipfile.ZIP_STORED)
V2, V3, V3_2 = 0x7109871A, 0xF05368C0, 0x70E1C89F


def read(data):
    return read_app(Sample(data))


def tampering(app):
    return {oddity.name for oddity in app.oddities if oddity.is_tampering}


def members(data):
    items = unpack(Sample(data), Unpacking(Limits(), ("secret",)))
    return {item.name: b"".join(item.chunks) for item in items if isinstance(item, Member)}


@pytest.mark.parametrize("utf8", [False, True])
def test_the_manifest_counts_elements_only_where_android_looks(utf8):
    long_name = "org.example." + "é" * 150
    body = f"""
        <uses-sdk a:minSdkVersion="21"/>
        <uses-permission a:name="A"/><uses-permission a:name="A"/><uses-permission-sdk-23 a:name="B"/>
        <queries><provider a:name="Queried"/><intent><action a:name="QUERIED"/></intent></queries>
        <application a:debuggable="1">
            <uses-permission a:name="MISPLACED"/>
            <service a:name="{long_name}"/>
            <receiver a:name=".R" a:permission="P">
                <intent-filter a:priority="999"><action a:name="GO"/><category a:name="C"/></intent-filter>
            </receiver>
        </application>
        <application><activity a:name=".Second"/></application>"""
    found = read(apk(manifest(body, 'package="a.b" a:versionCode="7"', utf8))).manifest
    assert (found.package, found.version_code, found.min_sdk, found.target_sdk) == ("a.b", 7, 21, 21)
    assert found.permissions == ("A", "B")
    assert found.is_debuggable
    service, receiver = found.components
    assert (service.name, service.is_exported) == (long_name, False)
    assert (receiver.name, receiver.permission, receiver.is_exported) == (".R", "P", True)
    assert (receiver.actions, receiver.categories, receiver.priority) == (("GO",), ("C",), 999)


def test_attributes_are_found_by_id_when_an_optimiser_has_renamed_them():
    app = read(apk(XML.replace("name".encode("utf-16-le"), "xxxx".encode("utf-16-le"))))
    assert app.manifest.permissions == (SEND_SMS,)
    assert not tampering(app)


def in_both_headers(app, local_at, value):
    """Sets a 16-bit field of the first entry. In the central directory each lies two bytes further on."""
    return patched(patched(app, local_at, "<H", value), app.index(b"PK\1\2") + local_at + 2, "<H", value)


def resized(xml):
    return patched(xml, 4, "<I", len(xml))


def with_wide_attributes(xml):
    """The one attribute of <uses-permission> takes 24 bytes."""
    at = [i for i in range(0, len(xml), 4) if xml[i : i + 4] == b"\x02\x01\x10\0"][2]
    xml = patched(patched(xml, at + 4, "<I", 60), at + 26, "<H", 24)
    return resized(xml[: at + 56] + bytes(4) + xml[at + 56 :])


FIRST_ELEMENT = XML.index(b"\x02\x01\x10\0")
LONG_PREFIX = manifest(BODY + f'<x y="{"n" * 600}"/>')
ALTERED = [
    ("false-encryption", in_both_headers(DEFLATED, 6, 1)),
    ("false-encryption", in_both_headers(STORED, 6, 1)),
    ("false-compression", in_both_headers(DEFLATED, 8, 0x1234)),
    ("false-compression", in_both_headers(STORED, 8, 0x1234)),
    ("false-compression", in_both_headers(in_both_headers(STORED, 8, 12), 18, 5)),
    ("false-compression", patched(DEFLATED, 8, "<H", 77)),
    ("false-size", in_both_headers(STORED, 18, 5)),
    ("false-name", patched(DEFLATED, 30, "<B", ord("x"))),
    ("shadowed-entry", apk(XML, CODE, {"classes.dex/a.png": b"x"})),
    ("long-entry-name", apk(XML, CODE, {"assets/" + "a" * 300: b"x"})),
    ("dex-before-zip", dex() + DEFLATED),
    ("manifest-magic", apk(patched(XML, 0, "<H", 0), CODE)),
    ("manifest-size", apk(XML + b"junk" * 9, CODE)),
    ("manifest-size", apk(patched(XML, 4, "<I", 1 << 30), CODE)),
    ("manifest-string-count", apk(patched(XML, 16, "<I", 5000), CODE)),
    ("manifest-attribute-size", apk(with_wide_attributes(XML), CODE)),
    (
        "manifest-stray-chunk",
        apk(resized(XML[:FIRST_ELEMENT] + struct.pack("<HHI8x", 0x777, 16, 16) + XML[FIRST_ELEMENT:]), CODE),
    ),
    (
        "manifest-long-namespace",
        apk(patched(LONG_PREFIX, LONG_PREFIX.index(b"\0\x01\x10\0") + 16, "<I", 18), CODE),
    ),
]


@pytest.mark.parametrize(("name", "data"), ALTERED, ids=[name for name, _ in ALTERED])
def test_an_app_that_other_tools_refuse_is_read_whole_and_reported(name, data):
    app = read(data)
    assert Sample(data).type == "apk"
    assert tampering(app) == {name}
    assert not app.gaps
    assert extract(Sample(data)).tokens == extract(Sample(DEFLATED)).tokens
    assert members(data)["classes.dex"] == CODE
    assert SEND_SMS.encode("utf-16-le") in members(data)["AndroidManifest.xml"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(("name", "expected"), [("classes.dex", {"duplicate-code"}), ("NOTICE", set())])
def test_only_duplicates_of_code_are_tampering(name, expected):
    entries = [("AndroidManifest.xml", XML), (name, CODE), (name, dex())]
    assert tampering(read(archive(entries))) == expected


SOURCE = f'<?xml version="1.0"?><manifest xmlns:a="{ANDROID}">{BODY * 9}</manifest>'.encode()
TINY_FILES = {f"{number}.version": b"1.2"[: 1 + number % 3] for number in range(60)}
ARCHIVERS_OPTIONS = {
    "-mm=BZip2": "unsupported",
    "-mm=Deflate64": "unsupported",
    "-psecret": "encrypted",
    "-psecret -mem=AES256": "encrypted",
}


def with_decoy_directory(app, decoy, by_zip64):
    """The end record states the app's directory, while the decoy's is the one that lies just before it."""
    size, start = struct.unpack_from("<II", app, len(app) - 10)
    decoy_count, decoy_size, decoy_start = struct.unpack_from("<HII", decoy, len(decoy) - 12)
    if by_zip64:
        both = app[:-22] + decoy[:-22]
        record = struct.pack("<4sQ12x4Q", b"PK\6\6", 44, decoy_count, decoy_count, decoy_size, decoy_start)
        return both + record + struct.pack("<4s4xQI", b"PK\6\7", len(both), 1) + app[-22:]
    padded = decoy[:decoy_start].ljust(start, b"\0") + decoy[decoy_start:-22].ljust(size, b"\0")
    assert len(padded) == start + size
    return app[:-22] + padded + app[-22:]


@pytest.mark.parametrize("by_zip64", [False, True])
@pytest.mark.parametrize("decoy", [apk(), archive({"notes.txt": b"No app."})], ids=["app", "no-app"])
def test_a_decoy_directory_does_not_replace_the_one_that_android_reads(decoy, by_zip64):
    data = with_decoy_directory(STORED, decoy, by_zip64)
    shown_to_archivers = [entry.name for entry, _ in central_entries(data, find_directory(data))]
    assert shown_to_archivers == list(members(decoy))

    assert Sample(data).type == "apk"
    app = read(data)
    assert app.manifest.permissions == (SEND_SMS,)
    assert "java.lang.Runtime.exec" in app.code.apis
    assert tampering(app) == {"decoy-directory"}
    items = unpack(Sample(data), Unpacking(Limits()))
    contents = {b"".join(item.chunks) for item in items if isinstance(item, Member)}
    assert contents >= {XML, CODE, *members(decoy).values()}


@pytest.mark.parametrize("field", [-14, -12], ids=["entries-on-disk", "entries"])
def test_a_saturated_count_sends_android_to_the_zip64_directory(field):
    data = bytearray(with_decoy_directory(STORED, apk(), by_zip64=True))
    data[field : field + 2] = b"\xff\xff"
    assert android_directory(bytes(data)) == find_directory(bytes(data))


@pytest.mark.parametrize("disk_number", [b"", bytes(4)], ids=["24-bytes", "28-bytes"])
def test_android_takes_every_value_of_a_full_zip64_field(disk_number):
    """Only the offset is at its maximum, so a reader that goes by APPNOTE takes the size for the offset."""
    last = STORED.rindex(b"PK\1\2")
    (offset,) = struct.unpack_from("<I", STORED, last + 42)
    extra = struct.pack("<HH3Q", 1, 24 + len(disk_number), len(CODE), len(CODE), offset) + disk_number
    data = patched(STORED[:-22] + extra + STORED[-22:], last + 30, "<H10xI", len(extra), 0xFFFFFFFF)
    data = patched(data, len(data) - 10, "<I", len(data) - 22 - data.index(b"PK\1\2"))
    assert "java.lang.Runtime.exec" in read(data).code.apis
    items = unpack(Sample(data), Unpacking(Limits()))
    assert [type(item) for item in items] == [Member, Member]


@pytest.mark.parametrize(("kind", "expected"), [(1, set()), (7, {"manifest-attribute-size"})])
def test_a_feature_flag_before_the_attributes_is_not_tampering(kind, expected):
    at = [i for i in range(0, len(XML), 4) if XML[i : i + 4] == b"\x02\x01\x10\0"][2]
    xml = patched(patched(XML, at + 4, "<I", 64), at + 24, "<H", 28)
    app = read(apk(resized(xml[: at + 36] + struct.pack("<B3xI", kind, 0) + xml[at + 36 :])))
    assert (app.manifest.permissions, tampering(app)) == ((SEND_SMS,), expected)


def test_a_node_of_an_unknown_kind_ends_the_tables():
    first_node = XML.index(b"\0\x01\x10\0")
    other = manifest(BODY.replace(SEND_SMS, "DECOY"))
    late_tables = struct.pack("<HHI8x", 0x17F, 16, 16) + other[8 : other.index(b"\0\x01\x10\0")]
    app = read(apk(resized(XML[:first_node] + late_tables + XML[first_node:])))
    assert app.manifest.permissions == (SEND_SMS,)
    assert tampering(app) == {"manifest-stray-chunk"}


def by_7z(folder, files, options):
    if not shutil.which("7z"):
        pytest.skip("needs 7z")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    subprocess.run(["7z", "a", *options.split(), "a.zip", *files], cwd=folder, check=True)
    return (folder / "a.zip").read_bytes()


@pytest.mark.parametrize(("options", "reason"), ARCHIVERS_OPTIONS.items())
def test_real_encryption_and_compression_are_gaps_and_not_tampering(options, reason, tmp_path):
    files = {"AndroidManifest.xml": XML, "classes.dex": CODE + bytes(500), **TINY_FILES}
    app = read(by_7z(tmp_path, files, options))
    assert ({gap.reason for gap in app.gaps}, tampering(app)) == ({reason}, set())


@pytest.mark.parametrize("options", ARCHIVERS_OPTIONS)
def test_a_library_is_an_ordinary_zip_however_it_is_packed(options, tmp_path):
    files = {"AndroidManifest.xml": SOURCE, "jni/x86/a.so": b"x", **TINY_FILES}
    library = by_7z(tmp_path, files, options)
    assert (read(library).gaps, tampering(read(library))) == ([], set())
    assert members(library) == files


def test_the_method_of_encrypted_entries_is_forged_where_nothing_is_encrypted():
    app = archive({"classes.dex": CODE, "AndroidManifest.xml": XML}, zipfile.ZIP_STORED)
    forged = in_both_headers(in_both_headers(app, 8, 99), 18, 5)
    assert (tampering(read(forged)), members(forged)["classes.dex"]) == ({"false-compression"}, CODE)


def test_a_short_stored_entry_is_not_taken_for_a_deflated_one():
    content = b"K\x04\x02"  # also the start of a stream that gives "aaaa"
    app = archive({"a": content, "AndroidManifest.xml": XML}, zipfile.ZIP_STORED)
    assert members(in_both_headers(app, 6, 1))["a"] == content


def test_an_odd_string_offset_is_rounded_down_as_android_does():
    (count,) = struct.unpack_from("<I", XML, 16)
    offsets = [offset + 1 for offset in struct.unpack_from(f"<{count}I", XML, 36)]
    assert read(apk(patched(XML, 36, f"<{count}I", *offsets))).manifest == read(DEFLATED).manifest


@pytest.mark.parametrize(
    "files",
    [
        {"AndroidManifest.xml": SOURCE},
        {"AndroidManifest.xml": SOURCE, "classes.dex": CODE},
        {"AndroidManifest.xml": SOURCE.decode().encode("utf-16")},
        {"AndroidManifest.xml": b""},
    ],
    ids=["sources", "decompiled", "utf-16", "empty"],
)
def test_a_zip_of_sources_is_no_app_and_has_no_gap(files):
    sources = Sample(archive(files))
    assert [type(item) for item in unpack(sources, Unpacking(Limits()))] == [Member] * len(files)
    with pytest.raises(Abstain):
        extract(sources)


def test_dex_files_add_up_as_far_as_android_loads_them():
    second = dex(["b.B", "b.C"], [("b.B.wide", 25), ("b.B.none", 0)], [("b.B.on", "Z"), ("x.Y.other", "Z")])
    code = read(apk(XML, CODE, {"classes2.dex": second, "classes4.dex": dex(["never.Loaded"])})).code
    assert (code.files, code.size) == (2, len(CODE) + len(second))
    assert code.classes == ["org.example.app.Main", "b.B", "b.C"]
    assert (code.table_sizes["methods"], code.table_sizes["fields"]) == (3, 2)
    assert code.fields_by_type == {"Z": 1}
    assert +code.methods_by_parameters == {0: 1, 21: 1}
    assert code.apis == {"java.lang.Runtime", "java.lang.Runtime.exec"}


def test_a_dex_container_holds_several_files():
    first = dex(["a.A"], version=b"041")
    code = read(apk(XML, first + dex(["b.B"], start=len(first), version=b"041"))).code
    assert code.classes == ["a.A", "b.B"]


@pytest.mark.parametrize(
    "broken", [CODE[:-9], b"no dex", patched(CODE, 56, "<I", 1 << 30), patched(CODE, 56, "<I", 1)]
)
def test_a_damaged_dex_is_a_gap_and_hides_no_other(broken):
    app = read(apk(XML, broken, {"classes2.dex": CODE}))
    assert [(gap.reason, gap.detail.split()[0]) for gap in app.gaps] == [("damaged", "classes.dex")]
    assert "java.lang.Runtime.exec" in app.code.apis


def test_memory_stays_under_three_times_the_dex():
    classes = [f"org.example.package{number % 50}.Class{number}" for number in range(8_000)]
    code = dex(
        classes, [(f"{name}.method{i}", i) for name in classes for i in range(6)], strings=["x" * 2_000_000]
    )
    sample = Sample(apk(XML, code))
    tracemalloc.start()
    extract(sample)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3 * len(code)


def test_signers_of_every_scheme():
    signed = apk(XML, CODE, {"META-INF/CERT.EC": jar_signature("Old", also_carrying=["A decoy"])})
    signed = with_signing_block(signed, {V2: "Old", V3: "New"})
    signing = read(signed).signing
    assert signing.schemes == {"v1", "v2", "v3"}
    new, old = signing.certificates
    assert (new.subject, new.valid_days) == ({"common_name": "New", "organization_name": "Example"}, 9000)
    assert old.sha256 == hashlib.sha256(signer("Old")[0].public_bytes(Encoding.DER)).hexdigest()
    assert set(members(signed)) == {"AndroidManifest.xml", "classes.dex", "META-INF/CERT.EC"}


def test_the_signer_of_the_newest_scheme_comes_first():
    signing = read(with_signing_block(DEFLATED, {V3: "Old", V3_2: "New"})).signing
    assert signing.schemes == {"v3", "v3.2"}
    assert [each.subject["common_name"] for each in signing.certificates] == ["New", "Old"]


def test_a_malformed_signature_is_a_note():
    app = read(apk(XML, CODE, {"META-INF/CERT.RSA": b"\x30\x03abc"}))
    assert [(oddity.name, oddity.is_tampering) for oddity in app.oddities] == [("malformed-signature", False)]


@pytest.mark.parametrize("index", ["manifest.json", "info.json"], ids=["xapk", "apkm"])
def test_a_bundle_is_one_app_and_its_apks_are_members(index):
    feature = manifest('<application><service a:name=".Late"/></application>', 'package="a" split="late"')
    split = apk(feature, dex(["late.Late"]))
    finder = {"__MACOSX/._split_late.apk": b"\0\5\x16\7"}
    bundle = archive({"split_late.apk": split, "org.example.app.apk": DEFLATED, index: "{}", **finder})
    app = read(bundle)
    assert not app.gaps
    assert (app.manifest.package, app.manifest.permissions) == ("org.example.app", (SEND_SMS,))
    assert {component.name for component in app.manifest.components} == {".Main", ".Late"}
    assert app.code.files == 2
    assert members(bundle)["split_late.apk"] == split


def test_a_bundle_of_several_apps_is_left_to_its_members():
    with pytest.raises(Abstain):
        extract(Sample(archive({"a.apk": DEFLATED, "b.apk": STORED, "info.json": "{}"})))


def mutations(data):
    changes = st.lists(st.tuples(st.integers(0, len(data) - 1), st.sampled_from([0, 1, 3, 0x7F, 0x80, 0xFF])))

    def apply(changes, cut):
        mutated = bytearray(data)
        for at, value in changes:
            mutated[at] = value
        return bytes(mutated[: len(data) - cut])

    return st.builds(apply, changes, st.sampled_from([0, 0, 0, 1, 40]))


SIGNED = with_signing_block(
    apk(XML, CODE, {"META-INF/CERT.EC": jar_signature("Old")}, zipfile.ZIP_STORED), {V2: "Old"}
)


@given(
    st.one_of(mutations(XML).map(apk), mutations(CODE).map(lambda code: apk(XML, code)), mutations(SIGNED))
)
def test_any_damage_gives_features_or_a_gap(data):
    sample = Sample(data)
    app = sample.view(read_app)
    if app.manifest is None:
        assert app.gaps or "classes.dex" not in Archive(data, Oddities()).entries
    else:
        assert extract(sample).numbers["archive.unread_parts"] == len(app.gaps)


def test_api_demos_has_the_values_that_androguard_reads(corpus):
    app = read(next(corpus.glob("apk/*ApiDemos*")).read_bytes())
    assert app.manifest.package == "io.appium.android.apis"
    assert (len(app.manifest.permissions), app.code.files) == (14, 1)
    assert (len(app.code.classes), app.code.table_sizes["methods"]) == (5068, 43541)
    assert app.signing.certificates[0].subject["common_name"] == "Android Debug"


def test_clean_apps_show_no_tampering(corpus):
    for path in corpus.glob("apk/*"):
        app = read(path.read_bytes())
        assert (app.gaps, list(app.oddities)) == ([], []), path.name
