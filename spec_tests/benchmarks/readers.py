"""How fast data and weights are read, beside the originals: `python readers.py [WORK...]`.

Each system runs in a process of its own, on the same files. That process and those that it starts
are held to one core where the system allows, because Caffe reads ahead on a second thread and
minicaffe reads an LMDB in a second process. The originals are used if they are on the PATH.
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np

LMDB = 'type: "Data" data_param { source: "%s" batch_size: 64 backend: LMDB } transform_param {%s}'
LIST = 'type: "ImageData" image_data_param { source: "photos.txt" batch_size: 16 %s }'
TABLE = 'type: "HDF5Data" hdf5_data_param { source: "%s.txt" batch_size: 64 %s }'
AUGMENT = "crop_size: %d mirror: true "
LAYERS = {
    "Data, 1x28x28": LMDB % ("digits", "scale: 0.004"),
    "Data, 3x32x32, crop and mirror": LMDB % ("small", AUGMENT % 28 + "mean_value: 120"),
    "Data, 3x256x256": LMDB % ("large", ""),
    "Data, 3x256x256, crop and mirror": LMDB % ("large", AUGMENT % 227 + 'mean_file: "mean"'),
    "ImageData, 375x500 JPEG": LIST % "",
    "ImageData, resized to 256x256": LIST % "new_height: 256 new_width: 256",
    "HDF5Data, 1x28x28": TABLE % ("table", ""),
    "HDF5Data, 1x28x28, shuffled": TABLE % ("table", "shuffle: true"),
}
RECORDS, WEIGHTS = "TensorProtosDBInput, 1x28x28", "Loading VGG-16"
WORKS = [*LAYERS, RECORDS, WEIGHTS]


def vgg16():
    """Return VGG-16's layers that have weights, and the pooling between them."""
    lines, last = ['input: "x" input_shape { dim: [1, 3, 224, 224] }'], "x"
    for index, size in enumerate([64, 64, 0, 128, 128, 0, *[256] * 3, 0, *([512] * 3 + [0]) * 2]):
        kind = f'"Convolution" convolution_param {{ num_output: {size} kernel_size: 3 pad: 1 }}'
        kind = kind if size else '"Pooling" pooling_param { kernel_size: 2 stride: 2 }'
        lines.append(f'layer {{ name: "c{index}" bottom: "{last}" top: "c{index}" type: {kind} }}')
        last = f"c{index}"
    for index, size in enumerate([4096, 4096, 1000]):
        kind = f'"InnerProduct" inner_product_param {{ num_output: {size} }}'
        lines.append(f'layer {{ name: "f{index}" bottom: "{last}" top: "f{index}" type: {kind} }}')
        last = f"f{index}"
    return "\n".join(lines)


def write(path, text):
    with open(path, "w") as file:
        file.write(text)
    return path


def make_files(weights):
    """Write every work's files into the working folder."""
    import h5py
    from PIL import Image

    from minicaffe import caffe, db
    from minicaffe.cli.convert import write_lmdb
    from minicaffe.formats.stored import write_mean
    from minicaffe.proto.caffe2_pb2 import TensorProtos

    rng = np.random.RandomState(0)
    sets = {"digits": (20000, 1, 28, 28), "small": (10000, 3, 32, 32), "large": (500, 3, 256, 256)}
    for name, shape in sets.items():
        images = rng.randint(256, size=shape, dtype="u1")
        write_lmdb(name, (("", caffe.io.array_to_datum(one, 1)) for one in images), len(images))
    write_mean("mean", rng.rand(3, 256, 256))
    for index in range(16):
        coarse = Image.fromarray(rng.randint(256, size=(60, 80, 3), dtype="u1"))
        coarse.resize((500, 375)).save(f"{index}.jpg", quality=90)
    write("photos.txt", "".join(f"{index}.jpg 1\n" for index in range(16)) * 50)
    digits = rng.randint(256, size=(20000, 1, 28, 28), dtype="u1")
    with h5py.File("table.h5", "w") as file:
        file["data"], file["label"] = digits.astype("f4"), np.ones(len(digits), "f4")
    write("table.txt", "table.h5")
    pixels = ({"dims": one.shape, "data_type": 3, "byte_data": one.tobytes()} for one in digits)
    examples = (TensorProtos(protos=[one, {"data_type": 2, "int32_data": [1]}]) for one in pixels)
    db.write_minidb("records", ((b"key", one.SerializeToString()) for one in examples))
    if weights:
        net = caffe.Net(write("vgg.prototxt", vgg16()), caffe.TEST)
        for blobs in net.params.values():
            blobs[0].data[...] = rng.rand(*blobs[0].data.shape[1:])
        net.save("vgg.caffemodel")


def step_of(system, work):
    """Return a function that does a piece of work once."""
    if work == RECORDS:
        package = "minicaffe" if system == "minicaffe" else "caffe2.python"
        core, workspace = (importlib.import_module(f"{package}.{n}") for n in ("core", "workspace"))
        start, net = core.Net("start"), core.Net("read")
        reader = start.CreateDB([], "reader", db="records", db_type="minidb")
        net.TensorProtosDBInput([reader], ["data", "label"], batch_size=64)
        workspace.RunNetOnce(start)
        workspace.CreateNet(net)
        return lambda: workspace.RunNet("read")
    caffe = importlib.import_module("minicaffe.caffe" if system == "minicaffe" else "caffe")
    if work == WEIGHTS:
        return lambda: caffe.Net("vgg.prototxt", "vgg.caffemodel", caffe.TEST)
    text = f'layer {{ name: "in" top: "data" top: "label" {LAYERS[work]} }}'
    return caffe.Net(write("net.prototxt", text), caffe.TRAIN).forward


def seconds(system, work):
    """Return the mean time of a step, in the best of five spells of at least 0.3 seconds."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    step, means = step_of(system, work), []
    for _ in range(1 if work == WEIGHTS else 6):  # Caffe has read four batches ahead.
        step()
    for _ in range(5):
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < 0.3:
            step()
            count += 1
        means.append((time.perf_counter() - start) / count)
    return min(means)


def rows(works=WORKS):
    """Return for each work its name, our seconds, the original's name, and its seconds or None."""
    found, env = [], {**os.environ, "OMP_NUM_THREADS": "1", "GLOG_minloglevel": "2"}
    with tempfile.TemporaryDirectory() as folder:

        def run(python, *words):
            command = [python, os.path.abspath(__file__), *words]
            return subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)

        run(sys.executable, "--make", *works)
        for work in works:
            peer = "Caffe2" if work == RECORDS else "Caffe"
            python = shutil.which(peer.lower() + "-python")
            ours = float(run(sys.executable, "--time", "minicaffe", work))
            found.append((work, ours, peer, python and float(run(python, "--time", peer, work))))
    return found


if __name__ == "__main__":
    if sys.argv[1:2] == ["--make"]:
        make_files(WEIGHTS in sys.argv)
    elif sys.argv[1:2] == ["--time"]:
        print(seconds(*sys.argv[2:]))
    else:
        for work, ours, peer, theirs in rows(sys.argv[1:] or WORKS):
            ratio = f"{ours / theirs:.2f} of {peer}'s {theirs * 1e3:.3f} ms" if theirs else ""
            print(f"{work:36}{ours * 1e3:10.3f} ms  {ratio}")
