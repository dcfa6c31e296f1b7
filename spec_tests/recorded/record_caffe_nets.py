"""Record what real Caffe makes of the nets and solvers in `caffe_cases.py`.

    caffe-python spec_tests/recorded/record_caffe_nets.py [FOLDER [TIMES]]

Caffe's `convert_mnist_data` must be on the PATH. TIMES multiplies the number of random cases: the
tests run whichever cases they find in the recording, so a large one makes a thorough comparison.
"""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112 (glog's spelling; read when Caffe loads)

import caffe
import caffe_cases as cases


def write_database():
    images, labels = cases.digits()
    Path("images").write_bytes(struct.pack(">4i", 2051, *images.shape) + images.tobytes())
    Path("labels").write_bytes(struct.pack(">2i", 2049, len(labels)) + labels.tobytes())
    subprocess.check_call(["convert_mnist_data", "images", "labels", "digits"])


def record_snapshots(work, out):
    """Stop half-way through a run whose history and rate both have a state to lose."""
    for kind in ("BINARYPROTO", "HDF5"):
        extra = f'snapshot_prefix: "half" snapshot_format: {kind}'
        solver = cases.make_solver(caffe, "Adam-multistep-0", work, extra)
        solver.step(cases.STEPS // 2)
        solver.snapshot()
    for path in work.glob("half_*"):
        shutil.copy(str(path), str(out))


def main():
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    times = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    out = root.resolve() / "caffe_nets"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.chdir(folder)
        nets = {case: cases.run_net(caffe, case, work) for case in cases.net_cases(times)}
        cases.save_answers(out / "nets.npz", nets)
        write_database()
        solvers = {
            case: cases.run_solver(cases.make_solver(caffe, case, work), cases.STEPS)
            for case in cases.solver_cases(times)
        }
        cases.save_answers(out / "solvers.npz", solvers)
        record_snapshots(work, out)


if __name__ == "__main__":
    main()
