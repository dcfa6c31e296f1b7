"""DetectionOutput's CPU time on one thread, beside OpenCV 4's, at MobileNet-SSD's sizes.

Run it where minicaffe and opencv-python-headless<5 are installed:

    OMP_NUM_THREADS=1 python -m spec_tests.benchmarks.detection
"""

import importlib
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from minicaffe import caffe

BOXES, CLASSES = 1917, 21
NET = f"""
input: "offsets" input_shape {{ dim: 1 dim: {4 * BOXES} }}
input: "scores" input_shape {{ dim: 1 dim: {CLASSES * BOXES} }}
input: "priors" input_shape {{ dim: 1 dim: 2 dim: {4 * BOXES} }}
layer {{ name: "out" type: "DetectionOutput" top: "out"
  bottom: "offsets" bottom: "scores" bottom: "priors"
  detection_output_param {{ num_classes: {CLASSES} share_location: true background_label_id: 0
    code_type: CENTER_SIZE confidence_threshold: 0.25 keep_top_k: 100
    nms_param {{ nms_threshold: 0.45 top_k: 100 }} }} }}
"""


def random_inputs(background):
    """The higher the background's score, the fewer objects there are."""
    rng = np.random.default_rng(0)
    odds = np.exp(1.5 * rng.standard_normal((BOXES, CLASSES)) + background * np.eye(CLASSES)[0])
    corners = rng.uniform(0, 0.7, (BOXES, 2))
    boxes = np.c_[corners, corners + rng.uniform(0.1, 0.5, (BOXES, 2))]
    return {
        "offsets": rng.standard_normal((1, 4 * BOXES), np.float32),
        "scores": np.float32([(odds / odds.sum(1, keepdims=True)).ravel()]),
        "priors": np.float32([[boxes.ravel(), [0.1, 0.1, 0.2, 0.2] * BOXES]]),
    }


def compare(path, inputs):
    cv2 = importlib.import_module("cv2")
    cv2.setNumThreads(1)
    ours, theirs = caffe.Net(path, caffe.TEST), cv2.dnn.readNetFromCaffe(str(path))

    def in_opencv():
        for name, array in inputs.items():
            theirs.setInput(array, name)
        theirs.forward()

    runs = (lambda: ours.forward(**inputs)), in_opencv
    a, b = (min(timeit.repeat(run, timer=time.process_time, number=50)) * 20 for run in runs)
    count = ours.blobs["out"].shape[2]
    print(f"{count} objects: minicaffe {a:.2f} ms, OpenCV {b:.2f} ms, ratio {a / b:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "net.prototxt")
        path.write_text(NET)
        for background in (7, 0):
            compare(path, random_inputs(background))
