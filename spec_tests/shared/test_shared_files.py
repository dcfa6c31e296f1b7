"""Checkpoints, data sets and exported models."""

import struct

import numpy as np
import pytest

from spec_tests.harness.requirements import ROOT
from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, refused
from spec_tests.shared import scenarios
from spec_tests.shared.scenarios import load, minidb, save

RECORDED = ROOT / "spec_tests" / "recorded" / "caffe2"


def read_records(path):
    """A minidb's records: two little-endian 32-bit lengths, then the key, then the value."""
    data = path.read_bytes()
    while data:
        key_length, value_length = struct.unpack_from("<ii", data)
        yield data[8 : 8 + key_length], data[8 + key_length : 8 + key_length + value_length]
        data = data[8 + key_length + value_length :]


@pytest.mark.spec("MODEL-5")
def test_load_reads_every_type_from_the_original_s_file(impl):
    load(impl, RECORDED / "blobs.minidb", load_all=1)
    blobs = scenarios.saved_blobs()
    assert sorted(impl.workspace.Blobs()) == sorted(blobs)
    for name, expected in blobs.items():
        assert_same(impl.workspace.FetchBlob(name), expected)


@pytest.mark.spec("MODEL-5")
def test_load_joins_segments_in_any_order(impl):
    assert len(list(read_records(RECORDED / "segmented.minidb"))) == 9 + 2
    load(impl, RECORDED / "segmented.minidb", ["long", "int64"])
    for name in ("long", "int64"):
        assert_same(impl.workspace.FetchBlob(name), scenarios.saved_blobs()[name])


@pytest.mark.spec("MODEL-5", "OP-5")
def test_save_writes_the_records_that_the_original_wrote(impl, tmp_path):
    def contents(path):
        blobs = [impl.caffe2_pb2.BlobProto.FromString(value) for _, value in read_records(path)]
        for blob in blobs:
            blob.tensor.ClearField("data_format")  # the original spells out this default
        return {key: blob for (key, _), blob in zip(read_records(path), blobs)}

    blobs = scenarios.saved_blobs()
    feed(impl, **blobs)
    save(impl, tmp_path / "ours", list(blobs))
    assert contents(tmp_path / "ours") == contents(RECORDED / "blobs.minidb")


@pytest.mark.spec("MODEL-5")
def test_load_takes_only_the_blobs_that_it_names(impl):
    load(impl, RECORDED / "blobs.minidb", ["scalar"])
    assert (impl.workspace.Blobs(), impl.workspace.FetchBlob("scalar")) == (["scalar"], 2.5)


@pytest.mark.spec("MODEL-5")
def test_load_refuses_a_blob_or_a_file_that_is_not_there(impl, tmp_path):
    with refused("unicorn"):
        load(impl, RECORDED / "blobs.minidb", ["scalar", "unicorn"])
    with refused("nowhere"):
        load(impl, tmp_path / "nowhere", ["scalar"])


@pytest.mark.spec("MODEL-5")
def test_a_relative_path_starts_at_the_workspace_s_root(impl, tmp_path):
    impl.workspace.ResetWorkspace(str(tmp_path))
    try:
        assert impl.workspace.RootFolder() == str(tmp_path)
        feed(impl, x=floats(1))
        op = impl.core.CreateOperator("Save", ["x"], [], db="x.minidb", db_type="minidb")
        impl.workspace.RunOperatorOnce(op)
    finally:
        impl.workspace.ResetWorkspace(".")
    assert [path.name for path in tmp_path.iterdir()] == ["x.minidb"]


@pytest.mark.spec("MODEL-5", "OP-5")
def test_checkpoint_saves_every_nth_iteration(impl, tmp_path):
    feed(impl, steps=np.array([0], np.int64), x=floats(1))
    net = impl.core.Net("checkpoints")
    net.Iter("steps", "steps")
    net.Scale("x", "x", scale=2.0)
    net.Checkpoint(["steps", "x"], [], every=3, **minidb(tmp_path / "step_%03d"))
    impl.workspace.CreateNet(net)
    impl.workspace.RunNet(net, 7)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["step_003", "step_006"]
    load(impl, tmp_path / "step_003", load_all=1)
    assert impl.workspace.FetchBlobs(["steps", "x"]) == [3, 8]


@pytest.mark.spec("MODEL-5")
@pytest.mark.parametrize("optimizer", ["momentum", "adam_given"])
def test_a_resumed_run_equals_an_unbroken_one(impl, tmp_path, optimizer):
    model = scenarios.training_model(impl, optimizer)
    state = [name for name in impl.workspace.Blobs() if "mutex" not in name]
    scenarios.train(impl, model, range(3))
    save(impl, tmp_path / "state", state)
    unbroken = scenarios.train(impl, model, range(3, 7))

    impl.workspace.ResetWorkspace()
    impl.workspace.RunNetOnce(model.param_init_net)
    load(impl, tmp_path / "state", load_all=1)
    assert_same(scenarios.train(impl, model, range(3, 7)), unbroken)


@pytest.mark.spec("MODEL-5")
def test_a_data_set_is_read_in_batches_that_wrap_around(impl, tmp_path, rng):
    features = normal(rng, 5, 2, 3)
    db = impl.core.C.create_db("minidb", str(tmp_path / "data"), impl.core.C.Mode.write)
    transaction = db.new_transaction()
    for row in range(5):
        arrays = [features[row], np.array(row, np.int64)]
        record = impl.caffe2_pb2.TensorProtos()
        record.protos.extend(impl.utils.NumpyArrayToCaffe2Tensor(array) for array in arrays)
        transaction.put(f"row {row}", record.SerializeToString())
    del transaction, db
    assert [key for key, _ in read_records(tmp_path / "data")] == [b"row %d" % i for i in range(5)]

    model = impl.model_helper.ModelHelper(name="reader")
    impl.brew.db_input(
        model, ["x", "row"], batch_size=3, db=str(tmp_path / "data"), db_type="minidb"
    )
    impl.workspace.RunNetOnce(model.param_init_net)
    impl.workspace.CreateNet(model.net)
    for rows in ([0, 1, 2], [3, 4, 0], [1, 2, 3]):
        impl.workspace.RunNet(model.net)
        assert_same(impl.workspace.FetchBlob("row"), np.array(rows, np.int64))
        assert_same(impl.workspace.FetchBlob("x"), features[rows])


@pytest.mark.spec("MODEL-5")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
def test_an_array_converts_to_a_tensor_proto_and_back(impl, dtype):
    x = np.arange(6, dtype=dtype).reshape(2, 3)
    proto = impl.utils.NumpyArrayToCaffe2Tensor(x, "x")
    assert (proto.name, list(proto.dims)) == ("x", [2, 3])
    assert_same(impl.utils.Caffe2TensorToNumpyArray(proto), x)


@pytest.fixture
def predictor(impl):
    pair = [(RECORDED / name).read_bytes() for name in ("init_net.pb", "predict_net.pb")]
    return impl.workspace.Predictor(*pair)


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"data": x}], ids=["list", "dict"])
def test_a_predictor_runs_the_original_s_export(predictor, wrap):
    (softmax,) = predictor.run(wrap(scenarios.predictor_input()))
    assert_close(softmax, np.load(RECORDED / "predicted.npy"))


@pytest.mark.spec("MODEL-6")
def test_a_predictor_takes_any_batch_and_keeps_earlier_answers(predictor):
    (first,) = predictor.run([scenarios.predictor_input()[:2]])
    (second,) = predictor.run([scenarios.predictor_input()[2:]])
    assert_close(np.concatenate([first, second]), np.load(RECORDED / "predicted.npy"))


@pytest.mark.spec("MODEL-6")
def test_a_model_exports_as_a_pair_that_stands_alone(impl):
    init_net, predict_net = scenarios.export(impl)
    impl.workspace.ResetWorkspace()
    predictor = impl.workspace.Predictor(
        init_net.SerializeToString(), predict_net.SerializeToString()
    )
    (softmax,) = predictor.run([scenarios.predictor_input()])
    assert_close(softmax, np.load(RECORDED / "predicted.npy"))
