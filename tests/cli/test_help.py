"""What a newcomer meets first: help, examples, typos and completion."""

import shlex

import pytest
import typer
from typer.testing import CliRunner

from malsieve.cli.main import app


def commands_under(group, *words):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield " ".join((*words, name)), command
        if hasattr(command, "list_commands"):
            yield from commands_under(command, *words, name)


COMMANDS = dict(commands_under(typer.main.get_command(app)))
LEAVES = [name for name, command in COMMANDS.items() if not hasattr(command, "list_commands")]


def options_of(name):
    return {spelling for parameter in COMMANDS[name].params for spelling in parameter.opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_with_real_options(name):
    example = COMMANDS[name].epilog
    assert example.startswith(f"Example: malsieve {name}")
    assert {word for word in shlex.split(example) if word.startswith("-")} <= options_of(name)


def test_every_command_that_reports_takes_json():
    assert [name for name in LEAVES if "--json" not in options_of(name)] == ["serve"]


def test_a_mistyped_command_gets_a_suggestion():
    done = CliRunner().invoke(app, ["scna"])
    assert done.exit_code == 2
    assert "Did you mean 'scan'?" in done.output


@pytest.mark.parametrize(("typed", "offered"), [("exp", "explain"), ("models roll", "rollback")])
def test_the_shell_completes_commands(typed, offered):
    words = {"COMP_WORDS": f"malsieve {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = CliRunner().invoke(app, prog_name="malsieve", env=words | {"_MALSIEVE_COMPLETE": "complete_bash"})
    assert done.output.split() == [offered]
