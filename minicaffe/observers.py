"""Observers: code that runs around every operator, to let you see inside a run.

    with observers.check_finite():        # stops at the first NaN or infinity
        workspace.RunNet(net)
    with observers.profile() as profile:  # times each operator
        workspace.RunNet(net, 10)
    print(profile)

They see every net of the process, Caffe's too. With none in use, they cost nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from minicaffe.blob import Blob, BlobName, text
from minicaffe.errors import OperatorError, printable, quote
from minicaffe.op import OBSERVERS, OperatorBase, clock, describe
from minicaffe.tensor import Tensor

__all__ = ["observe", "check_finite", "profile", "Profile", "ProfileRow"]


@contextmanager
def observe(
    observer: Callable[[OperatorBase[Any]], AbstractContextManager[object]],
) -> Iterator[None]:
    """Inside this block, each operator runs within `with observer(operator):`."""
    OBSERVERS.append(observer)
    try:
        yield
    finally:
        OBSERVERS.remove(observer)


def check_finite(ignore: Iterable[BlobName] = ()) -> AbstractContextManager[None]:
    """Raise an `OperatorError` at the first operator that writes a NaN or an infinity.

    `ignore` lists the blobs in which those are meant, such as a mask that holds minus infinity.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(map(text, ignore))

    def faults(blobs: list[Blob]) -> list[str]:
        found = []
        for name, tensor in _tensors(blobs).items():
            if name not in ignored and tensor.meta().dtype.kind == "f":
                values = tensor.to_numpy()
                if not np.isfinite(values).all():
                    counts = f"{np.isnan(values).sum()} NaN and {np.isinf(values).sum()} infinite"
                    found.append(f"{quote(name)} has {counts} of its {values.size} values")
        return found

    @contextmanager
    def check(operator: OperatorBase[Any]) -> Iterator[None]:
        before = faults(operator.input_blobs)  # now, since the operator may work in place
        yield
        if after := faults(operator.output_blobs):
            cause = (
                f"Before it ran, its input {before[0]}." if before else "Its inputs were finite."
            )
            raise OperatorError(f"Its output {after[0]}. {cause}")

    return observe(check)


@dataclass
class ProfileRow:
    """One operator: its name, its runs, their total time, and the largest size of its outputs."""

    name: str
    runs: int = 0
    seconds: float = 0.0
    output_bytes: int = 0


class Profile:
    """The time and memory of each operator that ran. Print it for a table, the slowest first."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], ProfileRow] = {}

    @property
    def rows(self) -> list[ProfileRow]:
        """A row for each operator, in the order in which they first ran."""
        return list(self._rows.values())

    @contextmanager
    def _measure(self, operator: OperatorBase[Any]) -> Iterator[None]:
        start = clock([])
        yield
        seconds, op = clock([operator]) - start, operator.definition
        name = f"{printable(op.name)}: {describe(op)}" if op.name else describe(op)
        row = self._rows.setdefault((operator.place, name), ProfileRow(name))
        size = sum(tensor.nbytes() for tensor in _tensors(operator.output_blobs).values())
        row.runs, row.seconds = row.runs + 1, row.seconds + seconds
        row.output_bytes = max(row.output_bytes, size)

    def __repr__(self) -> str:
        total = sum(row.seconds for row in self.rows) or 1
        lines = ["ms a run  share  runs  output MB  operator"]
        for row in sorted(self.rows, key=lambda row: -row.seconds):
            times = f"{1000 * row.seconds / row.runs:8.3f} {row.seconds / total:6.1%} {row.runs:5}"
            lines.append(f"{times} {row.output_bytes / 1e6:10.3f}  {row.name}")
        return "\n".join(lines)


@contextmanager
def profile() -> Iterator[Profile]:
    """Measure each operator that runs inside this block. On a GPU, it waits for each to finish."""
    measured = Profile()
    with observe(measured._measure):
        yield measured


def _tensors(blobs: list[Blob]) -> dict[str, Tensor[Any]]:
    """Return the written tensors among some blobs, by name."""
    tensors = {blob.name: blob.value for blob in blobs if isinstance(blob.value, Tensor)}
    return {name: tensor for name, tensor in tensors.items() if tensor.layout is not None}
