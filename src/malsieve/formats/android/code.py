"""What an app's DEX files add up to. Each is folded in and let go, so only one is in memory at a time."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from malsieve.core.errors import Unread
from malsieve.formats.android.dex import Dex

MOST_PARAMETERS = 21  # methods with more are counted with these

# Most strings are a compiler's. Those worth keeping are paths, addresses, actions and names for reflection.
_LITERAL_PREFIXES = ("/", "http://", "https://", "content://", "file://", "android.", "com.")
_FRAGMENTS = ("system/bin/su", "system/xbin/su", "android/os/Exec", "pm install", "chmod 777")

_PLATFORM = tuple(
    f"L{package}/"
    for package in (
        "android",
        "com/android/internal",
        "dalvik",
        "java",
        "javax",
        "org/apache/http",
        "org/json",
    )
)
_REACHABLE_METHODS = 1 << 16  # a call names its method in 16 bits
_MOST_NAMES = 1_000_000
_MOST_LITERALS = 20_000


@dataclass
class Code:
    """Fields and methods are those listed for the app's own classes, inherited ones included."""

    files: int = 0
    size: int = 0
    table_sizes: Counter[str] = field(default_factory=Counter)
    classes: list[str] = field(default_factory=list)  # dotted
    fields_by_type: Counter[str] = field(default_factory=Counter)  # by descriptor
    methods_by_parameters: Counter[int] = field(default_factory=Counter)
    apis: set[str] = field(default_factory=set)  # the platform's `class` and `class.method`, dotted
    literals: set[str] = field(default_factory=set)
    fragments: set[str] = field(default_factory=set)  # found anywhere within a string

    def add(self, dex: Dex) -> None:
        if len(self.classes) + len(self.apis) + len(self.fields_by_type) > _MOST_NAMES:
            raise Unread("limit", f"the app names more than {_MOST_NAMES:,} classes and platform methods")
        self.files += 1
        self.size += dex.size
        self.table_sizes.update(
            strings=len(dex.string_offsets),
            types=len(dex.types),
            protos=len(dex.protos),
            fields=len(dex.fields),
            methods=len(dex.methods),
            classes=len(dex.classes),
        )
        self.classes += [_dotted(dex.type_names[index]) for index in dex.classes["type"].tolist()]
        self._count_members(dex)
        self._add_apis(dex)
        self.literals.update(dex.literals(_LITERAL_PREFIXES, _MOST_LITERALS - len(self.literals)))
        self.fragments.update(fragment for fragment in _FRAGMENTS if dex.mentions(fragment.encode()))

    def _count_members(self, dex: Dex) -> None:
        types, counts = np.unique(dex.fields["type"][dex.is_defined[dex.fields["owner"]]], return_counts=True)
        for index, count in zip(types.tolist(), counts.tolist(), strict=True):
            self.fields_by_type[dex.type_names[index]] += count
        protos = dex.methods["proto"][dex.is_defined[dex.methods["owner"]]]
        parameters = np.minimum(dex.parameter_counts(), MOST_PARAMETERS)[protos]
        self.methods_by_parameters.update(dict(enumerate(np.bincount(parameters).tolist())))

    def _add_apis(self, dex: Dex) -> None:
        platform = {i: _dotted(name) for i, name in enumerate(dex.type_names) if name.startswith(_PLATFORM)}
        self.apis.update(platform.values())
        methods = dex.methods[:_REACHABLE_METHODS]
        methods = methods[np.isin(methods["owner"], list(platform))]
        # For a library that the app carries, such as android.support, the table lists every method, called
        # or not. Of those, only the ones that its classes inherit from Context are kept.
        context = [index for index, name in platform.items() if name == "android.content.Context"]
        is_inherited = np.isin(methods["name"], methods["name"][np.isin(methods["owner"], context)])
        methods = methods[is_inherited | ~dex.is_defined[methods["owner"]]]
        calls = zip(methods["owner"].tolist(), dex.strings(methods["name"]), strict=True)
        self.apis.update([f"{platform[owner]}.{name}" for owner, name in calls])


def _dotted(descriptor: str) -> str:
    return descriptor[1:-1].replace("/", ".")
