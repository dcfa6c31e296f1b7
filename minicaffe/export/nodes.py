"""The table: for each of our operators, the ONNX nodes that compute the same."""

import math
from typing import Any

import numpy as np

from minicaffe.errors import NetError
from minicaffe.export.graph import Node, exports
from minicaffe.im2col import Window
from minicaffe.operators.convolution import conv_geometry
from minicaffe.operators.joining import crop_window, split_sizes
from minicaffe.operators.pooling import pool_geometry
from minicaffe.operators.reduction import reduced_axes
from minicaffe.operators.shapes import follows_caffe
from minicaffe.operators.windows import ROUND_UP, SAME, read_setting
from minicaffe.schema import TensorInfo

END = 2**31 - 1  # as the end of a slice: all that there is

SAME_NAME = ("Relu", "Sigmoid", "Tanh", "Exp", "Log", "Sqrt", "Abs", "Sum", "Max")
# These have a twin in ONNX with the same inputs. Listed are its name and the arguments to pass on.
TWINS = {
    **{name: name for name in SAME_NAME},
    "LeakyRelu": "LeakyRelu alpha",
    "Elu": "Elu alpha",
    "Negative": "Neg",
    "Copy": "Identity",
    "StopGradient": "Identity",
    "Flatten": "Flatten axis",
    "Gather": "Gather axis",
    "ArgMax": "ArgMax axis keepdims",
    "LRN": "LRN size alpha beta bias",
}


@exports(*TWINS)
def twin(node: Node) -> Any:
    name, *arguments = TWINS[node.definition.type].split()
    kinds = {"axis": int, "size": int, "keepdims": bool}
    settings = {a: kinds.get(a, float)(node.args.get(a)) for a in arguments}
    return node.add(name, *node.inputs, **settings)


@exports("Add", "Sub", "Mul", "Div")
def arithmetic(node: Node) -> Any:
    """ONNX lines up the last axes, so B gets axes of 1 at its end."""
    (a, b), axis, rank = node.inputs, node.args.get_int("axis"), len(node.shapes[1])
    extra = len(node.shapes[0]) - rank - axis
    if axis != -1 and rank and extra:  # A B of one number need not fit from the axis on.
        b = node.reshaped(1, [0] * rank + [1] * extra if min(extra, axis) >= 0 else [])
    return node.add(node.definition.type, a, b)


@exports("Scale", "Power")
def power(node: Node) -> Any:
    y = node.inputs[0]
    for op_type, name, neutral in [("Mul", "scale", 1), ("Add", "shift", 0), ("Pow", "power", 1)]:
        if node.args.has(name) and name in node.schema.args and node.args.get(name) != neutral:
            y = node.add(op_type, y, node.args.get_float(name))
    return y


@exports("WeightedSum")
def weighted_sum(node: Node) -> Any:
    terms = [(node.inputs[i], node.reshaped(i + 1, [])) for i in range(0, len(node.inputs), 2)]
    return node.add("Sum", *(node.add("Mul", *term) for term in terms))


@exports("Clip")
def clip(node: Node) -> Any:
    return node.add("Clip", node.inputs[0], *map(node.args.get_float, ("min", "max")))


@exports("PRelu")
def prelu(node: Node) -> Any:
    shape = [-1] + [1] * (len(node.shapes[0]) - 2)
    return node.add("PRelu", node.inputs[0], node.reshaped(1, shape))


@exports("Gelu")
def gelu(node: Node) -> Any:
    x, add = node.inputs[0], node.add
    if node.args.get_bool("fast_gelu"):
        cubic = add("Add", x, add("Mul", add("Mul", add("Mul", x, x), x), 0.044715))
        curve = add("Tanh", add("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        curve = add("Erf", add("Mul", x, math.sqrt(0.5)))
    return add("Mul", add("Mul", x, 0.5), add("Add", curve, 1.0))


@exports("Softplus")
def softplus(node: Node) -> Any:
    """Written so that no runtime takes the exp of a large number."""
    x, add = node.inputs[0], node.add
    return add("Add", add("Relu", x), add("Softplus", add("Neg", add("Abs", x))))


@exports("Threshold")
def threshold(node: Node) -> Any:
    above = node.add("Greater", node.inputs[0], node.args.get_float("threshold"))
    return node.add("Cast", above, to=node.output_type())


@exports("Largest")
def largest(node: Node) -> Any:
    """Of equal values, TopK takes the first and Caffe the last. So the axis is reversed."""
    x, add, axis = node.inputs[0], node.add, node.axis()
    backwards = add("Slice", x, [-1], [-END], [axis], [-1])
    values, places = add("TopK", backwards, [node.args.get_int("k")], axis=axis, outputs=2)
    last = add("Sub", add("Gather", add("Shape", x), [axis]), 1)
    return add("Cast", add("Sub", last, places), to=node.output_type()), values


@exports("Softmax")
def softmax(node: Node) -> Any:
    """ONNX works along one axis, as Caffe does. Caffe2 takes all from `axis` on together."""
    x, axis = node.inputs[0], node.axis()
    if follows_caffe(node.args) or axis == len(node.shapes[0]) - 1:
        return node.add("Softmax", x, axis=axis)
    rows = node.add("Softmax", node.add("Flatten", x, axis=axis), axis=1)
    return node.add("Reshape", rows, node.add("Shape", x))


@exports("Dropout")
def dropout(node: Node) -> str:
    _refuse_training(node)
    return node.inputs[0]


def _refuse_training(node: Node) -> None:
    if not node.args.get_bool("is_test"):
        raise NetError(
            "It is set up for training. Build it with is_test=1; or in Caffe, use the TEST phase, "
            "and no use_global_stats: false."
        )


@exports("SpatialBN", "BatchNorm")
def batch_norm(node: Node) -> Any:
    _refuse_training(node)
    parameters: list[Any] = node.inputs[1:]
    if node.definition.type == "BatchNorm":  # Caffe stores sums, and a count to divide them by.
        mean, variance, count = map(node.value, (1, 2, 3))
        share = 1 / count.item() if count.item() else 0
        parameters = [np.ones_like(mean), np.zeros_like(mean), mean * share, variance * share]
    epsilon = node.args.get_float("epsilon")
    return node.add("BatchNormalization", node.inputs[0], *parameters, epsilon=epsilon)


@exports("LayerNorm")
def layer_norm(node: Node) -> Any:
    x, add, axes = node.inputs[0], node.add, range(node.axis(), len(node.shapes[0]))
    centred = add("Sub", x, add("ReduceMean", x, axes=axes))
    variance = add("ReduceMean", add("Mul", centred, centred), axes=axes)
    y = add("Div", centred, add("Sqrt", add("Add", variance, node.args.get_float("epsilon"))))
    for index, op_type in enumerate(["Mul", "Add"][: len(node.inputs) - 1], start=1):
        y = add(op_type, y, node.reshaped(index, node.shapes[0][node.axis() :]))
    return y


@exports("ReduceSum", "ReduceMean")
def reduce(node: Node) -> Any:
    axes = sorted(reduced_axes(node.args, TensorInfo(node.shapes[0])))
    keepdims = int(node.args.get_bool("keepdims"))
    if not axes:  # One number is its own sum and mean.
        return node.inputs[0]
    if node.definition.type == "ReduceMean":
        return node.add("ReduceMean", node.inputs[0], axes=axes, keepdims=keepdims)
    return node.add("ReduceSum", node.inputs[0], axes, keepdims=keepdims)


@exports("FC", "FCTransposed")
def fully_connected(node: Node) -> Any:
    axis, transposed = node.axis(), node.definition.type == "FC"
    w = node.reshaped(1, [math.prod(node.shapes[1][: node.args.get_int("axis_w")]), -1])
    rows = node.inputs[0]
    if (len(node.shapes[0]), axis) != (2, 1):  # It is not a matrix of rows yet.
        rows = node.add("Flatten", rows, axis=axis)
    y = node.add("Gemm", rows, w, node.reshaped(2, [-1]), transB=int(transposed))
    if axis == 1:
        return y
    leading = node.add("Slice", node.add("Shape", node.inputs[0]), [0], [axis])
    return node.add("Reshape", y, node.add("Concat", leading, [math.prod(node.shapes[2])], axis=0))


@exports("MatMul", "BatchMatMul")
def matrix_product(node: Node) -> Any:
    factors, added = list[str](), list[int]()
    for x, dims, side, axis in zip(node.inputs, node.shapes, "ab", (-2, -1), strict=False):
        if node.definition.type == "MatMul":
            x, dims = node.add("Flatten", x, axis=node.args.get_int(f"axis_{side}")), (0, 0)
        if len(dims) == 1:  # onnxruntime's optimiser gets a vector wrong, so it becomes a matrix.
            x, added = node.add("Unsqueeze", x, [axis]), [*added, axis]
        elif node.args.get_bool(f"trans_{side}"):
            *stack, rows, columns = range(len(dims))
            x = node.add("Transpose", x, perm=[*stack, columns, rows])
        factors.append(x)
    y = node.add("MatMul", *factors)
    y = node.add("Squeeze", y, added[:1]) if added else y  # Two vectors keep one axis.
    return node.add("Reshape", y, node.add("Shape", node.inputs[2])) if node.inputs[2:] else y


def _trimmed(node: Node, window: Window) -> Any:
    """Under a stride wider than the kernel, "same" pads may be below 0. Cut those pixels off."""
    x, add = node.inputs[0], node.add
    if np.all(np.less_equal(window.stride, window.kernel)):
        return x
    size = add("Slice", add("Shape", x), [2], [4])
    last = add("Add", add("Mod", add("Sub", size, 1), window.stride), 1)  # the last window's room
    spare = add("Max", add("Sub", last, window.kernel), 0)
    start = add("Div", spare, 2)
    return add("Slice", x, start, add("Sub", add("Add", start, size), spare), [2, 3])


@exports("Conv", "ConvTranspose")
def convolution(node: Node) -> Any:
    found, _ = conv_geometry(node.args, *map(TensorInfo, node.shapes[:2]))
    settings: dict[str, Any] = {"kernel_shape": found.kernel, "strides": found.stride}
    settings.update(dilations=found.dilation, group=node.args.get_int("group"))
    if node.definition.type == "ConvTranspose":
        settings["output_padding"] = read_setting(node.args, "adj", (0, 0))
    elif min(found.room(axis, node.shapes[0][2 + axis]) for axis in (0, 1)) < 0:
        raise NetError("Its kernel is larger than its padded input, which ONNX does not allow.")
    # With a stride, the pads that keep the size depend on that size.
    mode = node.args.get_int("legacy_pad") if found.stride != (1, 1) else None
    if mode == ROUND_UP:
        raise NetError("ONNX's Conv cannot round its output's size up. Give the pads.")
    same = mode == SAME
    if same and found.dilation != (1, 1):
        raise NetError("ONNX's runtimes choose no pads for a dilated kernel. Give the pads.")
    settings.update({"auto_pad": "SAME_UPPER"} if same else {"pads": found.pads})
    x = _trimmed(node, found) if same else node.inputs[0]
    bias = [node.reshaped(2, [-1])] if node.inputs[2:] else []
    return node.add(node.definition.type, x, node.inputs[1], *bias, **settings)


@exports("MaxPool", "AveragePool")
def pooling(node: Node) -> Any:
    """Runtimes disagree about ONNX's `ceil_mode`, so we round up by padding the far sides."""
    x, args, op_type = node.inputs[0], node.args, node.definition.type
    if args.get_bool("global_pooling"):
        return node.add(f"Global{op_type}", x)
    found, size = pool_geometry(args, TensorInfo(node.shapes[0]))
    kernel, stride = np.array(found.kernel), np.array(found.stride)
    near, far = np.array(found.pads[:2]), np.array(found.pads[2:])
    settings: dict[str, Any] = {"kernel_shape": found.kernel, "strides": found.stride}
    # With kernel - 1 more, a last window still starts inside the image.
    extra = np.minimum(stride - 1, kernel - 1 - far) * (args.get_int("legacy_pad") == ROUND_UP)
    # Only without a pad may one start beyond it, where there is nothing to pool.
    beyond = (stride - kernel) * (args.get_int("legacy_pad") == ROUND_UP) * (near == 0)
    beyond = np.maximum(beyond, 0) * (not (follows_caffe(args) and any(found.pads)))
    if op_type == "MaxPool" and beyond.any():
        x = node.add("Pad", x, [0] * 6 + list(beyond), np.finfo(np.float32).min)
    elif tuple((node.shapes[0][2:] + near + far + extra - kernel) // stride + 1) < size:
        raise NetError("Its last window lies outside the image, and the mean of nothing is NaN.")
    if op_type == "AveragePool":
        counts_pads = follows_caffe(args) or args.get_bool("count_include_pad")
        if follows_caffe(args) and extra.any():  # Caffe counts its own padding, but not the extra.
            x = node.add("Pad", x, [0, 0, *near, 0, 0, *far]) if any(found.pads) else x
            near, far, counts_pads = near * 0, far * 0, False
        settings["count_include_pad"] = int(counts_pads)
    if args.get_int("legacy_pad") == SAME:
        return node.add(op_type, _trimmed(node, found), auto_pad="SAME_UPPER", **settings)
    return node.add(op_type, x, pads=np.r_[near, far + extra].tolist(), **settings)


@exports("Reshape")
def reshape(node: Node) -> Any:
    """In ONNX too a 0 keeps a size, but that serves only for the axes before those replaced."""
    x, rank = node.inputs[0], len(node.shapes[0])
    wanted = node.value(1).tolist() if node.inputs[1:] else node.args.get_ints("shape")
    start, count = node.args.get_int("axis") % (rank + 1), node.args.get_int("num_axes")
    shape: Any = np.array([0] * start + list(wanted), np.int64)
    if count != -1 and start + count < rank:
        rest = node.add("Slice", node.add("Shape", x), [start + count], [rank])
        shape = node.add("Concat", shape, rest, axis=0)
    return node.add("Reshape", x, shape)


@exports("FlattenToVec", "ResizeLike")
def resize(node: Node) -> Any:
    shape = node.add("Shape", node.inputs[1]) if node.inputs[1:] else [-1]
    return node.add("Reshape", node.inputs[0], shape)


@exports("Transpose")
def transpose(node: Node) -> Any:
    given = node.args.get_ints("axes") if node.args.has("axes") else ()
    order = given or range(len(node.shapes[0]))[::-1]
    return node.add("Transpose", *node.inputs, perm=order or None)


@exports("Cast")
def cast(node: Node) -> Any:
    return node.add("Cast", *node.inputs, to=node.output_type())


@exports("Concat")
def concat(node: Node) -> Any:
    axis, parts = node.args.get_int("axis"), node.inputs
    if node.args.get_bool("add_axis"):
        parts = [node.add("Unsqueeze", x, [axis]) for x in parts]
    return node.add("Concat", *parts, axis=axis)


@exports("Split")
def split(node: Node) -> Any:
    x, axis, count = node.inputs[0], node.axis(), len(node.definition.output)
    if count == 1:
        parts = [x]
    elif not (node.inputs[1:] or node.args.has("split") or node.args.has("points")):
        parts = node.add("Split", x, axis=axis, outputs=count)
    else:  # The last part takes what is left, so that the axis may have any length.
        length = node.shapes[0][axis]
        sizes = node.value(1) if node.inputs[1:] else split_sizes(node.args, [], length)
        ends = [0, *np.cumsum(sizes)[:-1], END]
        parts = [node.add("Slice", x, [ends[i]], [ends[i + 1]], [axis]) for i in range(count)]
    if node.args.get_bool("add_axis"):
        return [node.add("Squeeze", part, [axis]) for part in parts]
    return parts


@exports("Crop")
def crop(node: Node) -> Any:
    (x, like), axis, rank = node.inputs, node.axis(), len(node.shapes[0])
    starts = [cut.start for cut in crop_window(node.args, node.shapes[1])[axis:]]
    sizes = node.add("Slice", node.add("Shape", like), [axis], [rank])
    return node.add("Slice", x, starts, node.add("Add", sizes, starts), range(axis, rank))


@exports("Tile")
def tile(node: Node) -> Any:
    given = [node.value(index).item() for index in range(1, len(node.inputs))]
    tiles, axis = given + [node.args.get_int(name) for name in ("tiles", "axis")[len(given) :]]
    repeats = [1] * len(node.shapes[0])
    repeats[axis] = tiles
    return node.add("Tile", node.inputs[0], repeats)
