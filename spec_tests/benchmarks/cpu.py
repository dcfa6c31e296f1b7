"""Time minicaffe beside whichever of its peers are installed, on Linux.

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

from spec_tests.benchmarks import readers

# For each piece of work: its title, its threads, and the most that our time may be as a share of
# each peer's. Up to the first dot, its name is what worker.py calls it.
WORK = {
    "lenet": ("LeNet step, batch 64", 2, {"caffe": 0.5, "pytorch": 1.0, "tinygrad": None}),
    "cifar10_quick": ("CIFAR-10 quick step, batch 100", 2, {"caffe": 0.5, "pytorch": 1.4}),
    "squeezenet": ("SqueezeNet 1.1", 2, {"caffe": 0.5}),
    "mobilenet": ("MobileNet", 2, {"caffe": 0.5}),
    "resnet50": ("ResNet-50", 2, {"caffe": 0.5}),
    "squeezenet.1": ("SqueezeNet 1.1", 1, {"onnxruntime": 1.9, "forward": None}),
    "mobilenet.1": ("MobileNet", 1, {"onnxruntime": 2.2, "forward": None}),
    "resnet50.1": ("ResNet-50", 1, {"onnxruntime": 1.6, "forward": None}),
    "first_net": ("A three-operator net, forward and backward", 1, {"caffe2": 8.0}),
    "lenet.busy": ("LeNet step beside four busy processes", 2, {"one_thread": 1.3}),
}
NAMES = {"caffe": "Caffe", "caffe2": "Caffe2", "pytorch": "PyTorch"}
OURSELVES = {"one_thread": "one thread", "forward": "`net.forward`"}
NAMES.update(OURSELVES)
HEADER = """\
| Work | Threads | minicaffe | Peer | Ratio (spread) | Target |
|---|--:|---|---|---|---|"""
# Benchmarks whose tables follow, with their arguments and the package that they need.
OTHERS = {"memory": ([], "numpy"), "operators": (["--worst", "4"], "torch")}
READERS = {"Data, 1x28x28": 2, "Data, 3x256x256, crop and mirror": 2, "Loading VGG-16": 1.2}
PARTS = [*WORK, *OTHERS, "readers"]
# A busy process ends by itself if the benchmark is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"
LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "CPU_COUNT")


class Worker:
    def __init__(self, python, system, work, threads, folder):
        if system == "one_thread":
            system, threads = "minicaffe", 1
        # On one thread, processor time is as good as the clock, and is disturbed less.
        self.clock = "process_time" if WORK[work][1] == 1 else "perf_counter"
        env = {**os.environ, **dict.fromkeys(LIMITS, str(threads))}
        env.update(GLOG_minloglevel="2", DEV="CPU")  # for Caffe, and for tinygrad
        work = work.partition(".")[0]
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
        self.version, self.seconds = ready.split()[1], []

    def take_turn(self):
        time.sleep(0.15)  # BLAS threads spin for a while after their work, and must not be met
        print(self.clock, file=self.process.stdin, flush=True)
        self.seconds.append(float(self.process.stdout.readline()))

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
        **dict.fromkeys(OURSELVES, sys.executable),
        "tinygrad": shutil.which("clang") and python_with("tinygrad", sys.executable),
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
    _, threads, targets = WORK[work]
    systems = [system for system in ("minicaffe", *targets) if system in pythons]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        if "onnxruntime" in systems:
            worker = Path(__file__).with_name("worker.py")
            command = [sys.executable, str(worker), "export", work.partition(".")[0], folder]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        workers = {
            system: Worker(pythons[system], system, work, threads, folder) for system in systems
        }
        for worker in workers.values():
            running.callback(worker.close)
        for _ in range(4 if work.endswith("busy") else 0):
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
    title, threads, targets = WORK[work]
    for system, peer in peers.items():
        low, ratio, high = np.percentile(np.divide(ours.seconds, peer.seconds), [25, 50, 75])
        target = targets[system]
        verdict = "none" if not target else f"{target}{', missed' * bool(round(ratio, 2) > target)}"
        yield (
            f"| {title} | {threads} | {duration(ours.seconds)} "
            f"| {NAMES.get(system, system)} {duration(peer.seconds)} "
            f"| {ratio:.2f} ({low:.2f} to {high:.2f}) | {verdict} |"
        )
    if not peers:
        yield f"| {title} | {threads} | {duration(ours.seconds)} | no peer | | |"


def reader_rows(originals):
    os.environ["PATH"] = originals + os.pathsep + os.environ["PATH"]
    yield "| Reading, on one core | minicaffe | Caffe | Ratio | Target |\n|---|--:|--:|--:|--:|"
    for work, ours, _, theirs in readers.rows(list(READERS)):
        verdict = f"{READERS[work]}{', missed' * (round(ours / theirs, 1) > READERS[work])}"
        times = f"{duration(ours)} | {duration(theirs)}"
        yield f"| {work} | {times} | {ours / theirs:.1f} | {verdict} |"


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
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(PARTS)} (all)")
    parser.add_argument("--originals", help="the folder given to tools/install-originals (PATH)")
    parser.add_argument("--pytorch", help="a Python that has torch and onnxruntime (this one)")
    parser.add_argument("--rounds", type=int, default=13, help="turns for each system (13)")
    parser.add_argument("--plain", action="store_true", help="time the plain operators")
    parser.add_argument("--write", type=Path, help="a page whose table is to be replaced")
    args = parser.parse_args()
    if set(args.work) - set(PARTS):
        parser.error(f"the pieces of work are {', '.join(PARTS)}")
    old_table = re.compile(re.escape(HEADER) + r".*?\n\nMeasured on .*?\.\n(?=\n|\Z)", re.DOTALL)
    if args.write and not old_table.search(args.write.read_text(encoding="utf-8")):
        parser.error(f"{args.write} has no table of figures")
    if args.plain:
        os.environ["MINICAFFE_PLAIN"] = "1"
    pythons, table = find_systems(args), [HEADER]
    versions = {"Python": platform.python_version(), "numpy": importlib.metadata.version("numpy")}
    print(HEADER)
    for work in [work for work in WORK if work in (args.work or WORK)]:
        peers = race(work, pythons, args.rounds)
        for row in rows(work, peers.pop("minicaffe"), peers):
            table.append(row)
            print(row, flush=True)
        versions.update(
            {NAMES.get(s, s): p.version for s, p in peers.items() if s not in OURSELVES}
        )
    for name, (options, package) in OTHERS.items():
        if name in (args.work or OTHERS) and python_with(package, sys.executable):
            command = [sys.executable, "-m", f"spec_tests.benchmarks.{name}", *options]
            table.append("\n" + subprocess.check_output(command, encoding="utf-8").rstrip())
            print(table[-1], flush=True)
    if "readers" in (args.work or ["readers"]) and "caffe" in pythons:
        table.append("\n" + "\n".join(reader_rows(os.path.dirname(pythons["caffe"]))))
        print(table[-1], flush=True)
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
