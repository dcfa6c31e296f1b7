"""What the tests of nets and solvers have in common."""

import os
from pathlib import Path

import numpy as np
from google.protobuf import text_format

from minicaffe import caffe
from minicaffe.proto import caffe_pb2
from spec_tests.recorded import caffe_cases

# Point the variable at a larger recording to compare more cases than the repository holds.
RECORDED = Path(os.environ.get("CAFFE_RECORDING", Path(caffe_cases.__file__).parent)) / "caffe_nets"


def parse(text):
    return text_format.Parse(text, caffe_pb2.NetParameter())


def make_net(text, phase=caffe.TEST, **state):
    return caffe.Net(parse(text), phase, **state)


def make_solver(net, settings=""):
    text = f'net_param {{ {net} }} solver_mode: CPU base_lr: 0.1 lr_policy: "fixed"'
    solver = text_format.Parse(text, caffe_pb2.SolverParameter())
    return caffe.get_solver(text_format.Merge(settings, solver))


def dense(bottom, top, outputs=2, settings="", filler='type: "gaussian"'):
    """An InnerProduct layer that is named after its top."""
    inner = f"inner_product_param {{ num_output: {outputs} weight_filler {{ {filler} }} }}"
    return caffe_cases.layer("InnerProduct", bottom, top, f"{inner} {settings}", name=top)


def write_database(path, images, labels):
    import lmdb  # Only the tests that call this need it.

    with lmdb.open(str(path), map_size=1 << 24) as database, database.begin(write=True) as batch:
        for index, (image, label) in enumerate(zip(images, labels, strict=True)):
            height, width = image.shape
            datum = caffe_pb2.Datum(
                channels=1, height=height, width=width, data=image.tobytes(), label=int(label)
            )
            batch.put(b"%08d" % index, datum.SerializeToString())


def assert_close(found, expected, tolerance=1e-4):
    """Compare two dicts of arrays, each within a fraction of its own scale."""
    assert sorted(found) == sorted(expected)
    for name, wanted in expected.items():
        assert found[name].shape == wanted.shape, name
        scale = max(np.abs(wanted).max(initial=0), 0.1)
        np.testing.assert_allclose(found[name], wanted, 0, tolerance * scale, False, name)
