"""Files known by their hash: the user's own labels, and hash lists."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import NOTHING, Finding, Layer
from malsieve.formats.sample import Sample
from malsieve.store.labels import Labels

if TYPE_CHECKING:
    from malsieve.store.signatures.compiled import Compiled


class HashLayer(Layer):
    name = "hashes"
    order = 0
    streams = True

    def __init__(self, home: Path, lists: "Compiled | None" = None) -> None:
        self.version = lists.version if lists else "0"
        self._labels = Labels(home)
        self._algorithms = lists.algorithms if lists else []
        if lists:
            from malsieve.store.signatures.hash_index import HashIndex

            self._index, self.signatures = HashIndex(lists.hashes_file), sum(lists.hash_counts)

    def load(self) -> None:
        self.inspect(Sample(b""))

    def inspect(self, sample: Sample) -> Finding:
        evidence = [*self._labelled(sample), *self._listed(sample)]
        return Finding(evidence) if evidence else NOTHING

    def _labelled(self, sample: Sample) -> Iterator[Evidence]:
        if not (label := self._labels.get(sample.sha256)):
            return
        if label.answer == "clean":
            yield Evidence(self.name, "allowed", f"you allowed it on {label.given[:10]}", level=Level.ALLOWED)
        else:
            detail = f"you labelled it malicious on {label.given[:10]}"
            yield Evidence(self.name, "Labelled.Malicious", detail, level=Level.MATCH)

    def _listed(self, sample: Sample) -> Iterator[Evidence]:
        for algorithm in self._algorithms:
            digest = bytes.fromhex(sample.sha256) if algorithm == "sha256" else sample.digest(algorithm)
            for listing in self._index.find(digest, len(sample.data)):
                detail = f"its {algorithm.upper()} is in {listing.file}"
                if listing.level is Level.ALLOWED:
                    yield Evidence(self.name, "allowed", f"{detail} as {listing.name}", level=listing.level)
                else:
                    yield Evidence(self.name, listing.name or "Listed.Hash", detail, level=listing.level)
