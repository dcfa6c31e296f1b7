"""NUM-14 to NUM-16: arithmetic, shapes, Cast, Copy, StopGradient and Print."""

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.schema import SCHEMAS
from minicaffe.tensor import Tensor
from minicaffe.typemeta import TypeMeta
from spec_tests.engine.helpers import once
from spec_tests.engine.numerics.helpers import gradients_of
from spec_tests.harness.running import (
    assert_close,
    assert_same,
    feed,
    floats,
    normal,
    refused,
    wiring,
)


@pytest.mark.spec("NUM-14")
@pytest.mark.usefixtures("on_both_paths")
def test_integers_divide_towards_zero(impl):
    feed(impl, a=np.array([7, -7, 7, -6]), b=np.array([2, 2, -2, 3]))
    assert_same(once("Div", ["a", "b"], ["y"])[0], np.array([3, -3, -3, -2]))


@pytest.mark.spec("NUM-15")
@pytest.mark.usefixtures("on_both_paths")
def test_an_empty_tensor_is_reshaped_split_and_given_its_old_shape_back(run):
    x = np.zeros((2, 0), np.float32)
    y, old_shape = run("Reshape", [x], 2, shape=[-1, 5])
    assert_same(old_shape, np.array([2, 0], np.int64))
    assert (y.shape, run("Reshape", [y, old_shape], 2)[0].shape) == ((0, 5), (2, 0))
    assert [part.shape for part in run("Split", [floats([1, 2])], 2, split=[0, 2])] == [
        (1, 0),
        (1, 2),
    ]


@pytest.mark.spec("NUM-15")
@pytest.mark.usefixtures("on_both_paths")
def test_a_shape_input_keeps_dims_with_0_and_lends_its_type(run, rng):
    y, old_shape = run("Reshape", [normal(rng, 2, 3, 4), np.int32([0, 12])], 2)
    assert (y.shape, old_shape.dtype) == ((2, 12), np.int32)


@pytest.mark.spec("NUM-16", "TYPE-2")
@pytest.mark.usefixtures("on_both_paths")
def test_copy_copies_objects_with_their_type_s_copier(own_types):
    TypeMeta.Register(list, copy=lambda item: [*item, "copied"])
    tensor = workspace.current().CreateBlob("x").GetMutable(Tensor)
    tensor.Resize([1, 1])
    tensor.mutable_data(list)
    assert once("Copy", ["x"], ["y"])[0].tolist() == [[["copied"]]]


@pytest.mark.spec("NUM-16", "GRAD-1")
@pytest.mark.usefixtures("on_both_paths")
def test_the_gradient_of_a_cast_and_of_a_copy_between_devices():
    def step(type, **args):
        return core.GetGradientForOp(core.CreateOperator(type, "x", "y", **args), ["dy"]).ops

    assert step("Cast", to=core.DataType.INT32) == []
    (back,) = step("Cast", to=core.DataType.DOUBLE, from_type="float")
    assert (wiring([back]), [(a.name, a.i) for a in back.arg]) == (
        ["Cast(dy) -> x_grad"],
        [("to", core.DataType.FLOAT), ("from_type", core.DataType.DOUBLE)],
    )
    assert wiring(step("CopyCPUToGPU")) == ["CopyGPUToCPU(dy) -> x_grad"]
    assert wiring(step("CopyGPUToCPU")) == ["CopyCPUToGPU(dy) -> x_grad"]


@pytest.mark.spec("NUM-16")
@pytest.mark.usefixtures("on_both_paths")
def test_print_shows_the_first_values_of_every_nth_run(impl, capsys):
    feed(impl, x=floats(1, 2, 3))
    net = core.Net("watched")
    net.Print("x", limit=2, every_n=3)
    net.Scale("x", "x", scale=2)
    workspace.CreateNet(net)
    workspace.RunNet(net, 5)
    assert capsys.readouterr().out == "x float32 (3,): 1.0, 2.0\nx float32 (3,): 8.0, 16.0\n"


@pytest.mark.spec("NUM-16")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(("args", "count"), [({}, 1000), ({"limit": 0, "every_n": 0}, 1001)])
def test_print_stops_at_a_thousand_values_and_spells_out_control_characters(capsys, args, count):
    workspace.FeedBlob("\x1b", np.full(1001, 7))
    net = core.Net("watched")
    net.Print("\x1b", **args)
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert capsys.readouterr().out == f"\\x1b int64 (1001,): {', '.join('7' * count)}\n" * 2


@pytest.mark.spec("NUM-16")
@pytest.mark.usefixtures("on_both_paths")
def test_reports_are_added_to_files_inside_the_root_folder(tmp_path, capsys):
    own, name = workspace.Workspace(str(tmp_path)), "../a\\b"
    own.FeedBlob(name, floats(1, 3, 5))
    for type in ("Print", "Summarize", "Summarize"):
        own.RunOperatorOnce(core.CreateOperator(type, name, [], to_file=1))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        ".._a_b.log": f"{name} float32 (3,): 1.0, 3.0, 5.0\n",
        ".._a_b.summary": "1.0 5.0 3.0 2.0\n" * 2,
    }
    assert capsys.readouterr().out == ""


@pytest.mark.spec("NUM-16")
@pytest.mark.usefixtures("on_both_paths")
def test_summarize_gives_four_numbers_and_prints_nothing(run, capsys):
    assert_same(run("Summarize", [np.array([7.0])]), floats(7, 7, 7, 0))
    assert_close(run("Summarize", [floats(1, 3)]), [1, 3, 2, 2**0.5])
    assert capsys.readouterr().out == ""


@pytest.mark.spec("NUM-14", "OP-3")
@pytest.mark.cpu
@pytest.mark.filterwarnings("error")
def test_arithmetic_takes_integers_and_lines_up_an_axis_in_both_passes(run):
    assert SCHEMAS.Get("Mul").outputs[0].kind == "number"
    assert run("Mul", [np.array([2, 3]), np.array([4, 5])]).tolist() == [8, 15]
    a, b = floats([1, 2, 3], [4, 5, 6]), floats(10, 100)
    assert_same(run("Mul", [a, b], broadcast=1, axis=0), floats([10, 20, 30], [400, 500, 600]))
    da, db = run("MulGradient", [np.ones_like(a), a, b], 2, broadcast=1, axis=0)
    assert (da.tolist(), db.tolist()) == ([[10] * 3, [100] * 3], [6, 15])


@pytest.mark.spec("NUM-16")
@pytest.mark.cpu
def test_the_gradient_of_a_cast_from_integers_stays_a_float(run):
    assert_same(run("CastGradient", [floats(0.5), np.array([1])], to="float"), floats(0.5))


@pytest.mark.spec("NUM-16")
@pytest.mark.cpu
def test_print_shows_every_nth_run(capsys):
    workspace.FeedBlob("x", floats(1))
    net = core.Net("printing")
    net.Print("x", [], every_n=4)
    workspace.CreateNet(net)
    workspace.RunNet(net, 9)
    assert capsys.readouterr().out == "x float32 (1,): 1.0\n" * 3


@pytest.mark.spec("NUM-15")
@pytest.mark.cpu
@pytest.mark.parametrize(("axis", "shape"), [(0, (1, 6)), (-2, (1, 6)), (2, (6, 1))])
def test_flatten_at_either_end(run, rng, axis, shape):
    x = normal(rng, 2, 3)
    assert_same(run("Flatten", [x], axis=axis), x.reshape(shape))


@pytest.mark.spec("NUM-15")
@pytest.mark.cpu
def test_a_given_shape_s_0_is_literal_only_for_an_empty_tensor_and_without_a_minus_1(run):
    empty = np.zeros((3, 0), np.float32)
    assert run("Reshape", [empty, np.array([0, 1])], 2)[0].shape == (0, 1)
    assert run("Reshape", [empty, np.array([0, -1])], 2)[0].shape == (3, 0)
    with refused("(-2, 3)", "one -1"):
        run("Reshape", [floats(1)], 2, shape=[-2, 3])


@pytest.mark.spec("NUM-14")
@pytest.mark.cpu
def test_a_weighted_sum_in_place_has_a_gradient():
    net = core.Net("weighted")
    net.WeightedSum(["x", "w"], "x")
    assert gradients_of(net, "x", x=floats(1, 2), w=floats(3))["x"].tolist() == [3, 3]
