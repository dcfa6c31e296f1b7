"""Weights, solver states and mean images: Caffe's own, ours, wrong ones and damaged ones."""

import gzip
import shutil
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minicaffe.caffe.files import weights
from minicaffe.caffe.files.prototxt import read_net, read_solver
from minicaffe.errors import FileError
from minicaffe.formats.stored import StoredBlob, read_mean, write_mean
from minicaffe.proto import caffe2_pb2, caffe_pb2, wire
from spec_tests.caffe.recorded_files import ANSWERS, FILES, MEAN, NET, STATE, WEIGHTS

KEYS = ["conv/0", "conv/1", "fc/0", "fc/1"]
both_formats = pytest.mark.parametrize("suffix", ["", ".h5"])


def as_dict(layers):
    return {
        f"{layer.name}/{index}": blob.values
        for layer in layers
        for index, blob in enumerate(layer.blobs)
    }


def hdf5_contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: (
                found.update({name: (item.dtype, item[()])}) if hasattr(item, "dtype") else None
            )
        )
    return found


@pytest.mark.spec("FILE-5", "SOLVER-2")
@both_formats
def test_caffes_weights_and_state_are_read(suffix):
    read = as_dict(weights.read_weights(f"{WEIGHTS}{suffix}"))
    np.testing.assert_equal(read, {key: ANSWERS[f"weights/{key}"] for key in KEYS})

    state = weights.read_state(f"{STATE}{suffix}")
    assert (state.iteration, state.current_step) == (2, 1)
    assert state.weights == f"{WEIGHTS}{suffix}"  # It names a bare file, which is found beside it.
    np.testing.assert_equal(
        [blob.values for blob in state.history], [ANSWERS[f"history/{key}"] for key in KEYS]
    )


@pytest.mark.spec("FILE-5", "PROTO-3", "SOLVER-2")
def test_what_we_write_is_what_caffe_wrote(tmp_path):
    net = caffe_pb2.NetParameter.FromString(WEIGHTS.read_bytes())
    arrays = [
        [ANSWERS[f"weights/{layer.name}/{index}"] for index in range(len(layer.blobs))]
        for layer in net.layer
    ]
    history = [ANSWERS[f"history/{key}"] for key in KEYS]
    for suffix in ("", ".h5"):
        weights.write_weights(tmp_path / f"w{suffix}", net, arrays)
        weights.write_state(tmp_path / f"s{suffix}", 2, WEIGHTS.name + suffix, history, 1)
    write_mean(tmp_path / "mean", read_mean(MEAN))

    assert caffe_pb2.NetParameter.FromString((tmp_path / "w").read_bytes()) == net
    parse_state = caffe_pb2.SolverState.FromString
    assert parse_state((tmp_path / "s").read_bytes()) == parse_state(STATE.read_bytes())
    assert (tmp_path / "mean").read_bytes() == MEAN.read_bytes()
    np.testing.assert_equal(hdf5_contents(tmp_path / "w.h5"), hdf5_contents(f"{WEIGHTS}.h5"))
    np.testing.assert_equal(hdf5_contents(tmp_path / "s.h5"), hdf5_contents(f"{STATE}.h5"))


@pytest.mark.spec("FILE-5")
@both_formats
@pytest.mark.parametrize("name", ["inception/3x3", "卷积 1", "<" + "n" * 59])
def test_awkward_names_and_shapes_survive(tmp_path, rng, suffix, name):
    net = caffe_pb2.NetParameter(name=name, layer=[{"name": name}])
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in [(), (3, 2), (1,)]]
    arrays[1] = arrays[1].T
    weights.write_weights(tmp_path / f"w{suffix}", net, [arrays], [arrays])
    read = as_dict(weights.read_weights(tmp_path / f"w{suffix}"))
    np.testing.assert_equal(read, {f"{name}/{i}": array for i, array in enumerate(arrays)})


@pytest.mark.spec("FILE-5")
def test_every_layer_comes_back_from_hdf5_under_its_own_name(tmp_path):
    names = ["/conv1/Conv", "conv1/Conv", "conv1", "conv1/", "a//b", "a/b", "a/./b", ".", "", "/"]
    names += ["a", "a/0", "a/0/b", "0", "..", "/data/a", "/history", "#0", "#1", "diff/x"]
    net = caffe_pb2.NetParameter(layer=[{"name": name} for name in names])
    arrays = [[np.float32([index, 1])] for index in range(len(names))]
    weights.write_weights(tmp_path / "w.h5", net, arrays, [[-one] for (one,) in arrays])
    found = {one.name: one.blobs[0].values[0] for one in weights.read_weights(tmp_path / "w.h5")}
    assert found == {name: index for index, name in enumerate(names)}


@pytest.mark.spec("FILE-5")
def test_a_layer_that_an_earlier_release_saved_outside_the_data_group_is_found(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.create_group("data").create_group("/conv1/Conv")["0"] = [7.0]
        file["data/fc/0"], file["diff/fc/0"], file["notes"] = [1.0], [2.0], "by me"
    found = as_dict(weights.read_weights(tmp_path / "w.h5"))
    assert found == {"/conv1/Conv/0": 7, "fc/0": 1}


@pytest.mark.spec("FILE-5")
def test_in_hdf5_a_shared_parameter_may_be_absent(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["data/twin/1"] = [1.0, 2.0]
    (layer,) = weights.read_weights(tmp_path / "w.h5")
    assert layer.blobs[0] is None and layer.blobs[1].values.tolist() == [1, 2]


@pytest.mark.spec("FILE-5", "CAFFE-5")
def test_2014_weights_doubles_and_a_forks_fields_are_read(tmp_path):
    blob = caffe_pb2.BlobProto(num=1, channels=1, height=2, width=3, double_data=range(6))
    layer = caffe_pb2.V1LayerParameter(name="ip", type="INNER_PRODUCT", blobs=[blob])
    forked = layer.SerializeToString() + wire.encode_field(202, b"\x08\x01")
    (tmp_path / "w").write_bytes(wire.encode_field(2, forked))
    (read,) = weights.read_weights(tmp_path / "w")
    assert (read.name, read.type) == ("ip", "InnerProduct")
    expected = np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3)
    np.testing.assert_array_equal(read.blobs[0].values, expected, strict=True)
    assert read.blobs[0].fits((2, 3)) and not read.blobs[0].fits((2, 3, 1, 1))
    assert not StoredBlob(expected).fits((2, 3))


@pytest.mark.spec("FILE-5")
def test_reading_weights_makes_no_copy_of_them(tmp_path):
    array = np.ones((1000, 2000), np.float32)
    weights.write_weights(tmp_path / "w", caffe_pb2.NetParameter(layer=[{}]), [[array]])
    tracemalloc.start()
    try:
        (layer,) = weights.read_weights(tmp_path / "w")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert layer.blobs[0].values.sum() == array.size
    assert peak < 1.2 * array.nbytes


@pytest.mark.spec("SOLVER-2")
def test_weights_named_by_a_state_are_sought_beside_it_and_then_as_written(tmp_path):
    shutil.copy(WEIGHTS, tmp_path)
    for written, found in [
        (str(STATE), STATE),
        (f"gone/{WEIGHTS.name}", tmp_path / WEIGHTS.name),
        (f"D:\\runs\\{WEIGHTS.name}", tmp_path / WEIGHTS.name),
        ("gone/other", Path("gone/other")),
    ]:
        weights.write_state(tmp_path / "state", 1, written, [], 0)
        assert Path(weights.read_state(tmp_path / "state").weights) == found


@pytest.mark.spec("SOLVER-2")
def test_a_renamed_state_takes_the_weights_of_its_own_name_unless_others_have_a_claim(tmp_path):
    state, renamed = (
        tmp_path / "best.solverstate",
        shutil.copy(WEIGHTS, tmp_path / "best.caffemodel"),
    )
    named = tmp_path / "net_iter_1.caffemodel"
    weights.write_state(state, 1, named, [], 0)
    assert Path(weights.read_state(state).weights) == renamed
    shutil.copy(WEIGHTS, named)
    assert Path(weights.read_state(state).weights).read_bytes() == WEIGHTS.read_bytes()
    named.write_bytes(WEIGHTS.read_bytes()[::-1])
    with pytest.raises(FileError, match=r"best.caffemodel.*net_iter_1.caffemodel.*differ"):
        weights.read_state(state)


@pytest.mark.spec("SOLVER-2")
def test_a_pair_that_was_moved_together_ignores_what_took_its_place(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "a.caffemodel").write_bytes(b"a later run")
    moved = shutil.copy(WEIGHTS, tmp_path / "old" / "a.caffemodel")
    weights.write_state(tmp_path / "old" / "a.solverstate", 1, tmp_path / "a.caffemodel", [], 0)
    assert Path(weights.read_state(tmp_path / "old" / "a.solverstate").weights) == moved


READERS = {
    "net definition": read_net,
    "solver definition": read_solver,
    "weights file": weights.read_weights,
    "solver state": weights.read_state,
    "mean image": read_mean,
}
CAFFE2_NET = caffe2_pb2.NetDef(name="n", op=[{"type": "Relu", "input": ["x"], "output": ["y"]}])
CONTENTS = {
    "net definition": NET.read_bytes(),
    "solver definition": b'# how to train\nnet: "net.prototxt"\nbase_lr: 0.1\n',
    "weights file": WEIGHTS.read_bytes(),
    "solver state": STATE.read_bytes(),
    "mean image": MEAN.read_bytes(),
    "HDF5 file": (FILES / "first.h5").read_bytes(),
    "empty": b"",
    "web page.*raw file": b"\n\n\n\n\n\n<!DOCTYPE html>\n<html><body>layer { }</body></html>",
    "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\nsize 9\n",
    "UTF-16.*UTF-8": NET.read_text().encode("utf-16"),
    "archive.*Unpack": gzip.compress(WEIGHTS.read_bytes()),
    "image": (FILES / "images" / "0.png").read_bytes(),
    r"Caffe2 net \(.pb\)": CAFFE2_NET.SerializeToString(),
    r"Caffe2 net \(.pbtxt\)": str(CAFFE2_NET).encode(),
    "Caffe2 database": b"\x01\0\0\0\x02\0\0\0kvv",
    "unknown kind": bytes(100),
}


@pytest.mark.spec("FILE-2")
@pytest.mark.parametrize("actual", CONTENTS)
def test_every_reader_says_what_a_wrong_file_really_is(tmp_path, actual):
    path = tmp_path / "model"
    path.write_bytes(CONTENTS[actual])
    for needed, read in READERS.items():
        if needed != actual:
            with pytest.raises(FileError, match=f'model" is .*{actual}') as caught:
                read(path)
            assert f"not a {needed}" in str(caught.value)


@pytest.mark.spec("FILE-2")
def test_a_folder_a_missing_file_and_swapped_hdf5_files_are_named(tmp_path):
    for read in READERS.values():
        with pytest.raises(FileError, match="is a folder"):
            read(tmp_path)
        with pytest.raises(FileError, match=r"absent.*No such file.*working folder"):
            read("absent")
    with pytest.raises(FileError, match="is a weights file"):
        weights.read_state(f"{WEIGHTS}.h5")
    with pytest.raises(FileError, match="is a solver state"):
        weights.read_weights(f"{STATE}.h5")


@pytest.mark.spec("FILE-2")
@pytest.mark.parametrize(
    ("path", "read"),
    [
        (WEIGHTS, weights.read_weights),
        (STATE, weights.read_state),
        (MEAN, read_mean),
        (f"{WEIGHTS}.h5", weights.read_weights),
        (f"{STATE}.h5", weights.read_state),
    ],
)
def test_half_a_file_is_refused(tmp_path, path, read):
    whole = Path(path).read_bytes()
    (tmp_path / "half").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(FileError, match=r'half" is (cut short|a damaged HDF5)'):
        read(tmp_path / "half")


@pytest.mark.spec("FILE-2", "FILE-3", "CAFFE-5")
@pytest.mark.parametrize(
    ("net", "cause"),
    [
        (
            {"layer": [{"name": "fc", "blobs": [{"shape": {"dim": [2**16, 2**15]}}]}]},
            '"fc".*2³¹',
        ),
        ({"layer": [{"blobs": [{"shape": {"dim": [0, 2**40, 2**40]}}]}]}, "2³¹"),
        ({"layer": [{"blobs": [{"shape": {"dim": [-1, -1]}, "data": [1]}]}]}, "negative"),
        ({"layer": [{"blobs": [{"shape": {"dim": [1] * 33}, "data": [1]}]}]}, "32 axes, not 33"),
        ({"layer": [{"blobs": [{"shape": {"dim": [2**30]}, "data": [1]}]}]}, "holds 1 values"),
        ({"layers": [{"layer": {"name": "conv1", "num_output": 2}}]}, "V0"),
    ],
)
def test_impossible_weights_are_refused(tmp_path, net, cause):
    (tmp_path / "w").write_bytes(caffe_pb2.NetParameter(**net).SerializeToString())
    with pytest.raises(FileError, match=cause):
        weights.read_weights(tmp_path / "w")


@pytest.mark.spec("FILE-3")
def test_a_small_hdf5_file_cannot_ask_for_a_huge_blob(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.create_dataset("data/fc/0", shape=(2**20, 2**20), dtype="f4", chunks=(8, 8))
    with pytest.raises(FileError, match="2³¹"):
        weights.read_weights(tmp_path / "w.h5")


@pytest.mark.spec("FILE-2", "FILE-3")
@pytest.mark.parametrize(
    ("path", "read"),
    [(WEIGHTS, weights.read_weights), (STATE, weights.read_state), (MEAN, read_mean)],
)
@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 720), st.integers(0, 3), st.binary(max_size=3)), max_size=4)
)
def test_a_damaged_binary_is_read_or_gets_our_error(tmp_path_factory, path, read, edits):
    data = path.read_bytes()
    for start, length, piece in edits:
        data = data[:start] + piece + data[start + length :]
    damaged = tmp_path_factory.getbasetemp() / "damaged"
    damaged.write_bytes(data)
    try:
        assert read(damaged) is not None
    except FileError as error:
        assert edits and 'damaged"' in str(error)
