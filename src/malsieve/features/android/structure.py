"""Structural numbers: counts and sizes. Every app has the same columns."""

from collections import Counter
from collections.abc import Iterator

from malsieve.formats.android.app import App
from malsieve.formats.android.code import MOST_PARAMETERS, Code
from malsieve.formats.android.contents import FOLDERS, Contents
from malsieve.formats.android.manifest import COMPONENT_KINDS, Manifest
from malsieve.formats.android.signing import Signing

_Numbers = Iterator[tuple[str, int]]

_TABLES = ("strings", "types", "protos", "fields", "methods", "classes")
_PACKAGES = ("android", "androidx", "cn", "com", "io", "java", "javax", "kotlin", "net", "org")
_FIELD_TYPES = {
    "Z": "boolean",
    "B": "byte",
    "S": "short",
    "C": "char",
    "I": "int",
    "J": "long",
    "F": "float",
    "D": "double",
    "Ljava/lang/String;": "string",
    "[B": "byte_array",
}
_PARAMETER_RANGES = {
    **{str(count): range(count, count + 1) for count in range(6)},
    "6_to_10": range(6, 11),
    "11_to_20": range(11, MOST_PARAMETERS),
    "over_20": range(MOST_PARAMETERS, MOST_PARAMETERS + 1),
}
_SCHEMES = ("v1", "v2", "v3")


def structure(app: App) -> _Numbers:
    manifest = app.require_manifest()
    yield "archive.size", app.size
    yield "archive.unread_parts", len(app.gaps)
    yield from _contents(app.contents)
    yield from _manifest(manifest)
    yield from _code(app.code)
    yield from _classes(app.code, manifest.package)
    yield from _signing(app.signing)


def _contents(contents: Contents) -> _Numbers:
    yield "archive.files", contents.files.total()
    yield "archive.unpacked_size", contents.sizes.total()
    for folder in FOLDERS:
        yield f"{folder}.files", contents.files[folder]
        yield f"{folder}.size", contents.sizes[folder]
    for folder in ("res", "assets"):
        yield f"{folder}.pictures", contents.pictures[folder]


def _manifest(manifest: Manifest) -> _Numbers:
    components = manifest.components
    yield "manifest.version_code", manifest.version_code
    yield "manifest.min_sdk", manifest.min_sdk
    yield "manifest.target_sdk", manifest.target_sdk
    yield "manifest.permissions", len(manifest.permissions)
    yield "manifest.own_permissions", len(manifest.own_permissions)
    yield "manifest.hardware", len(manifest.hardware)
    yield "manifest.actions", len({action for component in components for action in component.actions})
    yield "manifest.highest_priority", max((component.priority for component in components), default=0)
    yield "components.exported", sum(component.is_exported for component in components)
    kinds = Counter(component.kind for component in components)
    for kind in COMPONENT_KINDS:
        yield f"components.{kind.replace('-', '_')}", kinds[kind]


def _code(code: Code) -> _Numbers:
    yield "dex.files", code.files
    yield "dex.size", code.size
    for table in _TABLES:
        yield f"dex.{table}", code.table_sizes[table]
    fields: Counter[str] = Counter()
    for descriptor, count in code.fields_by_type.items():
        fields[_FIELD_TYPES.get(descriptor, "array" if descriptor.startswith("[") else "object")] += count
    for kind in (*_FIELD_TYPES.values(), "array", "object"):
        yield f"fields.{kind}", fields[kind]
    for name, counts in _PARAMETER_RANGES.items():
        yield f"methods.parameters_{name}", sum(code.methods_by_parameters[count] for count in counts)


def _classes(code: Code, package: str) -> _Numbers:
    tops = Counter(name[: name.find(".") + 1] for name in code.classes)
    for top in _PACKAGES:
        yield f"classes.under_{top}", tops.pop(f"{top}.", 0)
    yield "classes.in_no_package", tops.pop("", 0)
    yield "classes.under_others", tops.total()
    prefix = f"{package}."
    yield "classes.in_own_package", sum(name.startswith(prefix) for name in code.classes)
    yield "classes.short_names", sum(len(name) - name.rfind(".") <= 3 for name in code.classes)


def _signing(signing: Signing) -> _Numbers:
    yield "signing.certificates", len(signing.certificates)
    yield "signing.valid_days", max((each.valid_days for each in signing.certificates), default=0)
    for scheme in _SCHEMES:
        yield f"signing.{scheme}", any(found.startswith(scheme) for found in signing.schemes)
