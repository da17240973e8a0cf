"""YARA sources to one compiled rule set."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yara_x

from malsieve.store.signatures.sources import INCLUDE, RULE_HEADING, RuleSource, read_text

VARIABLES = ("filename", "filepath", "extension", "filetype", "owner")
_RULE_NAME = re.compile(rb"\brule\s+(\w+)\s*[:{]")


def compile_rules(sources: Sequence[RuleSource], path: Path, problems: list[str]) -> list[int]:
    """Returns how many rules each source gave, and adds to `problems` those that it skips."""
    compiler = yara_x.Compiler(relaxed_re_syntax=True)  # public rule sets were written for classic YARA
    compiler.ignore_invalid_rules(True)
    for variable in VARIABLES:
        compiler.define_global(variable, "")
    for root in {file.anchor for source in sources for file in source.included}:
        compiler.add_include_dir(root)  # it includes nothing from outside such a folder
    for number, source in enumerate(sources):
        for part, files in enumerate(_namespaces(source.yara)):
            compiler.new_namespace(f"{number}:{part}")
            for file in files:
                compiler.add_source(_text_of(file), origin=str(file).encode(errors="replace").decode())
    problems.extend(dict.fromkeys(map(_describe, compiler.errors())))
    rules = compiler.build()
    with path.open("wb") as file_out:
        rules.serialize_into(file_out)
    counts = Counter(source_number(rule.namespace) for rule in rules)
    return [counts[number] for number in range(len(sources))]


def source_number(namespace: str) -> int:
    return int(namespace.partition(":")[0])


def _text_of(file: Path) -> str:
    """yara-x would look for an included file in the working folder, rather than beside this one."""
    return INCLUDE.sub(lambda found: f'include "{(file.parent / found[1]).as_posix()}"', read_text(file))


def _namespaces(files: Sequence[Path]) -> list[list[Path]]:
    """A source's files share a namespace, so that one can use another's rules, as under the `yara` command.

    A file stands alone where it repeats a rule's name, has a global rule that would silence the others, or
    includes files that may do either.
    """
    shared: list[Path] = []
    alone: list[list[Path]] = []
    taken: set[str] = set()
    for file in files:
        text = read_text(file)
        headings = RULE_HEADING.findall(text)
        if INCLUDE.search(text) or any(
            name in taken or "global" in modifiers for modifiers, name in headings
        ):
            alone.append([file])
        else:
            shared.append(file)
            taken.update(name for _, name in headings)
    return [shared, *alone]


def _describe(error: dict[str, Any]) -> str:
    label = error["labels"][0]
    file = Path(label["code_origin"] or "")
    text = _text_of(file).encode() if file.is_file() else b""
    names = [found[1] for found in _RULE_NAME.finditer(text) if found.start() <= label["span"]["start"]]
    what = f"skipped rule {names[-1].decode()}" if names else "skipped"
    return f"{file}:{label['line']}: {what}: {error['title']} ({label['text']})"
