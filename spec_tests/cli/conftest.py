"""A folder with a small net, its solver and real Caffe's files; and a way to run a command."""

import shutil
from typing import NamedTuple

import pytest

from minicaffe.cli import main
from spec_tests.caffe.recorded_files import FILES

NET = """name: "small"
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
        data_param { source: "raw_lmdb" batch_size: 5 backend: LMDB }
        transform_param { mean_file: "mean.binaryproto" scale: 0.01 } }
layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TEST }
        data_param { source: "raw_lmdb" batch_size: 2 backend: LMDB }
        transform_param { mean_file: "mean.binaryproto" scale: 0.01 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: 6 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy"
        include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "small.prototxt" base_lr: 0.05 momentum: 0.5 lr_policy: "fixed" random_seed: 1
max_iter: 20 display: 5 test_iter: 5 test_interval: 10 snapshot: 10 snapshot_prefix: "small"
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = shutil.copytree(FILES, tmp_path / "我的 work")
    (folder / "small.prototxt").write_text(NET)
    (folder / "solver.prototxt").write_text(SOLVER)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def edit(folder):
    """Replace some text in one of the folder's files."""

    def replace(name, old, new):
        text = (folder / name).read_text(encoding="utf-8")
        assert old in text
        (folder / name).write_text(text.replace(old, new), encoding="utf-8")

    return replace


@pytest.fixture
def run(capsys):
    """Run a command line in this process, and check its exit status."""

    def call(line, *more, status=0):
        result = Result(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert status is None or result.status == status, result
        return result

    return call
