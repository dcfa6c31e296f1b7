"""Where record_caffe_files.py put the files that real Caffe wrote, and its answers."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FILES = ROOT / "spec_tests" / "recorded" / "caffe_files"
with np.load(FILES / "answers.npz") as archive:
    ANSWERS = dict(archive)

WEIGHTS = FILES / "run_iter_2.caffemodel"
STATE = FILES / "run_iter_2.solverstate"
NET = FILES / "net.prototxt"
MEAN = FILES / "mean.binaryproto"
