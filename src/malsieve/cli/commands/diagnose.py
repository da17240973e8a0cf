"""`malsieve diagnose`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.detectors.diagnosis.table import symptom_table

if TYPE_CHECKING:
    from malsieve.detectors.diagnosis.diagnose import Diagnosis

app = console.command()

_REPLIES = {"y": True, "yes": True, "n": False, "no": False} | dict.fromkeys(
    ("", "?", "d", "don't know", "dont know", "u", "unknown")
)


@app.command(epilog="Example: malsieve diagnose --yes ransom-note,files-unreadable --no pop-ups")
def diagnose(
    yes: Annotated[
        list[str] | None, typer.Option(metavar="SYMPTOM,...", help="Symptoms that you see.")
    ] = None,
    no: Annotated[
        list[str] | None, typer.Option(metavar="SYMPTOM,...", help="Symptoms that you do not.")
    ] = None,
    list_symptoms: Annotated[bool, typer.Option("--list", help="Show the symptoms' names.")] = False,
    json: console.JsonFlag = False,
) -> None:
    """Name the likely causes of a computer's symptoms, with safe next steps.

    Without --yes or --no, it asks. This is advice from a model-labelled table: it looks at no file.
    """
    from malsieve.detectors.diagnosis.diagnose import diagnose

    symptoms = symptom_table().symptoms
    if list_symptoms:
        if json:
            console.say_json(symptoms)
        else:
            console.say_table(("symptom", "question"), symptoms.items())
        return
    diagnosis = diagnose(_given(_names(yes), _names(no)) if yes or no else _ask(symptoms))
    if json:
        console.say_json(diagnosis)
    else:
        _show(diagnosis, symptoms)


def _names(options: list[str] | None) -> list[str]:
    return ",".join(options or ()).replace(",", " ").lower().split()


def _given(present: list[str], absent: list[str]) -> dict[str, bool]:
    if both := [symptom for symptom in present if symptom in absent]:
        raise MalsieveError(f"{both[0]} is under both --yes and --no. Leave it out if you do not know.")
    return dict.fromkeys(present, True) | dict.fromkeys(absent, False)


def _ask(symptoms: dict[str, str]) -> dict[str, bool]:
    """At the end of the input, the remaining symptoms are unknown."""
    console.warn("Answer y or n, or press Enter if you don't know.")
    answers: dict[str, bool] = {}
    for symptom, question in symptoms.items():
        while True:
            typer.echo(f"{question} ", nl=False, err=True)
            if not (line := sys.stdin.readline()):
                console.warn("")
                return answers
            if (reply := line.strip().lower()) in _REPLIES:
                break
            if not sys.stdin.isatty():  # asking again would pair every later line with the wrong question
                raise MalsieveError(f"'{reply}' is no answer for {symptom}. Give y, n or an empty line.")
        if (present := _REPLIES[reply]) is not None:
            answers[symptom] = present
    return answers


def _show(diagnosis: "Diagnosis", symptoms: dict[str, str]) -> None:
    headline = diagnosis.candidates[0].title if diagnosis.cause else "Not enough information"
    console.say(f"Most likely: {headline}" if diagnosis.cause else headline, bold=True)
    for candidate in diagnosis.candidates:
        reasons = f" ({', '.join(candidate.symptoms)})" if candidate.symptoms else ""
        console.say(f"  {candidate.probability:4.0%}  {candidate.title}{reasons}")
    if diagnosis.ask_next:
        console.say("These answers would help:", bold=True)
        for symptom in diagnosis.ask_next:
            console.say(f"  {symptom}: {symptoms[symptom]}")
    console.say("Next steps:", bold=True)
    for step in diagnosis.steps:
        console.say(f"  - {step}")
    console.say("This is advice from your answers alone. No file was examined.")
