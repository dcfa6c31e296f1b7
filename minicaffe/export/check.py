"""The proof: a file takes its name only once onnxruntime has run it, and agreed with us.

It is run at the inputs' own sizes, and then at another size for each axis that is to be free.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from minicaffe.blob import text
from minicaffe.errors import MinicaffeError, NetError, OperatorError, check_names, quote, require
from minicaffe.export.graph import Graph, Sizes, check_rows
from minicaffe.export.source import Source, Types
from minicaffe.formats.files import FilePath, atomic_write
from minicaffe.net import infer_shapes
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import TensorInfo
from minicaffe.threads import num_threads
from minicaffe.typemeta import Array

Axes: TypeAlias = Mapping[str, Sequence[str | None]]
Infos: TypeAlias = dict[str, TensorInfo]

TOLERANCE = 1e-3  # as a share of an output's largest value
FIX = " It is right at the model's own sizes. To keep to those, say --fixed, or free={}."
# Where random floats and integers are drawn from. Later rows suit a Log, or a small table.
RANGES = [((-1, 1), (1, 9)), ((0, 1), (0, 2)), ((100, 255), (0, 1))]
# Rounding can flip what these decide. So their inputs are compared, and they then get the same.
DECIDING = ("ArgMax", "Largest", "Threshold", "Cast", "DetectionOutput")


def write_checked(
    source: Source, path: FilePath, types: Types, free: Axes | None
) -> tuple[Any, dict[str, float]]:
    """Write an ONNX file. Return its graph, and how far from ours each output was at most."""
    runtime = require("onnxruntime", extra="onnx")
    check_rows(source.ops)
    inputs = source.describe_inputs(types)
    graph = Graph(source, {name: np.zeros(x.dims, x.meta.dtype) for name, x in inputs.items()})
    sizes, trials = _free_axes(source, inputs, free)
    deciding = [index for index, op in enumerate(source.ops) if op.type in DECIDING]
    watched = {name for index in deciding for name in graph.reads[index]}
    watched -= {*inputs, *graph.constants}
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, num_threads()
    options.add_session_config_entry("session.disable_prepacking", "1")  # It copies the weights.
    options.enable_cpu_mem_arena = False  # It would hold on to memory while our side runs.
    with atomic_write(path) as temporary:
        ends = {graph.latest[name] for name in source.outputs}
        written = graph.write(temporary, sizes, watched - ends)
        session = _ask(runtime.InferenceSession, str(temporary), options, ["CPUExecutionProvider"])
        found = [_compare(source, graph, session, inputs, "")]
        found += [_compare(source, graph, session, trial, FIX) for trial in trials]
        del session
        if watched:
            written = graph.write(temporary, sizes)
    return written, {name: max(shares[name] for shares in found) for name in source.outputs}


def _free_axes(source: Source, inputs: Infos, free: Axes | None) -> tuple[Sizes, list[Infos]]:
    """Return the inputs' sizes with a name for each free axis, and other shapes to check at."""
    usual = {
        name: ["batch", None, "height", "width"] if len(x.dims) == 4 else ["batch"][: len(x.dims)]
        for name, x in inputs.items()
        if not source.is_read_as_weight(name)
    }
    labels = usual if free is None else {text(name): axes for name, axes in free.items()}
    check_names(labels, inputs, "input")
    groups: dict[str, list[tuple[str, int]]] = {}  # The axes with one name change together.
    for name, axes in labels.items():
        if not isinstance(axes, list | tuple) or len(axes) > len(inputs[name].dims):
            raise NetError(f"{inputs[name].named(name)} needs a name or None for each axis.")
        for axis in (axis for axis, label in enumerate(axes) if label):
            groups.setdefault(str(axes[axis]), []).append((name, axis))

    sizes, trials = {name: list[int | str](x.dims) for name, x in inputs.items()}, []
    for label, places in groups.items():
        if free and len({inputs[name].dims[axis] for name, axis in places}) > 1:
            raise NetError(f"The axes named {quote(label)} must have the same size.")
        if trial := _resized(source, inputs, places, label == "batch", insist=bool(free)):
            trials.append(trial)
            for name, axis in places:  # Axes of different inputs are one only if the user says so.
                sizes[name][axis] = label if free or name == places[0][0] else f"{name}_{label}"
        elif free:
            raise NetError(f"{quote(label)} cannot be free: the net fits no other size tried.")
    return sizes, trials


def _resized(
    source: Source, inputs: Infos, places: list[tuple[str, int]], is_batch: bool, insist: bool
) -> Infos | None:
    """Return the inputs with another size for some axes, if one is found that fits the net."""

    def others(n: int) -> list[int]:
        # A net that enlarges an image again often works only for sizes such as 8·k + 1.
        larger = [2 * n + 1 - n % 2, 2 * n, 2 * n - 1 if n > 1 else 3, n + 64]
        usual = [5 if n == 3 else 3] if is_batch else larger
        return [*usual, *larger, n - 1 or 2] if insist else usual

    for sizes in zip(*(others(inputs[name].dims[axis]) for name, axis in places), strict=True):
        other = dict(inputs)
        for (name, axis), size in zip(places, sizes, strict=True):
            dims = other[name].dims
            other[name] = other[name].like([*dims[:axis], size, *dims[axis + 1 :]])
        with suppress(MinicaffeError):
            infer_shapes(NetDef(op=source.ops), source.known | other)
            return other
    return None


def _compare(
    source: Source, graph: Graph, session: Any, inputs: Infos, advice: str
) -> dict[str, float]:
    """Run both sides on the first sample that gives numbers, and refuse a difference."""
    shapes = ", ".join(str(info.named(name)) for name, info in inputs.items())
    names = [output.name for output in session.get_outputs()]
    rng = np.random.default_rng(0)
    for floats, integers in RANGES:
        sample = {}
        for name, info in inputs.items():
            limits = floats if info.meta.dtype.kind == "f" else integers
            sample[name] = rng.uniform(*limits, info.dims).astype(info.meta.dtype)
        try:
            theirs = dict(zip(names, _ask(session.run, names, sample), strict=True))
            found = sorted(_differences(source, graph, sample, theirs), key=lambda pair: pair[1])
        except (NetError, OperatorError) as error:
            problem = str(error)
            continue
        name, worst = found[-1]
        if worst <= TOLERANCE:
            return dict(found)
        problem = f"{quote(name)} does not agree in onnxruntime, by {worst:.1e} of its scale."
        break
    raise NetError(f"Nothing is written. For {shapes}:\n  {problem}{advice}")


def _differences(
    source: Source, graph: Graph, sample: Mapping[str, Array], theirs: Mapping[str, Array]
) -> Iterator[tuple[str, float]]:
    """Run the net, and yield how far off each blob is that onnxruntime returned."""
    store = source.start(sample)

    def share(blob: str, other: Array) -> tuple[str, float]:
        ours = store.FetchBlob(blob)
        if ours.shape != other.shape or ours.dtype == object:
            return blob, 0 if np.array_equal(ours, other) else np.inf
        if not (finite := np.isfinite(ours)).any() and ours.size:
            raise NetError(f"{quote(blob)} is all NaN or infinite, so it cannot be checked.")
        ours = ours[finite].astype(float)
        gap = np.nan_to_num(np.abs(ours - other[finite]), nan=np.inf).max(initial=0)
        return blob, float(gap) / float(np.abs(ours).max(initial=0) or 1)

    for index, op in enumerate(source.ops):
        for blob, name in zip(op.input, graph.reads[index], strict=True):
            if op.type in DECIDING and name in theirs and name not in graph.constants:
                yield share(blob, theirs[name])
                store.FeedBlob(blob, theirs[name])
        source.step(index, store)
    yield from (share(blob, theirs[graph.latest[blob]]) for blob in source.outputs)


def _ask(call: Callable[..., Any], *arguments: object) -> Any:
    """Call onnxruntime, whose errors have no base class of their own."""
    try:
        return call(*arguments)
    except Exception as error:
        raise NetError(f"onnxruntime cannot run the export: {error}") from error
