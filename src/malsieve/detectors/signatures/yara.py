"""YARA rules, through yara-x."""

import re
import sys
from functools import cache, cached_property
from pathlib import PurePosixPath

import yara_x

from malsieve.core.clock import CLOCK
from malsieve.core.errors import DamagedStore
from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import NOTHING, Finding, Layer
from malsieve.formats.sample import Sample
from malsieve.store.signatures.compiled import Compiled
from malsieve.store.signatures.sources import SourceLevel
from malsieve.store.signatures.yara_rules import source_number

_THREAT_SCORE = 70  # of 100
_HINT_WORDS = {"susp", "suspicious", "hunt", "hunting", "anomaly", "anomalous", "hint", "pua", "pup"}
_HINT_PREFIXES = {"info", "indicator", "methodology", "log", "vul", "vuln"}
_LOW_SEVERITIES = {"info", "informational", "notice", "low", "medium", "moderate", "warning"}
_KIND_KEYS = ("category", "type", "rule_type", "status", "usage")
_FILETYPES = {"pe": "EXE", "dos": "EXE", "macho": "MACH-O", "7z": "7Zip", "bzip2": "BZip2"}  # as in Loki
_MOST_PATTERNS_SHOWN = 6
_MOST_OFFSETS_SHOWN = 3


class YaraLayer(Layer):
    name = "yara"
    order = 20
    streams = True

    def __init__(self, compiled: Compiled) -> None:
        self.version = compiled.version
        self._file, self._levels = compiled.rules_file, compiled.levels
        self.signatures = sum(compiled.rule_counts)

    @cached_property
    def _scanner(self) -> yara_x.Scanner:
        try:
            with CLOCK.paused(), self._file.open("rb") as file:
                return yara_x.Scanner(yara_x.Rules.deserialize_from(file))
        except OSError as error:
            raise DamagedStore(self._file, str(error), "Delete it; it will be built again.") from error

    def load(self) -> None:
        self._scanner.scan(b"")

    def inspect(self, sample: Sample) -> Finding:
        for variable, value in _variables(sample).items():
            self._scanner.set_global(variable, value)
        if isinstance(sample.data, bytes):
            results = self._scanner.scan(sample.data)
        else:
            results = self._scanner.scan_file(str(sample.file))
        matches = results.matching_rules
        return Finding([self._evidence(rule) for rule in matches]) if matches else NOTHING

    def _evidence(self, rule: yara_x.Rule) -> Evidence:
        source_level = self._levels[source_number(rule.namespace)]
        hint = is_hint(rule) if source_level is SourceLevel.AUTO else source_level is SourceLevel.HINT
        found = [
            (p.identifier, matches) for p in rule.patterns if (matches := p.matches[:_MOST_OFFSETS_SHOWN])
        ]
        found = found[:_MOST_PATTERNS_SHOWN]
        places = [
            f"{name} at {', '.join(f'{match.offset:#x}' for match in matches)}" for name, matches in found
        ]
        description = _metadata(rule).get("description")
        return Evidence(
            self.name,
            rule.identifier,
            "; ".join([description, *places] if description else places) or "its condition holds",
            level=Level.HINT if hint else Level.MATCH,
            offsets=tuple(sorted({match.offset for _, matches in found for match in matches})),
        )


def is_hint(rule: yara_x.Rule) -> bool:
    """Whether a rule's author marked it as a lead to follow, rather than as the name of a threat."""
    meta = {key: value.lower() for key, value in _metadata(rule).items()}
    name = rule.identifier.lower().split("_")
    words = {
        *name,
        *map(str.lower, rule.tags),
        *re.findall("[a-z]+", " ".join(meta.get(k, "") for k in _KIND_KEYS)),
    }
    return (
        not words.isdisjoint(_HINT_WORDS)
        or name[0] in _HINT_PREFIXES
        or meta.get("hunting") in ("true", "yes", "1")
        or _is_low(meta.get("score", ""), out_of_ten=False)
        or _is_low(meta.get("severity", ""), out_of_ten=True)
    )


def _metadata(rule: yara_x.Rule) -> dict[str, str]:
    return {
        key.lower(): value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for key, value in rule.metadata
    }


def _is_low(rating: str, out_of_ten: bool) -> bool:
    if not rating.isdecimal():
        return rating in _LOW_SEVERITIES
    return int(rating) * (10 if out_of_ten and int(rating) <= 10 else 1) < _THREAT_SCORE


def _variables(sample: Sample) -> dict[str, str]:
    name = sample.name
    return {
        "filename": name,
        "filepath": sample.path,
        "extension": PurePosixPath(name).suffix.lower(),
        "filetype": _FILETYPES.get(sample.type) or sample.type.upper(),
        "owner": _user_name(sample.owner),
    }


@cache
def _user_name(user_id: int | None) -> str:
    if sys.platform == "win32" or user_id is None:
        return ""
    import pwd

    try:
        return pwd.getpwuid(user_id).pw_name
    except KeyError:
        return str(user_id)
