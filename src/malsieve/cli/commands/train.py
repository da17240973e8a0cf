"""`malsieve train`"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from malsieve.cli import console
from malsieve.cli.arguments import (
    DaskOption,
    DataArgument,
    FileList,
    LabelsOption,
    local_path,
    parse_options,
    parse_rate,
)
from malsieve.core.errors import MalsieveError
from malsieve.features.sets import FEATURE_SETS
from malsieve.learn.methods import METHODS

if TYPE_CHECKING:
    from malsieve.lab.data.repeats import Repeats
    from malsieve.learn.model import Model

app = console.command()
log = logging.getLogger(__name__)

_EMULATED = "opcodes-emulated"


@app.command(epilog="Example: malsieve train samples/ -o my-model   (samples/ holds clean/ and malicious/)")
def train(
    out: Annotated[
        Path,
        typer.Option(
            "--out", "--output", "-o", parser=local_path, metavar="MODEL", help="The model folder to write."
        ),
    ],
    data: DataArgument = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(METHODS)}.")] = "trees",
    target: Annotated[
        Literal["label", "family"] | None,
        typer.Option(help="Detect malware, or name its family.", show_default="label"),
    ] = None,
    set_name: Annotated[
        str | None,
        typer.Option(
            "--set",
            metavar="NAME",
            help=f"The feature set: {', '.join(FEATURE_SETS)}, or none for a table of your own features.",
            show_default="by method and file type",
        ),
    ] = None,
    labels: LabelsOption = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Learn from rows up to this date.")
    ] = None,
    fpr: Annotated[
        float | None,
        typer.Option(
            parser=parse_rate,
            metavar="RATE",
            help="The false-positive rate at which a scan flags.",
            show_default="0.1%",
        ),
    ] = None,
    reject: Annotated[
        float | None,
        typer.Option(
            parser=parse_rate,
            metavar="RATE",
            help="The most that a scan calls unsure by score.",
            show_default="5%",
        ),
    ] = None,
    select: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use only the N best complementary features.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A setting of the method; may be repeated.")
    ] = None,
    optimizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="For HMMs: baum-welch or genetic.")
    ] = None,
    emulate: Annotated[bool, typer.Option("--emulate", help=f"Short for --set {_EMULATED}.")] = False,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="The same seed gives the same model.")
    ] = 0,
    file_list: FileList = None,
    jobs: console.JobsOption = None,
    dask: DaskOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Train a model, and set its thresholds on rows that it has not seen."""
    from malsieve.lab.checks import mismatched_classes
    from malsieve.lab.data.dates import span
    from malsieve.lab.data.feature_sets import reproducible
    from malsieve.lab.data.loading import read
    from malsieve.lab.data.repeats import find_repeats
    from malsieve.lab.training.android_tuning import train_tuned
    from malsieve.lab.training.plan import Plan
    from malsieve.lab.training.unwanted import with_unwanted
    from malsieve.learn.model import check_destination

    if emulate and set_name not in (None, _EMULATED):
        raise MalsieveError(f"--emulate chooses the feature set {_EMULATED}. Leave out --set.")
    options = parse_options([*(option or ()), *([f"optimizer={optimizer}"] if optimizer else ())])
    target = target or ("label" if "label" in METHODS.require(method).targets else "family")
    plan = Plan(method, target, options, seed, select, fpr, reject or Plan.rejection_budget)
    default_set = plan.checked_method().feature_set
    check_destination(out)
    if until is not None:
        span(until)
    with console.progress_bar() as progress:
        rows = read(
            data or (),
            _EMULATED if emulate else set_name,
            for_files=default_set,
            labels=labels,
            file_list=file_list,
            jobs=jobs,
            dask=dask,
            progress=progress,
        )
        repeats = find_repeats(rows.take(rows.some_between(until=until)))
        del rows
        distinct = reproducible(repeats.distinct)
        for warning in mismatched_classes(distinct):
            log.warning("%s", warning)
        model = with_unwanted(train_tuned(distinct, plan, progress), distinct, plan)
    model.save(out)
    (_say_json if json else _say)(model, out, repeats)


def _selected(model: "Model") -> list[str] | None:
    from malsieve.lab.training.train import SELECTED

    return msgspec.json.decode(model.attachments.get(SELECTED, b"null"), type=list[str] | None)


def _say_json(model: "Model", out: Path, repeats: "Repeats") -> None:
    manifest = model.manifest
    shown = ("method", "target", "feature_set", "types", "families", "strict", "loose")
    console.say_json(
        {
            "model": str(out),
            **{name: getattr(manifest, name) for name in shown},
            **msgspec.to_builtins(manifest.data),
            "repeated": repeats.dropped,
            "conflicting": repeats.conflicts,
            "selected": _selected(model),
        }
    )


def _say(model: "Model", out: Path, repeats: "Repeats") -> None:
    from malsieve.lab import wording

    manifest, data = model.manifest, model.manifest.data
    classes = f"{len(manifest.families)} families" if manifest.families else f"{data.malicious:,} malicious"
    dates = f", first seen from {data.first} to {data.last}" if data.first else ""
    console.say(f"Trained {manifest.method} on {data.rows:,} rows ({classes}){dates}.")
    if selected := _selected(model):
        console.say(f"Selected features, best first: {', '.join(selected)}")
    if manifest.strict and manifest.loose:
        console.say_sheet(wording.thresholds(strict=manifest.strict, loose=manifest.loose))
    else:
        floor = manifest.unknown_below[0]
        console.say(f"It answers 'unknown' for a best score under {floor:.2f}, or a file unlike its family.")
    if manifest.feature_set is None:
        console.say(f"Wrote {out}. No feature set makes these columns from a file, so it scores tables only.")
    else:
        types = f" on files of type {', '.join(manifest.types)}" if manifest.types else ""
        console.say(f"Wrote {out}. Use it{types} with: malsieve scan --model {out} PATH")
