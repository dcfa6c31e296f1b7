"""Whatever the originals read is read to the same numbers, and damage is named."""

import contextlib
import copy
import os
import pickle
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import lmdb
import numpy as np
import pytest

from minicaffe import caffe, db
from minicaffe.errors import FileError, NetError
from minicaffe.formats import datasets, lmdb_process
from minicaffe.proto.caffe_pb2 import Datum
from spec_tests.caffe.nets import make_net
from spec_tests.recorded import record_caffe_pictures

TABLE = 'layer { type: "HDF5Data" top: "d" hdf5_data_param { source: "list" batch_size: %d %s } }'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.spec("FILE-6", "FILE-7")
def test_pictures_of_every_depth_and_channel_count_give_caffes_numbers():
    with np.load(record_caffe_pictures.RECORDING) as archive:
        recorded = dict(archive)
    names = [key.removeprefix("file ") for key in recorded if key.startswith("file ")]
    for name in names:
        Path(name).write_bytes(recorded.pop(f"file {name}").tobytes())
    found = dict(record_caffe_pictures.answers(caffe, names))
    wrong = {}
    for question, expected in recorded.items():
        if re.fullmatch(r"resize .*, [13], \((10, 6|4, 12)\), 0\)", question):
            continue  # FILE-6: pycaffe blurs even before it picks the nearest pixel.
        tolerance = {"load": 1e-6, "resize": 1e-3, "layer": 1}[question.split()[0]]
        assert found[question].shape == expected.shape, question
        if (error := np.abs(found[question] - expected).max()) > tolerance:
            wrong[question] = error
    assert wrong == {}


def fill(database, pick, commits):
    """Put and delete records of many sizes, and return what LMDB itself then reads."""
    for _ in range(commits):
        with database.begin(write=True) as batch:
            for key in [b"%d" % pick.randrange(3000) for _ in range(400)]:
                batch.put(key, pick.randbytes(pick.choice([0, 9, 700, 5000])))
                if pick.random() < 0.6:
                    batch.delete(key)
    with database.begin() as batch:
        return list(batch.cursor())


@pytest.mark.spec("FILE-7")
@pytest.mark.parametrize("seed", range(6))
def test_an_lmdb_with_deletions_is_read_while_it_is_open(seed, monkeypatch):
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 50000)
    # The `lmdb` package has LMDB 1.0 from its version 3 on, and that cannot write under Wine.
    has_newer = int(lmdb.__version__.split(".")[0]) >= 3 and os.name == "posix"
    newer = {"lib_version": 1} if seed % 2 and has_newer else {}
    with lmdb.open("db", map_size=2**26, sync=False, **newer) as database:
        expected = fill(database, random.Random(seed), 1 + seed)
        assert list(db.read_records("lmdb", "db")) == expected


@pytest.mark.spec("FILE-7")
def test_an_lmdb_that_is_written_during_a_pass_is_read_on_from_the_same_key(monkeypatch):
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 1)
    with lmdb.open("db", map_size=2**26, sync=False) as database:
        fill(database, random.Random(0), 2)
        records = db.read_records("lmdb", "db")
        key, _ = [next(records) for _ in range(20)][-1]
        later = fill(database, random.Random(1), 4)
        assert list(records) == [record for record in later if record[0] > key]


@pytest.mark.spec("FILE-2")
def test_a_damaged_lmdb_is_refused_and_ends_no_process():
    with lmdb.open("db", map_size=2**22, sync=False) as database:
        fill(database, random.Random(0), 1)
        used = database.info()["last_pgno"] * database.stat()["psize"]
    path, pick = Path("db/data.mdb"), random.Random(0)
    whole = path.read_bytes()
    for share in (0, 0.001, 0.3, 0.6, 0.9, 0.99):
        for length in (0, len(whole)):  # A copy may end early, or end in zeros.
            path.write_bytes(whole[: int(used * share)].ljust(length, b"\0"))
            with pytest.raises(FileError, match="cut short or damaged"):
                list(db.read_records("lmdb", "db"))
    for _ in range(12):
        damaged = bytearray(whole)
        for page in pick.sample(range(0, used, 4096), 8):
            damaged[page + pick.randrange(12, 130)] = pick.randrange(256)
        path.write_bytes(damaged)
        with contextlib.suppress(FileError):
            list(db.read_records("lmdb", "db"))


@pytest.mark.spec("FILE-2")
def test_an_lmdb_with_several_values_for_a_key_is_refused(monkeypatch):
    # The package cannot write such a database, so the records that it would give are staged.
    monkeypatch.setattr(lmdb_process, "take", lambda *_: [(b"a", b"1"), (b"a", b"2")])
    with lmdb.open("db", map_size=2**22) as database:
        fill(database, random.Random(0), 1)
    assert "several values" in lmdb_process.read_chunk(b"db", b"", 100)


WRITER = """
import lmdb, random
database = lmdb.open("db", map_size=2**28, sync=False)
numbers = range(2000)
while True:
    with database.begin(write=True) as batch:
        for number in numbers:
            batch.put(b"%04d" % number, b"%04d" % number * 200)
    if len(numbers) > 3:
        print(flush=True)
    numbers = random.sample(range(2000), 3)
"""


@pytest.mark.posix
@pytest.mark.spec("FILE-7")
def test_the_records_are_right_while_another_program_rewrites_them(monkeypatch):
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 300000)
    expected = [(b"%04d" % number, b"%04d" % number * 200) for number in range(2000)]
    with subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            assert all(list(db.read_records("lmdb", "db")) == expected for _ in range(10))
        finally:
            writer.kill()


@pytest.mark.spec("FILE-7")
def test_ctrl_c_in_the_middle_of_a_read_leaves_the_next_one_right(monkeypatch):
    with lmdb.open("db", map_size=2**22) as database:
        expected = fill(database, random.Random(0), 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            pickle, "load", lambda pipe: pipe.read(9) and signal.default_int_handler(2, None)
        )
        list(db.read_records("lmdb", "db"))
    assert list(db.read_records("lmdb", "db")) == expected


def write_table(name, rows, user_block=None, **settings):
    with h5py.File(name, "w", userblock_size=user_block) as file:
        file.create_dataset("d", data=np.array(rows, "f"), **settings)


@pytest.mark.spec("FILE-7")
def test_hdf5_names_on_one_line_with_spaces_or_after_a_user_block():
    write_table("a.h5", [1])
    write_table("b.mat", [2], user_block=512)
    write_table("c d.h5", [3], user_block=2**17)
    with open("b.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    Path("list").write_text("a.h5 \t b.mat\nc d.h5\n")
    assert make_net(TABLE % (3, "")).forward()["d"].tolist() == [1, 2, 3]


@pytest.mark.spec("FILE-7")
@pytest.mark.parametrize("shuffle", [True, False])
def test_each_block_of_a_compressed_table_is_unpacked_once(monkeypatch, shuffle):
    rows = np.arange(3000).reshape(1000, 3)
    write_table("a.h5", rows, compression="gzip", chunks=(300, 3))
    Path("list").write_text("a.h5")
    reads, read = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *a: reads.append(a[1]) or read(*a))
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 5000)
    found = make_net(TABLE % (1000, f"shuffle: {shuffle}")).forward()["d"]
    assert sorted(found.tolist()) == rows.tolist() and (found != rows).any() == shuffle
    assert len(reads) == 4


@pytest.mark.posix
@pytest.mark.spec("FILE-2")
def test_a_locked_hdf5_file_is_called_locked():
    write_table("a.h5", [1])
    Path("list").write_text("a.h5")
    program = "import h5py; file = h5py.File('a.h5', 'a'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(NetError, match="is locked by a program"):
            make_net(TABLE % (1, ""))
        writer.communicate(b"\n")


def rest(reader):
    return [record for (records,) in reader.read(8) for record in records]


def keys():
    return [key for key, _ in db.read_records("minidb", "db")]


@pytest.mark.spec("FILE-9")
@pytest.mark.parametrize("end", [db.MiniDB.close, lambda one: one.new_transaction().commit(), id])
def test_a_new_database_with_no_records_is_empty(end):
    db.write_minidb("db", [(b"old", b"")])
    end(db.create_db("minidb", "db", db.Mode.new))
    assert keys() == []


@pytest.mark.spec("FILE-9", "FILE-8")
def test_a_database_writer_destroys_nothing_by_mistake():
    db.write_minidb("db", [(b"old", b"")])
    Path("notes").write_text("some notes")
    for path, mode, cause in [("db", "read", "Mode.new"), ("notes", db.Mode.write, "not a minidb")]:
        with pytest.raises(FileError, match=cause):
            db.create_db("minidb", path, mode)
    transaction = db.create_db("minidb", "db", db.Mode.write).new_transaction()
    transaction.put("new", "v")
    with pytest.raises(TypeError):
        transaction.put("bad", 5)
    copy.copy(transaction)
    del transaction
    assert keys() == [b"old", b"new"]


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.spec("FILE-9")
def test_a_fork_commits_nothing_and_moves_no_reader():
    values = [(b"k", bytes([index]) * 50000) for index in range(9)]
    db.write_minidb("data", values)
    reader = db.DBReader("minidb", "data")
    list(reader.read(1))
    transaction = db.create_db("minidb", "db", db.Mode.write).new_transaction()
    transaction.put("once", "v")
    if (child := os.fork()) == 0:
        del transaction
        os._exit(rest(reader) != values[1:])
    assert os.waitpid(child, 0)[1] == 0
    assert rest(reader) == values[1:]
    transaction.commit()
    assert keys() == [b"once"]


@pytest.mark.spec("FILE-7")
@pytest.mark.parametrize(
    "odd",
    [
        {},
        {"label": 70_000},
        {"label": -1},
        {"label": None},
        {"encoded": False},
        {"height": 3, "width": 2},
    ],
)
def test_a_record_that_differs_from_its_neighbours_is_read_as_it_is(odd, rng):
    usual = {"channels": 1, "height": 2, "width": 3, "label": 5}
    datums = [Datum(**usual | change, data=rng.bytes(6)) for change in ({}, odd, {"label": 0})]
    with lmdb.open("db") as database, database.begin(write=True) as batch:
        for index, datum in enumerate(datums):
            batch.put(b"%d" % index, datum.SerializeToString())
    found = [pair for block in datasets.lmdb_pass("db") for pair in zip(*block, strict=True)]
    assert [(x.shape, x.tobytes(), label) for x, label in found] == [
        ((1, one.height, one.width), one.data, one.label) for one in datums
    ]
