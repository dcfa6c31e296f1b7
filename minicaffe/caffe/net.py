"""Net: pycaffe's interface to a net, on minicaffe's engine."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from minicaffe._support.files import FilePath
from minicaffe.caffe import transfer
from minicaffe.caffe.blob import views_kept_current
from minicaffe.caffe.compile.layer import LayerError
from minicaffe.caffe.compile.translate import translate
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.caffe.files.upgrade import upgrade_net
from minicaffe.caffe.layers.inputs import read_from_arrays
from minicaffe.caffe.layers.python import as_in_pycaffe
from minicaffe.caffe.mode import current_device
from minicaffe.caffe.runner import Runner
from minicaffe.errors import NetError, prefixed, quote, suggest
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, NetParameter
from minicaffe.typemeta import Array

__all__: list[str] = []


class Net:
    """A net from a prototxt or a `NetParameter`: `Net(model, [weights,] phase)`.

    `blobs` has every top by name, and `params` has each layer's parameters by the layer's name.
    The net lives on `device`, or else where `set_mode_cpu` and `set_mode_gpu` last said.
    """

    @overload
    def __init__(
        self, model: FilePath | NetParameter, weights: FilePath, phase: int, /
    ) -> None: ...
    @overload
    def __init__(
        self,
        model: FilePath | NetParameter,
        phase: int,
        level: int = ...,
        stages: Iterable[str] | None = ...,
        weights: FilePath | None = ...,
        device: DeviceOption | None = ...,
    ) -> None: ...
    def __init__(
        self,
        model: FilePath | NetParameter,
        phase: int | FilePath,
        level: int | None = None,
        stages: Iterable[str] | None = None,
        weights: FilePath | None = None,
        device: DeviceOption | None = None,
    ) -> None:
        chosen_phase: object = phase
        if isinstance(phase, str | os.PathLike):  # The weights come second, and the phase third.
            weights, chosen_phase, level = phase, level, None
        if chosen_phase not in (TRAIN, TEST):
            raise NetError(
                "Give the net's phase: Net(model, [weights,] caffe.TRAIN or caffe.TEST)."
            )
        proto = upgrade_net(model) if isinstance(model, NetParameter) else read_net(model)
        try:
            phase = TRAIN if chosen_phase == TRAIN else TEST
            plan = translate(proto, phase, level or 0, stages or ())
            self.runner = Runner(plan, device or current_device())
        except LayerError as error:
            if isinstance(model, NetParameter):
                raise
            raise prefixed(error, f"{quote(model)}, ") from error

        self.name, self.inputs, self.outputs = plan.name, list(plan.inputs), list(plan.outputs)
        self.layers = [
            replace(layer, blobs=[self.runner.blobs[p.blob] for p in layer.parameters])
            for layer in plan.layers
        ]
        self.top_names = {layer.name: list(layer.proto.top or layer.tops) for layer in self.layers}
        self.bottom_names = {layer.name: list(layer.proto.bottom) for layer in self.layers}
        self.blobs = {name: self.runner.blobs[name] for name in plan.blobs}
        self.blob_loss_weights = {name: plan.loss_weights.get(name, 0.0) for name in self.blobs}
        self.params = {layer.name: layer.blobs for layer in self.layers if layer.blobs}
        self._layer_names = [layer.name for layer in self.layers]
        self.layers = list(map(as_in_pycaffe, self.layers))
        self.layer_dict = dict(zip(self._layer_names, self.layers, strict=True))
        if weights is not None:
            self.copy_from(weights)

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: ArrayLike,
    ) -> dict[str, Array]:
        """Run the layers from `start` to `end`, and return views of the outputs and of `blobs`.

        Give all of the inputs by name, or none and write into `net.blobs[name].data` instead.
        """
        span = self._span(start, end)
        wanted = self._known([*(self.top_names[end] if end else self.outputs), *(blobs or ())])
        self._write("data", inputs, self.inputs)
        with views_kept_current():
            self.runner.forward(span)
        return {name: self.blobs[name].data for name in wanted}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: ArrayLike,
    ) -> dict[str, Array]:
        """Run back from layer `start` to `end`, and return the diffs of the inputs and of `diffs`.

        It starts from the outputs' diffs, given by name or written into `net.blobs[name].diff`,
        and adds to the parameters' diffs. Inputs get a gradient only with `force_backward`.
        """
        span = self._span(end, start)
        wanted = self._known([*(self.bottom_names[end] if end else self.inputs), *(diffs or ())])
        self._write("diff", outputs, self.outputs)
        with views_kept_current():
            self.runner.backward(span)
        return {name: self.blobs[name].diff for name in wanted}

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: Array) -> dict[str, Array]:
        """Run any number of examples through the net, a batch at a time, and join the outputs."""
        if not inputs:
            raise NetError(f"forward_all needs an array for each input: {self.inputs}.")
        first = self._known(inputs)[0]
        count, size, extra = len(inputs[first]), self.blobs[first].num, list(blobs or ())
        batches: dict[str, list[Array]] = {name: [] for name in self.outputs + extra}
        for start in range(0, count, size):
            rows = np.arange(start, start + size) % count  # The last batch is filled up.
            found = self.forward(extra, None, None, **{k: v[rows] for k, v in inputs.items()})
            for name, array in found.items():
                batches[name].append(np.array(array, ndmin=1))
        return {name: np.concatenate(arrays)[:count] for name, arrays in batches.items()}

    def reshape(self) -> None:
        """Resize every blob to suit the inputs' shapes, without running. `forward` does it too."""
        self.runner.reshape()

    def clear_param_diffs(self) -> None:
        """Set the parameters' diffs, which `backward` adds to, to zero."""
        for parameter in self.runner.plan.parameters:
            self.runner.blobs[parameter.blob].diff.fill(0)

    def set_input_arrays(self, data: Array, labels: Array) -> None:
        """Have the MemoryData layer cycle through these arrays, which are not copied."""
        layers = [layer for layer in self.layers if layer.type == "MemoryData"]
        if not layers:
            raise NetError("set_input_arrays is for a net with a MemoryData layer.")
        read_from_arrays(layers[0], self.runner.store, data, labels)

    def copy_from(self, path: FilePath) -> None:
        """Load the weights of the layers that a file has under the same names."""
        with views_kept_current():
            transfer.load_weights([self.runner], [path])

    def share_with(self, other: "Net") -> None:
        """Use another net's weights, not a copy of them, in the layers with the same names."""
        transfer.share_weights(self.runner, other.runner)

    def save(self, path: FilePath) -> None:
        """Write the weights: as HDF5 if the name ends in ".h5", and otherwise as protobuf."""
        transfer.save_weights(self.runner, path)

    def score(
        self, iterations: int, progress: Callable[[int], None] = lambda done: None
    ) -> dict[str, Array]:
        """Return the mean of each output over some batches, telling `progress` after each."""
        with views_kept_current():
            return self.runner.score(iterations, progress)

    def time_layers(self, iterations: int) -> list[tuple[str, float, float]]:
        """Return each layer's name, and the mean seconds of its forward and its backward run."""
        with views_kept_current():
            return self.runner.time_layers(iterations)

    def _span(self, first: str | None, last: str | None) -> range:
        names = self._layer_names
        for name in (first, last):
            if name is not None and name not in self.layer_dict:
                raise NetError(f"The net has no layer {quote(name)}.{suggest(name, names)}")
        stop = len(names) if last is None else names.index(last) + 1
        return range(0 if first is None else names.index(first), stop)

    def _known(self, names: Iterable[str]) -> list[str]:
        for name in names:
            if name not in self.blobs:
                raise NetError(f"The net has no blob {quote(name)}.{suggest(name, self.blobs)}")
        return list(names)

    def _write(self, kind: str, given: Mapping[str, ArrayLike], needed: Sequence[str]) -> None:
        """Copy arrays into the data or the diffs of some blobs."""
        if given and set(given) != set(needed):
            raise NetError(f"Give an array for each of {needed}, or none, but not {list(given)}.")
        for name, values in given.items():
            shape, blob = np.shape(values), self.blobs[name]
            if [n for n in shape if n != 1] != [n for n in blob.shape if n != 1]:
                raise NetError(
                    f"The array for {quote(name)} has the shape {shape}, but the blob has "
                    f"{blob.shape}. To resize an input: net.blobs[{name!r}].reshape{shape}."
                )
            getattr(blob, kind)[...] = np.reshape(values, blob.shape)
