"""The names that a file's maker chose, by kind."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from malsieve.formats.sample import Data, Sample

Names = Iterator[tuple[str, Iterable[str]]]

_MOST_NAMES, _LONGEST_NAME = 20_000, 256  # of a kind
_URL_HOST = re.compile(rb"://((?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z][A-Za-z0-9-]{1,23})")
_MANGLED = ("?", "_Z", "_R")  # by a compiler


def names(sample: Sample) -> dict[str, list[str]]:
    """For the types in READERS."""
    return {
        kind: list(dict.fromkeys(name[:_LONGEST_NAME] for name in islice(found, _MOST_NAMES)))
        for kind, found in READERS[sample.type](sample)
    }


def _of_pe(sample: Sample) -> Names:
    from malsieve.formats.pe import read_pe
    from malsieve.formats.pe.authenticode import read_signatures

    if pe := sample.view(read_pe):
        yield "section", (section.name for section in pe.sections if section.label == section.name)
        yield (
            "export",
            (name for name in pe.exports if isinstance(name, str) and not name.startswith(_MANGLED)),
        )
        yield "signer", (signature.signer for signature in sample.view(read_signatures).signatures)
    yield "host", _hosts_in(sample.data)


def _of_elf(sample: Sample) -> Names:
    yield "host", _hosts_in(sample.data)


def _of_app(sample: Sample) -> Names:
    from malsieve.formats.android.app import read_app

    app = sample.view(read_app)
    if app.manifest:
        yield "package", [app.manifest.package]
    yield "class", (name.rpartition(".")[2].partition("$")[0] for name in app.code.classes)
    subjects = (certificate.subject for certificate in app.signing.certificates)
    yield (
        "signer",
        (each.get(field, "") for each in subjects for field in ("common_name", "organization_name")),
    )
    yield "host", _hosts_in("\n".join(sorted(app.code.literals)).encode(errors="replace"))


def _of_report(sample: Sample) -> Names:
    from malsieve.formats.sandbox.run import read_run

    yield "host", (host for host in read_run(sample).hosts if not host.endswith(".arpa"))


def _hosts_in(data: Data) -> list[str]:
    return [found[1].decode().lower() for found in islice(_URL_HOST.finditer(data), _MOST_NAMES)]


READERS: dict[str, Callable[[Sample], Names]] = {
    "pe": _of_pe,
    "elf": _of_elf,
    "apk": _of_app,
    "android-bundle": _of_app,
    "sandbox-report": _of_report,
}
