"""A pass for the predictor, with its operators: images stored as (N, H, W, C), not (N, C, H, W).

With a pixel's channels side by side, one row of a patch is a single run of memory, which is quick
to copy. A depthwise convolution becomes arithmetic on whole rows of the image, and so do the bias
and the Relu, which are applied to each block of the output while it is still in the cache.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from minicaffe import predictor
from minicaffe.blob import BlobStore
from minicaffe.fast.columns import LEAST_COLUMNS, even_pieces
from minicaffe.fast.pooling import FastAveragePool, FastMaxPool, FastPooling
from minicaffe.fast.views import Scratch, copy_rows, unbuffered, windows
from minicaffe.im2col import Piece
from minicaffe.net import NetLike
from minicaffe.op import (
    FAST_OPERATORS,
    Arg,
    Arguments,
    Operator,
    OperatorClass,
    TensorInfo,
    make_op,
    operator,
)
from minicaffe.operators.convolution import conv_geometry
from minicaffe.operators.shapes import Infos, expect_images
from minicaffe.passes import Graph, Names, remove_unused, rewired
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.schema import SCHEMAS, same_as_input
from minicaffe.tensor import Tensor
from minicaffe.threads import PASS, for_each, split, thread_count
from minicaffe.typemeta import Array

# Orders of axes: images to channels last and back, and filters to (kh, kw, C, M) and back.
LAST, FIRST, FILTERS, FILTERS_BACK = (0, 2, 3, 1), (0, 3, 1, 2), (2, 3, 1, 0), (3, 2, 0, 1)
POOLS, ELEMENT_WISE = ("MaxPool", "AveragePool"), ("Add", "Sub", "Mul", "Div", "Copy", "Dropout")
# How many elements of patches and outputs a thread makes at a time. Less fits the cache better, but
# each block costs some Python.
CACHED = 1_500_000
# A net in which no convolution has so many filters is quicker as it is: its runs would be short.
WIDE = 256


def channels_last(net: NetLike, outputs: Names, weights: BlobStore) -> NetDef:
    """Turn images at a convolution, and turn them back only for an operator that needs it."""
    graph = Graph(net, outputs, weights.blobs)
    filters = weights.blobs.keys() & {op.input[1] for op in graph.ops if op.type == "Conv"}
    is_wide = any(weights.GetBlob(w).Get(Tensor).dims()[:1] >= (WIDE,) for w in filters)
    are_ours = all(name in FAST_OPERATORS["CPU"] for name in ("Conv", "Relu", *POOLS))
    are_ours &= SCHEMAS.Get("Transpose").built_in
    if not (is_wide and are_ours and graph.on_cpu(OperatorDef())):
        return graph.net
    ops: list[OperatorDef] = []
    turned: dict[str, str] = {}  # for an image, the blob that has it with its channels last
    convolutions: dict[str, OperatorDef] = {}  # by output, if just one operator needs that

    def transposed(name: str, axes: tuple[int, ...]) -> str:
        ops.append(make_op("Transpose", [name], [graph.new_name(name)], axes=axes))
        return ops[-1].output[0]

    for op in graph.ops:
        if not (graph.is_movable(op) and graph.on_cpu(op) and _can_turn(op, graph, turned)):
            ops.append(op)
            continue
        x, y = op.input[0], op.output[0]
        if op.type == "Relu" and x in convolutions:
            convolutions[x].arg.add(name="relu", i=1)
            turned[y] = turned[x]
        else:
            turned[x] = turned.get(x) or transposed(x, LAST)
            twin = rewired(op, map(turned.get, op.input, op.input), map(graph.new_name, op.output))
            if op.type == "Conv":
                twin.input[1:] = [transposed(op.input[1], FILTERS), *op.input[2:]]
                convolutions |= {y: twin} if graph.has_one_use(y) else {}
            if op.type in ("Conv", *POOLS):
                twin.type = f"_{op.type}Last"
            elif op.type == "Concat":
                twin = make_op("Concat", twin.input, twin.output, axis=3)
            ops.append(twin)
            turned[y] = twin.output[0]
        # Every image is turned back. Most of these are then removed, since nothing reads them.
        ops.append(make_op("Transpose", [turned[y]], [y], axes=FIRST))
    return remove_unused(graph.with_ops(ops), graph.outputs)


def _can_turn(op: OperatorDef, graph: Graph, turned: Collection[str]) -> bool:
    """Say whether an operator is a convolution, or can work on images that are turned already."""
    schema, sides_unused = SCHEMAS.Get(op.type), not any(map(graph.is_used, op.output[1:]))
    if op.type == "Concat":
        args = schema.read_arguments(op)
        fits = args.get_int("axis") == 1 and not args.get_bool("add_axis")
    else:
        fits = schema.shape is same_as_input or op.type in (*POOLS, *ELEMENT_WISE)
    return op.type == "Conv" or (fits and sides_unused and all(x in turned for x in op.input))


predictor.LAYOUTS.append(channels_last)


def turn(info: TensorInfo, axes: tuple[int, ...]) -> TensorInfo:
    expect_images(info)
    return replace(info, dims=tuple(info.dims[axis] for axis in axes))


def twin_of(name: str, **more: Arg) -> Callable[[OperatorClass], OperatorClass]:
    """`@operator` for the twin of an operator, whose schema then checks the shapes."""
    schema = SCHEMAS.Get(name)

    def shape(args: Arguments, inputs: Infos) -> Infos:
        usual = [*map(turn, inputs, (FIRST, FILTERS_BACK)), *inputs[2:]]
        return [turn(y, LAST) for y in schema.infer(args, usual) or ()]

    args, fixed = {**schema.about, **more}, schema.fixed
    return operator(
        f"_{name}Last", inputs=schema.inputs, outputs=["Y"], args=args, fixed=fixed, shape=shape
    )


@twin_of("Conv", relu=Arg(False, "Whether a Relu follows."))
class ConvLast(Operator):
    """Y = patches·W + b, where each row of `patches` is what one window sees."""

    def reshape(self) -> None:
        x, w = (TensorInfo(self.input(index).shape) for index in (0, 1))
        self.window, _ = conv_geometry(self.args, turn(x, FIRST), turn(w, FILTERS_BACK))
        self.group, self.relu = self.args.get_int("group"), self.args.get_bool("relu")
        self.depth, self.space = math.prod(w.dims[:3]), Scratch(self.store.scratch)
        self.depthwise = w.dims[2] == 1 and w.dims[3] == self.group > 1
        self.tasks: dict[int, list[tuple[Piece, slice]]] = {}  # by the number of threads

    def run(self) -> None:
        (x, w, *bias), y = self.inputs(), self.output(0)
        threads = thread_count(y.size * (self.depth * (PASS if self.depthwise else 1) + 2 * PASS))
        if threads not in self.tasks:
            self.tasks[threads] = self.plan(y.shape, threads) if y.size else []

        def compute(task: tuple[Piece, slice]) -> None:
            piece, filters = task
            out = y[*(slice(run.start, run.stop) for run in piece), filters]
            seen = windows(x[:, None], slice(0, 1), self.window, piece, self.space)[:, 0]
            (self.each_channel if self.depthwise else self.multiply)(seen, w[..., filters], out)
            # The bias is repeated for each column, so that numpy's loop runs along a whole row.
            row = self.space("out", out.shape[2:], out.dtype)
            with unbuffered(row.size if out.flags.c_contiguous else row.shape[1]):
                for b in bias:
                    row[...] = b.ravel()[filters]
                    out += row
                if self.relu:
                    row.fill(0)
                    np.maximum(out, row, out=out)

        for_each(compute, self.tasks[threads], threads)

    def plan(self, y: tuple[int, ...], threads: int) -> list[tuple[Piece, slice]]:
        """Cut the work into blocks of pixels. For few pixels, the threads share the filters."""
        images, height, width, filters = y
        limit = CACHED // (self.group * self.depth + filters)
        limit = max(limit, min(LEAST_COLUMNS, 4 * filters // self.group))
        shares = threads if self.group == 1 and images * height * width < filters else 1
        pieces = even_pieces(images, height, width, limit, threads // shares)
        return list(product(pieces, split(filters, shares)))

    def multiply(self, seen: Array, w: Array, out: Array) -> None:
        """One matrix product for each group. `seen` is (images, rows, columns, kh, kw, C)."""
        pixels, filters = math.prod(out.shape[:3]), (self.group, w.shape[3] // self.group)
        col = seen.reshape(*seen.shape[:5], self.group, w.shape[2]).transpose(5, 0, 1, 2, 3, 4, 6)
        if not col.flags.c_contiguous:  # as it is for a 1×1 kernel
            view, col = col.reshape(*col.shape[:5], -1), self.space("col", col.shape, w.dtype)
            copy_rows(view, col.reshape(view.shape))
        np.matmul(
            col.reshape(self.group, pixels, self.depth),
            w.reshape(self.depth, *filters).swapaxes(0, 1),
            out=out.reshape(pixels, *filters).swapaxes(0, 1),
        )

    def each_channel(self, seen: Array, w: Array, out: Array) -> None:
        """A depthwise convolution. W is repeated for each column, as the bias is."""
        images, rows, columns, kh, kw, channels = seen.shape
        repeated = self.space("col", (kh, kw, columns, channels), w.dtype)
        repeated[...] = w
        lines = seen.transpose(0, 1, 3, 4, 2, 5).reshape(images, rows, kh, kw, -1)
        filters, result = repeated.reshape(kh, kw, -1), out.reshape(images, rows, -1)
        np.einsum("nrijx,ijx->nrx", lines, filters, out=result)


class PoolLast(FastPooling):
    """Mixed into a tuned pooling, this shows it the images as (N, C, H, W), without a copy."""

    def input(self, index: int) -> Array:
        return super().input(index).transpose(FIRST)

    def output(self, index: int, *like: Any, **named: Any) -> Array:
        return super().output(index).transpose(FIRST)

    def reshape(self) -> None:
        super().reshape()
        self.small = False  # averaging by matrix products needs whole planes

    def as_planes(self, images: Array) -> Array:
        return images.transpose(LAST)


@twin_of("MaxPool")
class MaxPoolLast(PoolLast, FastMaxPool):
    """MaxPool, with channels last."""


@twin_of("AveragePool")
class AveragePoolLast(PoolLast, FastAveragePool):
    """AveragePool, with channels last."""
