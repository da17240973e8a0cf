"""`malsieve replay`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from malsieve.cli import console
from malsieve.cli.arguments import LabelsOption, local_path, parse_options, parse_rate, refuse_to_overwrite
from malsieve.core.errors import MalsieveError
from malsieve.lab.replay.strategies import STRATEGIES
from malsieve.learn.methods import METHODS

app = console.command()


@app.command(
    epilog="Example: malsieve replay apps.parquet --train-until 2012-12 --budget 50 --html drift.html"
)
def replay(
    data: Annotated[list[Path], typer.Argument(help="Dated tables, EMBER JSON Lines, or folders of files.")],
    train_until: Annotated[str, typer.Option(metavar="DATE", help="Train on rows up to this date.")],
    strategy: Annotated[
        list[str] | None,
        typer.Option(help=f"One or more of: {', '.join(STRATEGIES)}.", show_default="auto"),
    ] = None,
    method: Annotated[
        str, typer.Option(help=f"For auto, frozen and transcendent; one of: {', '.join(METHODS)}.")
    ] = "trees",
    budget: Annotated[str, typer.Option(metavar="N|all", help="Labels a period.")] = "200",
    label_delay: Annotated[
        int, typer.Option(min=0, max=36_500, metavar="DAYS", help="From the end of a period to its labels.")
    ] = 0,
    wrong_labels: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Flip this share of the bought labels.")
    ] = 0,
    pseudo_labels: Annotated[
        bool, typer.Option("--pseudo-labels", help="Let DroidEvolver learn from its own answers.")
    ] = False,
    reject: Annotated[
        float | None,
        typer.Option(parser=parse_rate, metavar="RATE", help="The rejection budget.", show_default="5%"),
    ] = None,
    period: Annotated[Literal["month", "quarter", "year"], typer.Option(help="The length of one.")] = "month",
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Stop at this date.")] = None,
    labels: LabelsOption = None,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A setting of the method, or: evaluator, detector, refit."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same replay.")] = 0,
    html: Annotated[
        Path | None,
        typer.Option(
            parser=local_path, metavar="FILE", help="Write one page with the strategies side by side."
        ),
    ] = None,
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Run a drift strategy through history: score each period, then buy labels from it within a budget."""
    from malsieve.lab.data import loading
    from malsieve.lab.data.dates import span
    from malsieve.lab.data.repeats import find_repeats
    from malsieve.lab.replay import page as replay_page
    from malsieve.lab.replay import run as replaying
    from malsieve.lab.replay.strategy import Setup

    names = list(dict.fromkeys(name.strip() for given in strategy or ["auto"] for name in given.split(",")))
    terms = replaying.Terms(train_until, _budget(budget), label_delay, wrong_labels, period)
    setup = Setup(method, parse_options(option or []), pseudo_labels, reject or Setup.rejection_budget, seed)
    replaying.check(names, setup)
    for date in filter(None, (train_until, until)):
        span(date)
    refuse_to_overwrite([*data, *([Path(labels)] if labels else [])], [*filter(None, [html])])
    with console.progress_bar() as progress:
        feature_set = METHODS[method].feature_set
        rows = loading.read(data, for_files=feature_set, labels=labels, jobs=jobs, progress=progress)
        rows = find_repeats(rows.take(rows.between(until=until))).distinct
        replays = [replaying.replay(rows, name, terms, setup, progress) for name in names]
    if json:
        for each in replays:
            console.say_json(each)
    else:
        if len(replays) == 1:
            console.say_sheet(replay_page.by_period(replays[0]))
            console.say()
        console.say_sheet(replay_page.summary(replays))
    if html:
        replay_page.write_replay_page(
            html, f"Replay of {', '.join(rows.sources)} after {train_until}", replays
        )


def _budget(text: str) -> int | None:
    if text.strip().lower() == "all":
        return None
    if not text.strip().isdecimal():
        raise MalsieveError(f"--budget takes a number of labels, or all, not '{text}'.")
    return int(text)
