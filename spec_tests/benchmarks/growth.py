"""What ten times the size costs in time, and what many steps cost in memory (Linux).

    python -m spec_tests.benchmarks.growth

The two sizes take turns, and each time is the median of its turns.
"""

import contextlib
import io
import struct
import tempfile
import time
from pathlib import Path

import numpy as np

from minicaffe import cli, core, workspace
from minicaffe.cli.demo import training_model

ROUNDS = 9
rng = np.random.default_rng(0)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def lenet(batch):
    workspace.ResetWorkspace()
    workspace.FeedBlob("data", rng.random((batch, 1, 28, 28), np.float32))
    workspace.FeedBlob("label", rng.integers(10, size=batch))
    model = training_model(iterations=10_000)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net)
    return model.net


def time_batch(batch):
    return {"LeNet's step, by batch": seconds(workspace.RunNet, lenet(batch), 5) / 5}


def time_operators(count):
    workspace.ResetWorkspace()
    workspace.FeedBlob("x0", rng.random((2, 3), np.float32))
    net = core.Net("chain")

    def build():
        for index in range(count):
            net.Tanh(f"x{index}", f"x{index + 1}")

    return {
        "Building a net, by operators": seconds(build),
        "Differentiating it": seconds(net.AddGradientOperators, [f"x{count}"]),
        "Creating it and running it once": seconds(workspace.RunNetOnce, net),
    }


def time_records(count):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        images, labels, lmdb, mean = (f"{folder}/{name}" for name in ("x", "y", "db", "mean"))
        Path(images).write_bytes(struct.pack(">4I", 0x803, count, 28, 28) + rng.bytes(count * 784))
        Path(labels).write_bytes(struct.pack(">2I", 0x801, count) + rng.bytes(count))
        return {
            "Writing an LMDB, by records": seconds(convert, "idx", images, labels, lmdb),
            "Reading it": seconds(convert, "mean", lmdb, mean),
        }


def convert(*arguments):
    if cli.main(["convert", *arguments]) != 0:
        raise SystemExit(1)


def resident_megabytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def main():
    net, used = lenet(8), []
    for steps in (100, 9_900):
        workspace.RunNet(net, steps)
        used.append(resident_megabytes())
    print(f"LeNet at batch 8: {used[0]:.1f} MB after 100 steps, {used[1]:.1f} MB after 10,000.\n")
    print("| Work | Sizes | Times, ms | Ratio |\n|---|---|---|--:|")
    for measure, size in ((time_batch, 64), (time_operators, 1000), (time_records, 6000)):
        turns = [(measure(size), measure(10 * size)) for _ in range(ROUNDS)]
        for title in turns[0][0]:
            small, large = np.median([[each[title] * 1e3 for each in turn] for turn in turns], 0)
            sizes, times = f"{size:,} and {10 * size:,}", f"{small:.0f} and {large:,.0f}"
            print(f"| {title} | {sizes} | {times} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
