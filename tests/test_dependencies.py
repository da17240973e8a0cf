import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported_modules():
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def package_name(requirement):
    return re.sub(r"[._]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [project["optional-dependencies"][name] for name in ("dask", "emulate", "server", "train")]
    declared = {package_name(each) for group in (project["dependencies"], *extras) for each in group}
    declared.add("distributed")  # as dask[distributed]
    providers = packages_distributions()
    modules = (set(imported_modules()) - sys.stdlib_module_names - {"malsieve"}) & providers.keys()
    assert "numpy" in modules
    assert [name for name in modules if declared.isdisjoint(map(package_name, providers[name]))] == []
