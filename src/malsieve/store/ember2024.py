"""The public EMBER2024 models (Joyce et al., KDD 2025; Apache-2.0), which users fetch for themselves."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress
from malsieve.learn.manifest import Columns, Manifest, Provenance, Threshold

if TYPE_CHECKING:
    from malsieve.learn.model import Model

REPOSITORY = "joyce8/EMBER2024-benchmark-models"
FEATURE_VERSION = 3
VECTOR_WIDTH = 2568

# The PE model's reported points for 0.1% and 1% false positives
STRICT = Threshold(0.939, rate=0.001)
LOOSE = Threshold(0.580, rate=0.01)


@dataclass(frozen=True)
class Release:
    type: str
    size: int
    sha256: str

    @property
    def name(self) -> str:
        return f"ember-{self.type}"

    @property
    def file_name(self) -> str:
        return f"EMBER2024_{self.type.upper()}.model"

    @property
    def is_needed(self) -> bool:
        """The APK model scores some clean debug builds high, so it is only a second opinion."""
        return self.type != "apk"

    def is_source_of(self, manifest: Manifest) -> bool:
        """Whether that is this model as published, with nothing done to it."""
        return f"sha256:{self.sha256}" in manifest.data.sources and not manifest.notes

    def fetch(self, progress: Progress, first_answer: float) -> "Model":
        from malsieve.store.download import download

        endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        url = f"{endpoint.rstrip('/')}/{REPOSITORY}/resolve/main/{self.file_name}"
        content = bytearray()
        for chunk in download(url, self.size, first_answer):
            content += chunk
            progress(f"Fetching {self.file_name} (kB)", len(content) // 1000, self.size // 1000)
        return self.convert(bytes(content), self.file_name)

    def read(self, path: Path) -> "Model":
        with path.open("rb") as file:
            return self.convert(file.read(self.size + 1), path)

    def convert(self, content: bytes, origin: object) -> "Model":
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise MalsieveError(f"{origin} does not match the checksum of the published model")

        from malsieve.learn.boosting.lightgbm_text import compile_forest
        from malsieve.learn.encoder import Encoder
        from malsieve.learn.methods.trees import Trees
        from malsieve.learn.model import Model

        manifest = Manifest(
            method="trees",
            columns=Columns(vector=VECTOR_WIDTH),
            feature_set="ember",
            feature_version=FEATURE_VERSION,
            types=(self.type,),
            strict=STRICT,
            loose=LOOSE,
            alone="strict" if self.is_needed else "never",
            data=Provenance(
                sources=(f"{REPOSITORY}/{self.file_name}", f"sha256:{self.sha256}"),
                credit="Joyce et al., EMBER2024, KDD 2025; Apache-2.0",
            ),
        )
        return Model(manifest, Trees(Encoder(VECTOR_WIDTH), compile_forest(content.decode())))


RELEASES = [
    Release("pe", 3756042, "4252027863492ac138785c8c18576f43dad77d00faddc14e8c0072e8db419f99"),
    Release("elf", 3764582, "8e4072938955ac6020f80bca6cff7c12e97865102d578b3099e2011048eb9c43"),
    Release("pdf", 3749426, "a7e30eb883f8918cf28aaa98b6124cf2eb25a98ea3d58f3053a4fb49e24c3161"),
    Release("apk", 3679987, "a13274463201e7d3ddec74b098350051266fcf0812aff302617397f1765cbc90"),
]


def releases_at(path: Path) -> list[tuple[Release, Path]]:
    """The published files in a folder, or the one that `path` is."""
    files = {
        file.name.lower(): file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()
    }
    return [(release, files[name]) for release in RELEASES if (name := release.file_name.lower()) in files]
