"""Net: the operators of a `NetDef`, created once and ready to run many times.

The graph is static: it is all there before anything runs. So a mistake in its wiring can be
reported up front, its shapes can be worked out without computing, and a scheduler can see which
operators do not depend on each other. (`core.Net` is something else: it writes a `NetDef`.)
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Protocol, TypeAlias

from minicaffe.blob import BlobStore
from minicaffe.context import HOST
from minicaffe.errors import MinicaffeError, NetError, prefixed, quote
from minicaffe.op import check_inputs_exist, clock, create_operator, heading, place_in
from minicaffe.proto import parse
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS, TensorInfo
from minicaffe.threads import Pool

__all__ = [
    "NetBase",
    "SimpleNet",
    "DAGNet",
    "NET_TYPES",
    "create_net",
    "dependencies",
    "reads_and_writes",
    "infer_shapes",
    "NetLike",
    "net_definition",
]

_EVERYTHING = "(the whole workspace)"


class NetBuilder(Protocol):
    """An object that writes a `NetDef`, as `core.Net` and `ModelHelper` do."""

    def Proto(self) -> NetDef: ...


NetLike: TypeAlias = NetDef | bytes | NetBuilder


def net_definition(net: NetLike) -> NetDef:
    """Return the `NetDef` of a net, parsing it if it came as bytes."""
    if isinstance(net, NetDef):
        return net
    if isinstance(net, bytes):
        return parse(NetDef, net)
    if hasattr(net, "Proto"):
        return net.Proto()
    raise TypeError(f"Expected a Net, a NetDef or its bytes, not {net!r:.80}.")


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
        # The first device other than the CPU, if any. A simple net stays switched to it.
        contexts = (operator.context for operator in self.operators)
        self.context = next((one for one in contexts if one.device != HOST.device), HOST)

    @abstractmethod
    def Run(self) -> bool:
        """Run every operator once. After a failure, what was computed before it stays."""

    def Benchmark(self, warmup_runs: int, main_runs: int, run_individual: bool) -> list[float]:
        """Return the mean milliseconds of a run, followed if asked by those of each operator."""
        if warmup_runs < 0 or main_runs < 1:
            raise NetError("A benchmark needs 0 or more warm-up runs and 1 or more timed runs.")
        for _ in range(warmup_runs):
            self.Run()
        start = clock(self.operators)
        for _ in range(main_runs):
            self.Run()
        seconds = [clock(self.operators) - start]
        if run_individual:
            seconds += [0.0] * len(self.operators)
            for _ in range(main_runs):
                for index, operator in enumerate(self.operators, start=1):
                    start = clock([])
                    operator.Run()
                    seconds[index] += clock([operator]) - start
        return [1000 * total / main_runs for total in seconds]


NET_TYPES: Registry[type[NetBase]] = Registry("net type")


@NET_TYPES.entry("simple")
class SimpleNet(NetBase):
    """Runs the operators one after another, in the order in which they are listed."""

    def Run(self) -> bool:
        # Each operator switches to its device by itself, but that is free if it is there already.
        with self.context.SwitchToDevice():
            for operator in self.operators:
                operator.Run()
        return True


@NET_TYPES.entry("dag")
class DAGNet(NetBase):
    """Runs each operator on a thread as soon as all that it must wait for have finished.

    Threads help because numpy lets go of Python's lock while it computes. Any thread may run any
    operator, since an operator switches to its own device. On a GPU an operator has finished once
    its work is queued, since the GPU keeps that order.
    """

    def __init__(self, definition: NetDef, store: BlobStore) -> None:
        super().__init__(definition, store)
        self._parents = dependencies(self.definition.op)
        self._children: list[list[int]] = [[] for _ in self.operators]
        for child, parents in enumerate(self._parents):
            for parent in parents:
                self._children[parent].append(child)
        thread_count = definition.num_workers if definition.num_workers > 0 else 4
        self._threads = Pool(thread_count)

    def Run(self) -> bool:
        waiting_for = [len(parents) for parents in self._parents]
        ready = [index for index, count in enumerate(waiting_for) if count == 0]
        running: dict[Future[bool], int] = {}
        # An error ends this block, which first waits for the operators that have started and drops
        # the others. Only that first error is raised.
        with self._threads.jobs() as start:
            while ready or running:
                # Few are handed out at a time, since each wait looks at all that are.
                while ready and len(running) < 64:
                    index = ready.pop()
                    running[start(self.operators[index].Run)] = index  # `start` returns a Future
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()  # raises what the operator raised
                    for child in self._children[running.pop(future)]:
                        waiting_for[child] -= 1
                        if waiting_for[child] == 0:
                            ready.append(child)
        return True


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
    read, since then, a blob that it is going to overwrite. This goes by names, so an operator must
    not make two blobs share memory.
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
