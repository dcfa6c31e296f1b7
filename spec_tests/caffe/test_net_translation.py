"""How layers become one graph: the registry, states, sharing, and working in place."""

import dataclasses
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from minicaffe import caffe, workspace
from minicaffe.caffe.compile.backward import differentiate
from minicaffe.caffe.compile.in_place import work_in_place
from minicaffe.caffe.compile.layer import LAYERS
from minicaffe.caffe.compile.translate import translate
from minicaffe.errors import MinicaffeError
from spec_tests.caffe.nets import assert_close, dense, make_net, parse
from spec_tests.recorded.caffe_cases import forced, inputs, layer

CONVOLUTION = 'convolution_param { num_output: 2 kernel_size: 2 weight_filler { type: "msra" } }'
BLOCK = (
    inputs(x=[2, 3, 4, 5])
    + layer("Convolution", "x", "h", CONVOLUTION, "conv")
    + layer("BatchNorm", "h", "h")
    + layer("Scale", "h", "h", "scale_param { bias_term: true }")
    + layer("ReLU", "h", "h")
)


def swish(it):
    gate = it.emit("Sigmoid", it.bottoms, [it.temporary("gate")])
    it.emit("Mul", [*it.bottoms, gate], it.tops)


@pytest.mark.spec("CAFFE-1")
def test_a_layer_from_a_users_file_runs_and_has_a_gradient(rng, monkeypatch):
    monkeypatch.setattr(LAYERS, "_entries", dict(LAYERS._entries))
    caffe.layer_type("Swish2")(swish)
    net = make_net(forced(inputs(x=[2, 3]) + layer("Swish2", "x", "x")))
    x = rng.normal(size=(2, 3))
    s = 1 / (1 + np.exp(-x))
    assert_close(net.forward(x=x), {"x": x * s})
    assert_close(net.backward(x=np.ones((2, 3))), {"x": s + x * s * (1 - s)})
    assert {"Swish2", "Convolution"} <= set(caffe.layer_type_list())


@pytest.mark.spec("CAFFE-1")
def test_a_users_layer_replaces_their_own_or_a_built_in_one(monkeypatch, request):
    request.addfinalizer(lambda: caffe.layer_type("ReLU")(caffe.layers.neurons.relu))
    monkeypatch.setattr(LAYERS, "_entries", dict(LAYERS._entries))
    caffe.layer_type("Mine")(swish)
    caffe.layer_type("Mine")(lambda it: it.emit("Scale", it.bottoms, it.tops, scale=3.0))
    assert make_net(inputs(x=[2]) + layer("Mine", "x", "y")).forward(x=[1, 2])["y"].tolist() == [
        3,
        6,
    ]
    caffe.layer_type("ReLU")(lambda it: it.emit("Negative", it.bottoms, it.tops))
    assert make_net(inputs(x=[1]) + layer("ReLU", "x", "y")).forward(x=[2])["y"].tolist() == [-2]


@pytest.mark.spec("CAFFE-1")
def test_importing_caffe_adds_no_operator():
    program = """if True:
        from minicaffe.schema import SCHEMAS
        before = SCHEMAS.Keys()
        from minicaffe import caffe
        assert "OpenLMDB" in before and SCHEMAS.Keys() == before"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.spec("CAFFE-1")
def test_nothing_changes_a_plan_or_the_message_that_it_came_from():
    def contents(plan):
        return plan.forward_net(), dict(plan.tensors), dict(plan.merged), plan.keeps_values

    message = parse(BLOCK)
    net = caffe.Net(message, caffe.TEST)
    first, before = net.runner.plan, contents(net.runner.plan)
    net.forward()
    net.backward()
    assert net.runner.plan.forward_net() != before[0]
    assert contents(first) == before == contents(translate(message))
    assert message == parse(BLOCK)
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.keeps_values = True


@pytest.mark.spec("CAFFE-1")
def test_the_translation_runs_in_a_plain_workspace_at_any_size(rng):
    text = inputs(x=[1, 2, 3, 4]) + layer("Flatten", "x", "f", "flatten_param { axis: 2 }")
    translation = translate(parse(text + layer("Bias", "f", "y", "bias_param {filler{value: 2}}")))
    x = rng.random((5, 2, 7, 3), np.float32)
    workspace.FeedBlob("x", x)
    workspace.RunOperatorsOnce([op for one in translation.layers for op in one.init_operators])
    workspace.RunNetOnce(translation.forward_net())
    np.testing.assert_array_equal(workspace.FetchBlob("y"), x.reshape(5, 2, 21) + 2)


@pytest.mark.spec("CAFFE-1")
def test_translating_allocates_nothing():
    tracemalloc.start()
    translation = translate(parse(inputs(x=[100, 10_000]) + dense("x", "y", 100_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [p.shape for p in translation.parameters] == [(100_000, 10_000), (100_000,)]
    assert peak < 1_000_000


@pytest.mark.spec("CAFFE-1")
def test_a_net_may_be_deeper_than_pythons_stack():
    depth = sys.getrecursionlimit() + 10
    step = layer("Power", "h", "h", "power_param { shift: 1 }")
    net = make_net(forced(inputs(x=[1]) + layer("Power", "x", "h") + step * depth))
    assert net.forward(x=[2])["h"] == 2 + depth
    assert net.backward(h=[3])["x"] == 3


@pytest.mark.spec("CAFFE-1", "CAFFE-3")
def test_a_test_net_works_in_place_and_no_net_differentiates_its_data():
    translation = translate(parse(BLOCK))
    assert {name for op in translation.forward_net().op for name in op.output} == {"h"}
    plan = work_in_place(translation, keep_values=True)
    backward = differentiate(plan, len(plan.layers), losses_only=False, accumulate=False)
    written = {name for ops in backward.operators for op in ops for name in op.output}
    assert "conv_w_diff" in written
    assert not any(name.startswith("x") for name in written)


@pytest.mark.spec("CAFFE-1")
def test_the_files_names_cannot_clash_with_ours(rng):
    text = inputs(x=[2, 3], x_diff=[2, 3], x_grad=[2, 3], y_w=[2, 3]) + dense("x", "y", 3)
    text += layer("Eltwise", "y x_diff x_grad y_w", "z", "eltwise_param { operation: PROD }")
    net = make_net(forced(text))
    fed = {name: rng.normal(size=(2, 3)) for name in net.inputs}
    w, others = net.params["y"][0].data, fed["x_diff"] * fed["x_grad"] * fed["y_w"]
    assert_close(net.forward(**fed), {"z": fed["x"] @ w.T * others})
    np.testing.assert_allclose(net.backward(z=np.ones((2, 3)))["x"], others @ w, atol=1e-5)
    np.testing.assert_allclose(net.blobs["x_diff"].data, fed["x_diff"], rtol=1e-6)


@pytest.mark.spec("CAFFE-2")
@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ("", True),
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("include { phase: TRAIN } include { stage: 'a' }", True),
        ("include { phase: TRAIN stage: 'a' }", False),
        ("include { stage: 'a' stage: 'own' }", True),
        ("include { stage: 'a' stage: 'c' }", False),
        ("include { not_stage: 'c' }", True),
        ("include { not_stage: 'c' not_stage: 'b' }", False),
        ("include { min_level: 2 max_level: 2 }", True),
        ("include { min_level: 3 }", False),
        ("include { max_level: 1 }", False),
        ("exclude { phase: TRAIN }", True),
        ("exclude { phase: TRAIN } exclude { stage: 'b' }", False),
        ("phase: TRAIN", True),
    ],
)
def test_rules_choose_layers(rules, kept):
    text = "state { stage: 'own' }" + inputs(x=[1]) + layer("ReLU", "x", "y", rules)
    text += layer("FromAFork", "x", "z", "include { phase: TRAIN stage: ['a', 'b', 'own'] }")
    assert ("y" in make_net(text, caffe.TEST, level=2, stages=["a", "b"]).blobs) == kept


@pytest.mark.spec("CAFFE-3")
def test_a_value_that_an_in_place_layer_overwrites_is_kept_for_the_gradient():
    double = layer("Power", "y", "y", "power_param { scale: 2 }")
    net = make_net(forced(inputs(x=[1]) + layer("Sigmoid", "x", "y") + double))
    assert net.forward(x=[1])["y"] == pytest.approx(2 / (1 + np.exp(-1)))
    assert net.backward(y=[1])["x"] == pytest.approx(0.393224)


@pytest.mark.spec("CAFFE-3")
def test_pooling_then_relu_in_place_sends_the_gradient_to_the_maximum():
    pool = layer("Pooling", "x", "y", "pooling_param { kernel_size: 2 stride: 2 }")
    relu = layer("ReLU", "y", "y", "relu_param { negative_slope: 0.5 }")
    net = make_net(forced(inputs(x=[1, 1, 2, 2]) + pool + relu))
    assert net.forward(x=[[[[-4, -3], [-2, -5]]]])["y"] == -1
    assert net.backward(y=[[[[1]]]])["x"].tolist() == [[[[0, 0], [0.5, 0]]]]


@pytest.mark.spec("CAFFE-3")
def test_a_test_nets_first_backward_equals_that_of_a_net_built_for_it(rng):
    noise = "dummy_data_param { shape { dim: 2 dim: 2 dim: 3 dim: 4 } data_filler {type: 'msra'} }"
    text = BLOCK + layer("DummyData", "", "n", noise) + layer("TanH", "n", "n")
    text += layer("Eltwise", "h n", "h", "eltwise_param { operation: PROD }")
    x, found = rng.normal(size=(2, 3, 4, 5)), []
    for prefix in ("", "force_backward: true\n"):
        caffe.set_random_seed(5)
        net = make_net(prefix + text)
        for blob in net.params["batchnorm_h"]:
            blob.data[...] = 0.5
        output = net.forward(x=x)["h"]
        before = output.copy()
        net.backward(h=np.ones(output.shape))
        np.testing.assert_array_equal(output, before)
        found.append({name: net.params[name][0].diff for name in ("conv", "scale_h")})
    assert found[0]["conv"].any()
    assert_close(*found)


@pytest.mark.spec("CAFFE-3")
def test_a_first_backward_that_cannot_redo_the_forward_pass_says_so():
    net = make_net(BLOCK)
    net.forward(start="scale_h")
    with pytest.raises(MinicaffeError, match="force_backward"):
        net.backward()
    net.params["conv"][1].data[...] = 1
    net.forward()
    net.backward(h=np.ones((2, 2, 3, 4)))
    assert net.params["scale_h"][1].diff.tolist() == [24, 24]


@pytest.mark.spec("CAFFE-3")
def test_an_in_place_top_keeps_its_loss_weight_from_pass_to_pass():
    triple = layer("Power", "y", "y", "power_param { scale: 3 } loss_weight: 2")
    net = make_net(forced(inputs(x=[2]) + layer("Power", "x", "y") + triple))
    for _ in range(2):
        assert net.forward(x=[1, 2])["y"].tolist() == [3, 6]
        assert net.backward()["x"].tolist() == [6, 6]


@pytest.mark.spec("CAFFE-3")
def test_eltwise_leaves_its_bottoms_alone():
    text = inputs(x=[2]) + layer("Power", "x", "a") + layer("Eltwise", "a x", "b")
    net = make_net(text + layer("Eltwise", "a b", "c"))
    found = net.forward(["a", "b"], x=[1, 2])
    assert {name: a.tolist() for name, a in found.items()} == {
        "a": [1, 2],
        "b": [2, 4],
        "c": [3, 6],
    }


@pytest.mark.spec("CAFFE-3")
def test_working_in_place_on_a_blob_that_was_read_is_refused():
    with pytest.raises(MinicaffeError, match=r'"relu_x".*in place on "x"'):
        make_net(inputs(x=[1]) + layer("TanH", "x", "y") + layer("ReLU", "x", "x"))


@pytest.mark.spec("CAFFE-3")
@pytest.mark.parametrize(
    ("outputs", "spec", "cause"),
    [(3, "", "shape"), (2, "lr_mult: 3", "lr_mult"), (2, "decay_mult: 3", "decay_mult")],
)
def test_layers_that_disagree_cannot_share(outputs, spec, cause):
    first = dense("x", "a", 2, "param { name: 'w' lr_mult: 2 decay_mult: 2 }")
    second = dense("x", "b", outputs, f"param {{ name: 'w' {spec} }}")
    with pytest.raises(MinicaffeError, match=f'layer "b".*{cause}'):
        make_net(inputs(x=[1, 3]) + first + second)


@pytest.mark.spec("CAFFE-3")
def test_permissive_sharing_needs_only_equal_sizes(tmp_path):
    text = inputs(x=[1, 3]) + dense("x", "a", 2, "param { name: 'w' }")
    text += dense("a", "b", 3, "param { name: 'w' share_mode: PERMISSIVE }")
    net, x = make_net(text), np.array([[1.0, 2.0, 4.0]])
    w = net.params["a"][0].data
    expected = {"b": x @ w.T @ w.reshape(3, 2).T}
    assert_close(net.forward(x=x), expected)
    net.backward(b=np.ones((1, 3)))
    both = np.outer(w.reshape(3, 2).sum(axis=0), x) + np.tile(x @ w.T, 3).reshape(2, 3)
    np.testing.assert_allclose(net.params["a"][0].diff, both, atol=1e-5)
    net.save(tmp_path / "w.caffemodel")
    assert_close(make_net(text, weights=tmp_path / "w.caffemodel").forward(x=x), expected)


@pytest.mark.spec("CAFFE-4")
def test_values_written_into_a_layer_replace_its_filler():
    blob = "blobs { shape { dim: 2 } data: [3, 4] }"
    net = make_net(inputs(x=[1, 2]) + layer("Scale", "x", "y", blob))
    assert net.forward(x=[[1, 2]])["y"].tolist() == [[3, 8]]


@pytest.mark.spec("CAFFE-5")
def test_an_old_net_whose_loss_has_no_top_trains():
    net = make_net(
        'force_backward: true input: ["x", "y"] input_dim: [2, 1, 1, 1, 2, 1, 1, 1] '
        'layers { name: "loss" type: EUCLIDEAN_LOSS bottom: "x" bottom: "y" }'
    )
    assert net.forward(x=np.full((2, 1, 1, 1), 3), y=np.ones((2, 1, 1, 1))) == {}
    assert net.blobs["(automatic)"].data == 2
    assert net.blob_loss_weights == {"x": 0, "y": 0, "(automatic)": 1}
    assert net.backward()["x"].ravel().tolist() == [1, 1]
