"""Checkpoints, data sets and predictors: their options, and what they refuse."""

import errno

import lmdb
import numpy as np
import pytest

from minicaffe import brew, core, db, mobile_exporter, utils, workspace
from minicaffe.errors import BlobError, FileError, NetError, OperatorError
from minicaffe.model_helper import ModelHelper
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import BlobProto, NetDef, TensorProto, TensorProtos
from minicaffe.tensor import Tensor
from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, refused
from spec_tests.shared.scenarios import load, minidb, save


@pytest.fixture
def path(tmp_path):
    return tmp_path / "数据 file"


@pytest.fixture
def saved(impl, path):
    """A file of a = [1, 2] and b = [3], and an empty workspace."""
    feed(impl, a=floats(1, 2), b=floats(3))
    save(impl, path, ["a", "b", "a"])
    workspace.ResetWorkspace()
    return path


def once(type, inputs, outputs, **args):
    workspace.RunOperatorOnce(make_op(type, inputs, outputs, **args))


@pytest.mark.spec("MODEL-5")
def test_a_tensor_is_saved_in_segments_of_chunk_size(impl, path):
    feed(impl, x=floats(0, 1, 2, 3, 4))
    save(impl, path, ["x"], chunk_size=2)
    tensors = {key: BlobProto.FromString(v).tensor for key, v in db.read_records("minidb", path)}
    assert {key: (t.segment.begin, t.segment.end, t.float_data) for key, t in tensors.items()} == {
        b"x#%0": (0, 2, [0, 1]),
        b"x#%1": (2, 4, [2, 3]),
        b"x#%2": (4, 5, [4]),
    }


@pytest.mark.spec("MODEL-5")
def test_strings_mutexes_and_odd_names_survive(impl, path):
    workspace.FeedBlob("text", "é")
    workspace.FeedBlob("a#%b", floats(1))
    once("CreateMutex", [], ["mutex"])
    save(impl, path, workspace.Blobs())
    workspace.ResetWorkspace()
    load(impl, path, load_all=1)
    feed(impl, steps=np.array([0]))
    once("AtomicIter", ["mutex", "steps"], ["steps"])
    assert workspace.FetchBlobs(["text", "a#%b", "steps"]) == ["é".encode(), 1, 1]


@pytest.mark.spec("MODEL-5")
def test_load_can_rename_and_can_do_without(impl, saved):
    load(impl, saved, ["x", "y"], source_blob_names=["b", "absent"], allow_incomplete=1)
    assert workspace.FetchBlob("x") == 3
    with refused("never written"):
        workspace.FetchBlob("y")
    with refused("source_blob_names", error=OperatorError):
        load(impl, saved, ["x", "y"], source_blob_names=["b"])


@pytest.mark.spec("MODEL-5")
def test_a_missing_blob_is_named_and_nothing_is_loaded(impl, saved):
    feed(impl, a=floats(7))
    with refused(saved.name, 'no blob "B"', '"b"', error=FileError):
        load(impl, saved, ["a", "B"])
    assert workspace.FetchBlob("a") == 7


@pytest.mark.spec("MODEL-5", "CTX-2")
@pytest.mark.parametrize("keep_device", [False, True])
def test_a_tensor_is_loaded_to_where_its_blob_is_or_where_it_was(impl, saved, context, keep_device):
    feed(impl, context.option, a=floats(0))
    load(impl, saved, ["a", "b"], keep_device=keep_device)
    devices = [workspace.current().GetBlob(name).Get(Tensor).context.device for name in "ab"]
    assert devices == ["CPU" if keep_device else context.device, "CPU"]
    assert_same(workspace.FetchBlob("a"), floats(1, 2))


def record(**tensor):
    return b"x#%0", BlobProto(tensor={"name": "x", "data_type": 1, **tensor}).SerializeToString()


FIRST_HALF = record(dims=[2], float_data=[1])


@pytest.mark.spec("MODEL-5", "FILE-2")
@pytest.mark.parametrize(
    ("records", "fact"),
    [
        ([], "no blobs"),
        ([(b"x", b"\xff")], "not a whole BlobProto"),
        ([(b"x", BlobProto(type="Queue").SerializeToString())], 'record "x"'),
        ([FIRST_HALF], '"x" has 1 values for dims (2,)'),
        ([FIRST_HALF, FIRST_HALF], "do not fit together"),
        (
            [FIRST_HALF, record(dims=[3], float_data=[1], segment={"begin": 1, "end": 2})],
            "fit together",
        ),
        ([record(data_format=1)], "bfloat16"),
        ([record(dims=[2**31])], "too large"),
    ],
    ids=["empty", "garbage", "type", "short", "twice", "dims", "compressed", "huge"],
)
def test_a_bad_checkpoint_is_refused_with_its_name_and_the_cause(impl, path, records, fact):
    db.write_minidb(path, records)
    with refused(path.name, fact, error=FileError):
        load(impl, path, load_all=1)


@pytest.mark.spec("MODEL-5", "FILE-2")
def test_a_minidb_that_is_cut_anywhere_inside_a_record_is_refused(path):
    db.write_minidb(path, [(b"", b""), (b"key", b"value")])
    whole = path.read_bytes()
    assert list(db.read_records("minidb", path)) == [(b"", b""), (b"key", b"value")]
    for length in range(9, len(whole)):
        path.write_bytes(whole[:length])
        with refused(path.name, "byte 8", error=FileError):
            list(db.read_records("minidb", path))


@pytest.mark.spec("MODEL-5", "OP-4")
@pytest.mark.parametrize(
    ("type", "args", "fact"),
    [
        ("Save", {"db_type": "lmdb"}, '"lmdb"'),
        ("Load", {"db_type": "leveldb"}, '"leveldb"'),
        ("Save", {"strip_prefix": "a"}, "strip_prefix"),
        ("Load", {"add_prefix": "a"}, "add_prefix"),
        ("Checkpoint", {"every": 0}, "every"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(impl, path, type, args, fact):
    feed(impl, steps=np.array([0]))
    with refused(fact):
        once(type, [] if type == "Load" else ["steps"], [], **{**minidb(path), **args})
    assert not path.exists()


@pytest.mark.spec("MODEL-5")
def test_a_checkpoint_without_a_pattern_replaces_one_file_at_every_step(impl, path):
    for step in (1, 2):
        feed(impl, steps=np.array([step]))
        once("Checkpoint", ["steps"], [], db=str(path))
        load(impl, path, ["loaded"], source_blob_names=["steps"])
        assert workspace.FetchBlob("loaded") == step


@pytest.mark.spec("MODEL-5")
def test_write_adds_to_a_data_set_and_new_replaces_it(path):
    def put(mode, *keys):
        writer = db.create_db("minidb", path, mode)
        for key in keys:
            transaction = writer.new_transaction()
            transaction.put(key, "v")
            transaction.commit()
        writer.close()
        return [key for key, _ in db.read_records("minidb", path)]

    assert put(db.Mode.write, "a", b"b") == [b"a", b"b"]
    assert put(db.Mode.write, "c") == [b"a", b"b", b"c"]
    assert put(db.Mode.new, "d", "e") == [b"d", b"e"]
    with refused('"lmdb"', error=FileError):
        db.create_db("lmdb", path, db.Mode.new)


def example(*arrays):
    return TensorProtos(protos=map(utils.NumpyArrayToCaffe2Tensor, arrays)).SerializeToString()


def read_batch(path, outputs, db_type="minidb", **args):
    once("CreateDB", [], ["reader"], db=str(path), db_type=db_type)
    once("TensorProtosDBInput", ["reader"], outputs, **args)
    return workspace.FetchBlobs(outputs)


@pytest.mark.spec("MODEL-5")
@pytest.mark.parametrize(("args", "expected"), [({}, [1, 2]), ({"batch_size": 1}, [[1, 2]])])
def test_an_lmdb_is_read_too_and_no_batch_size_means_one_record_unstacked(path, args, expected):
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as writing:
        writing.put(b"0", example(floats(1, 2)))
    assert read_batch(path, ["x"], "lmdb", **args)[0].tolist() == expected


@pytest.mark.spec("MODEL-5", "FILE-2")
@pytest.mark.parametrize(
    ("examples", "fact"),
    [
        ([], "no records"),
        ([example(floats(1), floats(2))], "2 tensor(s), for 1"),
        ([example(floats(1)), example(floats(1, 2))], "Tensor 0 differs"),
        ([example(floats(1)), example(np.ones(1))], "Tensor 0 differs"),
    ],
    ids=["empty", "count", "shape", "type"],
)
def test_a_bad_data_set_is_refused(path, examples, fact):
    db.write_minidb(path, [(b"key", value) for value in examples])
    with refused(fact, error=FileError):
        read_batch(path, ["x"], batch_size=2)


@pytest.mark.spec("MODEL-5")
def test_tensor_protos_of_bytes_and_of_int32_keep_their_types():
    pixels = TensorProto(dims=[1, 2], data_type=TensorProto.BYTE, byte_data=b"\x01\xff")
    assert_same(utils.Caffe2TensorToNumpyArray(pixels), np.uint8([[1, 255]]))
    proto = utils.NumpyArrayToCaffe2Tensor(np.int32([7]))
    assert not proto.HasField("name")
    assert_same(utils.Caffe2TensorToNumpyArray(proto), np.int32([7]))


SUBTRACT = NetDef(op=[make_op("Sub", ["a", "b"], ["h"]), make_op("Dropout", "h", "ym", is_test=1)])


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("type", ["Save", "Load", "Checkpoint", "CreateDB", "Print", "Summarize"])
def test_a_predictor_refuses_operators_that_touch_files(path, type):
    touching = NetDef(op=[make_op(type, [], [], to_file=1, **minidb(path))])
    for pair in [(touching, SUBTRACT), (NetDef(), touching)]:
        with refused(type, "touches files", error=NetError):
            workspace.Predictor(*pair)
    assert not path.exists()


@pytest.mark.spec("MODEL-6")
def test_a_predictor_works_out_undeclared_inputs_and_outputs_on_blobs_of_its_own():
    assert workspace.Predictor(NetDef(), SUBTRACT).run([floats(5), floats(3)]) == [2]
    assert workspace.Blobs() == []


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize(
    ("filled", "declared"),
    [("b", "ba"), ("ab", "ab"), ("ab", "abq")],
    ids=["weights-first", "placeholder", "unused-input"],
)
def test_a_list_s_first_array_is_the_data(filled, declared):
    init = NetDef(op=[make_op("ConstantFill", [], [name], value=3.0) for name in filled])
    predictor = workspace.Predictor(init, NetDef(op=SUBTRACT.op, external_input=list(declared)))
    assert predictor.run([floats(5)]) == [2]


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize(
    ("inputs", "facts"),
    [
        (floats(1), ["list or a dict"]),
        ([floats(1)] * 3, ["3 inputs", "of 2"]),
        ({"A": floats(1)}, ['"A"', '"a"']),
        ({"a": floats(1)}, ['"b"', "never written"]),
    ],
    ids=["bare", "many", "misspelt", "missing"],
)
def test_a_predictor_explains_wrong_inputs(inputs, facts):
    with refused(*facts):
        workspace.Predictor(NetDef(), SUBTRACT).run(inputs)


@pytest.mark.spec("MODEL-6", "FILE-2")
def test_a_predictor_refuses_an_empty_or_truncated_file():
    with refused("no operators", error=NetError):
        workspace.Predictor(b"", b"")
    with refused("NetDef", error=FileError):
        workspace.Predictor(b"", SUBTRACT.SerializeToString()[:-1])


@pytest.mark.spec("MODEL-6")
def test_export_finds_outputs_and_running_statistics_and_drops_devices(impl, rng):
    model = ModelHelper()
    with core.DeviceScope(core.DeviceOption(0)):
        brew.dropout(model, brew.spatial_bn(model, "x", "n", 2, is_test=True), "y", is_test=True)
    workspace.RunNetOnce(model.param_init_net)
    feed(impl, n_rm=floats(1, 2))
    init, predict = mobile_exporter.Export(workspace, model.net, model.params)
    assert predict.external_input == ["x", "n_s", "n_b", "n_rm", "n_riv"]
    assert not any(op.HasField("device_option") for op in predict.op)
    assert model.Proto().op[0].HasField("device_option")
    x = normal(rng, 3, 2)
    assert_close(workspace.Predictor(init, predict).run([x]), [x - [1, 2]])


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("dtype", ["float32", "int16", "int32", "int64", "bool"])
def test_export_keeps_a_parameter_s_type(impl, dtype):
    feed(impl, w=np.array([[1, 0]], dtype))
    pair = mobile_exporter.Export(workspace, NetDef(op=[make_op("Copy", "w", "y")]), ["w"])
    assert_same(workspace.Predictor(*pair).run([])[0], np.array([[1, 0]], dtype))


@pytest.mark.spec("MODEL-6")
def test_export_refuses_what_it_would_round_and_a_net_that_trains(impl):
    feed(impl, w=np.ones(1))
    net = core.Net("exported")
    net.Relu("w", "y")
    with refused('"w"', "float64", error=BlobError):
        mobile_exporter.Export(workspace, net, ["w"])
    net.AddGradientOperators(["y"])
    with refused("backward pass", error=NetError):
        mobile_exporter.Export(workspace, net, [])


@pytest.mark.spec("MODEL-5")
def test_a_reader_cannot_be_saved_and_a_minidb_is_no_lmdb(impl, saved, tmp_path):
    once("CreateDB", [], ["reader"], db=str(saved))
    with refused('"reader"', "DBReader", error=BlobError):
        save(impl, tmp_path / "other", ["reader"])
    with refused("LMDB", saved.name, error=FileError):
        once("CreateDB", [], ["reader"], db=str(saved), db_type="lmdb")


@pytest.mark.spec("MODEL-5", "FILE-4")
def test_a_commit_that_meets_a_full_disk_leaves_the_data_set_as_it_was(saved, monkeypatch):
    def write_half(file, records):
        file.write(b"half a record")
        raise OSError(errno.ENOSPC, "No space left on device")

    before, transaction = (
        saved.read_bytes(),
        db.create_db("minidb", saved, db.Mode.write).new_transaction(),
    )
    transaction.put("key", "value")
    monkeypatch.setattr(db, "_write_records", write_half)
    with refused(saved.name, "No space", error=FileError):
        transaction.commit()
    assert saved.read_bytes() == before


@pytest.mark.spec("MODEL-5")
def test_a_net_that_opens_its_own_database_reads_on_from_run_to_run(path):
    examples = [TensorProtos(protos=[utils.NumpyArrayToCaffe2Tensor(floats(n))]) for n in range(3)]
    db.write_minidb(path, [(b"key", example.SerializeToString()) for example in examples])
    net = core.Net("reader")
    net.TensorProtosDBInput(net.CreateDB([], "reader", db=str(path)), "x", batch_size=2)
    for _ in range(2):  # a new net starts at the first record again
        workspace.CreateNet(net, overwrite=True)
        for batch in ([0, 1], [2, 0], [1, 2], [0, 1]):
            workspace.RunNet(net)
            assert workspace.FetchBlob("x").ravel().tolist() == batch
