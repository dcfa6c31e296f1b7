"""Net: pycaffe's interface to a net, on minicaffe's engine."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minicaffe import net_drawer
from minicaffe.caffe import transfer
from minicaffe.caffe.blob import BlobDict, BlobList, views_kept_current
from minicaffe.caffe.compile.layer import LayerError
from minicaffe.caffe.compile.translate import translate
from minicaffe.caffe.draw import as_operators
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.caffe.files.upgrade import upgrade_net
from minicaffe.caffe.layers.data import files_read
from minicaffe.caffe.layers.inputs import read_from_arrays
from minicaffe.caffe.mode import current_device
from minicaffe.caffe.predictor import Predictor
from minicaffe.caffe.runner import Runner
from minicaffe.errors import FileError, NetError, check_names, prefixed, quote
from minicaffe.formats.files import FilePath, check_output
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, NetParameter, NetState
from minicaffe.typemeta import Array

OTHER_FORMATS = (".onnx", ".npz", ".npy", ".pt", ".pth", ".safetensors", ".pkl", ".prototxt")


class Net:
    """A net from a prototxt or a `NetParameter`: `Net(model, [weights,] phase)`.

    `blobs` has every top by name, and `params` has each layer's parameters by the layer's name.
    The net lives on `device`, or else where `set_mode_cpu` and `set_mode_gpu` last said.

    One file can describe several nets, by giving its layers `include` or `exclude` rules. `level`
    is the number that a rule's `min_level` and `max_level` are compared with, in place of the
    file's own. `stages` are the words that a rule's `stage` and `not_stage` look for, such as
    `["deploy"]`. A stage that no rule mentions is refused.
    """

    def __init__(
        self,
        model: FilePath | NetParameter,
        *given: Any,
        phase: int | None = None,
        level: int | None = None,
        stages: Iterable[str] | None = None,
        weights: FilePath | None = None,
        device: DeviceOption | None = None,
    ) -> None:
        placed, named = [*given, None, None, None], [phase, level, stages, weights, device]
        for place in (0, 1):  # As in pycaffe, a path before or after the phase is the weights.
            if isinstance(placed[place], str | os.PathLike):
                placed.insert(3, placed.pop(place))
        pairs: list[tuple[Any, Any]] = list(zip_longest(placed, named))
        twice = any(None not in pair for pair in pairs) or any(placed[5:])
        phase, level, stages, weights, device = (b if a is None else a for a, b in pairs[:5])
        if twice or phase not in (TRAIN, TEST) or not isinstance(level, Real | None):
            raise NetError("Give the phase and the weights once: Net(model, [weights,] phase).")
        proto = upgrade_net(model) if isinstance(model, NetParameter) else read_net(model)
        stages = [stages] if isinstance(stages, str) else list(stages or ())
        proto.state.MergeFrom(NetState(level=level and int(level), stage=stages))
        try:
            plan = translate(proto, TRAIN if phase == TRAIN else TEST)
            self.runner = Runner(plan, device or current_device())
        except LayerError as error:
            if isinstance(model, NetParameter):
                raise
            raise prefixed(error, f"{quote(model)}, ") from error

        self._definition = None if isinstance(model, NetParameter) else os.path.abspath(model)
        self._weight_files: list[str] = []
        self.name, self.inputs, self.outputs = plan.name, list(plan.inputs), list(plan.outputs)
        self.layers = [
            replace(layer, blobs=BlobList(self.runner.blobs[p.blob] for p in layer.parameters))
            for layer in plan.layers
        ]
        self.top_names = {layer.name: list(layer.proto.top or layer.tops) for layer in self.layers}
        self.bottom_names = {layer.name: list(layer.proto.bottom) for layer in self.layers}
        self.blobs = BlobDict({name: self.runner.blobs[name] for name in plan.blobs})
        self.blob_loss_weights = {name: plan.loss_weights.get(name, 0.0) for name in self.blobs}
        self.params = BlobDict({layer.name: layer.blobs for layer in self.layers if layer.blobs})
        self._layer_names = [layer.name for layer in self.layers]
        for index, layer in enumerate(self.layers):
            if layer._python:  # Its entry is the user's own object.
                self.layers[index] = layer._python.instance
                self.layers[index].blobs = layer.blobs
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
        wanted = (self.top_names[end] if end else self.outputs) + self._known(blobs)
        self._write("data", inputs, self.inputs)
        self.runner.require_weights(self.runner.plan.layers[span.start : span.stop])
        with self.runner.whole_pass(), views_kept_current():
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
        wanted = (self.bottom_names[end] if end else self.inputs) + self._known(diffs)
        self._write("diff", outputs, self.outputs)
        plan = self.runner.plan
        with views_kept_current():
            self.runner.backward(span, bool(plan.loss_weights) and not plan.force_backward)
        return {name: self.blobs[name].diff for name in wanted}

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: Array) -> dict[str, Array]:
        """Run any number of examples through the net, a batch at a time, and join the outputs."""
        return _in_batches(self, inputs, self._known(blobs), None)[0]

    def forward_backward_all(
        self,
        blobs: Iterable[str] | None = None,
        diffs: Iterable[str] | None = None,
        **arrays: Array,
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """Like `forward_all`, with a `backward` after each batch. Give outputs' diffs by name."""
        return _in_batches(self, arrays, self._known(blobs), self._known(diffs))

    def predictor(self) -> Predictor:
        """Return the forward pass alone, optimised, with a copy of the weights as they are now.

        Its `run([x])` takes an array for each of `inputs`, at any batch and image size, and
        returns one for each of `outputs`.
        """
        self.runner.require_weights(self.runner.plan.layers, publishing=True)
        return Predictor(self.runner)

    def reshape(self) -> None:
        """Resize every blob to suit the inputs' shapes, without running. `forward` does it too."""
        self.runner.reshape()

    def clear_param_diffs(self) -> None:
        """Set the parameters' diffs, which `backward` adds to, to zero."""
        for parameter in self.runner.plan.parameters:
            self.runner.blobs[parameter.blob].diff.fill(0)

    def set_input_arrays(self, data: Array, labels: Array) -> None:
        """Have the MemoryData layer cycle through these arrays, which are not copied."""
        for layer in (one for one in self.runner.plan.layers if one.type == "MemoryData"):
            return read_from_arrays(layer, self.runner.store, data, labels)
        raise NetError("set_input_arrays is for a net with a MemoryData layer.")

    def copy_from(self, path: FilePath) -> None:
        """Load the weights of the layers that a file has under the same names.

        A TEST net then refuses to run any other layer with weights, until you have written them.
        """
        transfer.load_weights([self.runner], [path])
        self._weight_files.append(os.path.abspath(path))

    load_hdf5 = copy_from  # A file's contents tell its format.

    def share_with(self, other: "Net") -> None:
        """Use another net's weights, not a copy of them, in the layers with the same names."""
        transfer.share_weights(self.runner, other.runner)

    def save(self, path: FilePath) -> None:
        """Write the weights: as HDF5 if the name ends in ".h5" or ".hdf5", else as protobuf."""
        self._save(path, hdf5=os.fspath(path).lower().endswith((".h5", ".hdf5")))

    def save_hdf5(self, path: FilePath) -> None:
        """Write the weights as HDF5, whatever the name ends in."""
        self._save(path, hdf5=True)

    def _save(self, path: FilePath, hdf5: bool) -> None:
        self.runner.require_weights(self.runner.plan.layers)
        check_output(path, source_files(self))
        if os.fspath(path).lower().endswith(OTHER_FORMATS):
            raise FileError(
                f"The name {quote(path)} promises another format than Caffe's weights. Save a "
                ".caffemodel, which `minicaffe export` can turn into .onnx or .npz."
            )
        transfer.save_weights(self.runner, path, hdf5=hdf5)

    def _repr_svg_(self) -> str | None:
        """Let a notebook show the net as the graph of its layers."""
        return net_drawer.to_svg(as_operators(layer.proto for layer in self.runner.plan.layers))

    def score(
        self, iterations: int, progress: Callable[[int], bool | None] = lambda done: None
    ) -> dict[str, Array]:
        """Return the mean of each output over some batches, telling `progress` after each.

        If that returns True, the batches so far are all that count.
        """
        if iterations < 1:
            raise NetError(f"A score needs at least 1 iteration, not {iterations}.")
        runner = self.runner
        runner.require_weights(runner.plan.layers)
        # The sums stay on the device, so that there is only one wait for it.
        sums = [(name, runner.plan.name_for(name, "sum")) for name in self.outputs]
        start = runner.create(make_op("Copy", [name], [total]) for name, total in sums)
        add = runner.create(make_op("Sum", [total, name], [total]) for name, total in sums)
        with views_kept_current():
            for done in range(1, iterations + 1):
                with runner.whole_pass():
                    runner.forward(runner.everything)
                (add if done > 1 else start).Run()
                if progress(done) is True:
                    break
        return {name: np.asarray(runner.store.FetchBlob(x) / done) for name, x in sums}

    def time_layers(self, iterations: int) -> list[tuple[str, float, float]]:
        """Return each layer's name, and the mean seconds of its forward and its backward run."""
        if iterations < 1:
            raise NetError(f"A timing needs at least 1 iteration, not {iterations}.")
        runner, options = self.runner, (bool(self.runner.plan.loss_weights), False)
        layers, there, back = runner.everything, *np.zeros((2, len(self.layers)))
        with views_kept_current():
            backward, _ = runner.backward_pass(len(layers), *options)
            runner.forward(layers)  # The first pass allocates, and is not counted.
            runner.backward(layers, *options)
            for _iteration in range(iterations):
                there += [runner.forward_pass.time(index) / iterations for index in layers]
                back[::-1] += [backward.time(index) / iterations for index in layers[::-1]]
        return list(zip(self._layer_names, there.tolist(), back.tolist(), strict=True))

    def _span(self, first: str | None, last: str | None) -> range:
        names = self._layer_names
        check_names((name for name in (first, last) if name is not None), self.layer_dict, "layer")
        stop = len(names) if last is None else names.index(last) + 1
        span = range(0 if first is None else names.index(first), stop)
        if not span:
            raise NetError(f"No layer would run, since {quote(first)} comes after {quote(last)}.")
        return span

    def _known(self, names: Iterable[str] | None) -> list[str]:
        names = [] if names is None else list(names)
        if not all(isinstance(name, str) for name in names):
            raise NetError(f"Give arrays by name, as in forward(data=x). Inputs: {self.inputs}.")
        check_names(names, self.blobs)
        return names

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
        for name, values in given.items():
            getattr(self.blobs[name], kind)[...] = np.reshape(values, self.blobs[name].shape)


def source_files(net: Net) -> Iterator[str | None]:
    """Yield a net's definition and its data, which nothing that it writes may replace."""
    yield net._definition
    yield from files_read(layer.proto for layer in net.runner.plan.layers)


def _in_batches(
    net: Net, arrays: Mapping[str, Array], blobs: list[str], diffs: list[str] | None
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Run examples forwards, and backwards unless `diffs` is None, and join what they give."""
    if not arrays:
        raise NetError(f"Give an array of examples for each input: {net.inputs}.")
    first = net._known(arrays)[0]
    lengths = {name: len(array) for name, array in arrays.items()}
    count, size = lengths[first], net.blobs[first].num
    if len(set(lengths.values())) > 1 or size == 0:
        raise NetError(f"The arrays need one length, and have {lengths}, for batches of {size}.")

    values: dict[str, list[Array]] = {name: [] for name in net.outputs + blobs}
    gradients: dict[str, list[Array]] = {name: [] for name in net.inputs + (diffs or [])}
    for start in range(0, count, size):
        # The last batch is filled up by repeating its examples. Zeros would spoil a mean loss.
        real = min(size, count - start)
        rows = np.arange(size) % real
        batch = {name: np.asarray(x[start : start + size])[rows] for name, x in arrays.items()}
        seeds = {k: batch.pop(k) for k in arrays if diffs is not None and k not in net.inputs}
        for seed in seeds.values():
            seed[real:] = 0  # so that a repeat adds nothing to the parameters' diffs
        found = [(values, net.forward(blobs, None, None, **batch))]
        found += [] if diffs is None else [(gradients, net.backward(diffs, None, None, **seeds))]
        for parts, results in found:
            for name, array in results.items():  # One with other than a row each is kept whole.
                is_by_example = array.shape[:1] == (size,)
                parts[name].append(np.array(array[:real] if is_by_example else array, ndmin=1))

    def joined(parts: dict[str, list[Array]]) -> dict[str, Array]:
        none = {k: [np.zeros((0, *net.blobs[k].shape[1:]), np.float32)] for k in parts}
        return {name: np.concatenate(some or none[name]) for name, some in parts.items()}

    return joined(values), joined(gradients)
