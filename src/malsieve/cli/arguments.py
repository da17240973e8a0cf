"""Checks on arguments that several commands share."""

from pathlib import Path

from malsieve.core.errors import MalsieveError


def parse_options(settings: list[str]) -> dict[str, str]:
    if odd := [setting for setting in settings if "=" not in setting]:
        raise MalsieveError(f"Write --option as NAME=VALUE, not '{odd[0]}'.")
    return {name.strip(): value.strip() for name, value in (setting.split("=", 1) for setting in settings)}


def refuse_to_overwrite(inputs: list[Path], outputs: list[Path]) -> None:
    for output in outputs:
        if output.is_dir():
            raise MalsieveError(f"{output} is a folder. Name a file to write.")
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise MalsieveError(f"{output} is part of the data. Give the output another name.")
