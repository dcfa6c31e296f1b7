"""MODEL-5: checkpoints and data sets, their options, and what they refuse."""

import errno
import struct
import tracemalloc
from pathlib import Path

import lmdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from minicaffe import core, db, utils, workspace
from minicaffe.errors import BlobError, FileError, OperatorError
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import BlobProto, TensorProto, TensorProtos
from minicaffe.tensor import Tensor
from spec_tests.engine.random_graphs import quick
from spec_tests.harness.running import assert_same, feed, floats, refused
from spec_tests.shared.scenarios import load, minidb, save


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
        once(
            type,
            *([[], ["steps"]] if type == "Load" else [["steps"], []]),
            **{**minidb(path), **args},
        )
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
    path.mkdir()  # On Windows, lmdb cannot make a folder whose name is not ASCII.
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


RECORDED = Path(__file__).parents[2] / "recorded" / "caffe2"


DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "?"]


tensors = arrays.arrays(
    st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
)


@pytest.mark.spec("MODEL-5")
@quick
@given(
    blobs=st.dictionaries(
        st.text("a0#%/ 张", min_size=1, max_size=5), tensors, min_size=1, max_size=3
    )
)
def test_load_gives_back_what_save_was_given(impl, tmp_path, blobs):
    workspace.ResetWorkspace()
    for name, array in blobs.items():
        workspace.FeedBlob(name, array)
    save(impl, tmp_path / "db", list(blobs))
    workspace.ResetWorkspace()
    load(impl, tmp_path / "db", load_all=1)
    assert sorted(workspace.Blobs()) == sorted(blobs)
    for name, array in blobs.items():
        assert_same(workspace.FetchBlob(name), array)


def load_or_refuse(impl, path, contents):
    """A damaged file may still parse. If not, the error is ours and no blob has changed."""
    path.write_bytes(contents)
    workspace.ResetWorkspace()
    workspace.FeedBlob("long", floats(7))
    tracemalloc.start()
    try:
        load(impl, path, load_all=1)
    except FileError as error:
        assert path.name in str(error)
        assert (workspace.Blobs(), workspace.FetchBlob("long").tolist()) == (["long"], [7])
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 10_000_000


@pytest.mark.spec("MODEL-5", "FILE-3")
@pytest.mark.parametrize("file", ["blobs.minidb", "segmented.minidb"])
@settings(quick, max_examples=100)
@given(data=st.data())
def test_a_minidb_with_damaged_bytes(impl, tmp_path, file, data):
    contents = bytearray((RECORDED / file).read_bytes())
    start = data.draw(st.integers(0, len(contents)))
    end = data.draw(st.sampled_from([start + 1, start + 4, start, len(contents)]))
    contents[start:end] = data.draw(st.binary(max_size=4))
    load_or_refuse(impl, tmp_path / "damaged.minidb", contents)


extreme = st.sampled_from([2, 0, 1, 3, -1, 2**30, 2**40])


@pytest.mark.spec("MODEL-5", "FILE-3")
@settings(quick, max_examples=100)
@given(
    dims=st.lists(extreme, max_size=3),
    data_type=st.sampled_from([1, 0, 2, 3, 4, 5, 6, 10, 12, 13]),
    values=st.lists(st.integers(-(2**31), 2**31 - 1), max_size=3),
    segment=st.none() | st.fixed_dictionaries({"begin": extreme, "end": extreme}),
)
def test_a_minidb_whose_tensor_contradicts_itself(impl, tmp_path, dims, data_type, values, segment):
    tensor = {"dims": dims, "data_type": data_type, "segment": segment}
    tensor |= {"float_data": values, "int32_data": values}
    record = BlobProto(name="long", type="Tensor", tensor=tensor).SerializeToString()
    contents = struct.pack("<ii", 4, len(record)) + b"long" + record
    load_or_refuse(impl, tmp_path / "damaged.minidb", contents)


@pytest.mark.spec("MODEL-5")
@pytest.mark.cpu
def test_an_absolute_path_is_not_in_the_root_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace.ResetWorkspace("root")
    run("Save", [floats(1)], 0, db="outside", absolute_path=1)
    run("Save", [floats(1)], 0, db="inside")
    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*side"))
    assert found == ["outside", "root/inside"]
    with refused("source_blob_names", "one name for each"):
        run("Load", db="inside", source_blob_names=["a", "b"])
