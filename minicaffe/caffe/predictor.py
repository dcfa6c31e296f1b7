"""What `Net.predictor` returns: a net's forward pass alone, rewritten to be quick and lean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minicaffe import passes, predictor
from minicaffe.caffe.blob import views_kept_current
from minicaffe.caffe.runner import Runner, users_exception
from minicaffe.errors import MinicaffeError, NetError, quote
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor


class Predictor(predictor.Predictor):
    """`run` takes an array for each of a net's inputs, and returns one for each of its outputs."""

    def __init__(self, runner: Runner) -> None:
        self._plan = plan = runner.plan  # which keeps its Python layers alive
        ops = plan.forward_net().op
        if any(op.type == "NextBatch" for op in ops):
            raise NetError("A predictor is given its inputs, but this net has a data layer.")
        net = NetDef(name=plan.name, op=ops, device_option=runner.device)
        net.external_input[:], net.external_output[:] = plan.inputs, plan.outputs
        super().__init__(NetDef(), net)
        with views_kept_current():
            for name in set(passes.from_outside(ops)).difference(plan.inputs):
                tensor = runner.store.GetBlob(name).Get(Tensor)
                self._store.GetBlob(name).tensor_on(tensor.context).CopyFrom(tensor)
        self._inputs = set(plan.inputs)
        self._net = self._optimized()
        # No weight can be passed, so the net is never rewritten again and the old weights can go.
        self._positional, self._store = list(plan.inputs), self._lean

    def run(self, inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> list[Any]:
        """Take every input, in a list or by name. Any batch and image size will do."""
        if not isinstance(inputs, Mapping | Sequence) or len(inputs) != len(self._positional):
            names = ", ".join(map(quote, self._positional))
            raise NetError(f"run takes a list or a dict, with an array for each input: {names}.")
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(self._positional, inputs, strict=True))
        try:
            return super().run({name: np.asarray(x, np.float32) for name, x in inputs.items()})
        except MinicaffeError as error:
            if not (cause := users_exception(error, self._plan.layers)):
                raise
            raise cause from cause.__cause__  # A Python layer's exception keeps its class.
