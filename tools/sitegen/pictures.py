"""Turning what a program made into SVG that is legible on a light page and on a dark one."""

import io
import math
import re

import matplotlib
from matplotlib.figure import Figure

from minicaffe import core, net_drawer
from minicaffe.proto.caffe2_pb2 import NetDef
from sitegen import palette

SERIES = [palette.BLUE, palette.ORANGE, palette.GREEN, palette.PURPLE, palette.RED, palette.GREY]
# In pixels. A picture shrinks until its smallest text has this size, and then it scrolls instead.
SMALLEST_TEXT = 9.5


def set_style() -> None:
    """Make matplotlib's defaults those of the site."""
    matplotlib.use("svg")
    matplotlib.rc("figure", figsize=(5.6, 2.8))
    matplotlib.rc("figure.constrained_layout", use=True)
    matplotlib.rc("font", size=11)
    matplotlib.rc("axes", edgecolor=palette.GREY, prop_cycle=f"cycler(color={SERIES})")
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("grid", color=palette.LINE)
    matplotlib.rc("legend", frameon=False)
    matplotlib.rc("svg", fonttype="none", hashsalt="minicaffe")


def to_html(value: object) -> str:
    """Draw a matplotlib figure, a net, DOT text or SVG text."""
    if isinstance(value, Figure):
        svg = io.StringIO()
        value.savefig(
            svg, format="svg", transparent=True, bbox_inches="tight", pad_inches=0.02, dpi=144
        )
        return themed(svg.getvalue())
    if isinstance(value, core.Net | NetDef):
        value = net_drawer.to_dot(value, rankdir="TB")
    if not isinstance(value, str):
        raise TypeError(f"A picture must end with a figure, a net, DOT or SVG, not {value!r}.")
    if "<svg" in value:
        return themed(value)
    return themed(net_drawer.render(value.replace("{", "{ bgcolor=none;", 1), "svg").decode())


def themed(svg: str) -> str:
    """Make an SVG file fit to stand inside a page, with the palette's colours as variables."""
    svg = svg[svg.index("<svg") :]
    # Names and styles would reach the rest of the page; Graphviz's titles are only node numbers.
    svg = re.sub(r"<!--.*?-->|<(metadata|style|title)\b.*?</\1>", "", svg, flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)

    def recolour(match: re.Match[str]) -> str:
        return match[1] + palette.VARIABLES.get(match[2], match[2])

    svg = re.sub(r'((?:fill|stroke)(?:="|: ?))(#\w{6}|\w+)', recolour, svg)
    size = re.search(r'width="([\d.]+)(pt)?', svg[: svg.index(">")])
    if size is None:
        raise ValueError("A picture's <svg> needs a width and a viewBox.")
    width = float(size[1])  # in the same units as the fonts' sizes
    fonts = re.findall(r'font(?:-size="|-size: ?|: (?:\w+ )*?)([\d.]+)(?:px|")', svg)
    narrowest = width * SMALLEST_TEXT / min(map(float, fonts), default=math.inf)
    style = f"max-width:{width * (4 / 3 if size[2] else 1):.0f}px;min-width:{narrowest:.0f}px"
    return f'<div style="{style}">{svg}</div>'
