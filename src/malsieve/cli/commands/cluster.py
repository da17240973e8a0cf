"""`malsieve cluster`"""

from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import local_path, refuse_to_overwrite
from malsieve.core.report import Verdict

app = console.command()


@app.command(epilog="Example: malsieve cluster unknown/ --html clusters.html")
def cluster(
    paths: Annotated[list[Path], typer.Argument(help="Programs, lists of mnemonics, and folders of them.")],
    k: Annotated[
        int | None,
        typer.Option("--clusters", "--k", "-k", min=1, help="How many.", show_default="the best of 2 to 15"),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(parser=local_path, metavar="FILE", help="Write a page with a plot of the clusters."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same clusters.")] = 0,
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Group programs whose code is of the same kind. Exits 2 where a file could not be read."""
    from malsieve.engine.extract import extract
    from malsieve.lab import clustering

    refuse_to_overwrite(paths, [html] if html else [])
    extracted = []
    with console.progress_bar() as progress:
        for file in extract(paths, "hmm-scores", jobs):
            extracted.append(file)
            progress("Scoring", len(extracted), None)
    result = clustering.cluster(extracted, k, seed)
    if html:
        clustering.write_cluster_page(html, result)
    if json:
        console.say_json(result)
    else:
        for left in result.left_out:
            console.warn(f"left out {left.path}: {left.reason}")
        console.say_table(("cluster", "file"), sorted((file.cluster, file.path) for file in result.files))
        purity = "" if result.purity is None else f", purity by folder {result.purity:.2f}"
        console.say(
            f"{len(result.files):,} files in {result.k} clusters (silhouette {result.silhouette:.2f}"
            f"{purity})."
        )
    if any(file.is_unread for file in extracted):
        raise typer.Exit(Verdict.INCOMPLETE.exit_code)
