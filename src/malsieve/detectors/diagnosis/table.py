"""The table of symptoms and causes. It is model-labelled."""

from functools import cache
from pathlib import Path

import msgspec


class Cause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    usually: list[str]  # its symptoms
    sometimes: list[str]
    steps: list[str]


class SymptomTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    symptoms: dict[str, str]  # the question for each
    causes: dict[str, Cause]
    general_steps: list[str]


@cache
def symptom_table() -> SymptomTable:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=SymptomTable)
