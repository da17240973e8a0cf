"""Checks on arguments that several commands share."""

from pathlib import Path

import typer

from malsieve.core.errors import MalsieveError
from malsieve.engine.inputs import is_url


def local_path(text: str) -> Path:
    """For an output. Path would quietly make a folder called `s3:` of a URL."""
    if is_url(text):
        raise typer.BadParameter("it takes a local path, not a URL. Write the file here, and upload it.")
    return Path(text)


def parse_rate(text: str) -> float:
    try:
        rate = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
        if 0 < rate < 1:
            return rate
    except ValueError:
        pass
    raise typer.BadParameter(f"'{text}' is not a rate between 0 and 1, such as 0.001 or 0.1%.")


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
