"""Each CUDA operator, forward and backward, against the CPU's on the same inputs."""

import zlib

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.cuda import CUDAContext, Kernel
from minicaffe.cuda.device import get_device
from minicaffe.errors import DeviceError, OperatorError, RegistryError
from minicaffe.op import OPERATORS, PortableOperator
from minicaffe.proto import caffe2_pb2

pytestmark = pytest.mark.spec("GPU-3")

CPU, CUDA = caffe2_pb2.DeviceOption(), core.DeviceOption(caffe2_pb2.CUDA)


def real(*shape):
    return lambda rng, dtype: rng.standard_normal(shape).astype(dtype)


def positive(*shape):
    return lambda rng, dtype: rng.uniform(0.2, 2, shape).astype(dtype)


def tied(*shape):
    """Few values, so that there are many ties."""
    return lambda rng, dtype: rng.integers(-1, 2, shape).astype(dtype)


def labels(classes, *shape, kind=np.int32):
    return lambda rng, dtype: rng.integers(0, classes, shape).astype(kind)


def given(*values):
    return lambda rng, dtype: np.array(values, dtype)


CASES = []


def case(kind, inputs, outputs="y", grad=0, **args):
    """Inputs are named a, b, c, ...; `grad` is the output to go back from, or None."""
    CASES.append(pytest.param(kind, inputs, outputs.split(), grad, args, id=f"{kind}-{len(CASES)}"))


IMAGES, NO_IMAGES = (2, 3, 9, 11), (0, 3, 9, 11)
for shape in (IMAGES, NO_IMAGES):
    for kind in ("Relu", "Sigmoid", "Tanh"):
        case(kind, [real(*shape)])
        case(kind, [real(*shape)], "a")
    case("LeakyRelu", [real(*shape)], alpha=-0.3)
    case("Dropout", [real(*shape)], is_test=1)
    case("LRN", [real(*shape)], "y scale", size=3, alpha=0.4, beta=0.75, bias=2.0)
    case("Transpose", [real(*shape)], axes=[1, 3, 0, 2])
    case("Cast", [real(*shape)], to=core.DataType.DOUBLE)
    case("Concat", [real(*shape), real(shape[0], 0, 9, 11), real(shape[0], 2, 9, 11)], "y sizes")
    case("Split", [real(*shape)], "y z", axis=3, split=[4, 7])
    case("Conv", [real(*shape), real(4, 3, 3, 2), real(4)], kernels=[3, 2], pads=[1, 0, 2, 1])
    case("FC", [real(*shape), real(5, 297), real(5)])
    for kind in ("MaxPool", "AveragePool"):
        case(kind, [tied(*shape)], kernels=[3, 2], strides=[2, 1], pads=[1, 0, 2, 1])
    for is_test, outputs in [(0, "y d e mean inv_std"), (1, "y")]:
        case("SpatialBN", [real(*shape), *[real(3)] * 3, positive(3)], outputs, is_test=is_test)
    for is_test, outputs in [(0, "y b c d inv_std"), (1, "y")]:
        sums = [real(3), positive(3), positive(1)]
        case("BatchNorm", [real(*shape), *sums], outputs, is_test=is_test, momentum=0.8)

for shape in ((3, 5, 21), (0, 5, 21)):
    for kind in ("Exp", "Abs", "Negative", "Elu", "Gelu", "Softplus", "Threshold", "FlattenToVec"):
        case(kind, [real(*shape)])
    case("Log", [positive(*shape)])
    case("Sqrt", [positive(*shape)], "a")
    case("Gelu", [real(*shape)], fast_gelu=1)
    case("Clip", [tied(*shape)], min=-1.0, max=0.5)
    case("ReduceSum", [real(*shape)], axes=[0, 2], keepdims=0)
    case("ReduceMean", [real(*shape)], axes=[0])
    case("Tile", [real(*shape)], tiles=3, axis=1)
    case("ArgMax", [tied(*shape)], grad=None, axis=1)
    case("Gather", [real(*shape), labels(5, 2, 9, kind=np.int64)], axis=1)
    case("Gather", [real(4, 3), labels(4, *shape)])
    case("BatchMatMul", [real(*shape), real(shape[0], 2, 21)], trans_b=1)
    case("LayerNorm", [real(*shape)], "y mean std")
    case("LayerNorm", [real(*shape), *[real(21)] * 2], "y mean std", axis=2, elementwise_affine=1)
case("ArgMax", [given(1, np.nan, 3, np.nan)], grad=None, keepdims=0)
case("Negative", [labels(9, 7, kind=np.int64)], grad=None)
case("Gather", [labels(9, 7), labels(7, 3)], grad=None)
case("BatchMatMul", [real(2, 1, 4, 3), real(5, 4, 2)], grad=None, trans_a=1, broadcast=1)

case("LRN", [real(2, 7, 3, 5)], size=5, alpha=1.5, beta=0.5)
case("SpatialBN", [real(301, 2), *[real(2)] * 3, positive(2)], "y d e mean inv_std", is_test=0)
case("BatchNorm", [real(5, 3, 61), real(3), positive(3), given(2)], "a b c d inv_std", is_test=0)
case("BatchNorm", [real(2, 3), real(3), given(0, 0, 0), given(0)], is_test=1)
case("Transpose", [real(3, 1, 5, 2)])
case("Cast", [positive(7, 43)], grad=None, to=core.DataType.INT32)
case("Cast", [labels(256, 7, 43, kind=np.uint8)], grad=None, to=core.DataType.FLOAT)
case("Concat", [real(3, 5), real(3, 5)], "y sizes", axis=-1, add_axis=1)
case("Concat", [real(3, 5), real(2, 5)], "y sizes", axis=0)
case("Conv", [real(2, 4, 8, 7), real(6, 2, 2, 3)], kernels=[2, 3], group=2, dilation=2, stride=2)
case("ConvTranspose", [real(2, 3, 4, 5), real(3, 2, 3, 3), real(2)], kernel=3, stride=2, pad=1)
for images in (1, 3):
    x = real(images, 4, 6, 7)
    case("Conv", [x, real(8, 1, 3, 3), real(8)], kernel=3, pad=1, group=4)
    case("Conv", [x, real(6, 2, 1, 1)], kernel=1, group=2)
    case("Conv", [x, real(5, 4, 1, 1), real(5)], kernel=1)
    case("Conv", [x, real(5, 4, 1, 1)], kernel=1, stride=2, pad=1)
    case("ConvTranspose", [x, real(4, 3, 2, 3), real(6)], kernels=[2, 3], stride=2, group=2)
case("ConvTranspose", [real(2, 3, 4, 5), real(3, 2, 1, 1)], kernel=1, adj=1)
case("BatchMatMul", [real(3), real(2, 3, 5)], grad=None, broadcast=1)
case("MatMul", [real(7, 5), real(7, 3)], trans_a=1)
case("Sum", [real(3, 101)] * 3)
case("Scale", [real(3, 101)], scale=-0.4)
case("Power", [positive(3, 101)], power=-0.75, scale=0.3, shift=1.0)
case("WeightedSum", [real(3, 101), real(1), real(3, 101), real(1)], grad_on_w=1)
case("SquaredL2Distance", [real(3, 301), real(3, 301)])
case("AveragedLoss", [real(301)])
case("Reshape", [real(3, 4, 5)], "y old", shape=[0, -1])
case("Flatten", [real(3, 4, 5)])
for nesterov, outputs in [(0, "a b d"), (1, "a b d"), (1, "step velocity param")]:
    inputs = [real(3, 101), real(3, 101), real(1), real(3, 101)]
    case("MomentumSGDUpdate", inputs, outputs, grad=None, momentum=0.9, nesterov=nesterov)

for kind in ("MaxPool", "AveragePool"):
    case(kind, [real(*IMAGES)], kernel=2, stride=2)
    case(kind, [tied(*IMAGES)], global_pooling=1)
    case(kind, [real(*IMAGES)], kernel=2, stride=4, legacy_pad=2)
    case(kind, [tied(2, 3, 8, 10)], kernel=3, stride=2, legacy_pad=3, convention="caffe")
    case(kind, [tied(2, 3, 8, 10)], kernel=3, stride=2, pad=1, legacy_pad=3, convention="caffe")
case("AveragePool", [real(*IMAGES)], kernel=3, pad=1, count_include_pad=1)

for kind in ("Add", "Sub", "Mul", "Div"):
    case(kind, [real(3, 101), positive(3, 101)])
    case(kind, [real(*IMAGES), positive(3)], broadcast=1, axis=1)
    case(kind, [real(*NO_IMAGES), positive(3)], broadcast=1, axis=1)
    case(kind, [real(2, 1, 5, 1), positive(3, 1, 4)])
    case(kind, [real(), positive(3, 101)])
case("Add", [real(*IMAGES), real(3, 9)], "a", broadcast=1, axis=1)
case("Mul", [labels(9, 3, 5, kind=np.int64), labels(9, 5, kind=np.int64)], grad=None)

for rows in (301, 0):
    case("Softmax", [real(rows, 3, 2)])
    case("SoftmaxWithLoss", [real(rows, 7), labels(7, rows)], "p y", grad=1, scale=2.0)
    case("LabelCrossEntropy", [positive(rows, 7), labels(7, rows, kind=np.int64)])
    case("Accuracy", [tied(rows, 7), labels(7, rows)], "y by_class", grad=None, top_k=2)
case("Softmax", [real(2, 5, 3, 4)], convention="caffe")
case("SoftmaxWithLoss", [real(9, 7), labels(7, 9, kind=np.int64), positive(9)], "p y", grad=1)
case("SoftmaxWithLoss", [real(9, 7), labels(1, 9)], "p y", grad=1, ignore_label=0)
case("LabelCrossEntropy", [given([0, 1]), labels(1, 1)])
for convention in ("caffe", "caffe2"):
    case("SoftmaxWithLoss", [given([0, 1000]), labels(1, 1)], "p y", grad=1, convention=convention)
    case("Accuracy", [given([np.nan] * 2), labels(2, 1)], grad=None, convention=convention)
PIXELS = {"convention": "caffe", "ignore_label": 4}
case("Accuracy", [tied(2, 4, 9, 7), labels(5, 2, 9, 7)], "y by_class", grad=None, top_k=3, **PIXELS)
for how in ("valid", "full", "batch_size", "none"):
    inputs = [real(2, 4, 3, 5), labels(5, 2, 3, 5)]
    case("SoftmaxWithLoss", inputs, "p y", grad=1, normalization=how, **PIXELS)


def make_ops(kind, count, outputs, grad, args):
    """Return the forward operator, and those of its backward pass from a blob called "back"."""
    op = core.CreateOperator(kind, list("abcde"[:count]), outputs, **args)
    if grad is None:
        return op, []
    net = core.Net("case")
    net.Proto().op.append(op)
    net.AddGradientOperators({outputs[grad]: "back"})
    return op, list(net.Proto().op[1:])


def run_on(device, op, backward, inputs, grad):
    workspace.ResetWorkspace()
    for name, value in zip(op.input, inputs, strict=True):
        workspace.FeedBlob(name, value, device)
    for step in [op, *backward]:
        step.device_option.CopyFrom(device)
        workspace.RunOperatorOnce(step)
        if step is op and backward:
            y = workspace.FetchBlob(op.output[grad])
            dy = np.random.default_rng(1).standard_normal(y.shape).astype(y.dtype)
            workspace.FeedBlob("back", dy, device)
    return {name: workspace.FetchBlob(name) for name in workspace.Blobs()}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("kind", "makers", "outputs", "grad", "args"), CASES)
def test_an_operator_and_its_gradient_agree_with_the_cpu(kind, makers, outputs, grad, args, dtype):
    rng = np.random.default_rng(zlib.crc32(kind.encode()))
    inputs = [make(rng, dtype) for make in makers]
    ops = make_ops(kind, len(inputs), outputs, grad, args)
    expected, actual = (run_on(device, *ops, inputs, grad) for device in (CPU, CUDA))
    assert actual.keys() == expected.keys()
    tolerance = 1e-4 if dtype == np.float32 else 1e-10
    for name, value in expected.items():
        assert (actual[name].shape, actual[name].dtype) == (value.shape, value.dtype), name
        np.testing.assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)


@pytest.mark.gpu
@pytest.mark.parametrize("how", ["plain", "no cuBLAS", "two images at a time", "part of an image"])
@pytest.mark.parametrize(("images", "group"), [(5, 1), (1, 2), (3, 2)])
def test_every_way_to_convolve_agrees_with_the_cpu(how, images, group, rng, monkeypatch):
    inputs = [rng.standard_normal(dims) for dims in [(images, 4, 5, 6), (6, 4 // group, 3, 3), 6]]
    ops = make_ops("Conv", 3, ["y"], 0, {"kernel": 3, "pad": 1, "group": group})
    expected = run_on(CPU, *ops, inputs, 0)
    change = {
        "plain": (minicaffe.op, "fast_paths", False),
        "no cuBLAS": (get_device(), "blas", None),
        "two images at a time": (CUDAContext, "scratch_limit", 2 * 36 * 30),
        "part of an image": (CUDAContext, "scratch_limit", 36 * 13),
    }
    monkeypatch.setattr(*change[how])
    for name, value in run_on(CUDA, *ops, inputs, 0).items():
        np.testing.assert_allclose(value, expected[name], atol=1e-10, err_msg=name)


def test_the_cases_reach_every_operator_that_has_kernels_of_its_own():
    reached = set()
    for kind, makers, outputs, grad, args in (case.values for case in CASES):
        op, backward = make_ops(kind, len(makers), outputs, grad, args)
        reached |= {step.type for step in [op, *backward]}
    cuda = OPERATORS["CUDA"]
    assert {name for name in cuda if not issubclass(cuda.Get(name), PortableOperator)} <= reached


def run(kind, inputs, outputs, **args):
    workspace.RunOperatorOnce(
        core.CreateOperator(kind, inputs, outputs, device_option=CUDA, **args)
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("fast", "launches"), [(False, 5), (True, 1)])
def test_the_momentum_update_is_one_launch_unless_fast_paths_are_off(fast, launches, monkeypatch):
    seen, launch = [], Kernel.launch
    monkeypatch.setattr("minicaffe.op.fast_paths", fast)
    monkeypatch.setattr(Kernel, "launch", lambda *args: seen.append(launch(*args)))
    for name, value in {"g": 2.0, "v": 4.0, "rate": 0.25, "w": 10.0}.items():
        workspace.FeedBlob(name, np.array([value], "f4" if name == "rate" else "f8"), CUDA)
    run("MomentumSGDUpdate", ["g", "v", "rate", "w"], ["g", "v", "w"], momentum=0.5, nesterov=1)
    assert np.ravel(workspace.FetchBlobs(["g", "v", "w"])).tolist() == [1.75, 2.5, 8.25]
    assert len(seen) == launches


@pytest.mark.gpu
def test_softmax_counts_many_small_probabilities_beside_a_large_one():
    workspace.FeedBlob("x", np.array([[17] + [0] * 1000], np.float32), CUDA)
    run("Softmax", ["x"], ["y"])
    assert workspace.FetchBlob("y")[0, 0] == pytest.approx(1 / (1 + 1000 * np.exp(-17)), abs=1e-6)


@pytest.mark.gpu
def test_dropout_masks_and_scales_both_ways(rng):
    x, dy = rng.standard_normal((2, 50, 201)).astype(np.float32)
    workspace.FeedBlob("x", x, CUDA)
    workspace.FeedBlob("dy", dy, CUDA)
    run("Dropout", ["x"], ["x", "mask"], ratio=0.25, is_test=0)
    run("DropoutGrad", ["dy", "mask"], ["dx"], ratio=0.25, is_test=0)
    y, mask, dx = workspace.FetchBlobs(["x", "mask", "dx"])
    assert mask.mean() == pytest.approx(0.75, abs=0.02)
    np.testing.assert_allclose([y, dx], [x * mask / 0.75, dy * mask / 0.75], rtol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("outputs", [["dy", "db"], ["da", "dy"]])
def test_a_broadcast_gradient_may_overwrite_dy(outputs, rng):
    dy, a, b = rng.random((5, 61)), rng.random((5, 61)), rng.random(61)
    for name, value in {"dy": dy, "a": a, "b": b}.items():
        workspace.FeedBlob(name, value, CUDA)
    run("MulGradient", ["dy", "a", "b"], outputs)
    np.testing.assert_allclose(workspace.FetchBlob(outputs[0]), dy * b)
    np.testing.assert_allclose(workspace.FetchBlob(outputs[1]), (dy * a).sum(axis=0))


@pytest.mark.gpu
@pytest.mark.spec("GPU-3a", "OP-7")
@pytest.mark.parametrize("label", [-1, 3, 2**32])
@pytest.mark.parametrize("kind", ["SoftmaxWithLoss", "LabelCrossEntropy", "Accuracy"])
def test_a_label_out_of_range_is_raised_once_by_the_next_fetch(kind, label):
    workspace.FeedBlob("x", np.ones((2, 3), np.float32), CUDA)
    workspace.FeedBlob("label", np.array([0, label]), CUDA)
    run(kind, ["x", "label"], ["y"] if kind == "LabelCrossEntropy" else ["y", "z"])
    with pytest.raises(OperatorError, match=rf'(?s){kind}\(x, label\).*"label".* 0 to 2'):
        workspace.FetchBlob("x")
    workspace.FeedBlob("label", np.array([0, 2]), CUDA)
    run(kind, ["x", "label"], ["y"] if kind == "LabelCrossEntropy" else ["y", "z"])
    assert np.isfinite(workspace.FetchBlob("y")).all()


@pytest.mark.gpu
@pytest.mark.spec("GPU-3a")
def test_an_exact_cast_of_a_fraction_is_raised_by_the_next_fetch():
    cast = core.CreateOperator("Cast", "label", "y", to="INT32", exact=True, device_option=CUDA)
    workspace.FeedBlob("label", np.float32([-3, 0, 70_000]), CUDA)
    workspace.RunOperatorOnce(cast)
    assert workspace.FetchBlob("y").tolist() == [-3, 0, 70_000]
    workspace.FeedBlob("label", np.float32([1, 0.5]), CUDA)
    workspace.RunOperatorOnce(cast)
    with pytest.raises(OperatorError, match='"label" must hold whole numbers'):
        workspace.FetchBlob("y")


@pytest.mark.gpu
@pytest.mark.spec("GPU-2", "CTX-2")
def test_data_crosses_between_devices_only_by_the_copy_operators(rng):
    x = rng.standard_normal((3, 5)).astype(np.float32)
    workspace.FeedBlob("x", x)
    with pytest.raises(OperatorError, match="CopyCPUToGPU"):
        run("Relu", ["x"], ["y"])
    run("CopyCPUToGPU", ["x"], ["there"])
    run("Relu", ["there"], ["there"])
    with pytest.raises(OperatorError, match="CopyGPUToCPU"):
        workspace.RunOperatorOnce(core.CreateOperator("Scale", ["there"], ["y"]))
    run("CopyGPUToCPU", ["there"], ["back"])
    workspace.RunOperatorOnce(core.CreateOperator("Scale", ["back"], ["y"], scale=2.0))
    np.testing.assert_array_equal(workspace.FetchBlob("y"), 2 * np.maximum(x, 0))


@pytest.mark.gpu
@pytest.mark.spec("REG-2")
def test_what_a_gpu_cannot_do_is_refused_and_not_moved_to_the_cpu():
    workspace.FeedBlob("x", np.ones((1, 1), np.float32), CUDA)
    workspace.FeedBlob("n", np.ones(1, np.int32), CUDA)
    with pytest.raises(RegistryError, match='no CUDA operator "PRelu"'):
        run("PRelu", ["x", "x"], ["y"])
    with pytest.raises(OperatorError, match="divides only floats"):
        run("Div", ["n", "n"], ["y"])
    with pytest.raises(DeviceError, match="only numbers"):
        workspace.FeedBlob("words", np.array(["a"]), CUDA)


@pytest.mark.spec("GPU-3a")
@pytest.mark.gpu
def test_variances_with_a_count_of_0_are_refused_by_the_next_fetch():
    gpu = core.DeviceOption(1)
    inputs = {"x": np.ones((2, 3)), "mean": np.ones(3), "variance": np.array([0.0, 2, 0])}
    for name, value in {**inputs, "count": np.zeros(1)}.items():
        workspace.FeedBlob(name, value, gpu)
    op = core.CreateOperator("BatchNorm", [*inputs, "count"], "y", is_test=1, device_option=gpu)
    with pytest.raises(OperatorError, match="variances but a count of 0"):
        workspace.RunOperatorOnce(op)
        workspace.FetchBlob("y")
