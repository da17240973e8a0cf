"""The arguments that several commands share, and the checks on them."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from malsieve.core.errors import MalsieveError
from malsieve.engine.inputs import is_url, listed_in

FileList = Annotated[
    str | None, typer.Option("--file-list", metavar="FILE", help="Read more paths or URLs, one a line.")
]
DaskOption = Annotated[
    str | None, typer.Option("--dask", metavar="ADDRESS", help="Work on a Dask cluster, or 'local'.")
]
DataArgument = Annotated[
    list[str] | None, typer.Argument(help="Folders of files, tables or EMBER JSON Lines; or their URLs.")
]
LabelsOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="A CSV of labels and dates, by path or SHA-256.")
]
WatchedModel = Annotated[
    str | None, typer.Argument(help="A model's folder or name.", show_default="those that scans used")
]


def all_targets(paths: list[str] | None, file_list: str | None) -> Iterator[str]:
    if not paths and not file_list:
        raise MalsieveError("Name a file, a folder or a URL, or give --file-list. See --help.")
    return chain(paths or (), listed_in(file_list) if file_list else ())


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
