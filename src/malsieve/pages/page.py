"""One HTML file with no script and no outside asset. Every plain `str` is escaped, so it stays text."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup, escape

from malsieve.core.files import write_atomically
from malsieve.core.text import printable

_PAGE = Markup("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<main>
<h1>{title}</h1>
{body}
</main>
</html>
""")


def text(value: object) -> Markup:
    return value if isinstance(value, Markup) else escape(printable(str(value)))


def page(title: str, *parts: Markup) -> Markup:
    style = Markup(files("malsieve.pages").joinpath("page.css").read_text(encoding="utf-8"))
    return _PAGE.format(title=text(title), style=style, body=Markup("\n").join(parts))


def write_page(path: Path, title: str, *parts: Markup) -> None:
    write_atomically(path, page(title, *parts).encode())


def section(heading: str, *parts: Markup) -> Markup:
    return Markup("<section><h2>{}</h2>\n{}</section>").format(text(heading), Markup("\n").join(parts))


def paragraph(*parts: object) -> Markup:
    return Markup("<p>{}</p>").format(Markup(" ").join(map(text, parts)))


def badge(word: str) -> Markup:
    """A verdict or a level, in its colour."""
    return Markup('<span class="badge {0}">{0}</span>').format(text(word))


def side_by_side(*parts: Markup) -> Markup:
    return Markup('<div class="row">{}</div>').format(Markup("\n").join(parts))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    """With an empty header, a list of facts."""
    head = _row("th", header) if header else ""
    return Markup("<table>{}{}</table>").format(head, Markup("\n").join(_row("td", row) for row in rows))


def _row(tag: str, cells: Sequence[object]) -> Markup:
    return Markup("<tr>{}</tr>").format(
        Markup().join(Markup("<{0}>{1}</{0}>").format(tag, text(c)) for c in cells)
    )
