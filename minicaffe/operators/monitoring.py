"""Operators for watching a net from the inside."""

from pathlib import Path

import numpy as np

from minicaffe.errors import printable
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Port, PortableOperator, operator

ANYTHING = Port("X", "object")
TO_FILE = {"to_file": Arg(False, "Whether to add a line to a file in the workspace's root folder.")}


class Monitor(PortableOperator):
    """An operator that reports on a blob: on the screen, or in a file named after it."""

    def setup(self) -> None:
        self.runs = 0

    def report(self, line: str, suffix: str) -> None:
        if not self.args.get_bool("to_file"):
            print(printable(line))
            return
        # A blob's name must not be able to choose the folder.
        name = self.definition.input[0].replace("/", "_").replace("\\", "_") + suffix
        with Path(self.store.root_folder, name).open("a", encoding="utf-8") as file:
            print(printable(line), file=file)


@operator(
    "Print",
    inputs=[ANYTHING],
    outputs=[],
    args={
        **TO_FILE,
        "limit": Arg(1000, "The most elements to show. 0 shows them all."),
        "every_n": Arg(1, "The number of runs from one report to the next."),
    },
    touches_files=True,
)
class Print(Monitor):
    """Show the first `limit` elements of X on every nth run; with `to_file`, add them to X.log."""

    def run(self) -> None:
        if self.runs % max(self.args.get_int("every_n"), 1) == 0:
            x = np.asarray(self.input_blobs[0].fetch())
            values = ", ".join(map(str, x.ravel()[: self.args.get_int("limit") or None]))
            self.report(f"{self.definition.input[0]} {x.dtype} {x.shape}: {values}", ".log")
        self.runs += 1


@operator(
    "Summarize",
    inputs=[ANYTHING],
    outputs=[Port("summary", optional=True)],
    args=TO_FILE,
    touches_files=True,
)
class Summarize(Monitor):
    """The min, max, mean and standard deviation of X; with `to_file`, added to X.summary."""

    def run(self) -> None:
        x = self.input_blobs[0].fetch()
        summary = np.array([x.min(), x.max(), x.mean(), x.std(ddof=min(x.size - 1, 1))], np.float32)
        if self.args.get_bool("to_file"):
            self.report(" ".join(map(str, summary)), ".summary")
        if self.output_blobs:
            self.context.Copy(summary.size, summary, self.output_like(0, summary))


stops_gradient("Summarize")
