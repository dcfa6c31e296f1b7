"""Several machines that share nothing but messages. This file is given.

Each machine is called a rank, and runs the same program: a generator that yields `Send` and
`Receive`. Here the ranks take turns in one Python. In a program that mpiexec has started, each is
a process of its own, and MPI carries the messages.
"""

import importlib
import os
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mycaffe
import numpy as np
from numpy.typing import NDArray


class Send(NamedTuple):
    """`yield Send(to, array)` waits until the rank `to` has received the array."""

    to: int
    array: NDArray[Any]


class Receive(NamedTuple):
    """`array = yield Receive(source)` waits until the rank `source` sends."""

    source: int


Program = Callable[[int, int], Generator[Send | Receive, Any, Any]]  # takes (rank, size)


@dataclass
class Outcome:
    """What one rank's program returned, and what it sent."""

    result: Any = None
    bytes_sent: int = 0


class Deadlock(RuntimeError):
    """Every rank that has not finished is waiting for another."""


def run(program: Program, size: int) -> list[Outcome]:
    """Run `program(rank, size)` on each rank. Under mpiexec, its -n takes the place of `size`."""
    world = _mpi_world()
    before = mycaffe.CurrentWorkspace()
    try:
        return _run_on_mpi(program, world) if world else _take_turns(program, size)
    finally:
        mycaffe.SwitchWorkspace(before)


def say(*values: object) -> None:
    """Print once, where under mpiexec `print` would print in every process."""
    world = _mpi_world()
    if not world or world.rank == 0:
        print(*values)


class _Rank:
    """One program, with a workspace of its own, and the message that it is waiting on."""

    def __init__(self, program: Program, rank: int, size: int) -> None:
        self.rank, self.size, self.outcome = rank, size, Outcome()
        mycaffe.SwitchWorkspace(f"rank {rank}", True)
        mycaffe.ResetWorkspace()
        self.steps: Any = program(rank, size)
        if not isinstance(self.steps, Generator):
            raise TypeError("A rank's program must be a generator: a function that has a `yield`.")
        self.waiting: Send | Receive | None = None  # None once the program has returned
        self.resume()

    def resume(self, received: NDArray[Any] | None = None) -> None:
        """Go on to the next `yield`. An error is raised at that line, so that it is shown."""
        mycaffe.SwitchWorkspace(f"rank {self.rank}")
        try:
            self.waiting = request = self.steps.send(received)
        except StopIteration as stop:
            self.waiting, self.outcome.result = None, stop.value
            return
        if not isinstance(request, Send | Receive):
            advice = "To call another generator, write `yield from`."
            self.steps.throw(TypeError(f"A rank can yield only a Send or a Receive. {advice}"))
        if request[0] == self.rank or request[0] not in range(self.size):
            problem = f"Rank {self.rank} of {self.size} cannot talk to rank {request[0]}."
            self.steps.throw(ValueError(problem))
        if isinstance(request, Send):
            self.waiting = Send(request.to, np.array(request.array))  # the receiver gets a copy
            self.outcome.bytes_sent += self.waiting.array.nbytes

    def __str__(self) -> str:
        if self.waiting is None:
            return f"rank {self.rank} has finished"
        steps = self.steps
        while isinstance(steps.gi_yieldfrom, Generator):
            steps = steps.gi_yieldfrom
        place = f"{Path(steps.gi_code.co_filename).name}:{steps.gi_frame.f_lineno}"
        verb = "send to" if isinstance(self.waiting, Send) else "receive from"
        return f"rank {self.rank} waits at {place} to {verb} rank {self.waiting[0]}"


def _take_turns(program: Program, size: int) -> list[Outcome]:
    ranks = [_Rank(program, rank, size) for rank in range(size)]
    while waiting := [one for one in ranks if one.waiting is not None]:
        for sender in waiting:
            message = sender.waiting
            if isinstance(message, Send) and ranks[message.to].waiting == Receive(sender.rank):
                sender.resume()
                ranks[message.to].resume(message.array)
                break
        else:
            states = "\n".join(f"  {one}" for one in ranks)
            waiting[0].steps.throw(Deadlock(f"No rank can go on, which is a deadlock:\n{states}"))
    return [one.outcome for one in ranks]


def _mpi_world() -> Any:
    """Return all the processes that mpiexec started, or None if it did not start this one."""
    started = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"} & {*os.environ}  # Open MPI's, and MPICH's
    return importlib.import_module("mpi4py.MPI").COMM_WORLD if started else None


def _run_on_mpi(program: Program, world: Any) -> list[Outcome]:
    try:
        me = _Rank(program, world.rank, world.size)
        while me.waiting is not None:
            if isinstance(me.waiting, Send):
                world.ssend(me.waiting.array, me.waiting.to)
                me.resume()
            else:
                me.resume(world.recv(source=me.waiting.source))
    except Exception:
        traceback.print_exc()
        world.Abort(1)  # or the others would wait for this rank for ever
    outcomes: list[Outcome] = world.allgather(me.outcome)
    return outcomes
