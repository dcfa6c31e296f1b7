"""The colours of pictures. On the page, each becomes a CSS variable that follows the theme."""

INK = "#1f2328"
GREY = "#57606a"
LINE = "#d0d7de"
PAPER = "#ffffff"
BLUE = "#0969da"
ORANGE = "#b35900"
GREEN = "#1a7f37"
PURPLE = "#8250df"
RED = "#cf222e"
PALE_GREY = "#eef1f4"
PALE_BLUE = "#cfe3fb"
PALE_ORANGE = "#fcdcb8"
PALE_GREEN = "#cdeed6"
PALE_PURPLE = "#e6dafb"
PALE_RED = "#fbd5d5"

# docs/assets/site.css gives each variable a light and a dark value.
VARIABLES = {
    **{
        colour: f"var(--{name.lower().replace('_', '-')})"
        for name, colour in dict(globals()).items()
        if name.isupper()
    },
    "black": "var(--ink)",
    "#000000": "var(--ink)",
    "white": "var(--paper)",
}
