"""Showing how a long job is going: a bar on a terminal, and plain lines anywhere else."""

import os
import sys
from contextlib import suppress
from typing import Self

from rich import progress
from rich.console import Console

from minicaffe.errors import printable


class Progress:
    """Use in a `with` block. Call `update` at every step, and `log` for lines worth keeping."""

    def __init__(self, title: str, total: int, completed: int = 0) -> None:
        self.on_terminal = sys.stdout.isatty()
        self.output_error: OSError | None = None
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=None),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            # The terminal echoes Ctrl-C as "^C", which must not push the bar onto a second line.
            console=Console(soft_wrap=True, width=max(Console().width - 3, 20)),
            refresh_per_second=4,
            transient=True,
        )
        self._task = self._bar.add_task(title, total=total, completed=completed, status="")

    def __enter__(self) -> Self:
        if self.on_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.on_terminal:
            with suppress(OSError):
                self._bar.stop()

    def update(self, completed: int, status: str = "") -> None:
        """Move the bar, and put a few words such as the loss beside it."""
        if self.on_terminal:
            self._bar.update(self._task, completed=completed, status=printable(status))

    def log(self, line: str) -> None:
        """Print a line that stays: above the bar, or straight into the pipe."""
        try:
            print(printable(line), flush=True)
        except OSError as error:  # The terminal or the pipe has closed, but the work matters more.
            self.output_error = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
