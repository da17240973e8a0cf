"""Empirical flags: what an analyst looks for first. Clean apps raise them too, so none decides alone."""

from collections.abc import Callable
from typing import NamedTuple

from malsieve.formats.android.app import App

_AOSP_KEY_EMAIL = "android@android.com"


class Facts:
    """An app, in the terms that the flags are written in."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.manifest = app.require_manifest()

    def requests(self, *permissions: str) -> bool:
        return any(f"android.permission.{name}" in self.manifest.permissions for name in permissions)

    def guards_with(self, permission: str) -> bool:
        """Android binds an administrator, an accessibility service and the like only behind these."""
        return any(each.permission == f"android.permission.{permission}" for each in self.manifest.components)

    def handles(self, action: str, priority: int | None = None) -> bool:
        handlers = (each for each in self.manifest.components if action in each.actions)
        return any(priority is None or each.priority >= priority for each in handlers)

    def calls(self, *apis: str) -> bool:
        return not self.app.code.apis.isdisjoint(apis)

    def stows(self, folder: str, *kinds: str) -> bool:
        return any(each.folder == folder and each.kind in kinds for each in self.app.contents.stowaways)

    def is_signed_by(self, field: str, value: str) -> bool:
        return any(each.subject.get(field) == value for each in self.app.signing.certificates)

    @property
    def is_device_admin(self) -> bool:
        return self.guards_with("BIND_DEVICE_ADMIN") or self.handles(
            "android.app.action.DEVICE_ADMIN_ENABLED"
        )

    @property
    def has_accessibility_service(self) -> bool:
        return self.guards_with("BIND_ACCESSIBILITY_SERVICE") or self.handles(
            "android.accessibilityservice.AccessibilityService"
        )

    @property
    def has_launcher_icon(self) -> bool:
        return any("android.intent.category.LAUNCHER" in each.categories for each in self.manifest.components)


class Flag(NamedTuple):
    words: str
    is_raised: Callable[[Facts], bool]


FLAGS = {
    "program_under_res": Flag("has a program under res", lambda app: app.stows("res", "apk", "dex", "elf")),
    "program_under_assets": Flag(
        "has DEX or native code under assets", lambda app: app.stows("assets", "dex", "elf")
    ),
    "apk_under_assets": Flag("has another app under assets", lambda app: app.stows("assets", "apk")),
    "device_admin_with_sms": Flag(
        "is a device administrator that can send or read SMS",
        lambda app: app.is_device_admin and app.requests("SEND_SMS", "READ_SMS", "RECEIVE_SMS"),
    ),
    "device_admin_with_lock": Flag(
        "is a device administrator that resets the screen lock",
        lambda app: app.is_device_admin and app.calls("android.app.admin.DevicePolicyManager.resetPassword"),
    ),
    "accessibility_with_overlay": Flag(
        "has an accessibility service and can draw over other apps",
        lambda app: app.has_accessibility_service and app.requests("SYSTEM_ALERT_WINDOW"),
    ),
    "accessibility_with_install": Flag(
        "has an accessibility service and can install apps",
        lambda app: (
            app.has_accessibility_service and app.requests("REQUEST_INSTALL_PACKAGES", "INSTALL_PACKAGES")
        ),
    ),
    "reads_notifications": Flag(
        "reads other apps' notifications", lambda app: app.guards_with("BIND_NOTIFICATION_LISTENER_SERVICE")
    ),
    "intercepts_sms": Flag(
        "asks to get incoming SMS before other apps",
        lambda app: app.handles("android.provider.Telephony.SMS_RECEIVED", priority=100),
    ),
    "sms_at_boot": Flag(
        "starts at boot and can send SMS",
        lambda app: app.handles("android.intent.action.BOOT_COMPLETED") and app.requests("SEND_SMS"),
    ),
    "dynamic_code_loading": Flag(
        "loads code at run time",
        lambda app: app.calls(
            "dalvik.system.DexClassLoader",
            "dalvik.system.InMemoryDexClassLoader",
            "dalvik.system.PathClassLoader.<init>",
            "dalvik.system.DexFile.loadDex",
        ),
    ),
    "runs_commands": Flag(
        "runs other programs",
        lambda app: app.calls("java.lang.Runtime.exec", "java.lang.ProcessBuilder.start"),
    ),
    "seeks_root": Flag(
        "names the su program", lambda app: any(text.endswith("/su") for text in app.app.code.fragments)
    ),
    "no_launcher_icon": Flag("has no launcher icon", lambda app: not app.has_launcher_icon),
    "system_user": Flag(
        "asks to run as the system's user", lambda app: app.manifest.shared_user == "android.uid.system"
    ),
    "debuggable": Flag("is debuggable", lambda app: app.manifest.is_debuggable),
    "debug_certificate": Flag(
        "is signed with a debug certificate", lambda app: app.is_signed_by("common_name", "Android Debug")
    ),
    "test_certificate": Flag(
        "is signed with a certificate named like Android's published test keys",
        lambda app: app.is_signed_by("email_address", _AOSP_KEY_EMAIL),
    ),
    "tampered": Flag(
        "is tampered with so that tools refuse it",
        lambda app: any(oddity.is_tampering for oddity in app.app.oddities),
    ),
}


def raised_flags(app: App) -> list[str]:
    facts = Facts(app)
    return [name for name, flag in FLAGS.items() if flag.is_raised(facts)]
