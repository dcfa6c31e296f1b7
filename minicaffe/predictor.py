"""Predictor: a saved model as a function from arrays to arrays.

A model is published as two nets. The init net holds the weights, as the arguments of fill
operators, and runs once. The predict net runs on every call. Nobody sees the blobs in between its
inputs and its outputs, so it is first rewritten by the functions of `passes.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from minicaffe import op as operators
from minicaffe import passes
from minicaffe.blob import BlobStore
from minicaffe.errors import MinicaffeError, NetError, check_names, quote
from minicaffe.net import NetBase, NetLike, create_net, infer_shapes, net_definition
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import SCHEMAS, TensorInfo
from minicaffe.threads import one_blas_thread
from minicaffe.typemeta import Array

__all__: list[str] = []

# Passes that bring in tuned operators, with a layout of their own. `fast/` adds them.
LAYOUTS: list[Callable[[NetDef, Sequence[str], BlobStore], NetDef]] = []


def optimize(net: NetDef, outputs: Sequence[str], weights: BlobStore) -> NetDef:
    """Apply every pass that helps a forward net. The weights that this makes join `weights`."""
    net = passes.merge_repeats(passes.remove_unused(net, outputs), outputs)
    net = passes.fold_batch_norm(passes.fold_constants(net, outputs, weights), outputs, weights)
    for layout in LAYOUTS if operators.fast_paths else ():
        net = passes.fold_constants(layout(net, outputs, weights), outputs, weights)
    # Blobs that are shared would make the branches of a dag net wait for each other.
    return net if net.type == "dag" else passes.share_memory(net, outputs)


class Predictor:
    """Runs a pair of nets, on blobs of its own. Neither net may read or write a file.

    An input that the caller has never passed to `run` is copied from `outer`, if it is there.
    """

    def __init__(
        self, init_net: NetLike, predict_net: NetLike, outer: BlobStore | None = None
    ) -> None:
        init, predict = net_definition(init_net), net_definition(predict_net)
        if not predict.op:
            raise NetError("The predict net has no operators. Is its file empty?")
        for op in (*init.op, *predict.op):
            if SCHEMAS.Get(op.type).touches_files:
                what = operators.describe(op)
                raise NetError(f"A Predictor does not run {what}, which touches files.")
        self._store = BlobStore()
        create_net(init, self._store).Run()

        read = passes.from_outside(predict.op)
        read_first = list(dict.fromkeys([*predict.external_input, *read]))
        # Some exporters put a placeholder for the image in the init net, and list it first.
        needed = [name for name in read_first if name in read and not self._store.HasBlob(name)]
        self._positional = needed + [name for name in read_first if name not in needed]
        self._outer, self._needed, self._never_passed = outer or BlobStore(), needed, set(needed)
        for name in read_first:
            self._store.CreateBlob(name)
        self._outputs = list(predict.external_output or predict.op[-1].output[:1])
        self._written = create_net(predict, self._store).definition  # this checks its wiring
        self._inputs = set(needed)  # a weight joins these if it is ever passed
        self._shapes: dict[str, TensorInfo] = {}  # those of the weights
        self._net: NetBase | None = None  # made at the first run, when the inputs are known

    def run(self, inputs: Sequence[Array] | Mapping[str, Array]) -> list[Any]:
        """Feed the inputs, by name or in the net's order, and return the external outputs."""
        if not isinstance(inputs, Mapping):
            if not isinstance(inputs, Sequence):
                raise NetError("Predictor.run takes a list or a dict of arrays: run([array]).")
            names = self._needed or self._positional[: len(inputs)]
            lacking = [name for name in names if not self._outer.HasBlob(name)]
            if len(inputs) not in (len(names), len(lacking)):
                listed = ", ".join(map(quote, names))
                raise NetError(f"Got {len(inputs)} inputs, for {listed}. Name them in a dict.")
            inputs = dict(zip(names if len(inputs) == len(names) else lacking, inputs, strict=True))
        self._never_passed.difference_update(inputs)
        from_outer = filter(self._outer.HasBlob, self._never_passed)
        inputs = {**{name: self._outer.FetchBlob(name) for name in from_outer}, **inputs}
        check_names(map(str, inputs), self._positional, "input")
        for name, array in inputs.items():
            self._store.FeedBlob(str(name), array, self._written.device_option)
            if name not in self._inputs:
                self._inputs.add(str(name))
                self._net = None
        try:
            self._net = self._net or self._optimized()
            # Each tuned operator would do this by itself, which takes longer.
            with one_blas_thread() if operators.fast_paths else nullcontext():
                self._net.Run()
        except MinicaffeError:
            # If a shape is at fault, this names the operator as the user wrote it.
            infer_shapes(self._written, self._shapes | self._described(self._inputs))
            raise
        return [self._lean.FetchBlob(name) for name in self._outputs]

    def _optimized(self) -> NetBase:
        """Rewrite the net, and create it in a store that has only the weights which it reads."""
        constants = set(self._positional) - self._inputs
        self._shapes, weights = self._described(constants), BlobStore()
        weights.blobs = {name: self._store.blobs[name] for name in self._shapes}
        net = optimize(self._written, self._outputs, weights)
        every, self._lean = self._store.blobs | weights.blobs, BlobStore()
        for name in (*passes.from_outside(net.op), *self._outputs, *self._inputs):
            self._lean.blobs[name] = every[name]
        return create_net(net, self._lean)

    def _described(self, names: Iterable[str]) -> dict[str, TensorInfo]:
        layouts = {name: getattr(self._store.blobs[name].value, "layout", None) for name in names}
        return {name: TensorInfo(each.dims, each.meta) for name, each in layouts.items() if each}
