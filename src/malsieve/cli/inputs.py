"""The arguments by which `scan` and `features` are told what to read, and where."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import typer

from malsieve.core.errors import MalsieveError
from malsieve.engine.inputs import listed_in

FileList = Annotated[
    str | None, typer.Option("--file-list", metavar="FILE", help="Read more paths or URLs, one a line.")
]
DaskOption = Annotated[
    str | None, typer.Option("--dask", metavar="ADDRESS", help="Work on a Dask cluster, or 'local'.")
]


def targets(paths: list[str] | None, file_list: str | None) -> Iterator[str]:
    if not paths and not file_list:
        raise MalsieveError("Name a file, a folder or a URL, or give --file-list. See --help.")
    return chain(paths or (), listed_in(file_list) if file_list else ())
