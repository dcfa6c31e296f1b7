"""The walk that writes an ONNX graph, and what each row of the table is handed.

The net is run as it is walked, on zeros. That tells a row the shape of each input, and
lets what depends on no input be stored as a constant.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from minicaffe.errors import MinicaffeError, NetError, prefixed, quote, require
from minicaffe.export.source import Source
from minicaffe.op import describe, heading
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.wire import encode_varint
from minicaffe.registry import Registry, is_built_in
from minicaffe.schema import SCHEMAS, OperatorRegistry
from minicaffe.scope import UniqueNames
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array

OPSET = 13  # the edition of ONNX's operators that we write; runtimes since 2021 read it
Sizes: TypeAlias = Mapping[str, Sequence[int | str]]  # shapes, with a name for a free size


class Node:
    """One of our operators, on its way into an ONNX graph.

    `inputs` has the ONNX names of its inputs, `shapes` their shapes, and `args` its arguments.
    """

    def __init__(self, definition: OperatorDef, graph: "Graph") -> None:
        self.definition, self._graph = definition, graph
        self.schema = SCHEMAS.Get(definition.type)
        self.args = self.schema.read_arguments(definition)
        self.inputs = [graph.latest[name] for name in definition.input]
        arrays = [graph.tensor(name) for name in definition.input]
        self.shapes = [array.shape for array in arrays]
        self._floats = next((x.dtype for x in arrays if x.dtype.kind == "f"), np.dtype("float32"))

    def add(
        self, op_type: str, *inputs: str | ArrayLike, outputs: Any = 1, **attributes: Any
    ) -> Any:
        """Append an ONNX node, and return its output's name, or a list if it has several.

        An input may be numbers in place of a name. Those become a constant: of int64, or of the
        operator's own type of float.
        """
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        stem = f"{self.definition.output[0]}/{op_type}"
        results = [self._graph.names.new(stem) for _ in range(outputs)]
        self._graph.add(op_type, names, results, **attributes)
        return results[0] if outputs == 1 else results

    def axis(self) -> int:
        """Return the argument `axis`, counted from the first input's first axis."""
        return self.args.get_int("axis") % len(self.shapes[0])

    def output_type(self) -> Any:
        """Return ONNX's number for the element type of the first output."""
        dtype = self._graph.tensor(self.definition.output[0]).dtype
        return self._graph.onnx.helper.np_dtype_to_tensor_dtype(dtype)

    def value(self, index: int) -> Array:
        """Return the values of an input that must be a constant, such as a parameter."""
        if self.inputs[index] not in self._graph.constants:
            raise NetError(
                f"To be exported, {quote(self.definition.input[index])} must be a constant."
            )
        return self._graph.constants[self.inputs[index]]

    def reshaped(self, index: int, shape: Sequence[int]) -> Any:
        """Return an input in another shape, in which 0 keeps a size and -1 takes the rest."""
        if self.inputs[index] in self._graph.constants:  # so that the runtime need not do it
            sizes = [size or self.shapes[index][axis] for axis, size in enumerate(shape)]
            array = self.value(index).reshape(sizes)
            return self.inputs[index] if array.shape == self.shapes[index] else array
        return self.add("Reshape", self.inputs[index], np.array(shape, np.int64))

    def _constant(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        kinds = {"f": self._floats, "i": np.dtype("int64")}
        name = self._graph.names.new(f"{self.definition.output[0]}/constant")
        dtype = kinds.get(array.dtype.kind, array.dtype)
        self._graph.constants[name] = array.astype(dtype, copy=False)
        return name


Row: TypeAlias = Callable[[Node], str | Sequence[str]]
TABLE: Registry[Row] = OperatorRegistry("ONNX form of the operator")


def exports(*op_types: str) -> Callable[[Row], Row]:
    """Make a decorator for a function that adds an operator's nodes, and returns their result."""

    def register(row: Row) -> Row:
        for op_type in op_types:
            # Our rows are loaded late, and are not for an operator that the user has replaced.
            if not is_built_in(row) or SCHEMAS.Get(op_type).built_in:
                TABLE.Replace(op_type, row)
        return row

    return register


class Graph:
    """An ONNX graph. There every value has a name of its own, and nothing works in place."""

    def __init__(self, source: Source, sample: Mapping[str, Array]) -> None:
        self.onnx, self._source, self._sample = require("onnx", extra="onnx"), source, sample
        self.constants = {name: source.value(name) for name in source.constants}
        self._store = source.start(sample)
        self.latest = {name: name for name in self._store.Blobs()}  # each blob's ONNX name
        self.names, self._nodes = UniqueNames(self.latest), list[Any]()
        self.reads: list[list[str]] = []  # the ONNX names of each operator's inputs
        self._writes_left = Counter(name for op in source.ops for name in op.output)
        for index, op in enumerate(source.ops):
            try:
                self._translate(index, op)
            except MinicaffeError as error:
                is_named = str(error).startswith(heading(op))  # as it is if the run failed
                raise prefixed(error, op.debug_info + ("" if is_named else heading(op))) from error
        self._check_exported(source.outputs)

    def _translate(self, index: int, op: OperatorDef) -> None:
        """Run one operator, and add its nodes or, if it reads only constants, its results."""
        self._check_exported(op.input)
        node = Node(op, self)
        self.reads.append(node.inputs)
        self._source.step(index, self._store)
        self._writes_left.subtract(op.output)
        names = [self.names.new(f"{b}/early" if self._writes_left[b] else b) for b in op.output]
        if all(name in self.constants for name in node.inputs):
            self.constants.update(zip(names, map(self._store.FetchBlob, op.output), strict=True))
        else:
            before, results = len(self._nodes), TABLE.Get(op.type)(node)
            results = [results] if isinstance(results, str) else results
            del names[len(results) :]  # by-products, such as Dropout's mask
            for result, name in zip(results, names, strict=False):
                if len(self._nodes) > before and self._nodes[-1].output == list(results):
                    self._nodes[-1].output[:], self._nodes[-1].name = names, name
                    break
                self.add("Identity", [result], [name])
        for blob in op.output:
            self.latest.pop(blob, None)
        self.latest.update(zip(op.output, names, strict=False))

    def _check_exported(self, blobs: Iterable[str]) -> None:
        for blob in blobs:
            if blob not in self.latest:
                raise NetError(f"The blob {quote(blob)} is a by-product that has no form in ONNX.")

    def tensor(self, blob: str) -> Array:
        """Return what a blob holds in the run so far."""
        array: Array = self._store.GetBlob(blob).Get(Tensor).data()
        return array

    def add(self, op_type: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        """Append a node."""
        self._nodes.append(
            self.onnx.helper.make_node(op_type, inputs, outputs, outputs[0], **attributes)
        )

    def write(self, path: Path, sizes: Sizes, also_return: Iterable[str] = ()) -> Any:
        """Write the model, and return its graph without the large constants.

        Protobuf would copy those three times. So they go from their own memory to the file.
        """
        onnx, helper = self.onnx, self.onnx.helper
        kind = helper.np_dtype_to_tensor_dtype

        def declare(name: str, array: Array, shape: Sequence[int | str | None] = ()) -> Any:
            return helper.make_tensor_value_info(
                name, kind(array.dtype), shape or [None] * array.ndim
            )

        inputs = [declare(name, array, sizes[name]) for name, array in self._sample.items()]
        outputs = [declare(self.latest[blob], self.tensor(blob)) for blob in self._source.outputs]
        read = {name for node in self._nodes for name in node.input} | {y.name for y in outputs}
        stored = {name: array for name, array in self.constants.items() if name in read}
        check_size(sum(array.nbytes for array in stored.values()))
        large = {name: x for name, x in stored.items() if x.size > 64 and x.dtype != object}
        small = [onnx.numpy_helper.from_array(x, n) for n, x in stored.items() if n not in large]
        known = [declare(name, array, array.shape) for name, array in large.items()]
        graph = helper.make_graph(self._nodes, "net", inputs, outputs, small, value_info=known)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=7, producer_name="minicaffe"
        )

        # An output's size is declared only as far as ONNX itself can derive it from the inputs'.
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        graph.ClearField("value_info")
        for dim in (dim for y in graph.output for dim in y.type.tensor_type.shape.dim):
            if not any(dim.dim_param in shape for shape in sizes.values()):
                dim.ClearField("dim_param")
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in also_return)

        parts = [graph.SerializeToString()]
        for name, array in large.items():
            head = onnx.TensorProto(name=name, dims=array.shape, data_type=kind(array.dtype))
            values = _field(head.RAW_DATA_FIELD_NUMBER, [array.ravel().view(np.uint8)])
            parts += _field(graph.INITIALIZER_FIELD_NUMBER, [head.SerializeToString(), *values])
        model.ClearField("graph")
        with path.open("wb") as file:
            file.writelines([model.SerializeToString(), *_field(model.GRAPH_FIELD_NUMBER, parts)])
        return graph


def _field(number: int, parts: list[Any]) -> list[Any]:
    """Put protobuf's tag and length in front of the bytes of a field."""
    return [encode_varint(number << 3 | 2), encode_varint(sum(map(len, parts))), *parts]


def check_size(count: int) -> None:
    """Refuse weights of so many bytes, if they are past protobuf's limit."""
    if count >= 2**31:
        raise NetError("The weights take 2 GB or more, which one ONNX file cannot hold.")


def check_rows(ops: Iterable[OperatorDef]) -> None:
    """Name every operator that cannot be exported, before any work is done."""
    missing = [op for op in ops if op.type not in TABLE and not _is_given(op)]
    if listed := "".join(f"\n  {op.debug_info}{describe(op)}" for op in missing):
        raise NetError(
            f"These have no form in ONNX:{listed}\nIf they are only for training, export the "
            "deploy net, or name outputs and inputs that leave them out. For an operator of your "
            "own, add a row with @export.exports."
        )


def _is_given(op: OperatorDef) -> bool:
    """Say whether an operator only writes values that are in its arguments."""
    return op.type.startswith(("GivenTensor", "ConstantFill")) and not op.input
