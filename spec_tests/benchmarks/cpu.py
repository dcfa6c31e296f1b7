"""Time minicaffe beside whichever of Caffe, Caffe2 and PyTorch are installed (Linux).

    python -m spec_tests.benchmarks.cpu [WORK ...] [--originals FOLDER] [--pytorch PYTHON]

Each system runs in a process of its own, and they take turns, so that all meet the same changes in
the machine's mood. A ratio is the median of the ratios of the rounds; the spread, their quartiles.
"""

import argparse
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

# For each piece of work: its title, and the most that our time may be, as a share of each peer's.
WORK = {
    "lenet": ("LeNet training step, batch 64", {"caffe": 0.7, "pytorch": 1.0}),
    "cifar10_quick": ("CIFAR-10 quick training step, batch 100", {"caffe": 0.7, "pytorch": 1.5}),
    "squeezenet": ("SqueezeNet 1.1 forward, batch 1", {"caffe": 1.0}),
    "mobilenet": ("MobileNet forward, batch 1", {"caffe": 1.0}),
    "resnet50": ("ResNet-50 forward, batch 1", {"caffe": 1.0}),
    "first_net": ("First net, forward and backward", {"caffe2": 8.0}),
}
NAMES = {"minicaffe": "minicaffe", "caffe": "Caffe", "caffe2": "Caffe2", "pytorch": "PyTorch"}


class Worker:
    def __init__(self, python, system, work):
        self.process = subprocess.Popen(
            [python, str(Path(__file__).with_name("worker.py")), system, work],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if system == "minicaffe" else subprocess.DEVNULL,
            env={**os.environ, "GLOG_minloglevel": "2"},
            text=True,
        )
        ready = next((line for line in self.process.stdout if line.startswith("ready")), None)
        if ready is None:
            sys.exit(f"{NAMES[system]} did not start with {python}.")
        self.version, self.seconds, self.megabytes = ready.split()[1], [], 0

    def take_turn(self):
        time.sleep(0.15)  # BLAS threads spin for a while after their work, and must not be met
        print(file=self.process.stdin, flush=True)
        seconds, kilobytes = self.process.stdout.readline().split()
        self.seconds.append(float(seconds))
        self.megabytes = int(kilobytes) / 1024

    def close(self):
        self.process.communicate()


def find_systems(args):
    path = args.originals and os.path.join(args.originals, "bin")
    pythons = {
        "minicaffe": sys.executable,
        "caffe": shutil.which("caffe-python", path=path),
        "caffe2": shutil.which("caffe2-python", path=path),
        "pytorch": args.pytorch or (importlib.util.find_spec("torch") and sys.executable),
    }
    return {system: python for system, python in pythons.items() if python}


def duration(seconds):
    median = np.median(seconds)
    return f"{median * 1e3:.1f} ms" if median > 1e-3 else f"{median * 1e6:.0f} µs"


def print_rows(work, workers):
    title, targets = WORK[work]
    ours = workers.pop("minicaffe")
    for system, peer in workers.items():
        low, ratio, high = np.percentile(np.divide(ours.seconds, peer.seconds), [25, 50, 75])
        cells = [title, duration(ours.seconds), f"{NAMES[system]} {duration(peer.seconds)}"]
        cells += [f"{ratio:.2f} ({low:.2f} to {high:.2f})", f"{targets[system]:.1f}"]
        print(
            "|", " | ".join(cells), f"| {ours.megabytes:.0f} / {peer.megabytes:.0f} |", flush=True
        )
    if not workers:
        print(f"| {title} | {duration(ours.seconds)} | no peer | | | {ours.megabytes:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)} (all)")
    parser.add_argument("--originals", help="the folder given to tools/install-originals (PATH)")
    parser.add_argument("--pytorch", help="a Python that has torch (this one)")
    parser.add_argument("--rounds", type=int, default=15, help="turns for each system (15)")
    parser.add_argument("--plain", action="store_true", help="time the plain operators")
    args = parser.parse_args()
    if set(args.work) - set(WORK):
        parser.error(f"the pieces of work are {', '.join(WORK)}")
    if args.plain:
        os.environ["MINICAFFE_PLAIN"] = "1"
    pythons, versions = find_systems(args), {}
    print("| Work | minicaffe | Peer | Ratio (spread) | Target | Peak MB, ours / peer's |")
    print("|---|---|---|---|---|---|")
    for work in args.work or WORK:
        systems = [system for system in ("minicaffe", *WORK[work][1]) if system in pythons]
        workers = {system: Worker(pythons[system], system, work) for system in systems}
        for _ in range(args.rounds):
            for worker in workers.values():
                worker.take_turn()
        for system, worker in workers.items():
            versions[NAMES[system]] = worker.version
            worker.close()
        print_rows(work, workers)
    versions.update(numpy=importlib.metadata.version("numpy"), Python=sys.version.split()[0])
    print("\n" + ", ".join(f"{name} {version}" for name, version in versions.items()), end="; ")
    print(f"{len(os.sched_getaffinity(0))} cores")


if __name__ == "__main__":
    main()
