"""Data, ImageData and HDF5Data, against the batches that real Caffe made of the same files."""

import json
import shutil
import tracemalloc

import h5py
import lmdb
import numpy as np
import pytest

import minicaffe
from minicaffe import caffe
from minicaffe.errors import MinicaffeError
from minicaffe.formats import datasets
from minicaffe.proto.caffe_pb2 import Datum
from spec_tests.caffe.recorded_files import ANSWERS, FILES

pytestmark = pytest.mark.spec("CAFFE-6", "FILE-7")

RECORDED = json.loads((FILES / "layers.json").read_text())
LMDB = 'type: "Data" data_param { source: "%s" batch_size: %d backend: LMDB } '
IMAGES = 'type: "ImageData" image_data_param { source: "%s" root_folder: "images/" %s } '
HDF5 = 'type: "HDF5Data" hdf5_data_param { source: "%s" %s } '
RAW = LMDB % ("raw_lmdb", 5)
PIXELS = np.concatenate([ANSWERS["lmdb/0/data"], ANSWERS["lmdb/1/data"]])[:5]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "我的 data"))
    minicaffe.seed(3)
    return tmp_path / "我的 data"


def make_net(settings, phase=caffe.TEST, tops='top: "data" top: "label"'):
    with open("data.prototxt", "w", encoding="utf-8") as file:
        file.write(f'layer {{ name: "in" {tops} {settings} }}')
    return caffe.Net("data.prototxt", phase)


def make_lmdb(name, records):
    with (
        lmdb.open(name, map_size=2**27, sync=False) as database,
        database.begin(write=True) as transaction,
    ):
        for key, value in records:
            transaction.put(key.encode(), value)


def assert_follows_caffe(name):
    with open("data.prototxt", "w") as file:
        file.write(RECORDED[name]["net"])
    net = caffe.Net("data.prototxt", caffe.TEST)
    for step in range(4):
        batch = net.forward()
        assert batch["data"].shape == ANSWERS[f"{name}/{step}/data"].shape
        tolerance = RECORDED[name]["tolerance"] or 1e-5
        np.testing.assert_allclose(batch["data"], ANSWERS[f"{name}/{step}/data"], atol=tolerance)
        np.testing.assert_array_equal(batch["label"], ANSWERS[f"{name}/{step}/label"], strict=True)


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize("chunk_bytes", [2**20, 500])
def test_batches_are_caffes(name, chunk_bytes, monkeypatch):
    monkeypatch.setattr(datasets, "CHUNK_BYTES", chunk_bytes)
    assert_follows_caffe(name)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["mean_file_and_crop", "each_its_own_size", "hdf5"])
def test_batches_reach_a_net_on_the_gpu(name):
    caffe.set_mode_gpu()
    try:
        assert_follows_caffe(name)
    finally:
        caffe.set_mode_cpu()


def test_training_crops_anywhere_and_mirrors_after_the_mean_is_taken_off():
    net = make_net(
        RAW + 'transform_param { crop_size: 6 mirror: true mean_file: "mean.binaryproto" }',
        caffe.TRAIN,
    )
    centred = PIXELS - PIXELS.mean(axis=0)
    possible = {
        (top, left, step): centred[..., top : top + 6, left : left + 6][..., ::step]
        for top in range(2)
        for left in range(4)
        for step in (1, -1)
    }
    seen = set()
    for _ in range(40):
        for index, image in enumerate(net.forward()["data"]):
            (choice,) = [
                key for key, crops in possible.items() if abs(crops[index] - image).max() < 1e-3
            ]
            seen.add(choice)
    assert seen == set(possible)


@pytest.mark.parametrize(
    ("settings", "recorded", "count"),
    [
        (IMAGES % ("list.txt", "batch_size: 5 shuffle: true"), "images", 5),
        (HDF5 % ("hdf5.txt", "batch_size: 7 shuffle: true"), "hdf5", 7),
    ],
)
def test_shuffling_gives_each_example_once_a_round_and_obeys_the_seed(settings, recorded, count):
    def examples(data, labels):
        return [(image.tobytes(), label) for image, label in zip(data, labels, strict=True)]

    def rounds():
        minicaffe.seed(5)
        net = make_net(settings)
        return [examples(net.forward()["data"], net.blobs["label"].data) for _ in range(6)]

    steps = [(ANSWERS[f"{recorded}/{i}/data"], ANSWERS[f"{recorded}/{i}/label"]) for i in range(3)]
    in_order = [example for step in steps for example in examples(*step)][:count]
    assert all(sorted(one) == sorted(in_order) for one in rounds())
    assert len(set(map(tuple, rounds()))) > 3
    assert rounds() == rounds()


def test_rand_skip_starts_an_image_list_anywhere_below_it():
    settings = IMAGES % ("list.txt", "rand_skip: 3")
    assert {make_net(settings).forward()["label"].item() for _ in range(25)} == {0, 3, 1}


def test_an_lmdb_is_read_in_the_order_of_its_keys_bytes_and_may_hold_floats():
    datums = [(str(n), caffe.io.array_to_datum(np.full((1, 1, 2), n / 4), n)) for n in (1, 2, 10)]
    make_lmdb("floats", [(key, datum.SerializeToString()) for key, datum in datums])
    batch = make_net(LMDB % ("floats", 4), tops='top: "data"').forward()
    assert batch["data"][:, 0, 0, 1].tolist() == [0.25, 2.5, 0.5, 0.25]


def test_memory_does_not_grow_with_the_database(monkeypatch):
    monkeypatch.setattr(datasets, "CHUNK_BYTES", 2**18)
    record = Datum(channels=1, height=100, width=100, data=bytes(10000)).SerializeToString()
    make_lmdb("large", [(f"{index:04d}", record) for index in range(1000)])
    net = make_net(LMDB % ("large", 4))
    tracemalloc.start()
    try:
        for _ in range(260):
            net.forward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * len(record) / 5


@pytest.mark.spec("FILE-1")
def test_a_list_from_windows_reads_like_a_clean_one(folder):
    lines = (folder / "list.txt").read_text().replace(" ", "\t").replace("\n", " \r\n\r\n")
    (folder / "list.txt").write_bytes(lines.encode("utf-8-sig"))
    assert_follows_caffe("images")


@pytest.mark.parametrize("setting", ["scale: 2", "crop_size: 3", "mirror: true", 'mean_file: "m"'])
def test_a_transformation_in_the_old_place_is_refused(setting):
    for layer in (RAW.replace("backend", f"{setting} backend"), IMAGES % ("list.txt", setting)):
        with pytest.raises(MinicaffeError, match=setting.split(":")[0] + ".*to transform_param"):
            make_net(layer)


def test_a_transformation_may_stand_in_both_places():
    net = make_net(RAW.replace("backend", "scale: 2 backend") + "transform_param { scale: 2 }")
    np.testing.assert_array_equal(net.forward()["data"], 2 * PIXELS)


@pytest.mark.spec("FILE-2", "FILE-3")
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (RAW.replace("backend: LMDB", ""), "LEVELDB.*write backend: LMDB.*minicaffe convert"),
        (LMDB % ("level", 1), "is a LevelDB"),
        ('type: "WindowData"', "WindowData.*ImageData"),
        ('type: "Python" python_param { module: "antigravity" }', "never imports.*--layers"),
        (LMDB % ("absent", 1), "absent.*No such file.*working folder"),
        (LMDB % ("images", 1), "no data.mdb"),
        (LMDB % ("raw_lmdb/data.mdb", 1), "folder that holds data.mdb"),
        (LMDB % ("cut", 1), "cut"),
        (LMDB % ("garbage", 1), "Cannot read the LMDB"),
        (LMDB % ("empty", 1), "has no records"),
        (LMDB % ("other", 1), 'Record "key" of "other" is not a usable Datum'),
        (LMDB % ("raw_lmdb", 0), "batch_size"),
        (LMDB % ("raw_lmdb", 2**30), "too large"),
        (RAW + "transform_param { crop_size: 8 }", r"crop_size of 8 .* \(3, 7, 9\)"),
        (RAW + "transform_param { mean_value: [1, 2] }", "2 mean_value for 3"),
        (RAW + 'transform_param { mean_value: 1 mean_file: "m" }', "not both"),
        (RAW + "transform_param { force_color: true force_gray: true }", "not both"),
        (RAW + 'transform_param { mean_file: "net.prototxt" }', "not a mean image"),
        (
            LMDB % ("idx_lmdb", 1) + 'transform_param { mean_file: "mean.binaryproto" }',
            r"mean image is \(3, 7, 9\).*\(1, 3, 5\)",
        ),
        (IMAGES % ("mixed.txt", "batch_size: 2"), "cannot share a batch"),
        (IMAGES % ("hdf5.txt", ""), 'hdf5.txt", line 1: expected'),
        (IMAGES % ("list.txt", "new_height: 3"), "both new_height and new_width"),
        (IMAGES % ("list.txt", "new_height: 99999 new_width: 99999"), "150,000,000 pixels"),
        (HDF5 % ("first.h5", "batch_size: 1"), "is an HDF5 file, not a text file that lists"),
        (HDF5 % ("odd.txt", "batch_size: 1"), 'no dataset "label".*labels'),
        (HDF5 % ("uneven.txt", "batch_size: 1"), "differ in their rows"),
        (HDF5 % ("hdf5.txt", "batch_size: 1") + "transform_param { scale: 2 }", "ignored"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_cannot_be_read_is_refused_with_the_cause(folder, settings, cause):
    whole = (folder / "raw_lmdb" / "data.mdb").read_bytes()
    for name, contents in [
        ("level/CURRENT", b"MANIFEST"),
        ("cut/data.mdb", whole[:8192]),
        ("garbage/data.mdb", b"x" * 9000),
    ]:
        (folder / name).parent.mkdir()
        (folder / name).write_bytes(contents)
    make_lmdb("empty", [])
    make_lmdb("other", [("key", b"not a Datum")])
    for name, label, rows in [("odd", "labels", 2), ("uneven", "label", 3)]:
        with h5py.File(f"{name}.h5", "w") as file:
            file["data"], file[label] = np.zeros((2, 3)), np.zeros(rows)
        (folder / f"{name}.txt").write_text(f"{name}.h5")
    with pytest.raises(MinicaffeError, match=f"(?s){cause}"):
        make_net(settings).forward()


def test_after_a_failure_the_data_starts_again(folder):
    net = make_net(IMAGES % ("list.txt", "batch_size: 3"))
    (folder / "images" / "1.png").rename("away")
    with pytest.raises(MinicaffeError, match=r"1\.png"):
        net.forward()
    (folder / "away").rename("images/1.png")
    np.testing.assert_array_equal(net.forward()["data"], ANSWERS["images/0/data"])


def test_a_net_does_not_hold_its_database_open():
    net = make_net(RAW)
    net.forward()
    with lmdb.open("raw_lmdb") as database:
        assert database.stat()["entries"] == 5
    np.testing.assert_array_equal(net.forward()["data"], PIXELS)


def test_an_image_is_never_stretched_to_fit_a_batch():
    datums = [caffe.io.array_to_datum(np.zeros((channels, 2, 2))) for channels in (3, 1)]
    make_lmdb("mixed", [(str(i), datum.SerializeToString()) for i, datum in enumerate(datums)])
    with pytest.raises(MinicaffeError, match=r"\(3, 2, 2\) and \(1, 2, 2\)"):
        make_net(LMDB % ("mixed", 2)).forward()
