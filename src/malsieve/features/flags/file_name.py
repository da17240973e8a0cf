"""Flags for a program's file name. No model reads them, so renaming a file changes no verdict."""

import re

from malsieve.features.flags.flag import FlagGroup, Hit
from malsieve.formats.sample import Sample

_DOCUMENT = re.compile(
    r"\.(?:pdf|docx?|xlsx?|pptx?|rtf|txt|jpe?g|png|gif|mp[34]|avi|zip|rar)[\s_]*(?:\.(?:exe|scr|com|pif))?$",
    re.IGNORECASE,
)
_HIDING = re.compile(r"[\u202a-\u202e\u2066-\u2069]|\s{5}\.\w+$")
_LONGEST = 255


def _name(sample: Sample) -> str:
    return sample.name[-_LONGEST:]


FLAGS = FlagGroup("file name", _name)


@FLAGS.flag("named-as-document", "A program with the extension of a document", "T1036.007")
def _named_as_document(name: str) -> Hit | None:
    return Hit(name) if _DOCUMENT.search(name) else None


@FLAGS.flag(
    "hidden-extension", "The name hides its end by padding or by reversing its direction", "T1036.002"
)
def _hidden_extension(name: str) -> Hit | None:
    return Hit(name) if _HIDING.search(name) else None
