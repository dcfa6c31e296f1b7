"""What a pycaffe script does with a net: classify, reshape, fine-tune, operate."""

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.errors import FileError, MinicaffeError, MinicaffeWarning
from spec_tests.caffe.nets import assert_close, dense, make_net
from spec_tests.recorded.caffe_cases import forced, inputs, layer

TWO_LAYERS = inputs(x=[2, 3]) + dense("x", "h", 4) + layer("ReLU", "h", "h") + dense("h", "y")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def mode(request):
    if request.param == "gpu":
        caffe.set_device(0)
        caffe.set_mode_gpu()


def by_hand(net, x):
    (w1, b1), (w2, b2) = ([blob.data for blob in net.params[name]] for name in "hy")
    return np.maximum(x @ w1.T + b1, 0) @ w2.T + b2


@pytest.mark.spec("CAFFE-7")
def test_a_net_describes_itself():
    net = make_net(TWO_LAYERS + layer("Softmax", "h", "a", name="extra"))
    assert (net.inputs, net.outputs) == (["x"], ["a", "y"])
    shapes = [(name, blob.data.shape) for name, blob in net.blobs.items()]
    assert shapes == [("x", (2, 3)), ("h", (2, 4)), ("y", (2, 2)), ("a", (2, 4))]
    assert {k: [b.shape for b in v] for k, v in net.params.items()} == {
        "h": [(4, 3), (4,)],
        "y": [(2, 4), (2,)],
    }
    assert [one.type for one in net.layers][1:3] == ["InnerProduct", "ReLU"]
    assert net.layer_dict["h"].blobs == net.params["h"]
    assert (net.bottom_names["extra"], net.top_names["extra"]) == (["h"], ["a"])
    assert isinstance(net.layers[0].proto, caffe.proto.caffe_pb2.LayerParameter)
    x = net.blobs["x"]
    assert (x.num, x.channels, x.height, x.width, x.count) == (2, 3, 1, 1, 6)


@pytest.mark.spec("CAFFE-7")
@pytest.mark.parametrize("name", ["w.caffemodel", "权 重.caffemodel.h5"])
@pytest.mark.usefixtures("mode")
def test_saved_weights_load_in_each_of_the_three_ways(name, tmp_path, rng):
    model, weights = tmp_path / "net.prototxt", tmp_path / name
    model.write_text(TWO_LAYERS)
    first, later = caffe.Net(str(model), caffe.TRAIN), caffe.Net(model, caffe.TEST)
    first.params["y"][1].data[...] = [1, 2]
    first.save(str(weights))
    held = later.params["y"][1].data
    later.copy_from(weights)
    assert held.tolist() == [1, 2]
    x = rng.normal(size=(2, 3))
    second = caffe.Net(str(model), str(weights), caffe.TEST)
    for net in (later, second, caffe.Net(model, caffe.TEST, weights=weights)):
        assert_close(net.forward(x=x), {"y": by_hand(first, x)})


@pytest.mark.spec("CAFFE-7", "CAFFE-12")
def test_a_renamed_layer_keeps_its_filler_and_is_reported(tmp_path):
    old = make_net(TWO_LAYERS)
    old.save(tmp_path / "old.caffemodel")
    new = make_net(inputs(x=[2, 3]) + dense("x", "h", 4) + dense("h", "mine", 7, filler="value: 3"))
    with pytest.warns(MinicaffeWarning, match=r'old\.caffemodel.*layer "mine"\.'):
        new.copy_from(tmp_path / "old.caffemodel")
    np.testing.assert_array_equal(new.params["h"][0].data, old.params["h"][0].data)
    assert (new.params["mine"][0].data == 3).all()


@pytest.mark.spec("CAFFE-12")
def test_batch_norm_statistics_with_a_count_of_zero_are_refused(tmp_path):
    net = make_net(inputs(x=[2, 3]) + layer("BatchNorm", "x", "y"))
    net.params["batchnorm_y"][1].data[...] = 2
    net.save(tmp_path / "fork.caffemodel")
    with pytest.raises(MinicaffeError, match=r'"batchnorm_y".*count of 0'):
        net.copy_from(tmp_path / "fork.caffemodel")


@pytest.mark.spec("CAFFE-7", "FILE-2")
@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (dense("h", "y", 5), r"\(2, 4\).*\(5, 4\)"),
        (layer("PReLU", "h", "y", name="y"), "2 blob.*has 1"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(last, cause, tmp_path):
    make_net(TWO_LAYERS).save(tmp_path / "w.caffemodel")
    net = make_net(inputs(x=[2, 3]) + dense("x", "h", 4, filler="value: 7") + last)
    with pytest.raises(FileError, match=f'w.caffemodel.*"y".*{cause}'):
        net.copy_from(tmp_path / "w.caffemodel")
    assert (net.params["h"][0].data == 7).all()


@pytest.mark.spec("CAFFE-7")
def test_layers_with_one_name_each_get_their_own_weights_back(tmp_path, rng):
    text = TWO_LAYERS.replace('name: "y"', 'name: "h"')
    first, x = make_net(text), rng.normal(size=(2, 3))
    first.save(tmp_path / "w.caffemodel")
    assert_close(make_net(text, weights=tmp_path / "w.caffemodel").forward(x=x), first.forward(x=x))


@pytest.mark.spec("CAFFE-7")
@pytest.mark.usefixtures("mode")
def test_shared_weights_are_one_memory(rng):
    first, second, x = make_net(TWO_LAYERS), make_net(TWO_LAYERS), rng.normal(size=(2, 3))
    second.share_with(first)
    first.params["y"][1].data[...] = 5
    assert_close(second.forward(x=x), {"y": by_hand(first, x)})
    with pytest.raises(MinicaffeError, match=r'"h".*\(9, 3\)'):
        make_net(inputs(x=[2, 3]) + dense("x", "h", 9)).share_with(first)


@pytest.mark.spec("CAFFE-7")
def test_forward_all_takes_any_number_of_examples(rng):
    net, x = make_net(TWO_LAYERS), rng.normal(size=(5, 3))
    found = net.forward_all(x=x, blobs=["x"])
    assert_close(found, {"x": x, "y": by_hand(net, x)})


@pytest.mark.spec("CAFFE-7")
@pytest.mark.parametrize("prefix", ["", "force_backward: true\n"])
@pytest.mark.usefixtures("mode")
def test_forward_can_stop_and_start_inside_a_chain_of_in_place_layers(prefix):
    square = "power_param { power: 2 }"
    chain = [layer("Power", "h", "h", square, name) for name in ("a", "b", "c")]
    net = make_net(prefix + inputs(x=[1]) + layer("ReLU", "x", "h") + "".join(chain))
    assert net.forward(x=[2], end="a") == {"h": 4}
    net.blobs["h"].data[...] = 3
    assert net.forward(start="b") == {"h": 81}


@pytest.mark.spec("CAFFE-7")
def test_backward_can_start_inside_a_branch():
    text = inputs(x=[1]) + layer("Power", "x", "a", "power_param { scale: 2 }", "a")
    text += layer("Power", "x", "b", "power_param { scale: 5 }") + layer("Eltwise", "a b", "y")
    net = make_net(forced(text))
    net.forward(x=[1])
    assert net.backward(y=[1]) == {"x": 7}
    for _ in range(2):
        net.forward(end="a")
        net.blobs["a"].diff[...] = 3
        assert net.backward(start="a") == {"x": 6}
    assert net.backward(y=[4], end="eltwise_y") == {"a": 4, "b": 4}


@pytest.mark.spec("CAFFE-7")
@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda net: net.forward(data=np.zeros((2, 3))), r"\['x'\].*\['data'\]"),
        (lambda net: net.forward(x=np.zeros((5, 3))), r"reshape\(5, 3\)"),
        (lambda net: net.forward(x=np.zeros((1, 3))), r"reshape\(1, 3\)"),
        (lambda net: net.forward(end="relu"), 'no layer "relu".*"relu_h"'),
        (lambda net: net.forward(["hh"]), 'no blob "hh"'),
        (lambda net: net.set_input_arrays(np.zeros(1), np.zeros(1)), "MemoryData"),
        (lambda net: (net.blobs["x"].reshape(2, 9), net.forward()), r'layer "h".*'),
        (lambda net: (net.blobs["x"].reshape(2, 9), net.reshape()), r'layer "h".*'),
        (lambda net: caffe.Net("net.prototxt", "w.caffemodel"), "phase"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(MinicaffeError, match=cause):
        mistake(make_net(TWO_LAYERS))


@pytest.mark.spec("CAFFE-8")
@pytest.mark.usefixtures("mode")
def test_views_start_at_zero_and_stay_live(rng):
    net = make_net(forced(TWO_LAYERS))
    x, y, dy, dx = (
        net.blobs["x"].data,
        net.blobs["y"].data,
        net.blobs["y"].diff,
        net.blobs["x"].diff,
    )
    bias, dbias = net.params["y"][1].data, net.params["y"][1].diff
    for view in (x, y, dy, dx, dbias):
        assert view.dtype == np.float32 and not view.any()
    for count in (1, 2):
        x[...], bias[...], dy[...] = rng.normal(size=(2, 3)), count, 1
        net.forward()
        np.testing.assert_allclose(y, by_hand(net, x), atol=1e-5)
        net.backward()
        assert dbias.tolist() == [2 * count] * 2
        active = net.blobs["h"].data > 0
        expected = (dy @ net.params["y"][0].data * active) @ net.params["h"][0].data
        np.testing.assert_allclose(dx, expected, atol=1e-5)
    net.clear_param_diffs()
    net.backward()
    assert dbias.tolist() == [2, 2]


@pytest.mark.spec("CAFFE-8")
@pytest.mark.usefixtures("mode")
def test_forward_and_backward_follow_a_reshaped_input(rng):
    net = make_net(forced(TWO_LAYERS))
    for rows in (2, 7, 1):
        x = rng.normal(size=(rows, 3))
        net.blobs["x"].reshape(rows, 3)
        net.blobs["x"].data[...] = x
        assert_close(net.forward(), {"y": by_hand(net, x)})
        assert net.backward(y=np.ones((rows, 2)))["x"].shape == (rows, 3)


@pytest.mark.spec("CAFFE-7", "CAFFE-8")
def test_reshape_resizes_every_blob_without_running():
    net = make_net(TWO_LAYERS)
    net.blobs["x"].reshape(9, 3, 1)
    net.reshape()
    assert [blob.diff.shape for blob in net.blobs.values()] == [(9, 3, 1), (9, 4), (9, 2)]
    assert not net.blobs["y"].data.any()


@pytest.mark.spec("CAFFE-8")
def test_backward_needs_no_loss_and_gives_inputs_nothing_unless_forced():
    net = make_net(inputs(x=[1, 3]) + dense("x", "y", 1))
    net.forward(x=[[1, 2, 3]])
    assert not net.backward(y=[[2]])["x"].any()
    assert net.params["y"][0].diff.tolist() == [[2, 4, 6]]


@pytest.mark.spec("CAFFE-8")
def test_a_losss_diff_is_its_weight_and_can_be_replaced():
    loss = layer("EuclideanLoss", "x target", "loss", "loss_weight: 3")
    net = make_net(forced(inputs(x=[1, 1], target=[1, 1]) + loss))
    assert net.forward(x=[[2]], target=[[0]]) == {"loss": 2}
    assert net.blobs["loss"].diff == 3
    assert net.backward()["x"] == 6
    assert net.backward(loss=0.5)["x"] == 1


@pytest.mark.spec("CAFFE-7")
def test_every_layer_is_timed():
    timings = make_net(TWO_LAYERS, caffe.TRAIN).time_layers(2)
    assert [name for name, *_ in timings] == ["input_x", "h", "relu_h", "y"]
    assert all(forward > 0 and backward > 0 for _, forward, backward in timings[1:])


@pytest.mark.gpu
@pytest.mark.spec("CAFFE-7", "REG-2")
def test_a_layer_that_the_gpu_lacks_is_refused_with_the_way_out():
    caffe.set_mode_gpu()
    with pytest.raises(MinicaffeError, match=r'(?s)CUDA operator "Crop".*set_mode_cpu'):
        make_net(inputs(x=[1, 1, 2, 2]) + layer("Crop", "x x", "y"))
