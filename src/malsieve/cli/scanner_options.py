"""The options that every scanning command shares."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from malsieve.cli import console
from malsieve.core.limits import Limits
from malsieve.core.report import Verdict
from malsieve.store.home import default_home

if TYPE_CHECKING:
    from malsieve.engine.scanner import Scanner

_DEFAULT = Limits()
_UNITS = "KMGT"

FailOn = Annotated[
    Verdict, typer.Option(help="The mildest verdict that counts as a failure.", metavar="VERDICT")
]


def parse_size(size: str | int) -> int:
    """`500`, `64k`, `1.5G` or `100MiB`, in bytes."""
    found = re.fullmatch(rf"(\d+(?:\.\d+)?)\s*([{_UNITS}]?)(?:I?B)?", str(size).strip().upper())
    if not found:
        raise typer.BadParameter(f"'{size}' is not a size such as 500k, 100M or 4G.")
    return int(float(found[1]) * (1 << 10 * (_UNITS.index(found[2]) + 1 if found[2] else 0)))


def _limit(flag: str, help: str, metavar: str = "N", **options: Any) -> Any:
    return typer.Option(
        flag, help=help, metavar=metavar, rich_help_panel="Limits (for each top-level file)", **options
    )


def _size_limit(flag: str, help: str, default: int) -> Any:
    return _limit(flag, help, parser=parse_size, metavar="SIZE", show_default=f"{default >> 30}G")


@dataclasses.dataclass
class ScannerOptions:
    rules: Annotated[
        list[Path] | None,
        typer.Option("--rules", metavar="PATH", help="YARA rules or hash lists: a file or folder."),
    ] = None
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="A model to run too: a folder or a name."),
    ] = None
    password: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A password to try, beside 'infected'.")
    ] = None
    deep: Annotated[bool, typer.Option("--deep", help="Run the costly layers on clean files too.")] = False
    emulate: Annotated[bool, typer.Option("--emulate", help="Emulate entry code, in a sandbox.")] = False
    learn: Annotated[
        bool, typer.Option("--learn", help="Record hashes and features (never contents) for `review`.")
    ] = False
    upstream: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Ask this clamd too: HOST:PORT or a socket's path.")
    ] = None
    require_models: Annotated[
        bool, typer.Option("--require-models", help="Fail where the EMBER2024 models are not installed.")
    ] = False
    jobs: console.JobsOption = None
    file_size: Annotated[
        int, _size_limit("--max-file-size", "Larger files meet only hashes and rules.", _DEFAULT.file_size)
    ] = _DEFAULT.file_size
    unpacked: Annotated[int, _size_limit("--max-unpacked", "Bytes unpacked.", _DEFAULT.unpacked)] = (
        _DEFAULT.unpacked
    )
    ratio: Annotated[int, _limit("--max-ratio", "Bytes unpacked per byte, past 256M.", min=1)] = (
        _DEFAULT.ratio
    )
    depth: Annotated[int, _limit("--max-depth", "Levels of nesting.", min=0, max=100)] = _DEFAULT.depth
    members: Annotated[int, _limit("--max-members", "Members, at all levels.", min=0)] = _DEFAULT.members
    seconds: Annotated[float, _limit("--max-seconds", "Time.", min=0.001)] = _DEFAULT.seconds
    memory: Annotated[int, _size_limit("--max-memory", "Memory of one worker.", _DEFAULT.memory)] = (
        _DEFAULT.memory
    )

    def scanner(self, dask: str | None = None) -> "Scanner":
        """Fetches the EMBER2024 models first, where that is due."""
        from malsieve.engine.scanner import Scanner

        _fetch_models_if_due()
        return Scanner(
            rules=self.rules or (),
            models=self.model or (),
            passwords=self.password or (),
            deep=self.deep,
            emulate=self.emulate,
            learn=self.learn,
            upstream=self.upstream,
            require_models=self.require_models,
            jobs=self.jobs,
            dask=dask,
            limits=Limits(**{limit.name: getattr(self, limit.name) for limit in dataclasses.fields(Limits)}),
        )


def _fetch_models_if_due() -> None:
    from malsieve.lab.models.ember_updates import ember_is_due, fetch_ember_for_scan

    if ember_is_due(home := default_home()):
        with console.progress_bar() as progress:
            fetch_ember_for_scan(home, progress)


def with_scanner_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of ScannerOptions, and hands them to the command as its `options`."""
    shared = inspect.signature(ScannerOptions).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        command(options=ScannerOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded
