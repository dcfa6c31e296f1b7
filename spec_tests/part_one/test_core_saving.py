"""Stage 10: saving and loading blobs and nets."""

import shutil

import numpy as np
import pytest

from spec_tests.part_one.driving import (
    AS_BYTES,
    check_from_bytes,
    expect_blobs,
    feed,
    listing,
    make_net,
)
from spec_tests.part_one.expecting import expect, expect_equal, expect_error, trying
from spec_tests.part_one.formulas import evaluate, floats, ints, numbers, step

pytestmark = pytest.mark.spec("CORE-10")
BLOBS = {
    "w": numbers(w=(2, 3))["w"] / 7,
    "b": np.array(1 / 3),
    "steps": np.array([2**40 + 1], np.int64),
}


def operator(fw, op_type, inputs, outputs, path):
    return fw.CreateOperator(
        op_type, inputs, outputs, db=str(path), db_type="minidb", absolute_path=1
    )


def save(fw, blobs, path):
    feed(fw, blobs)
    fw.RunOperatorOnce(operator(fw, "Save", list(blobs), [], path))


def test_save_writes_the_file_that_it_is_told_to(fw, tmp_path):
    with trying('Save(w, b, steps, db="weights.db")', BLOBS):
        save(fw, BLOBS, tmp_path / "weights.db")
        names = [path.name for path in tmp_path.iterdir()]
        note = (
            "Given a path, np.savez adds .npz to it. Open the file yourself, with "
            'open(path, "wb"), and give savez the open file.'
        )
        expect_equal(names, ["weights.db"], "the files", note * ("weights.db.npz" in names))


def test_load_finds_blobs_by_name(fw, tmp_path):
    save(fw, BLOBS, tmp_path / "weights.db")
    shutil.move(str(tmp_path / "weights.db"), str(tmp_path / "moved.db"))
    for names in (["w", "b", "steps"], ["steps", "b", "w"], ["b"]):
        with trying(f"Save(w, b, steps)\nResetWorkspace()\nLoad() -> {', '.join(names)}", BLOBS):
            fw.ResetWorkspace()
            fw.RunOperatorOnce(operator(fw, "Load", [], names, tmp_path / "moved.db"))
            expect_blobs(fw, {name: BLOBS[name] for name in names})
            expect_equal(sorted(fw.Blobs()), sorted(names), "sorted(Blobs())")
            for name in names:
                got = fw.FetchBlob(name)
                expect_equal(got.dtype, BLOBS[name].dtype, f"the dtype of {name}")
                expect_equal(got.tolist(), BLOBS[name].tolist(), f"{name}, to the last digit,")


def test_a_blob_may_have_any_name(fw, tmp_path):
    blobs = {"file": floats(1), "layer 1/w": floats(2, 3)}
    advice = "A blob may have any name. Put a prefix before each name that you give to savez."
    with trying('save and load the blobs "file" and "layer 1/w"', advice=advice):
        save(fw, blobs, tmp_path / "weights.db")
        fw.ResetWorkspace()
        fw.RunOperatorOnce(operator(fw, "Load", [], list(blobs), tmp_path / "weights.db"))
        expect_blobs(fw, blobs)


def test_saving_again_replaces_the_file(fw, tmp_path):
    with trying("save w = [1], load w, save w = [2, 3] to the same file, feed w = [4], and load w"):
        save(fw, {"w": floats(1)}, tmp_path / "weights.db")
        fw.RunOperatorOnce(operator(fw, "Load", [], ["w"], tmp_path / "weights.db"))
        save(fw, {"w": floats(2, 3)}, tmp_path / "weights.db")
        fw.FeedBlob("w", floats(4))
        fw.RunOperatorOnce(operator(fw, "Load", [], ["w"], tmp_path / "weights.db"))
        expect_blobs(fw, {"w": floats(2, 3)})


def test_loading_a_blob_that_was_not_saved_is_an_error_that_names_it(fw, tmp_path):
    with trying("Save(unicorn)\nSave(w, b, steps), to the same file\nLoad() -> unicorn"):
        save(fw, {"unicorn": floats(1)}, tmp_path / "weights.db")
        save(fw, BLOBS, tmp_path / "weights.db")
        note = "Save replaces the file, and writes only its own inputs. Load reads only the file."
        load = operator(fw, "Load", [], ["unicorn"], tmp_path / "weights.db")
        expect_error(fw.RunOperatorOnce, load, naming="unicorn", note=note)


def test_a_net_can_be_turned_into_bytes_and_run_from_them(fw):
    steps = [
        step("ConstantFill", "", "b", shape=[4], value=0.5),
        step("FC", "x w b", "h"),
        step("Scale", "h", "y", scale=-0.0625),
    ]
    inputs = numbers(x=(2, 3), w=(4, 3))
    with trying(f"{listing(steps)}\nRunNetOnce(net.Proto().SerializeToString())", inputs):
        net = make_net(fw, steps)
        data = net.Proto().SerializeToString()
        net.Scale("y", "y", scale=0.0)  # the bytes do not have this one
        expect(isinstance(data, bytes), "bytes from SerializeToString", type(data).__name__)
        fw.ResetWorkspace()
        feed(fw, inputs)
        fw.RunNetOnce(data)
        note = "The bytes must hold the whole net as it was, with each operator's arguments."
        expect_blobs(fw, evaluate(steps, inputs), note, "RunNetOnce")


def test_a_net_with_a_backward_pass_can_be_turned_into_bytes(fw):
    steps = [
        step("FC", "x w b", "h"),
        step("Relu", "h", "h"),
        step("Scale", "h", "s", scale=0.5),
        step("SoftmaxWithLoss", "s labels", "p loss"),
    ]
    inputs = {**numbers(x=(2, 3), w=(4, 3), b=4), "labels": ints(3, 1)}
    calls = 'AddGradientOperators(["loss"])\nRunNetOnce(net.Proto().SerializeToString())'
    with trying(f"{listing(steps)}\n{calls}", inputs, AS_BYTES):
        net = make_net(fw, steps)
        check_from_bytes(fw, net, inputs, [net.AddGradientOperators(["loss"])["w"]])
