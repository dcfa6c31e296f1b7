"""Record real Caffe2's answers to the programs in spec_tests/shared/scenarios.py.

Usage: caffe2-python spec_tests/recorded/record_caffe2.py [FOLDER]
The published graphs are recorded too when the variable ZOO names their folder.
"""

import os
import struct
import sys
from pathlib import Path

import numpy as np
from caffe2.python import workspace

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

from spec_tests.harness.implementation import Implementation  # noqa: E402
from spec_tests.harness.running import feed  # noqa: E402
from spec_tests.shared import scenarios  # noqa: E402

CAFFE2 = Implementation("caffe2")


def record_each(path, answers, keys):
    arrays = {}
    for key in keys:
        workspace.ResetWorkspace()
        arrays.update({f"{key}/{name}": value for name, value in answers(CAFFE2, key).items()})
    np.savez_compressed(path, **arrays)


def sort_records(path):
    """Caffe2's threads write a tensor's segments in any order. Fix one: the last comes first."""
    data, records = path.read_bytes(), []
    while data:
        key_length, value_length = struct.unpack_from("<ii", data)
        end = 8 + key_length + value_length
        records.append((data[8 : 8 + key_length], data[:end]))
        data = data[end:]
    path.write_bytes(b"".join(record for _, record in sorted(records, reverse=True)))


def record_minidb(folder):
    blobs = scenarios.saved_blobs()
    feed(CAFFE2, **blobs)
    scenarios.save(CAFFE2, folder / "blobs.minidb", list(blobs))
    scenarios.save(CAFFE2, folder / "segmented.minidb", ["long", "int64"], chunk_size=4)
    sort_records(folder / "segmented.minidb")


def record_predictor(folder):
    init_net, predict_net = (net.SerializeToString() for net in scenarios.export(CAFFE2))
    (folder / "init_net.pb").write_bytes(init_net)
    (folder / "predict_net.pb").write_bytes(predict_net)
    (softmax,) = workspace.Predictor(init_net, predict_net).run([scenarios.predictor_input()])
    np.save(folder / "predicted.npy", softmax)


def zoo_answers(impl, graph):
    return scenarios.zoo_answers(impl, Path(os.environ["ZOO"]) / graph)


def main():
    folder = (Path(sys.argv[1]) if len(sys.argv) > 1 else HERE) / "caffe2"
    folder.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(folder / "first_net.npz", **scenarios.first_net_answers(CAFFE2))
    record_each(folder / "graphs.npz", scenarios.random_graph_answers, scenarios.GRAPH_SEEDS)
    record_each(folder / "training.npz", scenarios.training_answers, scenarios.OPTIMIZERS)
    record_minidb(folder)
    record_predictor(folder)
    if "ZOO" in os.environ:
        record_each(folder / "zoo.npz", zoo_answers, scenarios.ZOO_GRAPHS)


if __name__ == "__main__":
    main()
