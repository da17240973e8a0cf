"""Plug-ins by module name: adding a module to the package is all the registration there is."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TypeVar, cast

from malsieve.core.errors import MalsieveError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Maps `some-name` to `package.some_name.<attribute>`, importing a module only when it is asked for."""

    def __init__(self, kind: str, package: str, attribute: str) -> None:
        self._kind, self._package, self._attribute = kind, package, attribute

    @cached_property
    def _modules(self) -> dict[str, str]:
        found = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return {m.name.replace("_", "-"): m.name for m in found if not m.name.startswith("_")}

    def __getitem__(self, name: str) -> T:
        module = importlib.import_module(f"{self._package}.{self._modules[name]}")
        return cast(T, getattr(module, self._attribute))

    def __contains__(self, name: object) -> bool:
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    def check(self, name: str) -> None:
        """Refuse a name that a user mistyped, without importing anything."""
        if name not in self:
            raise MalsieveError(f"There is no {self._kind} '{name}'. Choose from: {', '.join(self)}.")

    def require(self, name: str) -> T:
        self.check(name)
        return self[name]
