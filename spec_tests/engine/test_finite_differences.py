"""Every call in the catalogue, in float64: outputs, gradients on every element, inferred shapes."""

import numpy as np
import pytest

import minicaffe
from minicaffe import workspace
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.net import infer_shapes
from minicaffe.schema import SCHEMAS, TensorInfo
from minicaffe.typemeta import TypeMeta
from spec_tests.engine import more_cases
from spec_tests.harness.running import assert_close, feed
from spec_tests.shared import cases
from spec_tests.shared.formulas import numeric_gradient

CASES = cases.CASES + more_cases.CASES
DIFFERENTIABLE = [case for case in CASES if case.values[0].learns]


@pytest.fixture
def plain_operators(monkeypatch):
    """The shared tests take the default, tuned operators. These take the ones that are taught."""
    monkeypatch.setattr(minicaffe._support.settings, "fast_paths", False)


def feed_inputs(impl, inputs, device_option=None):
    feed(impl, device_option, **{f"in{index}": x for index, x in enumerate(inputs)})


def run_backward(impl, net, result, inputs, upstream, device_option=None):
    gradients = net.AddGradientOperators({result: "upstream"})
    feed(impl, device_option, upstream=upstream)
    workspace.CreateNet(net, input_blobs=[f"in{index}" for index in range(len(inputs))])
    for _ in range(2):  # the second run meets whatever the first left in its outputs
        feed_inputs(impl, inputs, device_option)
        workspace.RunNet(net)
    return gradients


@pytest.mark.spec("OP-7")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_output_in_float64(case, run, rng, plain_operators):
    inputs = case.arrays(rng, np.float64)
    outputs = run(case.type, inputs, case.outputs, **case.args)
    actual = outputs if len(case.outputs) == 1 else outputs[case.result]
    assert actual.dtype == np.float64
    assert_close(actual, case.formula(*inputs), rtol=1e-6, atol=1e-7)  # arguments are float32


@pytest.mark.spec("GRAD-5")
@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_gradient_on_every_element(case, impl, device_option, rng, plain_operators):
    inputs, result = case.arrays(rng, np.float64), case.outputs[case.result]
    upstream = np.asarray(rng.standard_normal(np.shape(case.formula(*inputs))))
    net = case.net(impl, device_option)
    gradients = run_backward(impl, net, result, inputs, upstream, device_option)
    analytic = {index: workspace.FetchBlob(gradients[f"in{index}"]) for index in case.learns}

    forward = case.net(impl)
    feed_inputs(impl, inputs)
    workspace.CreateNet(forward)
    for index, gradient in analytic.items():

        def loss(x, name=f"in{index}"):
            workspace.FeedBlob(name, np.asarray(x))
            workspace.RunNet(forward)
            return np.vdot(workspace.FetchBlob(result), upstream)

        feed_inputs(impl, inputs)
        assert gradient.dtype == np.float64
        assert_close(gradient, numeric_gradient(loss, inputs[index]), rtol=1e-6, atol=1e-6)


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


def in_place_calls():
    for parameter in DIFFERENTIABLE:
        (case,) = parameter.values
        for index, output in sorted(SCHEMAS.Get(case.type).in_place):
            if output == case.result and index < len(case.inputs):
                yield pytest.param(case, index, id=f"{parameter.id}-{index}", marks=parameter.marks)


@pytest.mark.spec("OP-3", "GRAD-4")
@pytest.mark.parametrize(("case", "index"), list(in_place_calls()))
def test_in_place_is_the_same_as_out_of_place_or_is_refused(case, index, impl, rng):
    inputs, result, target = case.arrays(rng, np.float64), case.outputs[case.result], f"in{index}"
    upstream = np.asarray(rng.standard_normal(np.shape(case.formula(*inputs))))

    def answers(net, result):
        gradients = run_backward(impl, net, result, inputs, upstream)
        return workspace.FetchBlobs([result, *(gradients[f"in{i}"] for i in case.learns)])

    expected, net = answers(case.net(impl), result), case.net(impl)
    net.Proto().op[0].output[case.result] = target
    try:
        actual = answers(net, target)
    except minicaffe.errors.MinicaffeError as error:
        assert "own name" in str(error)
    else:
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rtol=1e-9, atol=1e-9)


@pytest.mark.spec("GRAD-5")
def test_the_catalogue_has_every_operator_that_has_a_gradient():
    makers = {name: GRADIENT_MAKERS.Get(name) for name in GRADIENT_MAKERS}
    differentiable = {name for name, maker in makers.items() if maker is not makers["ConstantFill"]}
    tested = {case.values[0].type for case in DIFFERENTIABLE}
    assert differentiable - tested == more_cases.TESTED_ELSEWHERE
