"""Small SSD detectors with seeded weights, and the recording of what OpenCV 4 finds with them.

To record afresh, where minicaffe and opencv-python-headless<5 are installed:

    python -m spec_tests.export.ssd FOLDER_OF_THE_ZOO
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from minicaffe import caffe
from minicaffe.proto.caffe_pb2 import NetParameter

RECORDING = Path(__file__).with_name("opencv4_ssd.npz")
SMALL = """
input: "data" input_shape {{ dim: 1 dim: 3 dim: 30 dim: 42 }}
layer {{ name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param {{ num_output: 5 kernel_size: 5 stride: 6 }} }}
layer {{ name: "norm" type: "Normalize" bottom: "conv" top: "norm" norm_param {{ {norm} }} }}
layer {{ name: "loc" type: "Convolution" bottom: "norm" top: "loc"
        convolution_param {{ num_output: {offsets} kernel_size: 1 }} }}
layer {{ name: "conf" type: "Convolution" bottom: "norm" top: "conf"
        convolution_param {{ num_output: {scores} kernel_size: 1 }} }}
layer {{ name: "loc_p" type: "Permute" bottom: "loc" top: "loc_p"
        permute_param {{ order: 0 order: 2 order: 3 }} }}
layer {{ name: "loc_f" type: "Flatten" bottom: "loc_p" top: "loc_f" }}
layer {{ name: "conf_p" type: "Permute" bottom: "conf" top: "conf_p"
        permute_param {{ order: 0 order: 2 order: 3 order: 1 }} }}
layer {{ name: "conf_r" type: "Reshape" bottom: "conf_p" top: "conf_r"
        reshape_param {{ shape {{ dim: 0 dim: -1 dim: 4 }} }} }}
layer {{ name: "conf_s" type: "Softmax" bottom: "conf_r" top: "conf_s"
        softmax_param {{ axis: 2 }} }}
layer {{ name: "conf_f" type: "Flatten" bottom: "conf_s" top: "conf_f" }}
layer {{ name: "priors" type: "PriorBox" bottom: "norm" bottom: "data" top: "priors"
        prior_box_param {{ {priors} }} }}
layer {{ name: "out" type: "DetectionOutput" bottom: "loc_f" bottom: "conf_f" bottom: "priors"
        top: "detection_out" detection_output_param {{ num_classes: 4 {detect} }} }}
"""
VARIANCES = "variance: 0.1 variance: 0.15 variance: 0.2 variance: 0.25"


def small(boxes, norm, priors, detect, sets=1):
    sizes = {"offsets": 4 * boxes * sets, "scores": 4 * boxes}
    return SMALL.format(norm=norm, priors=priors, detect=detect, **sizes)


NETS = {
    "usual": small(
        4,
        "across_spatial: false channel_shared: false",
        f"min_size: 8 max_size: 15 aspect_ratio: 2 flip: true clip: false step: 6 {VARIANCES}",
        "share_location: true background_label_id: 0 nms_param { nms_threshold: 0.45 top_k: 40 } "
        "code_type: CENTER_SIZE keep_top_k: 25 confidence_threshold: 0.3",
    ),
    "two_sizes": small(
        8,
        "across_spatial: true channel_shared: true eps: 0.5",
        "min_size: 6.5 min_size: 14 max_size: 10 max_size: 30 aspect_ratio: 2 aspect_ratio: 3 "
        "flip: false clip: true offset: 0.25 variance: 0.05",
        "share_location: true background_label_id: 2 nms_param { nms_threshold: 0.2 } "
        "code_type: CORNER keep_top_k: 500",
    ),
    "own_offsets": small(
        3,
        "across_spatial: false channel_shared: true",
        f"min_size: 12 aspect_ratio: 2 flip: true clip: false step_h: 5 step_w: 7 {VARIANCES}",
        "share_location: false background_label_id: -1 nms_param { nms_threshold: 0.3 top_k: 9 } "
        "code_type: CENTER_SIZE keep_top_k: 30",
        sets=4,
    ),
}
SHAPES = [(1, 3, 30, 42), (2, 3, 47, 35)]
GAINS = {"loc": 0.5, "conf": 4}  # so that boxes stay small, and some scores are high
MOBILENET_SHAPE = (2, 3, 300, 300)


def mobilenets(zoo):
    """MobileNet-SSD as published; and keeping so few of each class that every class shows."""
    text = Path(zoo, "mobilenet_ssd", "deploy.prototxt").read_text()
    every_class = text.replace(" top_k: 100", " top_k: 4").replace(
        "threshold: 0.25", "threshold: 0"
    )
    return {"mobilenet": text, "mobilenet-every-class": every_class}


def with_random_weights(path):
    """Open a net, and give it weights that keep its values about as large from layer to layer."""
    net, rng = caffe.Net(path, caffe.TEST), np.random.default_rng(15)
    for layer in net.layers:
        for index, blob in enumerate(layer.blobs):
            if len(blob.shape) > 1:
                deviation = np.sqrt(2 / blob.data[0].size) * GAINS.get(layer.name[-4:], 1)
                blob.data[...] = deviation * rng.standard_normal(blob.shape, np.float32)
            elif layer.type in ("BatchNorm", "Normalize") or (layer.type, index) == ("Scale", 0):
                blob.data[...] = rng.uniform(0.8, 1.2, blob.shape)
                blob.data[...] *= (0.1, 0.9, 1)[index] if layer.type == "BatchNorm" else 1
            else:
                blob.data[...] = rng.normal(0, 0.1, blob.shape)
    return net


def image(shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def detect_in_opencv(prototxt, shape, folder):
    cv2 = importlib.import_module("cv2")
    path = folder / "weights.caffemodel"
    with_random_weights(prototxt).save(path)
    weights = NetParameter.FromString(path.read_bytes())
    for blob in (blob for layer in weights.layer for blob in layer.blobs):
        blob.shape.dim[:] = list(blob.shape.dim) or [1]  # It cannot read a blob with no axes.
    path.write_bytes(weights.SerializeToString())
    net = cv2.dnn.readNetFromCaffe(str(prototxt), str(path))
    net.setInput(image(shape))
    rows = net.forward().reshape(-1, 7)
    return rows[rows[:, 2] > 0]  # It pads its output with rows of zeros.


def record(zoo):
    answers = {}
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "net.prototxt")
        for case, text in NETS.items():
            path.write_text(text.replace("order: 3 }", "order: 3 order: 1 }"))  # It needs all four.
            for index, shape in enumerate(SHAPES):
                answers[f"{case}-{index}"] = detect_in_opencv(path, shape, folder)
        for case, text in mobilenets(zoo).items():
            path.write_text(text)
            answers[case] = detect_in_opencv(path, MOBILENET_SHAPE, folder)
    np.savez_compressed(RECORDING, **answers)


if __name__ == "__main__":
    record(sys.argv[1])
