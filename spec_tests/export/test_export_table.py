"""Each row of the table gives the formula's answer, or the one that real Caffe gave."""

import numpy as np
import pytest

from minicaffe import caffe, core, export, workspace
from minicaffe.errors import NetError
from minicaffe.export.graph import TABLE
from spec_tests.caffe.nets import RECORDED, assert_close, make_net
from spec_tests.engine.catalogue import CASES, feed_inputs
from spec_tests.export.runtimes import RUNTIMES, in_onnxruntime
from spec_tests.harness.running import normal
from spec_tests.recorded import caffe_cases

pytestmark = [pytest.mark.spec("EXPORT-2"), pytest.mark.needs("onnx")]

ANSWERS = caffe_cases.load_answers(RECORDED / "nets.npz")
REFUSED = {"Conv-overhang": "larger than its padded input", "Conv-same-dilated": "dilated"}
FOR_TRAINING = ("Loss", "Accuracy", "DummyData", "net-")


def is_exported(case):
    return case.type in TABLE and case.args.get("is_test", True)


@pytest.mark.parametrize("case", [case for case in CASES if is_exported(case.values[0])])
def test_an_operator_gives_its_formula(case, impl, rng, request):
    arrays = case.arrays(rng, np.float32)
    feed_inputs(impl, arrays)
    # The first input stays one, and so does any that the operator need not know in advance.
    constant = {"Reshape": 1, "Split": 1, "Tile": 1, "BatchNorm": 1}.get(case.type, len(arrays))
    inputs = {f"in{index}": array for index, array in enumerate(arrays[:constant])}
    result = case.outputs[case.result]
    call = case.net(impl), {name: x.shape for name, x in inputs.items()}, [result]
    if cause := REFUSED.get(request.node.callspec.id):
        with pytest.raises(NetError, match=cause):
            export.to_onnx(*call)
        return
    model = export.to_onnx(*call)
    [found] = in_onnxruntime(model, inputs).values()
    assert_close({result: found}, {result: np.asarray(case.formula(*arrays), float)})
    assert workspace.Blobs() == [f"in{index}" for index in range(len(arrays))]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("case", [c for c in ANSWERS if not any(w in c for w in FOR_TRAINING)])
def test_a_layer_gives_what_caffe_gave(case, runtime):
    rng = caffe_cases.generator(case)
    text = caffe_cases.MAKERS[case.split("-")[0]][0](rng)
    phase = caffe_cases.pick(rng, caffe.TRAIN, caffe.TEST)
    net = make_net(text, phase)
    caffe_cases.draw_weights(rng, net, 0.5)
    inputs = {
        name: np.array(caffe_cases.draw(rng, name, net.blobs[name].shape), np.float32)
        for name in sorted(net.inputs)
    }
    expected = {name: ANSWERS[case][f"{name}.data"] for name in net.outputs}
    if not all(layer.repeatable for layer in net.layers):
        with pytest.raises(NetError, match="for training"):
            export.to_onnx(net)
        return
    found = runtime(export.to_onnx(net), inputs)
    found = {name if name in expected else name[:-2]: y for name, y in found.items()}  # "x_1"
    assert_close(found, expected)


def one_operator(op_type, arrays, **args):
    net, inputs = core.Net("one"), {f"in{index}": x for index, x in enumerate(arrays)}
    getattr(net, op_type)(list(inputs), "y", **args)
    return export.to_onnx(net, {name: x.shape for name, x in inputs.items()}), inputs


@pytest.mark.parametrize(
    ("op_type", "shapes", "args", "formula"),
    [
        ("ReduceSum", [()], {}, np.sum),
        ("ReduceMean", [()], {}, np.mean),
        ("Transpose", [()], {}, np.transpose),
        ("BatchMatMul", [(2, 4, 3), (4,)], {"trans_a": 1, "broadcast": 1}, lambda a, b: b @ a),
        ("BatchMatMul", [(4,), (2, 3, 4)], {"trans_b": 1, "broadcast": 1}, lambda a, b: b @ a),
        ("BatchMatMul", [(4,), (4,)], {"broadcast": 1}, lambda a, b: (a @ b)[None]),
        ("ArgMax", [(2, 5)], {"keepdims": 2}, lambda x: x.argmax(1, keepdims=True)),
        (
            "Conv",
            [(2, 1, 3, 4), (5, 1, 1, 1), (1, 1, 1, 5)],
            {},
            lambda x, w, b: x * w[:, 0] + b.reshape(5, 1, 1),
        ),
    ],
)
def test_scalars_vectors_and_other_odd_inputs(op_type, shapes, args, formula, rng):
    arrays = [np.asarray(rng.standard_normal(shape), np.float32) for shape in shapes]
    model, inputs = one_operator(op_type, arrays, **args)
    assert_close(in_onnxruntime(model, inputs), {"y": np.asarray(formula(*arrays))})


def test_a_factor_for_each_sample_is_right_at_another_batch(rng):
    model, _ = one_operator("Mul", [normal(rng, 1, 3), normal(rng, 1)], broadcast=1, axis=0)
    x, factors = normal(rng, 4, 3), normal(rng, 4)
    assert_close(in_onnxruntime(model, {"in0": x, "in1": factors}), {"y": x * factors[:, None]})


@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_same_padding_under_a_wide_stride_centres_the_windows(op_type, rng):
    model, _ = one_operator(op_type, [normal(rng, 1, 2, 5, 9)], kernel=1, stride=4, legacy_pad=2)
    x = normal(rng, 1, 2, 8, 6)  # Three rows are left over, and one column.
    assert_close(in_onnxruntime(model, {"in0": x}), {"y": x[:, :, 1::4, ::4]})


def test_a_convolution_that_rounds_up_is_refused(rng):
    with pytest.raises(NetError, match="round"):
        one_operator(
            "Conv", [normal(rng, 1, 1, 5, 7), normal(rng, 2, 1, 3, 3)], stride=2, legacy_pad=3
        )
