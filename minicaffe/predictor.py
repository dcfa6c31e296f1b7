"""Predictor: a saved model as a function from arrays to arrays.

A model is published as two nets. The init net holds the weights, as the arguments of fill
operators, and runs once. The predict net runs on every call.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from minicaffe.blob import BlobStore
from minicaffe.errors import NetError, quote, suggest
from minicaffe.net import NetLike, create_net, net_definition
from minicaffe.op import describe
from minicaffe.schema import SCHEMAS
from minicaffe.typemeta import Array

__all__: list[str] = []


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
                raise NetError(f"A Predictor does not run {describe(op)}, which touches files.")
        self._store = BlobStore()
        create_net(init, self._store).Run()

        written: set[str] = set()
        read_first = dict.fromkeys(predict.external_input)
        for op in predict.op:
            read_first.update(dict.fromkeys(name for name in op.input if name not in written))
            written.update(op.output)
        # Some exporters put a placeholder for the image in the init net, and list it first.
        read = {name for op in predict.op for name in op.input}
        needed = [name for name in read_first if name in read and not self._store.HasBlob(name)]
        self._positional = needed + [name for name in read_first if name not in needed]
        self._outer, self._never_passed = outer or BlobStore(), set(needed)
        for name in read_first:
            self._store.CreateBlob(name)
        self._outputs = list(predict.external_output or predict.op[-1].output[:1])
        self._net = create_net(predict, self._store)

    def run(self, inputs: Sequence[Array] | Mapping[str, Array]) -> list[Any]:
        """Feed the inputs, by name or in the net's order, and return the external outputs."""
        if not isinstance(inputs, Mapping):
            if not isinstance(inputs, Sequence):
                raise NetError("Predictor.run takes a list or a dict of arrays: run([array]).")
            if len(inputs) > len(self._positional):
                raise NetError(f"Got {len(inputs)} inputs, for a net of {len(self._positional)}.")
            inputs = dict(zip(self._positional, inputs, strict=False))
        self._never_passed.difference_update(inputs)
        from_outer = filter(self._outer.HasBlob, self._never_passed)
        inputs = {**{name: self._outer.FetchBlob(name) for name in from_outer}, **inputs}
        for name, array in inputs.items():
            if name not in self._positional:
                nearest = suggest(str(name), self._positional)
                raise NetError(f"The predict net has no input {quote(name)}.{nearest}")
            self._store.FeedBlob(str(name), array, self._net.definition.device_option)
        self._net.Run()
        return [self._store.FetchBlob(name) for name in self._outputs]
