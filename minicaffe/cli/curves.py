"""The picture that `train --plot` draws: a panel for the loss, and one for each test score."""

from minicaffe.errors import printable, require
from minicaffe.formats.files import atomic_write


class Curves:
    """Collects points during training. Made first, so that it can fail before the hours go by."""

    def __init__(self, path: str) -> None:
        self._matplotlib = require("matplotlib.figure", extra="plot")
        self._path = path
        self._panels: dict[str, dict[str, list[tuple[int, float]]]] = {"loss": {}}

    def add(self, panel: str, curve: str, iteration: int, value: float) -> None:
        """Add a point to one curve of one panel."""
        self._panels.setdefault(panel, {}).setdefault(curve, []).append((iteration, value))

    def save(self) -> None:
        """Draw the panels one above another, and write the file."""
        count = len(self._panels)
        figure = self._matplotlib.Figure(figsize=(7, 2.8 * count), dpi=120, layout="constrained")
        column = figure.subplots(count, squeeze=False, sharex=True)[:, 0]
        colours: dict[str, str] = {}
        for axes, (panel, curves) in zip(column, self._panels.items(), strict=True):
            for curve, points in curves.items():
                colour = colours.setdefault(curve, f"C{len(colours)}")
                style = "-" if curve == "training" else "o-"
                axes.plot(*zip(*points, strict=True), style, color=colour, lw=1, ms=3, label=curve)
                axes.legend()
            axes.set_ylabel(printable(panel), parse_math=False)
            axes.grid(alpha=0.3)
        column[-1].set_xlabel("iteration")
        with atomic_write(self._path) as temporary:
            figure.savefig(temporary, format=self._path.rpartition(".")[2].lower())
