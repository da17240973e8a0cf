"""`malsieve models`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from malsieve.cli import console
from malsieve.cli.arguments import local_path
from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.lab.models import installing
from malsieve.lab.models.ember_updates import fetch_ember
from malsieve.store.ember2024 import RELEASES
from malsieve.store.home import default_home
from malsieve.store.models import Located, ModelStore, shipped_models

app = console.group(
    "Keep models in the store, and choose those that every scan uses.", "malsieve models list"
)

Force = Annotated[bool, typer.Option("--force", help="Go live even with new alarms on known clean files.")]


@app.command("list", epilog="Example: malsieve models list --json")
def list_models(json: console.JsonFlag = False) -> None:
    """Show the shipped models and every stored version."""
    store = ModelStore(default_home())
    live = store.live()
    everything = sorted([*shipped_models().values(), *store.versions()], key=lambda located: located.name)
    rows = [_facts(located, live.get(located.name) == located) for located in everything]
    if json:
        console.say_json(rows)
        return
    shown = ("model", "state", "method", "types", "threshold", "added", "note")
    console.say_table(shown, [[_cell(row.get(key)) for key in shown] for row in rows])
    if absent := [release.name for release in RELEASES if release.is_needed and release.name not in live]:
        console.say(f"Not in use: {', '.join(absent)}. Run `malsieve models update`.")


@app.command(epilog="Example: malsieve models update")
def update(force: Force = False, json: console.JsonFlag = False) -> None:
    """Fetch the EMBER2024 models from Hugging Face, where they are absent or damaged."""
    fetched: list[Located] = []
    try:
        with console.progress_bar() as progress:
            fetched.extend(fetch_ember(default_home(), progress))
    except MalsieveError as error:
        _go_live(fetched, force, json)
        raise MalsieveError(f"{error} With a copy at hand, run `malsieve models add FOLDER`.") from error
    _go_live(fetched, force, json)
    if not fetched and not json:
        console.say("The EMBER2024 models are in use, and intact.")


@app.command(epilog="Example: malsieve models add ./my-model --name uploads")
def add(
    source: Annotated[
        str,
        typer.Argument(metavar="PATH", help="A model's folder, EMBER2024's files, or an export or its URL."),
    ],
    name: Annotated[str | None, typer.Option(help="Its name in the store.", show_default="its own")] = None,
    use: Annotated[bool, typer.Option(help="Put it to use, if it passes the gate.")] = True,
    force: Force = False,
    json: console.JsonFlag = False,
) -> None:
    """Store a model as a new version, and use it in every scan."""
    with console.progress_bar() as progress:
        found = installing.read_models(source, progress)
    if name and len(found) > 1:
        raise MalsieveError(f"--name takes one model, and {source} holds {len(found)}.")
    store = ModelStore(default_home())
    added = [store.add(name or own, model, f"from {installing.shown(source)}") for own, model in found]
    if use:
        _go_live(added, force, json)
        return
    for located in added:
        _report(located, f"Stored {located}.", json)


@app.command(epilog="Example: malsieve models use uploads@2")
def use(
    model: Annotated[str, typer.Argument(help="NAME for its newest version, NAME@2 or NAME@shipped.")],
    version: Annotated[str | None, typer.Argument(help="The version, as a word of its own.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop using the stored model of this name.")] = False,
    force: Force = False,
    json: console.JsonFlag = False,
) -> None:
    """Switch to a version, after running it against the known clean files."""
    store = ModelStore(default_home())
    if off:
        store.turn_off(name := model.partition("@")[0])
        _report_live(name, json)
        return
    newest = [] if version else store.versions(model)[-1:]
    _go_live(newest or [store.named(f"{model}@{version}" if version else model)], force, json)


@app.command(epilog="Example: malsieve models rollback uploads")
def rollback(
    name: Annotated[str | None, typer.Argument(help="A model.", show_default="the last one switched")] = None,
    json: console.JsonFlag = False,
) -> None:
    """Go back to what was in use before the last switch."""
    _report_live(ModelStore(default_home()).rollback(name), json)


@app.command(epilog="Example: malsieve models export uploads -o uploads.malsieve")
def export(
    model: Annotated[str, typer.Argument(help="A model's folder, NAME or NAME@2.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            parser=local_path, metavar="[FILE]", help="The file to write.", show_default="NAME.malsieve"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", parser=local_path, metavar="FILE", help="The same, as an option."),
    ] = None,
    json: console.JsonFlag = False,
) -> None:
    """Pack a version as one checksummed file, for `models add` on another machine."""
    from malsieve.store.exports import write_export

    located = ModelStore(default_home()).find(model)
    path = out or file or Path(f"{located.name}.malsieve")
    sha256 = write_export(located, path)
    if json:
        console.say_json({"model": str(located), "path": str(path), "sha256": sha256})
    else:
        console.say(f"Wrote {located} to {path}, SHA-256 {sha256}.")


def _go_live(versions: list[Located], force: bool, json: bool) -> None:
    """One refusal does not hold back the others."""
    from malsieve.lab.models.gate import Refused, go_live

    refusals = []
    for located in versions:
        try:
            trial = go_live(default_home(), located, force)
        except Refused as refusal:
            refusals.append(str(refusal))
            if json:
                console.say_json(_facts(located, False) | {"gate": refusal.trial})
            continue
        state = (
            "is in use"
            if located.manifest.feature_set
            else "is stored. It scores tables, and no scan runs it"
        )
        _report(located, f"{located} {state}. {trial}".rstrip(), json, gate=trial)
    if refusals:
        raise MalsieveError(" ".join(refusals))


def _report_live(name: str, json: bool) -> None:
    if located := ModelStore(default_home()).live().get(name):
        _report(located, f"{located} is in use.", json)
    elif json:
        console.say_json({"name": name, "version": None, "live": False})
    else:
        console.say(f"No version of {name} is in use.")


def _report(located: Located, line: str, json: bool, **more: object) -> None:
    if json:
        console.say_json(
            _facts(located, ModelStore(default_home()).live().get(located.name) == located) | more
        )
    else:
        console.say(line)


def _facts(located: Located, is_live: bool) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "model": str(located),
        "name": located.name,
        "version": located.version,
        "live": is_live,
        "state": "live" if is_live else "stored",
        "added": located.added or None,
        "note": located.note,
        "folder": str(located.folder),
    }
    try:
        located.check()
    except DamagedStore as error:
        return facts | {"state": "damaged", "note": str(error)}
    manifest = located.manifest
    described = ("method", "target", "feature_set", "types", "strict", "loose", "data")
    threshold = manifest.alarm.score if manifest.alarm else None
    return facts | {key: getattr(manifest, key) for key in described} | {"threshold": threshold}


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return f"{value:.4f}" if isinstance(value, float) else str(value or "-")
