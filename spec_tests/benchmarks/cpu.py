"""Time minicaffe beside whichever of Caffe, Caffe2, PyTorch and onnxruntime are installed (Linux).

    python -m spec_tests.benchmarks.cpu [WORK ...] [--originals FOLDER] [--pytorch PYTHON]

Each system runs in a process of its own, and they take turns, so that all meet the same changes in
the machine's speed. A ratio is the median of the ratios of the rounds; the spread, their quartiles.
"""

import argparse
import contextlib
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# For each piece of work: its title, and the most that our time may be, as a share of each peer's.
FORWARD = {"caffe": 0.65, "onnxruntime": None}
WORK = {
    "lenet": ("LeNet training step, batch 64", {"caffe": 0.55, "pytorch": 1.0}),
    "cifar10_quick": ("CIFAR-10 quick training step, batch 100", {"caffe": 0.45, "pytorch": 1.4}),
    "squeezenet": ("SqueezeNet 1.1 forward, batch 1", FORWARD),
    "mobilenet": ("MobileNet forward, batch 1", FORWARD),
    "resnet50": ("ResNet-50 forward, batch 1", FORWARD),
    "first_net": ("First net, forward and backward", {"caffe2": 8.0}),
    "busy_plain": ("LeNet step beside four busy processes, plain", {"one_thread": 1.3}),
    "busy": ("LeNet step beside four busy processes, tuned", {"one_thread": 1.3}),
}
NAMES = {"caffe": "Caffe", "caffe2": "Caffe2", "pytorch": "PyTorch", "one_thread": "one thread"}
HEADER = """\
| Work | minicaffe | Peer | Ratio (spread) | Target | Peak MB, ours / peer's |
|---|---|---|---|---|---|"""
# A busy process ends by itself if the benchmark is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Worker:
    def __init__(self, python, system, work, folder):
        # Every system gets all the cores, whatever limit the caller's shell has.
        env = {name: value for name, value in os.environ.items() if name not in LIMITS}
        env["GLOG_minloglevel"] = "2"
        if work == "busy_plain":
            env["MINICAFFE_PLAIN"] = "1"
        if system == "one_thread":
            system, env["OMP_NUM_THREADS"] = "minicaffe", "1"
        work = "lenet" if work.startswith("busy") else work
        self.process = subprocess.Popen(
            [python, str(Path(__file__).with_name("worker.py")), system, work, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if system.startswith("caffe") else None,
            env=env,
            text=True,
        )
        ready = next((line for line in self.process.stdout if line.startswith("ready")), None)
        if ready is None:
            sys.exit(f"{NAMES.get(system, system)} did not start with {python}.")
        self.version, self.seconds, self.megabytes = ready.split()[1], [], 0

    def take_turn(self):
        time.sleep(0.15)  # BLAS threads spin for a while after their work, and must not be met
        print(file=self.process.stdin, flush=True)
        seconds, kilobytes = self.process.stdout.readline().split()
        self.seconds.append(float(seconds))
        self.megabytes = int(kilobytes) / 1024

    def close(self):
        self.process.communicate()


def python_with(package, *pythons):
    """Return the first of some Pythons that has a package."""
    check = f"import importlib.util; raise SystemExit(not importlib.util.find_spec({package!r}))"
    return next(
        (each for each in pythons if each and not subprocess.call([each, "-c", check])), None
    )


def find_systems(args):
    path = args.originals and os.path.join(args.originals, "bin")
    can_export = python_with("onnx", sys.executable)
    pythons = {
        "minicaffe": sys.executable,
        "one_thread": sys.executable,
        "caffe": shutil.which("caffe-python", path=path),
        "caffe2": shutil.which("caffe2-python", path=path),
        "pytorch": args.pytorch or python_with("torch", sys.executable),
        "onnxruntime": can_export and python_with("onnxruntime", args.pytorch, sys.executable),
    }
    missing = [NAMES.get(system, system) for system in pythons if not pythons[system]]
    if missing:
        print(f"Not found, and left out: {', '.join(missing)}.", file=sys.stderr)
    return {system: python for system, python in pythons.items() if python}


def race(work, pythons, rounds):
    """Have all the systems that can do a piece of work take turns at it."""
    systems = [system for system in ("minicaffe", *WORK[work][1]) if system in pythons]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        if "onnxruntime" in systems:
            worker = Path(__file__).with_name("worker.py")
            command = [sys.executable, str(worker), "export", work, folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        workers = {system: Worker(pythons[system], system, work, folder) for system in systems}
        for worker in workers.values():
            running.callback(worker.close)
        for _ in range(4 if work.startswith("busy") else 0):
            busy = running.enter_context(subprocess.Popen([sys.executable, "-c", SPIN]))
            running.callback(busy.kill)
        for _ in range(rounds):
            for worker in workers.values():
                worker.take_turn()
    return workers


def duration(seconds):
    median = np.median(seconds)
    return f"{median * 1e3:.1f} ms" if median > 1e-3 else f"{median * 1e6:.0f} µs"


def rows(work, ours, peers):
    title, targets = WORK[work]
    for system, peer in peers.items():
        low, ratio, high = np.percentile(np.divide(ours.seconds, peer.seconds), [25, 50, 75])
        target = targets[system]
        verdict = "none" if not target else f"{target}{', missed' * bool(round(ratio, 2) > target)}"
        yield (
            f"| {title} | {duration(ours.seconds)} "
            f"| {NAMES.get(system, system)} {duration(peer.seconds)} "
            f"| {ratio:.2f} ({low:.2f} to {high:.2f}) | {verdict} "
            f"| {ours.megabytes:.0f} / {peer.megabytes:.0f} |"
        )
    if not peers:
        yield f"| {title} | {duration(ours.seconds)} | no peer | | | {ours.megabytes:.0f} |"


def processor():
    """Name the processor. In a virtual machine the name says little, so add its model."""
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    if "model name" not in facts or "cpu family" not in facts:
        return platform.machine()
    flags = facts["flags"].split()
    vectors = ", AVX-512" if "avx512f" in flags else ", AVX2" if "avx2" in flags else ""
    name = re.sub(r"\((R|TM)\)", "", facts["model name"])
    return f"{name} (family {facts['cpu family']}, model {facts['model']}{vectors})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)} (all)")
    parser.add_argument("--originals", help="the folder given to tools/install-originals (PATH)")
    parser.add_argument("--pytorch", help="a Python that has torch and onnxruntime (this one)")
    parser.add_argument("--rounds", type=int, default=19, help="turns for each system (19)")
    parser.add_argument("--plain", action="store_true", help="time the plain operators")
    parser.add_argument("--write", type=Path, help="a page whose table is to be replaced")
    args = parser.parse_args()
    if set(args.work) - set(WORK):
        parser.error(f"the pieces of work are {', '.join(WORK)}")
    old_table = re.compile(re.escape(HEADER) + r".*?\n\nMeasured on .*?\.\n(?=\n|\Z)", re.DOTALL)
    if args.write and not old_table.search(args.write.read_text(encoding="utf-8")):
        parser.error(f"{args.write} has no table of figures")
    if args.plain:
        os.environ["MINICAFFE_PLAIN"] = "1"
    pythons, table = find_systems(args), [HEADER]
    versions = {"Python": platform.python_version(), "numpy": importlib.metadata.version("numpy")}
    print(HEADER)
    for work in args.work or WORK:
        peers = race(work, pythons, args.rounds)
        for row in rows(work, peers.pop("minicaffe"), peers):
            table.append(row)
            print(row, flush=True)
        peers.pop("one_thread", None)
        versions.update({NAMES.get(system, system): peer.version for system, peer in peers.items()})
    table.append(
        f"\nMeasured on {len(os.sched_getaffinity(0))} cores of {processor()}, in {args.rounds} "
        f"rounds, with\n{', '.join(f'{name} {version}' for name, version in versions.items())}.\n"
    )
    print(table[-1], end="")
    if args.write:
        page = old_table.sub(lambda _: "\n".join(table), args.write.read_text(encoding="utf-8"), 1)
        args.write.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
