"""NET-6: timing a net, and inferring its shapes without running it."""

import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicaffe import core, workspace
from minicaffe.errors import NetError, OperatorError
from minicaffe.net import infer_shapes
from minicaffe.op import Operator, Port, TensorInfo, make_op, operator
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor
from minicaffe.typemeta import TypeMeta
from spec_tests.engine.catalogue import DIFFERENTIABLE, run_backward
from spec_tests.engine.helpers import DOUBLING
from spec_tests.engine.net.helpers import sums
from spec_tests.engine.random_graphs import quick
from spec_tests.harness.running import assert_close, feed, floats, refused
from spec_tests.shared import formulas


@pytest.mark.spec("NET-6")
@pytest.mark.parametrize(("each", "expected"), [(True, [7000, 2000, 5000]), (False, [7000])])
def test_a_benchmark_gives_mean_milliseconds_without_the_warm_up(
    calling, monkeypatch, each, expected
):
    ticks, durations = [100], itertools.chain([50] * 3, itertools.repeat(5))
    monkeypatch.setattr(time, "perf_counter", lambda: sum(ticks))
    net = calling(
        ("", "", lambda: ticks.append(2)), ("", "", lambda: ticks.append(next(durations)))
    )
    assert net.Benchmark(3, 2, each) == expected
    assert ticks.count(2) == 3 + 2 + 2 * each


@pytest.mark.spec("NET-6")
def test_a_benchmark_needs_one_timed_run_but_no_warm_up(calling):
    assert len(calling().Benchmark(0, 1, True)) == 1
    for runs in [(-1, 1), (0, 0)]:
        with refused("timed runs", error=NetError):
            calling().Benchmark(*runs, False)


@pytest.mark.spec("NET-6")
def test_a_blob_whose_shape_cannot_be_told_is_left_out():
    inputs = {"x": TensorInfo((2, 3)), "old": TensorInfo((1,))}
    ops = [make_op("Sum", *blobs) for blobs in [("x", "a"), ("au", "b"), ("b", ["old"])]]
    assert infer_shapes(NetDef(op=ops), inputs) == {"x": inputs["x"], "a": inputs["x"]}
    assert list(inputs) == ["x", "old"]


@pytest.mark.spec("NET-6")
def test_inference_finds_shapes_that_do_not_fit():
    inputs = {"x": TensorInfo((2, 3)), "y": TensorInfo((4,))}
    with refused('Sum(a, y) -> b, operator 1 of net "n"', '"y" of shape (4,)', error=OperatorError):
        infer_shapes(NetDef(name="n", op=sums("x>a", "ay>b")), inputs)


@pytest.mark.spec("NET-6")
def test_benchmark_net_takes_a_net_and_counts_its_runs():
    workspace.FeedBlob("x", floats(1))
    workspace.CreateNet(DOUBLING)
    assert len(workspace.BenchmarkNet(DOUBLING, 2, 3, False)) == 1
    assert workspace.FetchBlob("x") == 2**5


@pytest.mark.spec("NET-6")
def test_inference_from_given_dims_ignores_the_workspace_and_takes_types():
    workspace.FeedBlob("other", floats(1))
    inferred = workspace.InferShapesAndTypes([DOUBLING], {"x": (2,)}, {"x": core.DataType.DOUBLE})
    assert inferred == ({"x": [2]}, {"x": core.DataType.DOUBLE})


@pytest.mark.spec("NET-6")
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_inference_reads_a_shape_from_the_workspace_and_passes_over_other_blobs(dtype):
    workspace.FeedBlob("x", np.zeros(6))
    workspace.FeedBlob("shape", np.array([3, 2], dtype))
    workspace.FeedBlob("text", "a")
    workspace.current().CreateBlob("unwritten").GetMutable(Tensor)
    net = NetDef(op=[make_op("Reshape", ["x", "shape"], ["y", "old"])])
    shapes, _ = workspace.InferShapesAndTypes([net])
    assert shapes == {"x": [6], "shape": [2], "y": [3, 2], "old": [1]}


@pytest.mark.spec("NET-6")
def test_inference_reads_values_only_from_a_list_of_integers(own_operators):
    seen = []

    def shape(args, inputs):
        seen.extend(tensor.values for tensor in inputs)
        return [inputs[0]]

    @operator("MyLook", inputs=[Port(name, "tensor") for name in "ABC"], outputs=["Y"], shape=shape)
    class MyLook(Operator):
        """Its shape function notes what it is told."""

    workspace.blobs.update(x=floats(1, 2), dims=np.array([2, 1]), table=np.array([[2, 1]]))
    workspace.InferShapesAndTypes([NetDef(op=[make_op("MyLook", ["x", "dims", "table"], ["y"])])])
    assert seen == [None, (2, 1), None]


@pytest.mark.spec("NET-6", "OP-3")
@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_inferred_shapes_are_the_real_ones_in_both_passes(case, impl, rng):
    inputs, net = case.arrays(rng, np.float32), case.net(impl)
    upstream = np.ones(np.shape(case.formula(*inputs)), np.float32)
    run_backward(impl, net, case.outputs[case.result], inputs, upstream)
    arrays = {name: workspace.FetchBlob(name) for name in workspace.Blobs()}
    real = {name: TensorInfo(x.shape, TypeMeta.Make(x.dtype)) for name, x in arrays.items()}
    given = {name: real[name] for name in real if name == "upstream" or name[2:].isdigit()}
    inferred = infer_shapes(net.Proto(), given)
    assert {name: (x.dims, x.meta) for name, x in inferred.items()} == {
        name: (x.dims, x.meta) for name, x in real.items()
    }


small = st.integers(1, 3)


@pytest.mark.spec("NET-6", "NUM-4", "NUM-6")
@quick
@given(
    image=st.tuples(small, small, st.integers(1, 7), st.integers(1, 7)),
    kernels=st.tuples(small, small),
    strides=st.tuples(small, small),
    dilations=st.tuples(small, small),
    pads=st.tuples(*[st.integers(0, 2)] * 4),
)
def test_inferred_shapes_and_real_values_for_any_window(
    impl, image, kernels, strides, dilations, pads
):
    rng, net = np.random.default_rng(0), core.Net("windows")
    x, w = rng.standard_normal(image), rng.standard_normal((2, image[1], *kernels))
    net.Conv(["x", "w"], "y", kernels=kernels, strides=strides, dilations=dilations, pads=pads)
    net.AveragePool("y", "pooled", kernel=2, strides=strides, pad=1).Flatten([], "rows")
    workspace.ResetWorkspace()
    feed(impl, x=x, w=w)
    room = np.add(image[2:], pads[:2]) + pads[2:] - np.multiply(np.subtract(kernels, 1), dilations)
    if min(room) < 1:
        with pytest.raises(OperatorError):
            workspace.InferShapesAndTypes([net])
        return
    shapes, _ = workspace.InferShapesAndTypes([net])
    workspace.RunNetOnce(net)
    assert shapes == {name: list(workspace.FetchBlob(name).shape) for name in workspace.Blobs()}
    y = formulas.conv(x, w, stride=strides, pads=pads, dilation=dilations)
    assert_close(
        workspace.FetchBlob("pooled"), formulas.pool(np.mean, y, (2, 2), strides, (1,) * 4)
    )


@pytest.mark.spec("NET-6")
def test_a_type_takes_effect_without_dims_and_one_that_cannot_is_refused():
    workspace.FeedBlob("x", floats(1, 2))
    double = core.DataType.DOUBLE
    assert workspace.InferShapesAndTypes([DOUBLING], None, {b"x": double})[1] == {"x": double}
    with refused('"typo"', "no shape"):
        workspace.InferShapesAndTypes([DOUBLING], {"x": [2]}, {"typo": double})
