"""The `malsieve` command."""

import contextlib
import logging
import os
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.registry import Registry

COMMANDS: Registry[typer.Typer] = Registry("command", "malsieve.cli.commands", "app")
ERROR_EXIT = 2


class LazyCommands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = dict.fromkeys(COMMANDS)  # by their names, Typer lists them and suggests one
        super().__init__(**settings)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        command = typer.main.get_command(COMMANDS[cmd_name])
        command.name = cmd_name
        return command


app = typer.Typer(cls=LazyCommands, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        console.say(f"malsieve {version('malsieve')}")
        raise typer.Exit


@app.callback(epilog="Example: malsieve scan ~/Downloads")
def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Scan files for malware in layers, with reasons; train and maintain the models that do it."""


def run(command: Callable[[], object]) -> None:
    """Run a command line program. A failure never exits 1, which means that malware was found."""
    logging.getLogger("malsieve").addHandler(console.LogHandler())
    try:
        command()
    except SystemExit as stop:
        # Typer and rich answer a closed pipe, or input that ends too soon, with 1.
        if isinstance(stop.__context__, BrokenPipeError | typer.Abort):
            sys.exit(ERROR_EXIT)
        raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(ERROR_EXIT)
    except (MalsieveError, OSError) as error:
        console.warn(f"error: {error}")
        sys.exit(ERROR_EXIT)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(ERROR_EXIT)


def main() -> None:
    if sys.argv[1:2] in (["scan"], ["explain"]):
        from malsieve.engine.workers.process import start_ahead

        with contextlib.suppress(OSError):  # the scan will meet that again, and report it
            start_ahead()
    run(app)
