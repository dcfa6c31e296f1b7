"""Each row of the table gives the formula's answer, or the one that real Caffe gave."""

import numpy as np
import pytest

from minicaffe import caffe, export, workspace
from minicaffe.errors import NetError
from minicaffe.export.graph import TABLE
from spec_tests.caffe.nets import RECORDED, assert_close, make_net
from spec_tests.engine.catalogue import CASES, feed_inputs
from spec_tests.export.runtimes import RUNTIMES, in_onnxruntime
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
    assert_close(dict(zip(net.outputs, found.values(), strict=True)), expected)
