"""What a prototxt, a solver or a call asks for takes effect, or is refused."""

import copy

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.errors import BlobError, FileError, NetError
from spec_tests.caffe.nets import dense, make_net, make_solver, write_database
from spec_tests.harness.running import refused
from spec_tests.recorded.caffe_cases import inputs, layer

# The loss is w·x + b, so in each step the bias falls by the rate.
SLOPE = inputs(x=[1, 1]) + dense("x", "y", 1, "loss_weight: 1", filler="value: 0")
SCORES = inputs(x=[2, 3], label=[2])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.spec("CAFFE-6")
@pytest.mark.parametrize(
    ("kind", "bottoms", "block"),
    [
        ("Accuracy", "x label", "loss_param { ignore_label: 1 }"),
        ("EuclideanLoss", "x x", "loss_param { ignore_label: 1 }"),
        ("PReLU", "x", "relu_param { negative_slope: 0.1 }"),
        ("BatchNorm", "x", "scale_param { bias_term: true }"),
        ("Input", "", "transform_param { scale: 0.5 }"),
    ],
)
def test_a_block_of_another_type_of_layer_is_refused(kind, bottoms, block):
    name = block.split()[0]
    with refused(kind, name, "ignored", error=NetError):
        make_net(SCORES + layer(kind, bottoms, "y", block))
    assert "y" in make_net(SCORES + layer(kind, bottoms, "y", f"{name} {{ }}")).blobs


@pytest.mark.spec("CAFFE-6")
def test_a_softmax_that_was_once_a_loss_still_loads():
    net = make_net(inputs(x=[2, 4]) + layer("Softmax", "x", "y", "loss_param { ignore_label: 1 }"))
    assert (net.forward()["y"] == 0.25).all()


@pytest.mark.spec("CAFFE-6")
def test_colour_that_cannot_be_forced_is_refused():
    write_database("gray", np.zeros((1, 3, 4), np.uint8), [0])
    block = 'data_param { source: "gray" backend: LMDB batch_size: 1 } transform_param'
    assert (
        make_net(layer("Data", "", "x", f"{block} {{ force_gray: true }}")).blobs["x"].count == 12
    )
    with refused("force_color", "1 channel", error=NetError):
        make_net(layer("Data", "", "x", f"{block} {{ force_color: true }}"))


@pytest.mark.spec("CAFFE-6")
@pytest.mark.parametrize("kind", ["SoftmaxWithLoss", "Accuracy", "HingeLoss"])
@pytest.mark.parametrize("label", [0.5, -0.5])
def test_a_label_must_be_a_whole_number(kind, label):
    net = make_net(SCORES + layer(kind, "x label", "y"))
    with refused('"label"', "whole"):
        net.forward(x=np.zeros((2, 3)), label=[1, label])


@pytest.mark.cpu
@pytest.mark.spec("CAFFE-6")
def test_a_target_must_be_a_probability_unless_it_is_ignored():
    values = {"x": np.zeros((1, 2)), "t": [[1, 255]]}
    text = inputs(x=[1, 2], t=[1, 2])
    with refused('"t"', "255", "0 to 1"):
        make_net(text + layer("SigmoidCrossEntropyLoss", "x t", "y")).forward(**values)
    ignoring = layer("SigmoidCrossEntropyLoss", "x t", "y", "loss_param { ignore_label: 255 }")
    assert make_net(text + ignoring).forward(**values)["y"] == pytest.approx(np.log(2))


@pytest.mark.spec("SOLVER-3")
@pytest.mark.parametrize(
    ("settings", "facts"),
    [
        ("gamma: 0.1 stepsize: 10", ['"fixed"', "stepsize"]),
        ("momentum: -0.9", ["momentum", "0 or more"]),
        ('lr_policy: "step" gamma: 0.1 stepsize: 5 stepvalue: 9', ['"step"', "stepvalue"]),
        ('lr_policy: "step" gamma: 0 stepsize: 5', ["gamma", "above 0"]),
        ('lr_policy: "exp" gamma: -0.1', ["gamma", "above 0"]),
        ('lr_policy: "multistep" gamma: 0.1 stepvalue: 9 stepvalue: 3', ["stepvalue", "order"]),
        ("rms_decay: 0.9", ["rms_decay", '"SGD"']),
        ("momentum2: 0.9", ["momentum2", '"SGD"']),
        ('type: "AdaDelta"', ["AdaDelta", "momentum"]),
    ],
)
def test_a_solvers_setting_that_would_do_nothing_is_refused(settings, facts):
    with refused(*facts, error=NetError):
        make_solver(SLOPE, settings)
    make_solver(SLOPE, "gamma: 0.1")  # as BVLC's own tools write it


@pytest.mark.spec("SOLVER-3")
def test_a_setting_that_is_changed_later_takes_effect():
    solver = make_solver(SLOPE, 'base_lr: 4 lr_policy: "multistep" gamma: 0.5 stepvalue: 1')
    solver.param.average_loss = 3
    solver.step(2)
    solver.param.base_lr = 1
    solver.step(1)
    assert solver.loss == pytest.approx(-(0 + 4 + 6) / 3)
    assert solver.net.params["y"][1].data == -(4 + 2 + 0.5)
    solver.param.type = "Nesterov"
    with refused("type", error=NetError):
        solver.step(1)


@pytest.mark.spec("SOLVER-3")
@pytest.mark.parametrize(
    ("first", "last", "stuck"),
    [("", "", '"a", "b"'), ("std: 0.1", 'type: "xavier"', '"a" are'), ("value: 1", "", None)],
)
def test_a_layer_of_zeros_that_gets_no_gradient_is_refused(first, last, stuck, rng):
    hidden = dense("x", "a", 4, filler=first) + layer("ReLU", "a", "a")
    loss = layer("SoftmaxWithLoss", "b label", "loss")
    solver = make_solver(SCORES + hidden + dense("a", "b", filler=last) + loss)
    solver.net.blobs["x"].data[...] = rng.random((2, 3))
    solver.net.blobs["label"].data[...] = [0, 1]
    if stuck:
        with refused(stuck, "weight_filler", error=NetError):
            solver.step(20)
    else:
        solver.step(20)
        assert solver.net.params["b"][0].data.any()


@pytest.mark.spec("SOLVER-3")
def test_frozen_statistics_that_nothing_gave_are_refused():
    frozen = layer("BatchNorm", "x", "n", "batch_norm_param { use_global_stats: true }", name="n")
    solver = make_solver(inputs(x=[2, 1]) + frozen + dense("n", "y", 1, "loss_weight: 1"))
    with refused('"n"', "use_global_stats", error=NetError):
        solver.step(1)
    for blob in solver.net.params["n"][1:]:
        blob.data[...] = 1
    solver.step(1)


@pytest.mark.spec("SOLVER-2")
@pytest.mark.parametrize("form", ["BINARYPROTO", "HDF5"])
def test_a_state_resumes_only_under_its_own_type_of_solver(form):
    saves = f'snapshot_prefix: "s" snapshot_format: {form}'
    solver = make_solver(SLOPE, f'{saves} type: "AdaGrad"')
    solver.step(2)
    with refused("AdaGrad", "SGD", "--weights", error=FileError):
        make_solver(SLOPE).restore(solver.snapshot())
    solver = make_solver(SLOPE, saves)
    solver.step(1)
    make_solver(SLOPE, 'type: "Nesterov"').restore(solver.snapshot())  # Both keep a velocity.


@pytest.mark.spec("FILE-5")
def test_layers_of_one_name_come_back_from_hdf5_in_order():
    block = 'inner_product_param { num_output: 2 weight_filler { type: "gaussian" } }'
    names = [f"x{n}" for n in range(13)]
    pairs = zip(names, names[1:], strict=False)  # noqa: RUF007
    text = inputs(x0=[1, 2]) + "".join(layer("InnerProduct", *xy, block, name="fc") for xy in pairs)
    first = make_net(text)
    first.save("same.h5")
    second = make_net(text, weights="same.h5")
    assert (first.forward(x0=[[1, 2]])["x12"] == second.forward(x0=[[1, 2]])["x12"]).all()


@pytest.mark.spec("CAFFE-12")
def test_missing_weights_are_not_made_good_by_sharing_or_saving():
    short = inputs(x=[1, 3]) + dense("x", "a")
    net = make_net(short + dense("a", "b"))
    net.share_with(make_net(short))
    for use in (net.forward, lambda: net.save("whole.caffemodel")):
        with refused('"b"', error=NetError):
            use()
    net.params["b"][0].data[...] = 1
    net.save("whole.caffemodel")


@pytest.mark.spec("CAFFE-12")
def test_weights_that_were_written_before_the_others_came_are_not_missing():
    short = inputs(x=[1, 3]) + dense("x", "a")
    net = make_net(short + dense("a", "b") + dense("b", "c"))
    net.params["b"][0].data[...] = 1
    assert net.params["c"][0].data.any()  # Looking is not writing.
    net.share_with(make_net(short))
    net.forward(end="b")
    with refused('layer "c"', error=NetError):
        net.forward()


@pytest.mark.spec("PYCAFFE-2")
def test_a_blob_cannot_be_replaced_and_inputs_go_by_name():
    net, x = make_net(inputs(x=[1, 3]) + dense("x", "y")), np.ones((1, 3))
    for holder, key in [(net.blobs, "x"), (net.params, "y"), (net.params["y"], 0)]:
        with refused(".data[...]", error=NetError):
            holder[key] = x
    assert (copy.deepcopy(net.params)["y"][0].data == net.params["y"][0].data).all()
    for given in (x, [x]):
        with refused("by name", error=NetError):
            net.forward(given)
    net.blobs["x"].reshape((4, 3))
    assert net.forward()["y"].shape == (4, 2)


@pytest.mark.spec("PYCAFFE-3")
def test_forward_all_keeps_every_row_and_pads_with_no_zeros():
    rows = layer("Reshape", "x", "rows", "reshape_param { shape { dim: -1 dim: 1 } }")
    x = np.arange(18.0).reshape(6, 3)
    assert (make_net(inputs(x=[2, 3]) + rows).forward_all(x=x)["rows"].ravel() == x.ravel()).all()
    mean = layer("Reduction", "x", "mean", "reduction_param { operation: MEAN }")
    found = make_net(inputs(x=[2, 3]) + mean).forward_all(["x"], x=x[:5])
    assert found["mean"].tolist() == pytest.approx([2.5, 8.5, 13]) and (found["x"] == x[:5]).all()


@pytest.mark.spec("CAFFE-11")
def test_a_classifier_returns_its_last_layers_scores(tmp_path):
    text = inputs(x=[1, 3, 2, 2]) + dense("x", "aux", 2) + dense("x", "prob", 5)
    (tmp_path / "net.prototxt").write_text(text)
    make_net(text).save("net.caffemodel")
    classifier = caffe.Classifier("net.prototxt", "net.caffemodel")
    assert classifier.predict([np.ones((2, 2, 3))], oversample=False).shape == (1, 5)


@pytest.mark.spec("FILE-6")
def test_nearest_invents_no_label_and_a_huge_size_is_refused(rng):
    labels = 15.0 * rng.integers(0, 2, (40, 50, 1))
    assert set(caffe.io.resize_image(labels, (7, 9), interp_order=0).flat) == {0, 15}
    with refused("limit", error=FileError):
        caffe.io.resize_image(labels, (20_000, 20_000))


@pytest.mark.spec("FILE-6")
@pytest.mark.parametrize("picture", [np.ones((3, 8, 9)), np.ones((8, 9)), None])
def test_a_picture_that_is_not_channels_last_is_refused(picture):
    transformer = caffe.io.Transformer({"data": (1, 3, 8, 9)})
    transformer.set_transpose("data", (2, 0, 1))
    with refused("(height, width, 3)", error=BlobError):
        transformer.preprocess("data", picture)


@pytest.mark.spec("FILE-10")
def test_a_deep_tiff_means_what_its_tags_say():
    import tifffile

    tifffile.imwrite("white.tif", np.zeros((3, 4), np.uint16), photometric="miniswhite")
    assert (caffe.io.load_image("white.tif") == 1).all()
    cyan = np.zeros((3, 5, 4), np.uint16) + np.uint16([65535, 0, 0, 0])
    tifffile.imwrite("cyan.tif", cyan, photometric="separated")
    assert (caffe.io.load_image("cyan.tif") == [0, 1, 1]).all()
    bands = {"photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite("bands.tif", np.zeros((3, 4, 6), np.uint16), **bands)
    with refused("bands.tif", "6 channels", error=FileError):
        caffe.io.load_image("bands.tif")
