"""The layers `hashes` and `yara`, from the stored signatures and those named for this run."""

from collections.abc import Iterator

from malsieve.detectors.layer import Layer, Settings
from malsieve.detectors.signatures.hashes import HashLayer


def prepare(settings: Settings) -> Iterator[Layer]:
    if not settings.rules and not (settings.home / "rules").exists():
        yield HashLayer(settings.home)
        return
    from malsieve.store.signatures.compiled import compile_sources
    from malsieve.store.signatures.sources import discover
    from malsieve.store.signatures.stored import RuleStore

    sources = [*RuleStore(settings.home).sources(), *map(discover, dict.fromkeys(settings.rules))]
    compiled = compile_sources(sources, settings.home)
    yield HashLayer(settings.home, compiled if any(compiled.hash_counts) else None)
    if any(compiled.rule_counts):
        from malsieve.detectors.signatures.yara import YaraLayer

        yield YaraLayer(compiled)
