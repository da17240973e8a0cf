"""`malsieve review`"""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import WatchedModel, local_path
from malsieve.core.errors import MalsieveError
from malsieve.core.files import replacing
from malsieve.core.text import printable
from malsieve.store.home import default_home

if TYPE_CHECKING:
    from malsieve.lab.live.review import Drift, Item, Review

app = console.command()


@app.command(epilog="Example: malsieve review --limit 50 --csv answers.csv")
def review(
    model: WatchedModel = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, max=10_000, help="The most files to list.")
    ] = 20,
    sheet: Annotated[
        Path | None,
        typer.Option(
            "--csv",
            parser=local_path,
            metavar="FILE",
            help="Write the list as a new sheet to fill in for `label --csv`.",
        ),
    ] = None,
    json: console.JsonFlag = False,
) -> None:
    """List the files from `scan --learn` that are most worth a label, and say whether they have drifted."""
    from malsieve.lab.live import review as reviewing

    if sheet and sheet.exists():
        raise MalsieveError(f"{sheet} exists, and may hold answers. Give the new sheet another name.")
    result = reviewing.review(default_home(), limit, model)
    if sheet:
        _write_sheet(sheet, result.queue)
    (console.say_json if json else _say)(result)


def _write_sheet(path: Path, queue: list["Item"]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(("sha256", "label", "score", "path"))
        writer.writerows((item.sha256, "", f"{item.score:.3f}", _as_text(item.path)) for item in queue)


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _say(result: "Review") -> None:
    if not result.recorded:
        console.say("Nothing is recorded yet. Run `malsieve scan --learn` on files that a model judges.")
        return
    for drift in result.drift:
        _say_drift(drift)
    if not result.queue:
        console.say("No file is listed.")
        return
    console.say()
    rows = map(_cells, result.queue)
    console.say_table(("sha256", "score", "credibility", "alike", "model says", "path"), rows)
    console.say()
    console.say("Answer with `malsieve label FILE|HASH malicious|clean`, then run `malsieve adapt`.")


def _cells(item: "Item") -> tuple[object, ...]:
    credibility = "-" if item.credibility is None else f"{item.credibility:.2f}"
    return item.sha256, f"{item.score:.3f}", credibility, item.alike or "", item.reason, item.path


def _say_drift(drift: "Drift") -> None:
    if drift.unsure_share is None or drift.usual_share is None:
        console.say(f"{drift.model}: too few new files to tell whether they drift.")
        return
    shares = (
        f"unsure of {drift.unsure_share:.0%} of the latest {drift.files:,} files, "
        f"where {drift.usual_share:.0%} is usual; median credibility {drift.credibility:.2f}"
    )
    if not drift.alarm:
        console.say(f"{drift.model}: no sign of drift; {shares}.")
        return
    console.say(f"{drift.model}: DRIFT ALARM; {shares}.", fg="red", bold=True)
    if shift := drift.shift:
        for heading, changes in (("Appeared", shift.appeared), ("Vanished", shift.vanished)):
            if changes:
                console.say(f"  {heading}: {', '.join(map(str, changes[:5]))}")
