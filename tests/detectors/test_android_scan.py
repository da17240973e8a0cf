"""The shipped model, the tampering layer and the message, through a real Scanner."""

import json

import numpy as np
import pytest

from malsieve import Scanner
from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.core.report import Level
from malsieve.detectors.android_message import compose
from malsieve.features.sets.android import extract
from malsieve.formats.sample import Sample
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.table import Table
from malsieve.store.models import shipped_models
from tests.android_apps import apk, app_with, archive, jar_signature, patched


def permissions(names):
    return [f"permission:android.permission.{name}" for name in names.split()]


# Manifests and method tables alone: there is no code behind these names.
PLAIN = app_with([*permissions("INTERNET"), "action:android.intent.action.MAIN"])
LIKE_SMS_FRAUD = app_with(
    [
        *permissions("SEND_SMS RECEIVE_SMS READ_SMS READ_PHONE_STATE INTERNET RECEIVE_BOOT_COMPLETED"),
        "action:android.intent.action.MAIN",
        "action:android.intent.action.BOOT_COMPLETED",
        *permissions("WRITE_SMS GET_TASKS SYSTEM_ALERT_WINDOW"),
        "action:android.app.action.DEVICE_ADMIN_ENABLED",
        "action:android.provider.Telephony.SMS_RECEIVED",
        "api:android.telephony.SmsManager.sendTextMessage",
        "api:android.telephony.SmsMessage.getMessageBody",
        "api:android.telephony.TelephonyManager.getDeviceId",
        "api:android.telephony.TelephonyManager.getSubscriberId",
    ]
)
LIKE_AIRPUSH = app_with(
    [
        *permissions("INTERNET READ_PHONE_STATE RECEIVE_BOOT_COMPLETED ACCESS_NETWORK_STATE"),
        "action:android.intent.action.MAIN",
        "action:android.intent.action.BOOT_COMPLETED",
        "activity:com.airpush.android.PushAds",
        "receiver:com.airpush.android.DeliveryReceiver",
        "receiver:com.airpush.android.MessageReceiver",
        "receiver:com.airpush.android.UserDetailsReceiver",
        "service:com.airpush.android.PushService",
        "api:android.content.Context.getSystemService",
        "api:android.content.pm.PackageManager.getPackageInfo",
        "api:android.telephony.TelephonyManager.getDeviceId",
        "api:org.apache.http.client.methods.httppost",
    ]
)


@pytest.fixture(scope="module")
def scanner():
    with Scanner(jobs=1) as scanner:
        yield scanner


def message_for(app, model="android"):
    return compose(extract(Sample(app)), model)


def raised(report):
    return [(each.layer, each.name, each.level) for each in report.evidence if each.level is not Level.NOTE]


def test_the_reasons_name_permissions_and_calls(scanner):
    report = scanner.scan(LIKE_SMS_FRAUD)
    assert (report.verdict, raised(report)) == ("suspicious", [("android", "malware", Level.STRICT)])
    reasons = [each.detail for each in report.evidence if each.name == "raises-score"]
    assert "requests the permission android.permission.SEND_SMS" in reasons
    assert any(reason.startswith("calls android.telephony.") for reason in reasons)


def test_adware_is_named_unwanted_and_no_rule_makes_it_malicious(scanner):
    report = scanner.scan(LIKE_AIRPUSH)
    assert report.verdict == "suspicious"
    assert raised(report) == [("android", "potentially-unwanted", Level.ALERT)]
    assert any("com.airpush.android" in each.detail for each in report.evidence)


def test_the_shipped_model_reads_only_what_the_extractor_makes():
    numbers, tokens = shipped_models()["android"].load().inputs
    assert not numbers
    assert set(tokens) <= set(extract(Sample(app_with(tokens))).tokens)


def test_tampering_is_suspicious_and_hides_no_member(scanner, eicar):
    report = scanner.scan(patched(PLAIN, 6, "<H", 1))
    assert (report.verdict, report.gaps) == ("suspicious", [])
    assert raised(report) == [("apk", "tampered:false-encryption", Level.ALERT)]
    nested = archive({"base.apk": apk(files={"assets/a": apk(files={"lib/x86/b.so": eicar})})})
    (found,) = (each for each in scanner.scan(nested).walk() if each.evidence and not each.members)
    assert (found.path.split("!")[1:], found.verdict) == (
        ["base.apk", "assets/a", "lib/x86/b.so"],
        "malicious",
    )


@pytest.mark.parametrize("app", [apk(xml=b"\3\0\x08\0 and no more"), apk(code=b"dex\n035\0")])
def test_an_app_that_cannot_be_parsed_is_not_clean(scanner, app):
    assert scanner.scan(app).verdict == "incomplete"


def test_a_partly_read_app_gets_no_message():
    with pytest.raises(MalsieveError, match="cannot be read"):
        message_for(apk(code=b"dex\n035\0"))


def test_clean_apps_are_clean(scanner, corpus):
    for pattern in ("*ApiDemos*", "*settings*", "*androidTest*"):
        report = scanner.scan(next((corpus / "apk").glob(pattern)))
        assert (report.verdict, report.score is None) == ("clean", False), report.path


@pytest.mark.parametrize("app", [PLAIN, LIKE_SMS_FRAUD, LIKE_AIRPUSH], ids=["plain", "malware", "unwanted"])
def test_a_message_is_judged_as_its_app(scanner, app):
    message = message_for(app)
    from_app, from_message = scanner.scan(app), scanner.scan(message)
    assert len(message) <= 1000
    assert (from_message.verdict, from_message.score) == (from_app.verdict, from_app.score)
    assert raised(from_message) == raised(from_app)
    assert from_message.layers["android"] == from_app.layers["android"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda message: message[:-1], "wrong length"),
        (lambda message: message + b"\0", "wrong length"),
        (lambda message: message[:6], "wrong length"),
        (lambda message: patched(message, 4, "B", 9), "format version 9"),
        (lambda message: patched(message, 5, "8s", b"stranger"), "another model"),
        (lambda message: patched(message, 20, "B", message[20] ^ 1), "checksum"),
    ],
)
def test_a_wrong_message_is_refused(scanner, spoil, words):
    report = scanner.scan(spoil(message_for(PLAIN)))
    assert (report.verdict, report.score) == ("incomplete", None)
    (gap,) = report.gaps
    assert words in gap.detail


def test_a_users_model_learns_certificates_and_numbers_and_has_its_own_messages(tmp_path):
    def app(signer, pictures):
        files = {f"res/{number}.png": b"x" for number in range(pictures)}
        return apk(files={"META-INF/A.EC": jar_signature(signer), **files})

    apps = [app("Good", 1), app("Good", 9), app("Bad", 1), app("Bad", 9)]
    rows = [extract(Sample(each)) for each in apps] * 40
    data = Dataset(Table.of(rows), np.array([0, 0, 0, 1] * 40, np.int8), feature_set="android")
    train(data, Plan(options={"trees": "20", "columns": "1"})).save(own := tmp_path / "own")
    with Scanner(models=own, jobs=1) as scanner:
        for each, verdict in zip(apps, ["clean", "clean", "clean", "suspicious"], strict=True):
            assert scanner.scan(each).verdict == scanner.scan(message_for(each, own)).verdict == verdict
        assert "another model" in scanner.scan(message_for(PLAIN)).gaps[0].detail


def test_a_model_too_wide_for_a_message_is_refused(tmp_path):
    rows = [Features(tokens=[f"api:{side}{number}" for number in range(4100)]) for side in "ab"] * 10
    data = Dataset(Table.of(rows), np.array([0, 1] * 10, np.int8), feature_set="android")
    train(data, Plan("bayes")).save(tmp_path / "wide")
    with pytest.raises(MalsieveError, match="--select"):
        message_for(PLAIN, tmp_path / "wide")


def test_the_message_on_the_command_line(malsieve, tmp_path):
    (tmp_path / "a.apk").write_bytes(LIKE_SMS_FRAUD)
    malsieve("features", tmp_path / "a.apk", "--set", "android", "--message", "-o", tmp_path / "a.msg")
    report = json.loads(malsieve("scan", "--json", tmp_path / "a.msg", exit_code=3).stdout)
    assert "requests the permission android.permission.send_sms" in [e["detail"] for e in report["evidence"]]
