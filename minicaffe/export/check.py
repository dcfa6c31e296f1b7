"""The proof: a file takes its name only once onnxruntime has run it, and agreed with us.

It is run at the inputs' own sizes, and then at another size for each axis that is to be free.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from minicaffe.blob import text
from minicaffe.errors import MinicaffeError, NetError, OperatorError, quote, require
from minicaffe.export.graph import Graph, Sizes, check_rows
from minicaffe.export.source import Source, Types, check_names
from minicaffe.formats.files import FilePath, atomic_write
from minicaffe.net import infer_shapes
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import TensorInfo
from minicaffe.threads import num_threads
from minicaffe.typemeta import Array

Axes: TypeAlias = Mapping[str, Sequence[str | None]]
Infos: TypeAlias = dict[str, TensorInfo]

TOLERANCE = 1e-3  # as a share of an output's largest value
# Where random floats and integers are drawn from. Later rows suit a Log, or a small table.
RANGES = [((-1, 1), (1, 9)), ((0, 1), (0, 2)), ((100, 255), (0, 1))]
# Rounding can flip what these decide. So their inputs are compared, and they then get the same.
DECIDING = ("ArgMax", "Largest", "Threshold", "Cast", "DetectionOutput")
# A net that enlarges an image again often works only for sizes such as 8·k + 1, hence so many.
LARGER: list[Callable[[int], int]] = [
    lambda n: 2 * n + 1 - n % 2,
    lambda n: 2 * n,
    lambda n: 2 * n - 1,
    lambda n: n + 64,
]


def write_checked(
    source: Source, path: FilePath, types: Types, free: Axes | None
) -> tuple[Any, dict[str, float]]:
    """Write an ONNX file. Return its graph, and how far from ours each output was at most."""
    runtime = require("onnxruntime", extra="onnx")
    check_rows(source.ops)
    inputs = source.describe_inputs(types)
    graph = Graph(source, list(_samples(inputs))[-1])
    sizes, trials = _free_axes(source, inputs, free)
    deciding = [index for index, op in enumerate(source.ops) if op.type in DECIDING]
    watched = {name for index in deciding for name in graph.reads[index]}
    watched -= {*inputs, *graph.constants}
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, num_threads()
    options.add_session_config_entry("session.disable_prepacking", "1")  # It copies the weights.
    with atomic_write(path) as temporary:
        ends = {graph.latest[name] for name in source.outputs}
        written = graph.write(temporary, sizes, watched - ends)
        session = _ask(runtime.InferenceSession, str(temporary), options, ["CPUExecutionProvider"])
        found = [_compare(source, graph, session, trial, trial is not inputs) for trial in trials]
        del session
        if watched:
            written = graph.write(temporary, sizes)
    return written, {name: max(shares[name] for shares in found) for name in source.outputs}


def _free_axes(source: Source, inputs: Infos, free: Axes | None) -> tuple[Sizes, list[Infos]]:
    """Return the inputs' sizes with a name for each free axis, and the shapes to check at."""
    usual = {
        name: ["batch", None, "height", "width"] if len(x.dims) == 4 else ["batch"][: len(x.dims)]
        for name, x in inputs.items()
    }
    labels = usual if free is None else {text(name): axes for name, axes in free.items()}
    check_names(labels, inputs, "input")
    groups: dict[str, list[tuple[str, int]]] = {}  # The axes with one name change together.
    for name, axes in labels.items():
        if len(axes) > len(inputs[name].dims) or not all(isinstance(a, str | None) for a in axes):
            raise NetError(f"{inputs[name].named(name)} needs a name or None for each axis.")
        for axis in (axis for axis, label in enumerate(axes) if label):
            groups.setdefault(str(axes[axis]), []).append((name, axis))

    sizes, trials = {name: list[int | str](x.dims) for name, x in inputs.items()}, [inputs]
    for label, places in groups.items():
        if free and len({inputs[name].dims[axis] for name, axis in places}) > 1:
            raise NetError(f"The axes named {quote(label)} must have the same size.")
        changes = [lambda n: 5 if n == 3 else 3] if label == "batch" else LARGER
        changes = [*changes, *LARGER, lambda n: n - 1] if free else changes
        trial = next(filter(None, (_resized(source, inputs, places, c) for c in changes)), None)
        if trial:
            trials.append(trial)
            for name, axis in places:  # Axes of different inputs are one only if the user says so.
                sizes[name][axis] = label if free or name == places[0][0] else f"{name}_{label}"
        elif free:
            raise NetError(f"{quote(label)} cannot be free: the net fits no other size tried.")
    return sizes, trials


def _resized(
    source: Source, inputs: Infos, places: list[tuple[str, int]], change: Callable[[int], int]
) -> Infos | None:
    """Change the size of some axes, and return the inputs if they still fit the net."""
    other = dict(inputs)
    for name, axis in places:
        dims = other[name].dims
        if change(dims[axis]) in (0, dims[axis]):
            return None
        other[name] = other[name].like([*dims[:axis], change(dims[axis]), *dims[axis + 1 :]])
    with suppress(MinicaffeError):
        infer_shapes(NetDef(op=source.ops), source.known | other)
        return other
    return None


def _samples(inputs: Infos) -> Iterator[dict[str, Array]]:
    """Yield random inputs from each of the ranges."""
    rng = np.random.default_rng(0)
    for floats, integers in RANGES:
        yield {
            name: rng.uniform(*(floats if x.meta.dtype.kind == "f" else integers), x.dims).astype(
                x.meta.dtype
            )
            for name, x in inputs.items()
        }


def _compare(
    source: Source, graph: Graph, session: Any, inputs: Infos, is_resized: bool
) -> dict[str, float]:
    """Run both sides, on the first sample that gives finite numbers, and refuse a difference."""
    shapes = ", ".join(str(info.named(name)) for name, info in inputs.items())
    where = f"For {shapes}{', which --fixed or free={} would rule out' * is_resized}"
    names = [output.name for output in session.get_outputs()]
    for sample in _samples(inputs):
        try:
            theirs = dict(zip(names, _ask(session.run, names, sample), strict=True))
            pairs = list(_side_by_side(source, graph, sample, theirs))
        except (NetError, OperatorError) as error:
            problem = str(error)
            continue
        problem = "minicaffe's own run gives NaN or infinity, so it cannot be checked."
        if all(np.isfinite(ours).all() for _, ours, _ in pairs):
            break
    else:
        raise NetError(f"Nothing was written. {where}: {problem}")
    shares = {}
    for name, ours, other in pairs:
        shares[name] = np.inf
        if ours.shape == other.shape:
            gap = np.abs(np.subtract(ours, other, dtype=float)).max(initial=0)
            shares[name] = gap / (np.abs(ours).max(initial=0) or 1)
        if not shares[name] <= TOLERANCE:
            raise NetError(
                f"Nothing was written. {where}: {quote(name)} does not agree in onnxruntime and "
                f"minicaffe. It differs by {shares[name]:.1e} of its scale, where {TOLERANCE} may."
            )
    return shares


def _side_by_side(
    source: Source, graph: Graph, sample: Mapping[str, Array], theirs: Mapping[str, Array]
) -> Iterator[tuple[str, Array, Array]]:
    """Run the net, and yield each blob that onnxruntime returned: its name, ours and theirs."""
    store = source.start(sample)
    for index, op in enumerate(source.ops):
        for blob, name in zip(op.input, graph.reads[index], strict=True):
            if op.type in DECIDING and name in theirs and name not in graph.constants:
                yield blob, store.FetchBlob(blob), theirs[name]
                store.FeedBlob(blob, theirs[name])
        source.step(index, store)
    for blob in source.outputs:
        yield blob, store.FetchBlob(blob), theirs[graph.latest[blob]]


def _ask(call: Callable[..., Any], *arguments: object) -> Any:
    """Call onnxruntime, whose errors have no base class of their own."""
    try:
        return call(*arguments)
    except Exception as error:
        raise NetError(f"onnxruntime cannot run the export: {error}") from error
