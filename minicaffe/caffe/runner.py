"""Runner: a plan together with memory. It runs any range of the layers, forwards or backwards.

`caffe.Net` and the solvers do their work through this.
"""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import islice

from minicaffe.blob import BlobStore
from minicaffe.caffe.blob import Blob, HostView
from minicaffe.caffe.compile.backward import Backward, differentiate
from minicaffe.caffe.compile.in_place import work_in_place
from minicaffe.caffe.compile.layer import LayerBuilder, infer, layer_error
from minicaffe.caffe.compile.plan import Plan
from minicaffe.caffe.layers.inputs import wait_for_arrays
from minicaffe.context import create_context
from minicaffe.errors import MinicaffeError, NetError, RegistryError, quote
from minicaffe.interrupts import uninterrupted
from minicaffe.net import NetBase, create_net
from minicaffe.op import clock
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.schema import TensorInfo
from minicaffe.tensor import Tensor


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
            if layer._python:
                layer._python.join(self.blobs)
        Pass(self, [layer.init_operators for layer in plan.layers]).run(self.everything)
        self.forward_pass = Pass(self, [layer.operators for layer in plan.layers])
        self._backward: dict[tuple[int, bool, bool], tuple[Pass, Backward]] = {}
        self._last_span = range(0)
        self._have_run: set[int] = set()  # the layers whose values a backward pass can read
        # A pass that moves a reader on, or updates statistics, must not be left half done.
        reads = any(op.type == "NextBatch" for layer in plan.layers for op in layer.emitted)
        has_state = reads or not all(layer.repeatable for layer in plan.layers)
        self.whole_pass = uninterrupted if has_state else nullcontext
        for layer in (one for one in plan.layers if one.parameters):
            self.blobs[layer.parameters[0].blob].from_filler = True  # A bias may stay as it is.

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
        self._have_run.difference_update(span)  # in case this pass fails
        self.forward_pass.run(span)
        if span.stop < len(self.plan.layers):
            self._copy(self._hidden_values(span.stop))
        self._last_span = span
        self._have_run.update(span)

    def require_weights(self, layers: Iterable[LayerBuilder], publishing: bool = False) -> None:
        """Refuse layers whose weights were neither in the given files nor written since.

        A TRAIN net may start from such layers, but must not hand them on as a finished model.
        """
        if self.plan.training and not publishing:
            return
        lacking = [x for x in layers if any(self.blobs[p.blob].missing for p in x.parameters)]
        if lacking:
            raise NetError(
                f"No weights were given for {listed(lacking)}. Use weights that belong to this "
                "net, or write the missing ones into net.params[name][0].data."
            )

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
        for index in (i for i in span if backward.operators[i] and i not in self._have_run):
            name = quote(self.plan.layers[index].name)
            raise NetError(f"backward needs the values of layer {name}. Run forward first.")
        for name in backward.given:
            self.blobs[name].gradients.allocated()
        runnable.run(reversed(span))

    def backward_pass(
        self, count: int, losses_only: bool, accumulate: bool
    ) -> tuple["Pass", Backward]:
        """Return the backward pass through the first layers, building it at first use."""
        if not self.plan.keeps_values:
            self._switch_to(work_in_place(self.plan, keep_values=True))
        key = (count, losses_only, accumulate)
        if key not in self._backward:
            backward = differentiate(self.plan, *key)
            self._backward[key] = Pass(self, backward.operators, backwards=True), backward
            for blob in self.blobs.values() if self.plan.training else ():
                blob.from_filler = False  # Training begins, and that is what fillers are for.
        return self._backward[key]

    def _switch_to(self, plan: Plan) -> None:
        """Use a plan that keeps more values, and compute again those that the old one lost."""
        if plan.merged == self.plan.merged:  # The two have the same operators.
            self.plan = plan
            return
        if self._last_span.start > 0:
            raise NetError(
                "This net's first backward must follow a forward from its first layer. "
                "Run one now, or give the net force_backward: true."
            )
        forward = Pass(self, [layer.operators for layer in plan.layers])
        again = self._have_run.intersection(self._last_span)
        self.plan, self.forward_pass, self._have_run = plan, forward, set()
        # backward changes no data, so the blobs that the caller sees are put back afterwards.
        shown = [self.blobs[name].values.tensor for name in plan.blobs]
        kept = [(one, Tensor(context=self.context)) for one in shown if one.layout is not None]
        for tensor, copy in kept:
            copy.CopyFrom(tensor)
        forward.run(index for index in sorted(again) if plan.layers[index].bottoms)
        for tensor, copy in kept:
            tensor.CopyFrom(copy)
        self._have_run = again

    def reshape(self) -> None:
        """Give every blob the shape that follows from those of the inputs. Nothing is run."""
        known = dict(self.plan.tensors)
        known.update({name: TensorInfo(blob.shape) for name, blob in self.blobs.items()})
        for layer in self.plan.layers:
            if not layer.bottoms:
                known.update(zip(layer.tops, [known[top] for top in layer.proto.top], strict=True))
                continue
            try:
                infer(layer.emitted, known)
            except MinicaffeError as error:
                raise layer_error(layer.proto, error) from error
        for name in self.plan.blobs:
            if self.blobs[name].shape != known[name].dims:
                self.blobs[name].values.resize(known[name].dims)
                self._have_run.clear()


def listed(layers: Iterable[LayerBuilder], most: int = 20) -> str:
    """Name some layers in a message."""
    names = list(dict.fromkeys(quote(layer.name) for layer in layers))
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"layer{'s' * (len(names) > 1)} {', '.join(names[:most])}{more}"


def users_exception(error: MinicaffeError, layers: Iterable[LayerBuilder]) -> BaseException | None:
    """Return the exception behind an error, if a Python layer among these may have raised it."""
    has_python, cause = any(layer._python for layer in layers), error.__cause__
    return cause if has_python and not isinstance(cause, MinicaffeError) else None


class Pass:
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

    def time(self, index: int) -> float:
        """Run one layer, and return the seconds that it took."""
        start = clock(self._groups[index])
        self.run([index])
        return clock(self._groups[index]) - start

    def run(self, indices: Iterable[int]) -> None:
        with self._context.SwitchToDevice():
            for index in indices:
                try:
                    for operator in self._groups[index]:
                        operator.Run()
                except MinicaffeError as error:
                    layer = self._layers[index]
                    if not (cause := users_exception(error, [layer])):
                        raise layer_error(layer.proto, error) from error
                    cause.add_note(f"It was raised by the Python layer {quote(layer.name)}.")
                    raise cause from cause.__cause__
