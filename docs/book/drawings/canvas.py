"""Boxes, text and arrows, as SVG."""

import html
import math
from collections.abc import Sequence

from sitegen.palette import GREY, INK, PALE_GREY

Point = tuple[float, float]

CODE = "font-family:var(--md-code-font-family)"


class Canvas:
    """A picture of a fixed size, in pixels from its top left corner. 480 across fits a phone."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.parts: list[str] = []

    def text(
        self, x: float, y: float, text: object, anchor: str = "middle", colour: str = INK
    ) -> None:
        """Write one line, centred on `y`. A line between backticks is set as code."""
        line = str(text)
        style = f"font-size:12.5px;{CODE}" if line.startswith("`") else "font-size:13px"
        self.parts.append(
            f'<text x="{x}" y="{y + 4.5}" text-anchor="{anchor}" fill="{colour}" style="{style}">'
            f"{html.escape(line.strip('`'))}</text>"
        )

    def note(self, x: float, y: float, text: object, anchor: str = "middle") -> None:
        """Write a line that comments on the picture."""
        self.text(x, y, text, anchor, GREY)

    def box(
        self, x: float, y: float, width: float, height: float, text: object = "", fill: str = "none"
    ) -> None:
        """Draw a rectangle with some lines of text in its middle."""
        self.parts.append(
            f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="2" '
            f'fill="{fill}" stroke="{GREY}" stroke-width="0.8"/>'
        )
        lines = str(text).splitlines()
        for index, line in enumerate(lines):
            self.text(x + width / 2, y + height / 2 + 17 * (index - (len(lines) - 1) / 2), line)

    def row(
        self,
        x: float,
        y: float,
        values: Sequence[object],
        fills: Sequence[str] | str = PALE_GREY,
        width: float = 30,
    ) -> None:
        """Draw cells side by side, each 28 pixels high."""
        colours = [fills] * len(values) if isinstance(fills, str) else fills
        for index, (value, fill) in enumerate(zip(values, colours, strict=True)):
            text = f"{value:g}" if isinstance(value, float) else value
            self.box(x + index * width, y, width, 28, text, fill)

    def line(self, start: Point, end: Point, colour: str = GREY) -> None:
        """Draw a straight line."""
        self.parts.append(
            f'<path d="M{start[0]} {start[1]}L{end[0]} {end[1]}" stroke="{colour}" '
            'stroke-width="1.3"/>'
        )

    def arrow(self, start: Point, end: Point, colour: str = GREY) -> None:
        """Draw a line with a head at its end."""
        self.line(start, end, colour)
        angle = math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))
        self.parts.append(
            f'<path d="M1 0L-8 4L-8 -4Z" fill="{colour}" '
            f'transform="translate({end[0]} {end[1]}) rotate({angle:.1f})"/>'
        )

    def svg(self) -> str:
        """Return the picture."""
        size = f'width="{self.width}" viewBox="0 0 {self.width} {self.height}"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(self.parts)}</svg>'
