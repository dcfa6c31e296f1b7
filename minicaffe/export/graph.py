"""The walk that writes an ONNX graph, and what each row of the table is handed.

The net is run as it is walked, on a random input. That tells a row the shape of each input, lets
what depends on no input be stored as a constant, and gives outputs to check the export against.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from minicaffe.errors import MinicaffeError, NetError, prefixed, quote, require
from minicaffe.export.source import Sizes, Source
from minicaffe.op import describe, heading
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.registry import Registry, is_built_in
from minicaffe.schema import SCHEMAS, OperatorRegistry
from minicaffe.scope import UniqueNames
from minicaffe.typemeta import Array
from minicaffe.workspace import Workspace

OPSET = 13  # the edition of ONNX's operators that we write; runtimes since 2021 read it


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
        self._graph.constants[name] = array.astype(kinds.get(array.dtype.kind, array.dtype))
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

    def __init__(self, source: Source) -> None:
        self.onnx, self._source = require("onnx", extra="onnx"), source
        self._check_all_have_rows()
        self.constants, self.sample = source.parameters(), source.sample()
        self._workspace = Workspace()
        for name, array in {**self.constants, **self.sample}.items():
            self._workspace.FeedBlob(name, array)
        self.latest = {name: name for name in self._workspace.Blobs()}  # each blob's ONNX name
        self.names, self._nodes = UniqueNames(self.latest), list[Any]()
        self._writes_left = Counter(name for op, _ in source.steps for name in op.output)
        for op, place in source.steps:
            try:
                self._translate(op)
            except MinicaffeError as error:
                is_named = str(error).startswith(heading(op))  # as it is if the run failed
                raise prefixed(error, place + ("" if is_named else heading(op))) from error
        self._check_exported(source.outputs)
        self.expected = {self.latest[name]: self.tensor(name) for name in source.outputs}

    def _check_all_have_rows(self) -> None:
        """Name every operator that cannot be exported, before any work is done."""
        missing = [
            f"\n  {place}{describe(op)}"
            for op, place in self._source.steps
            if op.type not in TABLE and not _is_given(op)
        ]
        if missing:
            raise NetError(
                f"These have no form in ONNX:{''.join(missing)}\nIf they are only for training, "
                "export the deploy net, or name outputs that come before them. For an operator of "
                "your own, add a row with @export.exports."
            )

    def _translate(self, op: OperatorDef) -> None:
        """Run one operator, and add its nodes or, if it reads only constants, its results."""
        self._check_exported(op.input)
        node = Node(op, self)
        self._workspace.RunOperatorOnce(
            OperatorDef(type=op.type, input=op.input, output=op.output, arg=op.arg)  # on the CPU
        )
        self._writes_left.subtract(op.output)
        names = [self.names.new(f"{b}/early" if self._writes_left[b] else b) for b in op.output]
        if all(name in self.constants for name in node.inputs):
            self.constants.update(zip(names, map(self.tensor, op.output), strict=True))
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
        array: Array = self._workspace.FetchBlob(blob)
        return array

    def add(self, op_type: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        """Append a node."""
        self._nodes.append(
            self.onnx.helper.make_node(op_type, inputs, outputs, outputs[0], **attributes)
        )

    def to_onnx(self) -> Any:
        """Return the model: the nodes, the constants that they read, and the inputs and outputs."""
        helper = self.onnx.helper
        input_sizes, output_sizes = self._source.free_sizes(self.sample)
        read = {name for node in self._nodes for name in node.input}.union(self.expected)
        constants = {name: array for name, array in self.constants.items() if name in read}
        if sum(array.nbytes for array in constants.values()) >= 2**31:
            raise NetError("The weights take 2 GB or more, which one ONNX file cannot hold.")

        def declare(name: str, array: Array, shape: Sizes | None) -> Any:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, kind, shape or [None] * array.ndim)

        inputs = [declare(name, array, input_sizes[name]) for name, array in self.sample.items()]
        outputs = [
            declare(self.latest[blob], self.tensor(blob), output_sizes.get(blob))
            for blob in self._source.outputs
        ]

        stored = [self.onnx.numpy_helper.from_array(x, name) for name, x in constants.items()]
        graph = helper.make_graph(self._nodes, "net", inputs, outputs, stored)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=7, producer_name="minicaffe"
        )


def _is_given(op: OperatorDef) -> bool:
    """Say whether an operator only writes values that are in its arguments."""
    return op.type.startswith(("GivenTensor", "ConstantFill")) and not op.input
