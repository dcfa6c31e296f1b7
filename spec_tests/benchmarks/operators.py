"""Time every operator, forward and backward, small and large, beside PyTorch.

    python -m spec_tests.benchmarks.operators [TYPE ...] [--worst N]

Both run in this process, in turns, on one thread. A figure is the least processor time of some
runs. A small input has about a thousand elements, and a large one about a million and a half.
"""

import argparse
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional as F

import minicaffe
from minicaffe.gradient import GRADIENT_MAKERS, backward_pass
from minicaffe.net import create_net
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import SCHEMAS
from minicaffe.workspace import Workspace
from spec_tests.benchmarks.timing import least_seconds

# The length of each axis: batch, channels, height and width of images; rows and columns; one.
SIZES = {
    "small": {"n": 2, "c": 8, "h": 8, "w": 9, "r": 16, "k": 72},
    "large": {"n": 8, "c": 64, "h": 54, "w": 56, "r": 1500, "k": 1000},
}
TARGET, TARGETS = 4, {"Gelu": 7}  # the most that a large operator may take, over PyTorch's time


class Row(NamedTuple):
    """An operator, its inputs' axes, and the same work in PyTorch.

    An input is normal draws; after + its absolute value; after % from 0 to 1; after # whole numbers
    below k.
    """

    type: str
    inputs: str
    peer: object
    args: dict = {}  # noqa: RUF012
    outputs: str = "y"  # a digit is that input, updated in place. The gradient is that of y.


def step_of(kind, **settings):
    """One step of a PyTorch optimizer, for an update whose parameter comes first."""
    made = {}

    def step(param, *others):
        if param not in made:
            param.grad, made[param] = others[0], kind([param], **settings)
        made[param].step()

    return step


def contrastive(a, b, alike):
    d = (a - b).norm(dim=1)
    return torch.where(alike > 1, d * d, F.relu(1 - d) ** 2).mean() / 2


def halves(x):
    first, _ = (part.clone() for part in x.chunk(2, 1))
    return first


def batch_norm(training):
    return lambda x, s, b, m, v: F.batch_norm(x, m.detach(), v.detach(), s, b, training)


def caffe_norm(training):
    return lambda x, m, v, _: F.batch_norm(x, m.detach(), v.detach(), training=training)


WINDOW, BY_CHANNEL = {"kernel": 3, "stride": 2}, {"broadcast": 1, "axis": 1}
TABLE = [
    *(Row(name, "nchw", getattr(torch, name.lower())) for name in ("Relu", "Sigmoid", "Tanh")),
    *(Row(name, "nchw", getattr(torch, name.lower())) for name in ("Exp", "Abs", "Negative")),
    *(Row(name, "+nchw", getattr(torch, name.lower())) for name in ("Log", "Sqrt")),
    Row("Clip", "nchw", lambda x: x.clamp(0, 1), {"min": 0.0, "max": 1.0}),
    Row("LeakyRelu", "nchw", F.leaky_relu),
    Row("PRelu", "nchw c", F.prelu),
    Row("Elu", "nchw", F.elu),
    Row("Gelu", "nchw", F.gelu),
    Row("Gelu", "nchw", lambda x: F.gelu(x, approximate="tanh"), {"fast_gelu": 1}),
    Row("Softplus", "nchw", F.softplus),
    Row("Threshold", "nchw", lambda x: (x > 0).float()),
    Row("Power", "+nchw", lambda x: (2 * x + 1) ** 0.75, {"power": 0.75, "scale": 2, "shift": 1}),
    Row("Scale", "nchw", lambda x: x * 2, {"scale": 2.0}),
    *(
        Row(name, "nchw nchw", getattr(torch, name.lower()))
        for name in ("Add", "Sub", "Mul", "Div")
    ),
    Row("Add", "nchw c", lambda x, b: x + b[:, None, None], BY_CHANNEL),
    Row("Mul", "nchw c", lambda x, b: x * b[:, None, None], BY_CHANNEL),
    Row("Sum", "nchw nchw nchw", lambda a, b, c: a + b + c),
    Row("Max", "nchw nchw", torch.maximum),
    Row("WeightedSum", "nchw 1 nchw 1", lambda a, s, b, t: a * s.detach() + b * t.detach()),
    Row("Dropout", "nchw", F.dropout, {"is_test": 0}, "ym"),
    Row("Conv", "nchw cc33 c", lambda *xs: F.conv2d(*xs, padding=1), {"pad": 1}),
    Row("Conv", "nchw cc11 c", F.conv2d),
    Row(
        "ConvTranspose", "nchw c844 8", lambda *xs: F.conv_transpose2d(*xs, stride=2), {"stride": 2}
    ),
    Row("MaxPool", "nchw", lambda x: F.max_pool2d(x, 3, 2), WINDOW),
    Row("MaxPool", "nchw", lambda x: F.adaptive_max_pool2d(x, 1), {"global_pooling": 1}),
    Row("AveragePool", "nchw", lambda x: F.avg_pool2d(x, 3, 2), WINDOW),
    Row("AveragePool", "nchw", lambda x: F.adaptive_avg_pool2d(x, 1), {"global_pooling": 1}),
    Row(
        "LRN",
        "nchw",
        lambda x: F.local_response_norm(x, 5),
        {"size": 5, "alpha": 1e-4, "beta": 0.75},
    ),
    Row("SpatialBN", "nchw c c c +c", batch_norm(True), {"is_test": 0}, "y34ms"),
    Row("SpatialBN", "nchw c c c +c", batch_norm(False), {"is_test": 1}),
    Row("BatchNorm", "nchw c +c +1", caffe_norm(True), {"is_test": 0}, "y123s"),
    Row("BatchNorm", "nchw c +c +1", caffe_norm(False), {"is_test": 1}),
    Row(
        "LayerNorm",
        "rk k k",
        lambda x, *w: F.layer_norm(x, w[0].shape, *w),
        {"elementwise_affine": 1},
        "yms",
    ),
    Row("FC", "rk ck c", F.linear),
    Row("FCTransposed", "rk kc c", lambda x, w, b: torch.addmm(b, x, w)),
    Row("MatMul", "rk kc", torch.mm),
    Row("BatchMatMul", "nchw ncwh", torch.matmul),
    Row("Softmax", "rk", lambda x: x.softmax(1)),
    Row("Softmax", "nchw", lambda x: x.softmax(1), {"convention": "caffe"}),
    Row("SoftmaxWithLoss", "rk #r", F.cross_entropy, {}, "py"),
    Row("LabelCrossEntropy", "+rk #r", lambda p, label: -p.gather(1, label[:, None]).log()),
    Row(
        "SigmoidCrossEntropy",
        "rk %rk",
        lambda x, t: F.binary_cross_entropy_with_logits(x, t.detach()),
    ),
    Row("SquaredL2Distance", "rk rk", lambda a, b: (a - b).square().sum(1) / 2),
    Row("ContrastiveLoss", "rk rk +r", contrastive),
    Row("AveragedLoss", "rk", torch.mean),
    Row("TotalLoss", "rk", torch.sum, {"weights": [1.0]}),
    Row("Accuracy", "rk #r", lambda x, label: (x.argmax(1) == label).float().mean()),
    Row("ArgMax", "rk", lambda x: x.argmax(1)),
    Row("Largest", "rk", lambda x: x.topk(5)[1], {"k": 5}, "yv"),
    Row("ReduceSum", "nchw", lambda x: x.sum(1, True), {"axes": [1]}),
    Row("ReduceMean", "nchw", lambda x: x.mean(3, True), {"axes": [3]}),
    Row("Tile", "rk", lambda x: x.repeat(1, 2), {"tiles": 2, "axis": 1}),
    Row("Gather", "kk #r", lambda table, rows: F.embedding(rows, table)),
    Row("Concat", "nchw nchw", lambda *xs: torch.cat(xs, 1), {}, "ys"),
    Row("Split", "nchw", halves, {}, "yz"),
    Row("Crop", "nchw nchh", lambda x, like: x[..., : like.shape[3]].clone(), {"axis": 3}),
    Row("Transpose", "nchw", lambda x: x.permute(0, 2, 3, 1).contiguous(), {"axes": [0, 2, 3, 1]}),
    Row("Cast", "nchw", lambda x: x.double(), {"to": "double"}),
    # A tensor here owns its memory, so these copy, and PyTorch is asked to copy too.
    *(
        Row(name, "nchw", torch.clone)
        for name in ("Copy", "StopGradient", "Flatten", "FlattenToVec")
    ),
    *(
        Row(name, "nchw nchw", lambda x, _: x.clone())
        for name in ("ResizeLike", "CopyOnDeviceLike")
    ),
    Row("Reshape", "nchw", torch.clone, {"shape": [0, -1]}, "ys"),
    Row("ConstantFill", "nchw", torch.zeros_like),
    *(
        Row(name, "nchw", torch.rand_like)
        for name in ("UniformFill", "XavierFill", "PositiveUnitballFill")
    ),
    *(Row(name, "nchw", torch.randn_like) for name in ("GaussianFill", "MSRAFill")),
    Row(
        "MomentumSGDUpdate",
        "rk rk 1 rk",
        step_of(torch.optim.SGD, momentum=0.9),
        {"momentum": 0.9},
        "s13",
    ),
    Row("Adagrad", "rk +rk rk 1", step_of(torch.optim.Adagrad), {}, "01"),
    Row("Adam", "rk rk +rk rk 1 #1", step_of(torch.optim.Adam), {}, "012"),
    Row("RMSPropUpdate", "rk +rk rk 1", step_of(torch.optim.RMSprop), {}, "01"),
    Row("AdaDeltaUpdate", "rk +rk +rk rk 1", step_of(torch.optim.Adadelta), {}, "012"),
    Row("WeightDecay", "rk rk", lambda g, w: g.add_(w, alpha=0.1), {"decay": 0.1}, "0"),
    Row("ClipFactor", "rk", lambda g: (1 / g.norm()).clamp(max=1), {"threshold": 1.0}),
]


def array(word, sizes, rng):
    shape = [sizes.get(axis) or int(axis) for axis in word.lstrip("+#%")]
    if word[0] == "#":
        return rng.integers(sizes["k"], size=shape)
    values = (rng.random if word[0] == "%" else rng.standard_normal)(shape, np.float32)
    return np.abs(values) + np.float32(0.01) if word[0] == "+" else values


def timings(row, sizes):
    """Yield ("forward", our seconds, PyTorch's), and the same backward if both have a gradient."""
    rng, store = np.random.default_rng(0), Workspace()
    arrays = {str(n): array(word, sizes, rng) for n, word in enumerate(row.inputs.split())}
    for name, values in arrays.items():
        store.FeedBlob(name, values)
    op = make_op(row.type, arrays, row.outputs, **row.args)
    tensors = [torch.from_numpy(values) for values in arrays.values()]
    forward = create_net(NetDef(op=[op]), store)
    yield "forward", least_seconds(forward.Run, lambda: row.peer(*tensors))

    ops = backward_pass([op], {"y": "dy"})[0] if row.type in GRADIENT_MAKERS else []
    if not ops:
        return
    floats = [each.requires_grad_() for each in tensors if each.is_floating_point()]
    y = row.peer(*tensors)
    if y.requires_grad:
        dy = np.asarray(rng.standard_normal(store.FetchBlob("y").shape), y.detach().numpy().dtype)
        store.FeedBlob("dy", dy)
        given, backward = torch.from_numpy(dy).reshape(y.shape), create_net(NetDef(op=ops), store)

        def theirs():  # A gradient that is only a view of dY is written out, as ours is.
            found = torch.autograd.grad(y, floats, given, retain_graph=True, allow_unused=True)
            views = [g for g in found if g is not None and g.data_ptr() == given.data_ptr()]
            return [view.clone(memory_format=torch.contiguous_format) for view in views]

        yield "backward", least_seconds(backward.Run, theirs)


def measure(types=()):
    """Return (ratio when large, title, target, {size: (our seconds, PyTorch's)}), worst first."""
    minicaffe.set_num_threads(1)
    torch.set_num_threads(1)
    found = {}
    for row in TABLE:
        for size, sizes in SIZES.items() if row.type in (types or [row.type]) else ():
            settings = ", ".join([row.inputs, *(f"{k}={v}" for k, v in row.args.items())])
            for direction, seconds in timings(row, sizes):
                key = f"{row.type} {direction} ({settings})", TARGETS.get(row.type, TARGET)
                found.setdefault(key, {})[size] = seconds
    return sorted(((np.divide(*s["large"]), *key, s) for key, s in found.items()), reverse=True)


def untimed():
    """List the built-in operators that have no row, and are not the gradient of one that has."""
    names = [name for name in SCHEMAS if SCHEMAS.Get(name).built_in and name[0] != "_"]
    timed = {row.type for row in TABLE} | {"SparseToDense", "BatchGather"}
    return [name for name in names if name.partition("Grad")[0] not in timed and name not in timed]


def report(types=(), worst=None):
    """Yield the lines of a table, with the largest ratios first."""
    results = measure(types)
    yield "| Operator | Large, ms | PyTorch | Ratio | Small, µs | PyTorch |"
    yield "|---|--:|--:|--:|--:|--:|"
    for ratio, title, target, seconds in results[:worst]:
        large = " | ".join(f"{each * 1e3:.2f}" for each in seconds["large"])
        small = " | ".join(f"{each * 1e6:.0f}" for each in seconds["small"])
        missed = f", over {target}" if round(ratio, 1) > target else ""
        yield f"| {title} | {large} | {ratio:.1f}{missed} | {small} |"
    median = np.median([ratio for ratio, *_ in results])
    yield f"\nThe median of all {len(results)} ratios is {median:.1f}."


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("types", nargs="*", help="types of operator (all)")
    parser.add_argument("--worst", type=int, help="print only so many rows")
    args = parser.parse_args()
    print("\n".join(report(args.types, args.worst)))
    if not args.types and not args.worst:
        print(f"Not timed here: {', '.join(untimed())}.")


if __name__ == "__main__":
    main()
