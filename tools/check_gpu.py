"""Run every check that needs an NVIDIA card, and write OUT/report.md.

It needs Linux, g++, the CUDA toolkit, numpy, protobuf, rich, threadpoolctl, pytest, hypothesis, and
pycuda, or else its source release and setuptools. It uses no network and installs nothing.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PYTHON = sys.executable
INTERRUPTED = threading.Event()  # set by Ctrl-C, which stops every step that is left
FILLS_THE_CARD = "test_running_out_of_memory_names_the_blob_and_its_size"
# Each group is a process, so that the groups compile their kernels side by side. Longest first.
GROUPS = {
    "nets": ["cuda/test_gpu_nets.py", "cuda/test_gpu_calls.py", "cuda/test_gpu_lifetimes.py"],
    "engine": ["engine", "transformer"],
    "operators": ["cuda/test_gpu_operators.py"],
    "shared specification": ["shared"],
    "the rest": [],
    "math functions": ["cuda/test_gpu_math.py"],
    "the course's kernels": ["devices", "course/chapters"],
}
SANITIZED = ("operators", "math functions", "the course's kernels")  # they launch every kernel
# The linker needs only the name of the driver's library, so it is given a blank one.
BUILD_PYCUDA = r"""
toolkit=$(nvcc --dryrun -c any.cu 2>&1 | sed -n 's/.*INCLUDES="-I\([^"]*\)".*/\1/p')/..
echo | g++ -x c++ - -shared -Wl,-soname=libcuda.so.1 -o libcuda.so
"$1" configure.py --cuda-root "$toolkit" --cudadrv-lib-dir "$PWD" --no-cuda-enable-curand \
    --cxxflags=-O0,-g0,-w
LDFLAGS=-Wl,--no-as-needed "$1" -W ignore setup.py --quiet build --build-lib "$2"
"""
FIRST_KERNEL = """
from minicaffe.cuda import math_functions as gpu, to_device
x, y = to_device([3.0, -4.0]), to_device([0.0])
assert gpu.caffe_gpu_asum(2, x) == 7
gpu.caffe_gpu_gemv(False, 1, 2, 1, x, x, 0, y)
assert y.get() == [25]
print(x.device.name, "with cuBLAS" if x.device.blas else "WITHOUT cuBLAS")
"""


class Step(NamedTuple):
    """A command, and the seconds after which it is stopped."""

    name: str
    command: Sequence[str]
    seconds: float = 420
    folder: Path = ROOT


class Result(NamedTuple):
    """How a step ended, and all that it printed."""

    step: Step
    status: str
    seconds: float
    output: str


def wait_for(process: subprocess.Popen[bytes], seconds: float) -> str:
    """Return how a step ends. If it is stopped, so are the processes that it has started."""
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if INTERRUPTED.wait(0.05) or time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return "STOPPED" if INTERRUPTED.is_set() else "OUT OF TIME"
    return "FAILED" if process.returncode else "passed"


def run(step: Step) -> Result:
    """Run a step. Whatever goes wrong is its result, so that the others still run."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            process = subprocess.Popen(
                step.command,
                cwd=step.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        except OSError as error:
            status = "FAILED"
            print(f"{step.command[0]} could not be started: {error.strerror}.", file=log)
        else:
            status = wait_for(process, step.seconds)
        log.seek(0)
        result = Result(step, status, time.monotonic() - start, log.read().strip())
    print(f"{status:12}{result.seconds:5.0f} s  {step.name}", flush=True)
    return result


def pycuda_steps(archive: Path | None, scratch: Path) -> list[list[Step]]:
    """Build pycuda from its source release, without optimising, where only this run finds it."""
    if archive is None:
        return []
    with tarfile.open(archive) as files:
        files.extractall(scratch / "source", filter="data")
    (source,) = (scratch / "source").iterdir()
    command = ["sh", "-ec", BUILD_PYCUDA, "sh", PYTHON, str(scratch / "packages")]
    return [[Step("building pycuda", command, folder=source)]]


def rounds(emulated: bool, scratch: Path) -> list[list[Step]]:
    """Return the steps. Those of one round may run side by side."""
    seconds = 1800 if emulated else 240

    def tests(group: str, choice: str = f"not {FILLS_THE_CARD}") -> list[str]:
        options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-p", "spec_tests.cuda.on_device"]
        options += ["--device", "emulated" if emulated else "cuda", "-k", choice]
        own = [f"spec_tests/{path}" for path in GROUPS[group]]
        others = [f"--ignore=spec_tests/{path}" for paths in GROUPS.values() for path in paths]
        return [PYTHON, "-m", "pytest", *options, *(own or ["spec_tests", *others])]

    demo = [PYTHON, "-m", "minicaffe", "demo", "--gpu", "0", *["--iterations", "1"] * emulated]
    benchmark = [PYTHON, "-m", "spec_tests.benchmarks.gpu"]
    benchmark += ["--tiny", "--rounds", "1"] * emulated
    together = [Step(f"tests: {group}", tests(group), seconds) for group in GROUPS]
    together.append(Step("the demo", demo, seconds, scratch))
    for tool in () if emulated else ("memcheck", "racecheck"):
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        for group in SANITIZED:
            together.append(Step(f"{tool}: {group}", [*sanitizer, *tests(group), "--no-pool"]))
    return [
        [Step("a first kernel, copies and cuBLAS", [PYTHON, "-c", FIRST_KERNEL], seconds)],
        together,
        [Step("tests: a full card", tests("nets", FILLS_THE_CARD), seconds)],
        [Step("the benchmark", benchmark, seconds)],
    ]


def report(title: str, results: Sequence[Result]) -> str:
    """Write a row for each step, and then all that each printed."""
    lines = [f"# {title}", "", "| Step | Result | Seconds | Its last line |", "|---|---|--:|---|"]
    for step, status, seconds, output in results:
        last = output.rpartition("\n")[2].replace("|", r"\|")
        lines.append(f"| {step.name} | {status} | {seconds:.0f} | {last} |")
    left_out = {line for one in results for line in re.findall("(?m)^not run, .*", one.output)}
    lines += ["", *(f"- Tests were {line}" for line in sorted(left_out))]
    for step, status, _, output in results:
        shown = f"$ {shlex.join(step.command)}\n{output}".splitlines()
        lines += ["", f"## {step.name}: {status}", "", *(f"    {line}" for line in shown)]
    return "\n".join(lines) + "\n"


def check(title: str, steps: Sequence[Sequence[Step]], jobs: int, path: Path) -> bool:
    """Run the rounds, and say whether all passed. The report grows, so a cut-off run leaves one."""
    results: list[Result] = []
    with ThreadPoolExecutor(jobs) as pool:
        for together in steps:
            for result in pool.map(run, together):
                results.append(result)
                progress = f"{len(results)} of {sum(map(len, steps))} steps"
                path.write_text(report(f"{title}: {progress}", results), encoding="utf-8")
    return all(result.status == "passed" for result in results)


def main() -> int:
    """Run the command."""
    parser = argparse.ArgumentParser("tools/check-gpu", description=__doc__)
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder for the report")
    parser.add_argument("--emulated", action="store_true", help="run what needs no card")
    parser.add_argument("--pycuda", type=Path, metavar="FILE", help="build this pycuda-*.tar.gz")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="steps at once (all cores)"
    )
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be 1 or more")

    with tempfile.TemporaryDirectory() as name:
        scratch, path = Path(name), args.out / "report.md"
        try:
            args.out.mkdir(parents=True, exist_ok=True)
            path.touch()
            steps = pycuda_steps(args.pycuda, scratch) + rounds(args.emulated, scratch)
        except (OSError, tarfile.TarError) as error:
            parser.error(str(error))
        folders = [str(ROOT), str(scratch / "packages"), os.environ.get("PYTHONPATH", "")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        os.environ["MINICAFFE_CUDA"] = "emulate" if args.emulated else ""
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        if not args.emulated:  # the sanitizer names lines only in kernels that were compiled so
            os.environ.update(NVCC_APPEND_FLAGS="-lineinfo", XDG_CACHE_HOME=name)
        title = "minicaffe on the emulator" if args.emulated else "minicaffe on a GPU"
        signal.signal(signal.SIGINT, lambda *_: INTERRUPTED.set())
        passed = check(title, steps, args.jobs, path)
    print(f"{'All passed' if passed else 'Something FAILED'}. The report is {path}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
