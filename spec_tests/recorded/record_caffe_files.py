"""Record what real Caffe writes, and what its data layers and caffe.io make of small inputs.

caffe-python spec_tests/recorded/record_caffe_files.py [OUTDIR]

Caffe's tools (convert_imageset and the others) must be on PATH or beside this Python.
"""

import json
import os
import shutil
import struct
import subprocess
import sys

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)

import caffe
import h5py
import numpy as np
from PIL import Image

DATA = 'type: "Data" data_param {{ source: "{}" batch_size: {} backend: LMDB }} '
IMAGES = 'type: "ImageData" image_data_param {{ source: "{}" root_folder: "images/" {} }} '
# For each case, a layer, and how far a pixel may be off: OpenCV rounds in fixed point.
LAYERS = {
    "lmdb": (DATA.format("raw_lmdb", 3), 0),
    "idx": (DATA.format("idx_lmdb", 4) + "transform_param { scale: 0.00390625 }", 0),
    "mean_file_and_crop": (
        DATA.format("raw_lmdb", 2)
        + 'transform_param { mean_file: "mean.binaryproto" crop_size: 4 scale: 0.5 }',
        0,
    ),
    "mean_values": (
        DATA.format("raw_lmdb", 2) + "transform_param { mean_value: [104, 117, 123] scale: 2 }",
        0,
    ),
    "one_mean_value": (DATA.format("raw_lmdb", 7) + "transform_param { mean_value: 99 }", 0),
    "encoded": (DATA.format("encoded_lmdb", 2), 0),
    "force_gray": (DATA.format("encoded_lmdb", 2) + "transform_param { force_gray: true }", 1),
    "images": (IMAGES.format("list.txt", "batch_size: 3"), 0),
    "gray_images": (IMAGES.format("list.txt", "batch_size: 2 is_color: false"), 1),
    "resized": (IMAGES.format("mixed.txt", "batch_size: 4 new_height: 5 new_width: 13"), 1),
    "each_its_own_size": (IMAGES.format("mixed.txt", "batch_size: 1"), 0),
    "cropped_to_one_size": (
        IMAGES.format("mixed.txt", "batch_size: 4") + "transform_param { crop_size: 5 }",
        0,
    ),
    "photograph": (IMAGES.format("photograph.txt", "batch_size: 1"), 1),
    "hdf5": ('type: "HDF5Data" hdf5_data_param { source: "hdf5.txt" batch_size: 3 }', 0),
}

OLD_NET = """
name: "old" input: "a" input: "b"
input_dim: [1, 2, 3, 4, 5, 6, 7, 8]
layers { name: "d" type: DATA top: "d" include { phase: TRAIN }
         data_param { source: "x" scale: 0.5 crop_size: 3 mirror: true mean_file: "m" } }
layers { name: "i" type: IMAGE_DATA top: "i" image_data_param { source: "y" scale: 2 } }
layers { name: "c" type: CONVOLUTION bottom: "a" top: "c" param: "w" blob_share_mode: PERMISSIVE
         blobs_lr: [1, 2] weight_decay: [3, 0, 5] loss_weight: 0.5 exclude { stage: "s" }
         convolution_param { num_output: 2 kernel_size: 3 } }
"""

NET = """
layer { name: "in" type: "DummyData" top: "x" top: "y"
        dummy_data_param { shape { dim: [2, 2, 4, 5] } shape { dim: [2, 3] }
                           data_filler { value: 1 } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv"
        convolution_param { num_output: 3 kernel_h: 2 kernel_w: 3 } }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: 3 } }
layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" }
"""
SOLVER = """
net: "net.prototxt" base_lr: 0.001 momentum: 0.9 lr_policy: "multistep" stepvalue: 1 gamma: 0.5
solver_mode: CPU snapshot_prefix: "run" snapshot_format: {}
"""


def write(name, text):
    with open(name, "w") as file:
        file.write(text)


def tool(*command):
    subprocess.check_call(command)


def noise(rng, *shape):
    return rng.randint(0, 256, shape).astype(np.uint8)


def make_inputs(rng):
    os.mkdir("images")
    for index in range(5):
        Image.fromarray(noise(rng, 7, 9, 3)).save(f"images/{index}.png")
    Image.fromarray(noise(rng, 11, 6)).save("images/gray one.png")
    Image.fromarray(noise(rng, 6, 8, 4)).save("images/alpha.png")
    Image.fromarray(noise(rng, 8, 7, 3)).quantize(8).save("images/palette.png")
    Image.fromarray(rng.randint(0, 65536, (9, 10)).astype(np.int32)).save("images/deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6  # "turn a quarter clockwise to view"
    Image.open("images/0.png").convert("L").save("images/sideways.jpg", exif=exif)
    write("photograph.txt", "sideways.jpg 0\n")
    write("list.txt", "".join(f"{index}.png {index * 3 % 5}\n" for index in range(5)))
    write("mixed.txt", "gray one.png 7\nalpha.png -1\npalette.png 2\ndeep.png 300\n")
    with open("images.idx", "wb") as file:
        file.write(struct.pack(">4I", 0x803, 6, 3, 5) + noise(rng, 6, 3, 5).tobytes())
    with open("labels.idx", "wb") as file:
        file.write(struct.pack(">2I", 0x801, 6) + bytes([3, 1, 4, 1, 5, 9]))
    for name, rows in [("first.h5", 4), ("second.h5", 3)]:
        with h5py.File(name, "w") as file:
            file["data"] = rng.randn(rows, 2, 3)
            file["label"] = rng.randint(0, 9, rows)
    write("hdf5.txt", "first.h5\nsecond.h5\n")


def record_data(answers):
    tool("convert_imageset", "images/", "list.txt", "raw_lmdb")
    tool("convert_imageset", "-encoded", "images/", "list.txt", "encoded_lmdb")
    tool("convert_mnist_data", "images.idx", "labels.idx", "idx_lmdb")
    tool("compute_image_mean", "raw_lmdb", "mean.binaryproto")
    layers = {}
    for name, (settings, tolerance) in LAYERS.items():
        text = f'layer {{ name: "in" top: "data" top: "label" {settings} }}'
        layers[name] = {"net": text, "tolerance": tolerance}
        write("scratch", text)
        net = caffe.Net("scratch", caffe.TEST)
        for step in range(4):
            for top, value in sorted(net.forward().items()):
                answers[f"{name}/{step}/{top}"] = value.copy()
        del net
    write("layers.json", json.dumps(layers, indent=1, sort_keys=True) + "\n")
    for folder in ("raw_lmdb", "encoded_lmdb", "idx_lmdb"):
        os.remove(folder + "/lock.mdb")


def record_io(answers, rng):
    image = answers["load"] = caffe.io.load_image("images/0.png")
    answers["load_gray"] = caffe.io.load_image("images/0.png", color=False)
    answers["load_sideways"] = caffe.io.load_image("images/sideways.jpg")
    answers["load_alpha"] = caffe.io.load_image("images/alpha.png")
    answers["load_gray_as_color"] = caffe.io.load_image("images/gray one.png")
    answers["shrunk"] = caffe.io.resize_image(image, (3, 4))
    answers["grown"] = caffe.io.resize_image(image, (12, 11))
    answers["nearest"] = caffe.io.resize_image(image, (15, 19), interp_order=0)
    answers["oversampled"] = caffe.io.oversample([image, image[::-1]], (4, 5))
    transformer = caffe.io.Transformer({"data": (1, 3, 5, 6)})
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_channel_swap("data", (1, 2, 0))
    transformer.set_raw_scale("data", 255)
    transformer.set_mean("data", np.array([104.0, 117.0, 123.0]))
    transformer.set_input_scale("data", 0.017)
    answers["preprocessed"] = transformer.preprocess("data", image)
    answers["deprocessed"] = transformer.deprocess("data", answers["preprocessed"])

    array = answers["array"] = rng.randn(2, 3, 4).astype(np.float32)
    for name, data in [
        ("blob", caffe.io.array_to_blobproto(array, 2 * array).SerializeToString()),
        ("vector", caffe.io.arraylist_to_blobprotovector_str([array, array[0]])),
        ("float_datum", caffe.io.array_to_datum(array.astype(float), 7).SerializeToString()),
    ]:
        answers[name] = np.frombuffer(data, np.uint8)


def record_snapshots(answers):
    write("net.prototxt", NET)
    for snapshot_format in ("BINARYPROTO", "HDF5"):
        write("scratch", SOLVER.format(snapshot_format))
        solver = caffe.SGDSolver("scratch")
        rng = np.random.RandomState(1)
        for blobs in solver.net.params.values():
            for blob in blobs:
                blob.data[...] = 0.1 * rng.randn(*blob.data.shape)
        solver.step(2)
        solver.snapshot()
    for name, blobs in solver.net.params.items():
        for index, blob in enumerate(blobs):
            answers[f"weights/{name}/{index}"] = blob.data.copy()
            # After a step of plain SGD, a parameter's diff is its history.
            answers[f"history/{name}/{index}"] = blob.diff.copy()


def record_upgrade():
    every_type = caffe.proto.caffe_pb2.V1LayerParameter.LayerType.keys()[1:]
    layers = "".join(f'layers {{ name: "{name}" type: {name} }}\n' for name in every_type)
    write("old.prototxt", OLD_NET + layers)
    tool("upgrade_net_proto_text", "old.prototxt", "upgraded.prototxt")


def main():
    here = os.path.dirname(os.path.abspath(__file__))
    folder = os.path.join(sys.argv[1] if len(sys.argv) > 1 else here, "caffe_files")
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    os.chdir(folder)
    rng, answers = np.random.RandomState(2014), {}
    make_inputs(rng)
    record_data(answers)
    record_io(answers, rng)
    record_snapshots(answers)
    record_upgrade()
    os.remove("scratch")
    np.savez_compressed("answers.npz", **answers)


if __name__ == "__main__":
    main()
