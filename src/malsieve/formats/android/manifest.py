"""What AndroidManifest.xml declares. An element counts only where Android looks for it."""

from collections.abc import Iterable
from dataclasses import dataclass

from malsieve.core.errors import Unread
from malsieve.formats.android.binary_xml import Element, Value, parse_xml
from malsieve.formats.android.oddities import Oddities

COMPONENT_KINDS = ("activity", "activity-alias", "service", "receiver", "provider")

_ANDROID = "http://schemas.android.com/apk/res/android"
_PERMISSION_TAGS = ("uses-permission", "uses-permission-sdk-23", "uses-permission-sdk-m")
_RESOURCE_IDS = {  # as in android.R.attr
    "name": 0x01010003,
    "permission": 0x01010006,
    "sharedUserId": 0x0101000B,
    "debuggable": 0x0101000F,
    "exported": 0x01010010,
    "priority": 0x0101001C,
    "minSdkVersion": 0x0101020C,
    "versionCode": 0x0101021B,
    "versionName": 0x0101021C,
    "targetSdkVersion": 0x01010270,
}


@dataclass(frozen=True)
class Component:
    kind: str
    name: str  # as written: `.MainActivity` is not expanded
    permission: str  # what a caller must hold
    is_exported: bool
    actions: tuple[str, ...]
    categories: tuple[str, ...]
    priority: int  # the highest of its intent filters


@dataclass(frozen=True)
class Manifest:
    package: str
    split: str  # empty for a whole app, and for the base of a bundle
    version_code: int
    version_name: str
    min_sdk: int
    target_sdk: int
    shared_user: str
    is_debuggable: bool
    permissions: tuple[str, ...]  # requested
    own_permissions: tuple[str, ...]  # defined
    hardware: tuple[str, ...]
    components: tuple[Component, ...]


def parse_manifest(data: bytes, oddities: Oddities) -> Manifest:
    root = parse_xml(data, oddities)
    if root.tag != "manifest":
        raise Unread("damaged", "its root element is not <manifest>")
    absent = Element("")
    application = [*root.all("application"), absent][0]  # Android skips any further one
    sdk = [absent, *root.all("uses-sdk")][-1]
    min_sdk = _number(sdk, "minSdkVersion", 1)
    return Manifest(
        package=str(root.by_name.get(("", "package"), "")),
        split=str(root.by_name.get(("", "split"), "")),
        version_code=_number(root, "versionCode"),
        version_name=_text(root, "versionName"),
        min_sdk=min_sdk,
        target_sdk=_number(sdk, "targetSdkVersion", min_sdk),
        shared_user=_text(root, "sharedUserId"),
        is_debuggable=bool(_number(application, "debuggable")),
        permissions=_names(root.all(*_PERMISSION_TAGS)),
        own_permissions=_names(root.all("permission")),
        hardware=_names(root.all("uses-feature")),
        components=tuple(map(_component, application.all(*COMPONENT_KINDS))),
    )


def _component(element: Element) -> Component:
    filters = element.all("intent-filter")
    return Component(
        kind=element.tag,
        name=_text(element, "name"),
        permission=_text(element, "permission"),
        is_exported=bool(_number(element, "exported", default=len(filters))),
        actions=_filter_names(filters, "action"),
        categories=_filter_names(filters, "category"),
        priority=max((_number(each, "priority") for each in filters), default=0),
    )


def _filter_names(filters: list[Element], tag: str) -> tuple[str, ...]:
    """Inside an intent filter, Android goes by the attribute's name rather than by its id."""
    elements = (element for each in filters for element in each.all(tag))
    return _distinct(str(e.by_name.get((_ANDROID, "name")) or _text(e, "name")) for e in elements)


def _names(elements: Iterable[Element]) -> tuple[str, ...]:
    return _distinct(_text(element, "name") for element in elements)


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def _value(element: Element, attribute: str) -> Value | None:
    value = element.by_resource.get(_RESOURCE_IDS[attribute])
    return element.by_name.get((_ANDROID, attribute)) if value is None else value


def _text(element: Element, attribute: str) -> str:
    value = _value(element, attribute)
    return "" if value is None else str(value)


def _number(element: Element, attribute: str, default: int = 0) -> int:
    value = _value(element, attribute)
    return (value ^ 0x80000000) - 0x80000000 if isinstance(value, int) else default
