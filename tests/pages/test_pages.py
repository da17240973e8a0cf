import math
import re
from xml.etree import ElementTree

from malsieve.pages import page, plots

HOSTILE = '"><script>alert(1)</script>\u202e'


def test_text_stays_text_wherever_it_goes():
    axis = plots.Axis(HOSTILE, names=[HOSTILE])
    html = page.page(
        HOSTILE,
        page.section(
            HOSTILE, page.paragraph(HOSTILE, page.badge(HOSTILE)), page.table([HOSTILE], [[HOSTILE]])
        ),
        plots.line_chart(HOSTILE, {HOSTILE: [(0, 1)], "": []}, axis, axis, [(0, HOSTILE)]),
        plots.bars((HOSTILE, HOSTILE), [(HOSTILE, 1)]),
    )
    assert "<script" not in html
    assert "\u202e" not in html


def test_points_land_in_proportion_and_unusable_ones_are_left_out():
    points = [(0.001, 0), (0.01, 5), (0.05, math.nan), (0.1, 10)]
    figure = ElementTree.fromstring(plots.line_chart("", {"a": points}, plots.Axis(log=True), plots.Axis()))
    x0, y0, x1, y1, x2, y2, *_ = map(float, re.split("[ ,]", figure.find(".//polyline").get("points")))
    assert (x1, y1) == ((x0 + x2) / 2, (y0 + y2) / 2)
    assert y2 < y0
