"""Net: the operators of a `NetDef`, created once and ready to run many times.

The graph is static: it is all there before anything runs. So a mistake in its wiring can be
reported up front, its shapes can be worked out without computing, and a scheduler can see which
operators do not depend on each other. (`core.Net` is something else: it writes a `NetDef`.)
"""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from minicaffe._support.diagnostics import check_inputs_exist, heading, place_in
from minicaffe._support.gpus import switching_once
from minicaffe._support.scheduling import benchmark, on_its_own_thread
from minicaffe.blob import BlobStore
from minicaffe.errors import MinicaffeError, NetError, prefixed, quote
from minicaffe.op import create_operator
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS, TensorInfo

__all__ = ["NetBase", "SimpleNet", "DAGNet", "NET_TYPES", "create_net", "infer_shapes"]

_EVERYTHING = "(the whole workspace)"


class NetBase(ABC):
    """Operators that share a store of blobs. A subclass decides when each one runs."""

    def __init__(self, definition: NetDef, store: BlobStore) -> None:
        # A copy, so that later changes to the caller's NetDef do not reach a net that exists.
        self.definition = NetDef()
        self.definition.CopyFrom(definition)
        check_inputs(self.definition, store.Blobs())
        self.operators = [
            create_operator(op, store, self.definition, index)
            for index, op in enumerate(self.definition.op)
        ]

    @abstractmethod
    def Run(self) -> bool:
        """Run every operator once. After a failure, what was computed before it stays."""

    def Benchmark(self, warmup_runs: int, main_runs: int, run_individual: bool) -> list[float]:
        """Return the mean milliseconds of a run, followed if asked by those of each operator."""
        return benchmark(self, warmup_runs, main_runs, run_individual)


NET_TYPES: Registry[type[NetBase]] = Registry("net type")


@NET_TYPES.entry("simple")
class SimpleNet(NetBase):
    """Runs the operators one after another, in the order in which they are listed."""

    @switching_once  # to a GPU, where each operator would otherwise switch there and back
    def Run(self) -> bool:
        for operator in self.operators:
            operator.Run()
        return True


@NET_TYPES.entry("dag")
class DAGNet(NetBase):
    """Runs each operator on a thread as soon as all that it must wait for have finished.

    Threads help because numpy lets go of Python's lock while it computes.
    """

    def __init__(self, definition: NetDef, store: BlobStore) -> None:
        super().__init__(definition, store)
        self._parents = dependencies(self.definition.op)
        self._children: list[list[int]] = [[] for _ in self.operators]
        for child, parents in enumerate(self._parents):
            for parent in parents:
                self._children[parent].append(child)
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._interrupted = False

    @property
    def _threads(self) -> ThreadPoolExecutor:
        """This process's pool of threads. A forked process cannot use its parent's."""
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = ThreadPoolExecutor(max(self.definition.num_workers, 0) or 4)
        return self._pools[os.getpid()]

    @on_its_own_thread  # Ctrl-C then only sets `_interrupted`, and cannot split the lines below
    def Run(self) -> bool:
        waiting_for = [len(parents) for parents in self._parents]
        ready = [index for index, count in enumerate(waiting_for) if count == 0]
        running: dict[Future[bool], int] = {}
        try:
            while ready or running:
                # Few are handed out at a time, since each wait looks at all that are.
                while ready and len(running) < 64:
                    future: Future[bool] = Future()
                    running[future] = index = ready.pop()
                    self._threads.submit(self._run_operator, index, future)
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()  # raises what the operator raised
                    for child in self._children[running.pop(future)]:
                        waiting_for[child] -= 1
                        if waiting_for[child] == 0:
                            ready.append(child)
        finally:
            # After an error, wait for the operators that have started: they are writing blobs.
            wait([future for future in running if not future.cancel()])
        return True

    def _run_operator(self, index: int, future: Future[bool]) -> None:
        """On a thread: run an operator, unless it was cancelled, and report how that went."""
        if future.set_running_or_notify_cancel():
            try:
                if self._interrupted:
                    raise KeyboardInterrupt
                future.set_result(self.operators[index].Run())
            except BaseException as error:
                future.set_exception(error)


def create_net(definition: NetDef, store: BlobStore) -> NetBase:
    """Make a net of the type that the definition names, or else a simple one."""
    return NET_TYPES.Get(definition.type or "simple")(definition, store)


def check_inputs(definition: NetDef, existing: Iterable[str]) -> None:
    """Refuse a net in which an operator reads a blob that neither exists nor is written before."""
    known = set(existing)
    for index, op in enumerate(definition.op):
        check_inputs_exist(op, known, place_in(definition, index))
        known.update(op.output)
    for name in definition.external_output:
        if name not in known:
            raise NetError(f"Net {quote(definition.name)} never writes its output {quote(name)}.")


def dependencies(ops: Sequence[OperatorDef]) -> list[set[int]]:
    """Return, for each operator, the positions of the earlier ones that it must wait for.

    It waits for the last writer of each blob that it reads or writes, and for those that have
    read, since then, a blob that it is going to overwrite.
    """
    last_writer: dict[str, int] = {}
    readers: dict[str, set[int]] = defaultdict(set)
    parents: list[set[int]] = []
    for index, op in enumerate(ops):
        reads, writes = reads_and_writes(op)
        waits_for = {last_writer[name] for name in reads + writes if name in last_writer}
        for name in reads:
            readers[name].add(index)
        for name in writes:
            waits_for |= readers.pop(name, set())
            last_writer[name] = index
        parents.append(waits_for - {index})
    return parents


def reads_and_writes(op: OperatorDef) -> tuple[list[str], list[str]]:
    """Return the names that an operator reads, and those that it writes.

    An operator that uses files depends on more than its blobs, so it must run alone. We get that
    by saying that it writes a made-up name which every operator reads.
    """
    alone = [_EVERYTHING] if SCHEMAS.Get(op.type).touches_files else []
    return [*op.input, *op.control_input, _EVERYTHING], [*op.output, *alone]


def infer_shapes(definition: NetDef, inputs: Mapping[str, TensorInfo]) -> dict[str, TensorInfo]:
    """Describe every blob of a net from its inputs alone. Those that cannot be told are absent."""
    known = dict(inputs)
    for index, op in enumerate(definition.op):
        try:
            schema = SCHEMAS.Get(op.type)
            args = schema.verify(op)
            outputs = None
            if all(name in known for name in op.input):
                outputs = schema.infer(args, [known[name].named(name) for name in op.input])
        except MinicaffeError as error:
            raise prefixed(error, heading(op, place_in(definition, index))) from error
        for name in op.output:
            known.pop(name, None)
        known.update({info.name: info for info in outputs or []})
    return known
