"""Plots as inline SVG. A series maps its name to its points; points that are not finite are left out."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from markupsafe import Markup

from malsieve.pages.page import table, text

Point = tuple[float, float]
Series = Mapping[str, Iterable[Point]]

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c", "#7b5cd6")
_WIDTH, _HEIGHT = 640, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 616, 18, 274
_MOST_TICKS = 7
_MOST_DOTS = 31  # a line through more points does not mark each


@dataclass(frozen=True)
class Axis:
    label: str = ""
    span: tuple[float, float] | None = None  # by default, that of the data
    log: bool = False
    names: Sequence[str] = ()  # for the values 0, 1, 2 and so on, such as months


def line_chart(
    title: str, series: Series, x: Axis, y: Axis, marks: Iterable[tuple[float, str]] = ()
) -> Markup:
    """`marks` are labelled vertical lines, such as thresholds or alarms."""

    def draw(points: list[Point], colour: str) -> str:
        path = " ".join(f"{px:.1f},{py:.1f}" for px, py in points)
        stroke = 'stroke-width="2" stroke-linejoin="round" stroke-linecap="round"'
        line = f'<polyline points="{path}" fill="none" stroke="{colour}" {stroke}/>'
        return line + _dots(points, colour, 3) if len(points) <= _MOST_DOTS else line

    return _figure(title, series, x, y, marks, draw)


def scatter(title: str, series: Series, x: Axis, y: Axis, radius: float = 3) -> Markup:
    return _figure(title, series, x, y, (), lambda points, colour: _dots(points, colour, radius))


def histogram(
    title: str,
    edges: Sequence[float],
    heights: Mapping[str, Iterable[float]],
    x: Axis,
    y: Axis,
    marks: Iterable[tuple[float, str]] = (),
) -> Markup:
    """Overlaid histograms, each with one height fewer than there are edges."""

    def draw(points: list[Point], colour: str) -> str:
        path = " ".join(f"{px:.1f},{py:.1f}" for px, py in points)
        return f'<polygon points="{path}" fill="{colour}" fill-opacity=".45" stroke="{colour}"/>'

    def outline(bars: Iterable[float]) -> list[Point]:
        tops = [(edges[i + side], height) for i, height in enumerate(bars) for side in (0, 1)]
        return [(edges[0], 0), *tops, (edges[-1], 0)]

    return _figure(title, {name: outline(bars) for name, bars in heights.items()}, x, y, marks, draw)


def bars(header: tuple[str, str], values: Iterable[tuple[str, float]]) -> Markup:
    """Named values as a table of bars, negative ones in another colour."""
    rows = list(values)
    longest = max((abs(value) for _, value in rows), default=0) or 1
    bar = Markup('<span class="bar" style="width:{:.1f}rem;background:{}"></span>')
    return table(
        (header[1], "", header[0]),
        [(f"{v:+.3g}", bar.format(10 * abs(v) / longest, _COLOURS[v > 0]), name) for name, v in rows],
    )


class _Scale:
    """Values along an axis to pixels."""

    def __init__(self, axis: Axis, values: Sequence[float], start: int, end: int) -> None:
        self._axis, self._start, self._end = axis, start, end
        usable = [value for value in values if value > 0 or not axis.log]
        self._low, self._high = axis.span or (min(usable, default=1), max(usable, default=1))
        if self._high <= self._low:
            self._high = self._low + 1

    def __call__(self, value: float) -> float:
        value = min(max(value, self._low), self._high)
        low, here, high = map(math.log if self._axis.log else float, (self._low, value, self._high))
        return self._start + (here - low) / (high - low) * (self._end - self._start)

    def ticks(self) -> list[tuple[float, str]]:
        if names := self._axis.names:
            return [(i, names[i]) for i in range(0, len(names), math.ceil(len(names) / _MOST_TICKS))]
        if self._axis.log:
            powers = range(math.ceil(math.log10(self._low)), math.floor(math.log10(self._high)) + 1)
            return [(10.0**power, f"{10.0**power:g}") for power in powers]
        rough = (self._high - self._low) / _MOST_TICKS
        step = min(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough)
        steps = range(math.ceil(self._low / step), math.floor(self._high / step + 1e-9) + 1)
        return [(i * step, f"{i * step:,.8g}") for i in steps]


def _figure(
    title: str,
    series: Series,
    x: Axis,
    y: Axis,
    marks: Iterable[tuple[float, str]],
    draw: Callable[[list[Point], str], str],
) -> Markup:
    finite = [[(a, b) for a, b in points if math.isfinite(a + b)] for points in series.values()]
    across = _Scale(x, [a for points in finite for a, _ in points], _LEFT, _RIGHT)
    up = _Scale(y, [b for points in finite for _, b in points], _BOTTOM, _TOP)
    shapes = [
        *(
            _vertical(across(at), "grid") + _label(across(at), _BOTTOM + 16, name)
            for at, name in across.ticks()
        ),
        *(_horizontal(up(at)) + _label(_LEFT - 6, up(at) + 4, name, "end") for at, name in up.ticks()),
        *(_vertical(across(at), "mark") + _label(across(at), _TOP - 5, name) for at, name in marks),
        *(draw([(across(a), up(b)) for a, b in points], c) for points, c in zip(finite, cycle(_COLOURS))),
        _label((_LEFT + _RIGHT) / 2, _HEIGHT - 8, x.label),
        f'<g transform="rotate(-90)">{_label(-(_TOP + _BOTTOM) / 2, 12, y.label)}</g>',
    ]
    keys = (
        f'<span><i style="background:{c}"></i>{text(name)}</span>' for name, c in zip(series, cycle(_COLOURS))
    )
    return Markup(
        f"<figure><figcaption>{text(title)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{text(title)}">{"".join(shapes)}</svg>'
        f'<div class="legend">{"".join(keys) if len(series) > 1 else ""}</div></figure>'
    )


def _dots(points: list[Point], colour: str, radius: float) -> str:
    path = "".join(dict.fromkeys(f"M{px:.0f} {py:.0f}h0" for px, py in points))
    stroke = f'stroke-width="{2 * radius}" stroke-linecap="round" opacity=".8"'
    return f'<path d="{path}" stroke="{colour}" {stroke}/>'


def _vertical(x: float, style: str) -> str:
    return f'<path class="{style}" d="M{x:.1f} {_TOP}V{_BOTTOM}"/>'


def _horizontal(y: float) -> str:
    return f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>'


def _label(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{text(words)}</text>'
