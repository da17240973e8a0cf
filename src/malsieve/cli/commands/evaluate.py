"""`malsieve evaluate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from malsieve.cli import console
from malsieve.cli.arguments import (
    DaskOption,
    DataArgument,
    FileList,
    LabelsOption,
    local_path,
    refuse_to_overwrite,
)
from malsieve.core.errors import MalsieveError

if TYPE_CHECKING:
    from malsieve.lab.evaluation.figures import Detection, Naming

app = console.command()

_MOST_FAMILIES = 15


@app.command(epilog="Example: malsieve evaluate my-model apps.parquet --since 2017 --html report.html")
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, name or export, or an EMBER2024 file.")],
    data: DataArgument = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Test on rows from this date on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Test on rows up to this date.")] = None,
    period: Annotated[
        Literal["month", "quarter", "year"] | None,
        typer.Option(help="The length of a period.", show_default="the shortest with 30 rows"),
    ] = None,
    labels: LabelsOption = None,
    scores: Annotated[
        Path | None,
        typer.Option(
            parser=local_path, metavar="FILE", help="Write each input row's score to this Parquet file."
        ),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(parser=local_path, metavar="FILE", help="Write one page with the figures and plots."),
    ] = None,
    perturb: Annotated[
        bool, typer.Option("--perturb", help="Also measure with the opcode lists disturbed, in memory.")
    ] = False,
    file_list: FileList = None,
    jobs: console.JobsOption = None,
    dask: DaskOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Measure a model on labelled data, period by period where there are dates."""
    from malsieve.lab.data import loading
    from malsieve.lab.data.dates import span
    from malsieve.lab.evaluation.evaluate import evaluate as evaluate_on
    from malsieve.lab.evaluation.page import write_evaluation_page
    from malsieve.lab.evaluation.score_file import write_scores
    from malsieve.lab.models.installing import open_model
    from malsieve.store.home import default_home

    for date in filter(None, (since, until)):
        span(date)
    refuse_to_overwrite(
        [Path(name) for name in (*(data or ()), labels, file_list) if name], [*filter(None, (scores, html))]
    )
    name, loaded = open_model(default_home(), model)
    with console.progress_bar() as progress:
        rows = loading.read(
            data or (),
            for_files=loaded.manifest.feature_set,
            labels=labels,
            file_list=file_list,
            jobs=jobs,
            dask=dask,
            progress=progress,
        )
        result = evaluate_on(loaded, rows, since, until, period, progress)
        if scores:
            write_scores(scores, loaded, rows, result, progress)
        elif not result.figures.n:
            raise MalsieveError(f"No row has a {loaded.manifest.target}. To get scores alone, give --scores.")
        if perturb:
            from malsieve.lab.evaluation.robustness import robustness

            result.figures.robustness = robustness(loaded, result.data, progress)
    if html:
        write_evaluation_page(html, f"{name} on {', '.join(rows.sources)}", result)
    (console.say_json if json else _say)(result.figures)


def _say(figures: "Detection | Naming") -> None:
    from malsieve.lab import wording

    console.say_sheet(wording.summary(figures))
    families = wording.by_family(figures)
    largest = families._replace(rows=families.rows[:_MOST_FAMILIES])
    sheets = wording.by_perturbation(figures), wording.by_rejection(figures), wording.by_period(figures)
    for sheet in (*sheets, largest):
        if sheet.rows:
            console.say()
            console.say_sheet(sheet)
    if len(families.rows) > _MOST_FAMILIES:
        console.say(
            f"... and {len(families.rows) - _MOST_FAMILIES:,} smaller families, in --json and --html."
        )
