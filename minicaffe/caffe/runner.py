"""Runner: a plan together with memory. It runs any range of the layers, forwards or backwards.

`caffe.Net` and the solvers do their work through this.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from itertools import islice

from minicaffe.blob import BlobStore
from minicaffe.caffe.blob import Blob, HostView
from minicaffe.caffe.compile.backward import Backward, differentiate
from minicaffe.caffe.compile.in_place import work_in_place
from minicaffe.caffe.compile.layer import infer, layer_error
from minicaffe.caffe.compile.plan import Plan
from minicaffe.caffe.layers.inputs import wait_for_arrays
from minicaffe.context import create_context
from minicaffe.errors import MinicaffeError, NetError, RegistryError, warn
from minicaffe.interrupts import uninterrupted
from minicaffe.net import NetBase, create_net
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.schema import TensorInfo
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array


class Runner:
    """The blobs and operators of one net, on one device. A span is a range of its layers."""

    def __init__(self, plan: Plan, device: DeviceOption) -> None:
        self.plan = plan
        self.device, self.context = device, create_context(device)
        self.store = BlobStore()
        self.everything = range(len(plan.layers))
        tops = [top for layer in plan.layers for top in layer.proto.top]
        read = {bottom for layer in plan.layers for bottom in layer.bottoms}
        # The blobs that the file names, and the parameters.
        self.blobs: dict[str, Blob] = {}
        for name in [*plan.blobs, *(parameter.blob for parameter in plan.parameters)]:
            only_read = name in plan.inputs and tops.count(name) == 1
            values = HostView(self.store.CreateBlob(name), self.context, only_read=only_read)
            values.resize(plan.tensors[name].dims)
            diff = self.store.CreateBlob(plan.name_for(name, "diff"))
            weight = 0 if name in read else plan.loss_weights.get(name, 0)
            self.blobs[name] = Blob(values, HostView(diff, self.context, weight))
        for layer in plan.layers:
            if layer.type == "MemoryData":
                wait_for_arrays(layer, self.store)
        _Pass(self, [layer.init_operators for layer in plan.layers]).run(self.everything)
        self._forward = _Pass(self, [layer.operators for layer in plan.layers])
        self._backward: dict[tuple[int, bool, bool], tuple[_Pass, Backward]] = {}
        self._last_span: range | None = None
        # A pass that moves a reader on, or updates statistics, must not be left half done.
        reads = any(op.type == "NextBatch" for layer in plan.layers for op in layer.emitted)
        has_state = reads or not all(layer.repeatable for layer in plan.layers)
        self.whole_pass = uninterrupted if has_state else nullcontext
        # The file that defines the net, and the others that training began from, such as weights.
        self.definition_file: str | None = None
        self.started_from: list[str] = []

    def create(self, operators: Iterable[OperatorDef]) -> NetBase:
        """Make one of the engine's nets, on our blobs and our device."""
        definition = NetDef(name=self.plan.name, op=operators, device_option=self.device)
        try:
            return create_net(definition, self.store)
        except RegistryError as error:  # The translation found each operator, but not on a GPU.
            advice = "To use the CPU, call caffe.set_mode_cpu() or write solver_mode: CPU."
            raise RegistryError(f"{error}\n  {advice}") from error

    def forward(self, span: range) -> None:
        """Run some layers.

        A span may start or stop between two layers that work in place on one blob. The value there
        may have a blob of its own, so it is copied from or to the blob that the caller sees.
        """
        for name in self.plan.inputs:
            self.blobs[name].values.allocated()
        if span.start > 0:
            for bottom in (name for index in span for name in self.plan.layers[index].proto.bottom):
                self.blobs[bottom].values.allocated()
            self._copy((name, value) for value, name in self._hidden_values(span.start))
        self._forward.run(span)
        if span.stop < len(self.plan.layers):
            self._copy(self._hidden_values(span.stop))
        self._last_span = span

    def _hidden_values(self, count: int) -> list[tuple[str, str]]:
        """List what the first layers leave under other names, as (that name, the file's name)."""
        latest = {
            name: self.plan.merged.get(value, value)
            for layer in self.plan.layers[:count]
            for name, value in zip(layer.proto.top, layer.tops, strict=False)
        }
        return [(value, name) for name, value in latest.items() if value != name]

    def _copy(self, pairs: Iterable[tuple[str, str]]) -> None:
        for source, target in pairs:
            values = HostView(self.store.GetBlob(source), self.context).allocated()
            self.store.GetBlob(target).tensor_on(self.context).CopyFrom(values)

    def backward(self, span: range, losses_only: bool = False, accumulate: bool = True) -> None:
        """Run some layers backwards. The arguments are those of `differentiate`."""
        runnable, backward = self.backward_pass(span.stop, losses_only, accumulate)
        if self._last_span is None:
            self._stand_in_for_forward()
        for name in backward.given:
            self.blobs[name].gradients.allocated()
        runnable.run(reversed(span))

    def backward_pass(
        self, count: int, losses_only: bool, accumulate: bool
    ) -> tuple["_Pass", Backward]:
        """Return the backward pass through the first layers, building it at first use."""
        if not self.plan.keeps_values:
            self._switch_to(work_in_place(self.plan, keep_values=True))
        key = (count, losses_only, accumulate)
        if key not in self._backward:
            backward = differentiate(self.plan, *key)
            self._backward[key] = _Pass(self, backward.operators, backwards=True), backward
        return self._backward[key]

    def _switch_to(self, plan: Plan) -> None:
        """Use a plan that keeps more values, and compute again those that the old one lost."""
        if plan.merged == self.plan.merged:  # The two have the same operators.
            self.plan = plan
            return
        span, forward = self._last_span, _Pass(self, [layer.operators for layer in plan.layers])
        self.plan, self._forward, self._last_span = plan, forward, None
        if span is None:
            return
        if span.start > 0:
            raise NetError(
                "This net's first backward must follow a forward from its first layer. "
                "Run one now, or give the net force_backward: true."
            )
        self._run_unseen(span, plan.blobs)

    def _stand_in_for_forward(self) -> None:
        """Make what gradients read, such as masks, from the blobs as they are. No data is read."""
        warn("backward comes before any forward, so a blob that you have not written holds zeros.")
        self.reshape()
        for blob in self.blobs.values():
            blob.values.allocated()
        for layer in (layer for layer in self.plan.layers if not layer.bottoms):
            pairs = zip(layer.proto.top, layer.tops, strict=True)
            self._copy((name, value) for name, value in pairs if name != value)
        self._run_unseen(self.everything, self.blobs)

    def _run_unseen(self, span: range, names: Iterable[str]) -> None:
        """Run layers on the batch at hand, and put some blobs back: `backward` changes no data."""
        shown = [self.blobs[name].values.tensor for name in names]
        kept = [(one, Tensor(context=self.context)) for one in shown if one.layout is not None]
        for tensor, copy in kept:
            copy.CopyFrom(tensor)
        try:
            self._forward.run(index for index in span if self.plan.layers[index].bottoms)
        finally:
            for tensor, copy in kept:
                tensor.CopyFrom(copy)
        self._last_span = span

    def reshape(self) -> None:
        """Give every blob the shape that follows from those of the inputs. Nothing is run."""
        known = dict(self.plan.tensors)
        known.update({name: TensorInfo(blob.shape) for name, blob in self.blobs.items()})
        for layer in self.plan.layers:
            if not layer.bottoms:
                known.update(zip(layer.tops, [known[top] for top in layer.proto.top], strict=True))
                continue
            try:
                for op in layer.emitted:
                    infer(op, known)
            except MinicaffeError as error:
                raise layer_error(layer.proto, error) from error
        for name in self.plan.blobs:
            self.blobs[name].values.resize(known[name].dims)

    def score(self, iterations: int, progress: Callable[[int], None]) -> dict[str, Array]:
        """Return the mean of each output over some batches. It waits for the device only once."""
        if iterations < 1:
            raise NetError(f"A score needs at least 1 iteration, not {iterations}.")
        means = {name: self.plan.name_for(name, "mean") for name in self.plan.outputs}
        pairs = means.items()
        start = self.create(make_op("Copy", [name], [mean]) for name, mean in pairs)
        add = self.create(make_op("Sum", [mean, name], [mean]) for name, mean in pairs)
        for iteration in range(iterations):
            with self.whole_pass():
                self.forward(self.everything)
            (add if iteration else start).Run()
            progress(iteration + 1)
        self.create(make_op("Scale", [m], [m], scale=1 / iterations) for m in means.values()).Run()
        return {name: self.store.FetchBlob(mean) for name, mean in pairs}

    def time_layers(self, iterations: int) -> list[tuple[str, float, float]]:
        """Return each layer's name, and the mean seconds of its forward and its backward run."""
        if iterations < 1:
            raise NetError(f"A timing needs at least 1 iteration, not {iterations}.")
        options = (bool(self.plan.loss_weights), False)
        self.forward(self.everything)
        self.backward(self.everything, *options)
        backward, _ = self.backward_pass(len(self.plan.layers), *options)
        there, back = [0.0] * len(self.plan.layers), [0.0] * len(self.plan.layers)
        self.context.FinishDeviceComputation()
        for _ in range(iterations):
            for index in self.everything:
                there[index] += self._time(self._forward, index) / iterations
            for index in reversed(self.everything):
                back[index] += self._time(backward, index) / iterations
        return list(zip([layer.name for layer in self.plan.layers], there, back, strict=True))

    def _time(self, direction: "_Pass", index: int) -> float:
        start = time.perf_counter()
        direction.run([index])
        self.context.FinishDeviceComputation()
        return time.perf_counter() - start


class _Pass:
    """One of the engine's nets, whose operators are grouped by the layer that they came from."""

    def __init__(
        self, runner: Runner, groups: Sequence[Sequence[OperatorDef]], backwards: bool = False
    ) -> None:
        self._layers = runner.plan.layers
        order = range(len(groups))[:: -1 if backwards else 1]
        net = runner.create(op for index in order for op in groups[index])
        self.operators, self._context = net.operators, net.context
        created = iter(self.operators)
        self._groups = {index: list(islice(created, len(groups[index]))) for index in order}

    def run(self, indices: Iterable[int]) -> None:
        with self._context.SwitchToDevice():
            for index in indices:
                try:
                    for operator in self._groups[index]:
                        operator.Run()
                except MinicaffeError as error:
                    raise layer_error(self._layers[index].proto, error) from error
