import pytest

from malsieve.features.android.flags import FLAGS
from malsieve.features.sets.android import describe, extract
from malsieve.formats.sample import Sample
from malsieve.lab.data.loading import load
from tests.android_apps import apk, app_with, archive, dex, jar_signature, manifest, patched

LAUNCHER = """<activity a:name=".Main"><intent-filter>
    <action a:name="android.intent.action.MAIN"/><category a:name="android.intent.category.LAUNCHER"/>
</intent-filter></activity>"""


def app(permissions="", components="", calls=(), strings=(), files=(), attributes=""):
    uses = "".join(f'<uses-permission a:name="android.permission.{name}"/>' for name in permissions.split())
    xml = manifest(f"{uses}<application {attributes}>{LAUNCHER}{components}</application>")
    return apk(xml, dex(methods=[(call, 0) for call in calls], strings=strings), files)


def guarded(kind, permission):
    return f'<{kind} a:name=".X" a:permission="android.permission.{permission}"/>'


def receiving(action, priority=0):
    intent = f'<intent-filter a:priority="{priority}"><action a:name="{action}"/></intent-filter>'
    return f'<receiver a:name=".X">{intent}</receiver>'


def test_tokens_are_spelt_as_in_apigraph():
    data = app(
        "SEND_SMS",
        '<provider a:name="a.B$C"/><activity-alias a:name=".Alias"/>',
        ["android.telephony.SmsManager.sendTextMessage", "org.example.app.Main.own"],
        ["chmod 4755 /system/bin/su", "https://Example.org/", "localVariable"],
        {"META-INF/CERT.EC": jar_signature("Some One")},
    )
    assert [token for token in extract(Sample(data)).tokens if "sha256=" not in token] == [
        "action:android.intent.action.main",
        "activity:.main",
        "api:android.telephony.smsmanager",
        "api:android.telephony.smsmanager.sendtextmessage",
        "certificate:subject.common_name=some one",
        "certificate:subject.organization_name=example",
        "permission:android.permission.send_sms",
        "provider:a.b$c",
        "string:https://example.org/",
        "string:system/bin/su",
    ]


def test_a_carried_library_gives_only_the_calls_that_it_inherits():
    carried = "android.support.v4.app.FragmentActivity"
    calls = ["android.content.Context.getSystemService", f"{carried}.getSystemService", f"{carried}.onStop"]
    tokens = extract(Sample(apk(code=dex([carried], [(call, 0) for call in calls])))).tokens
    assert f"api:{carried.lower()}.getsystemservice" in tokens
    assert f"api:{carried.lower()}.onstop" not in tokens


def test_every_usable_token_of_apigraph_can_be_extracted(reference_data):
    vocabulary = load([reference_data / "android-apigraph.parquet"]).table.tokens.vocabulary
    usable = {
        each for each in vocabulary if not each.startswith(("url:", "used-permission:", "restricted-api:"))
    }
    assert len(usable) == 1008
    assert usable <= set(extract(Sample(app_with(usable))).tokens)


def test_structural_numbers():
    code = dex(
        ["com.a.B", "com.a.Longer", "org.example.app.Main", "Bare"],
        [("com.a.B.wide", 21), ("com.a.B.pair", 2), ("java.io.File.exists", 0)],
        [("com.a.B.on", "Z"), ("com.a.B.key", "[B"), ("com.a.B.file", "Ljava/io/File;")],
    )
    files = {
        "res/a.png": bytes(10),
        "res/b.xml": bytes(5),
        "assets/c.JPG": bytes(7),
        "lib/x86/d.so": bytes(3),
    }
    xml = manifest(f'<uses-permission a:name="A"/><application>{LAUNCHER}</application>')
    numbers = extract(Sample(apk(xml, code, files))).numbers
    expected = {
        "res.files": 2,
        "res.size": 15,
        "res.pictures": 1,
        "assets.pictures": 1,
        "lib.size": 3,
        "manifest.permissions": 1,
        "components.activity": 1,
        "components.exported": 1,
        "classes.under_com": 2,
        "classes.in_own_package": 1,
        "classes.in_no_package": 1,
        "classes.short_names": 1,
        "dex.methods": 3,
        "dex.size": len(code),
        "fields.boolean": 1,
        "fields.byte_array": 1,
        "fields.object": 1,
        "fields.int": 0,
        "methods.parameters_over_20": 1,
        "methods.parameters_2": 1,
        "methods.parameters_0": 0,
    }
    assert {name: numbers[name] for name in expected} == expected
    assert list(numbers) == list(extract(Sample(apk())).numbers)


ADMIN = guarded("receiver", "BIND_DEVICE_ADMIN")
ACCESSIBILITY = guarded("service", "BIND_ACCESSIBILITY_SERVICE")
CASES = [
    (None, app()),
    (None, app("SEND_SMS SYSTEM_ALERT_WINDOW", files={"assets/a.zip": archive({"a": "b"})})),
    (None, app(components=ADMIN + ACCESSIBILITY + receiving("android.provider.Telephony.SMS_RECEIVED"))),
    ("program_under_res", app(files={"res/raw/icon.png": b"\x7fELF" + bytes(60)})),
    ("program_under_assets", app(files={"assets/data": archive({"classes.dex": dex()})})),
    ("apk_under_assets", app(files={"assets/font.ttf": apk()})),
    ("device_admin_with_sms", app("SEND_SMS", ADMIN)),
    ("device_admin_with_lock", app("", ADMIN, ["android.app.admin.DevicePolicyManager.resetPassword"])),
    ("accessibility_with_overlay", app("SYSTEM_ALERT_WINDOW", ACCESSIBILITY)),
    ("accessibility_with_install", app("REQUEST_INSTALL_PACKAGES", ACCESSIBILITY)),
    ("reads_notifications", app("", guarded("service", "BIND_NOTIFICATION_LISTENER_SERVICE"))),
    ("intercepts_sms", app("", receiving("android.provider.Telephony.SMS_RECEIVED", 999))),
    ("sms_at_boot", app("SEND_SMS", receiving("android.intent.action.BOOT_COMPLETED"))),
    ("dynamic_code_loading", app(calls=["dalvik.system.DexClassLoader.<init>"])),
    ("runs_commands", app(calls=["java.lang.Runtime.exec"])),
    ("seeks_root", app(strings=["/system/xbin/su"])),
    ("no_launcher_icon", apk()),
    ("debuggable", app(attributes='a:debuggable="1"')),
    ("debug_certificate", app(files={"META-INF/A.EC": jar_signature("Android Debug")})),
    ("tampered", patched(app(), 6, "<H", 1)),
]


@pytest.mark.parametrize(("flag", "data"), CASES, ids=[str(flag) for flag, _ in CASES])
def test_each_flag_is_raised_alone(flag, data):
    numbers = extract(Sample(data)).numbers
    assert {name for name in FLAGS if numbers[f"flag.{name}"]} == {flag} - {None}


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("permission:android.permission.send_sms", "requests the permission android.permission.SEND_SMS"),
        ("api:java.lang.runtime.exec", "calls java.lang.Runtime.exec"),
        ("activity:.main", "declares the activity .Main"),
        ("service:.absent", "does not declare the service .absent"),
        ("manifest.permissions", "manifest.permissions is 1"),
        ("flag.runs_commands", "runs other programs"),
    ],
)
def test_features_in_words(feature, words):
    assert describe(Sample(app("SEND_SMS", calls=["java.lang.Runtime.exec"])), feature) == words
