"""The EICAR test file, which operators use to see that a scanner is in the path."""

import base64
import codecs
import re

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import NOTHING, Finding, Layer, Settings
from malsieve.formats.sample import Sample

# Reversed and encoded, so that other scanners leave this file and its bytecode alone.
_MARKER = base64.b64decode(
    "KkgrSCQhRUxJRi1UU0VULVNVUklWSVROQS1EUkFETkFUUy1SQUNJRSR9NylDQzcpXlAoNDVYWlBcNFtQQUAlUCFPNVg="
)[::-1]
# At the start only, as an editor or a mail program may save it: a page that quotes it is no test file.
_AT_START = re.compile(b"(?:%s)?\\s{0,64}(%s)" % (codecs.BOM_UTF8, re.escape(_MARKER)))


class EicarLayer(Layer):
    name = "eicar"
    version = "1"
    order = 10
    streams = True
    signatures = 1

    def inspect(self, sample: Sample) -> Finding:
        if not (found := _AT_START.match(sample.data)):
            return NOTHING
        detail = "the harmless EICAR test file"
        return Finding(
            [Evidence(self.name, "Eicar-Test-Signature", detail, None, Level.MATCH, (found.start(1),))]
        )


def prepare(settings: Settings) -> list[Layer]:
    return [EicarLayer()]
