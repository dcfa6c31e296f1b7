"""Time the book's transformer beside PyTorch (Linux).

    python -m spec_tests.benchmarks.transformer [WORK ...] --pytorch PYTHON

That Python needs torch and transformers, and this one huggingface_hub and safetensors. The first
run downloads distilgpt2. The two systems take turns, as they do in cpu.py.
"""

import argparse
import importlib
import itertools
import os
import statistics
import subprocess
import sys
import time

import numpy as np

from docs.examples.transformer import frameworks, gpt, gpt2, opticks

# For each piece of work: its title, and the most that our time may be, as a share of PyTorch's.
WORK = {
    "token": ("distilgpt2, a token after 16", 1.2),
    "late_token": ("distilgpt2, a token after 900", 1.2),
    "prompt": ("distilgpt2, a prompt of 900 tokens", 2.0),
    "step": ("Character model, training step", 1.6),
}
EARLIER = {"token": 16, "late_token": 900}
PROMPT = np.random.default_rng(0).integers(50000, size=900).tolist()
SIZES, BATCH = gpt.Sizes(len(opticks.ALPHABET)), 16


def our_reader(folder):
    """Return functions that empty the cache, and that read some tokens."""
    fw = frameworks.ours()
    reader = gpt.Reader(fw, gpt2.load(fw, gpt2.find(folder)))
    return reader.forget, reader.read


def torch_reader(folder):
    """The same with `transformers`, which is also asked for the last token's scores alone."""
    torch, transformers = map(importlib.import_module, ["torch", "transformers"])
    model, state = transformers.GPT2LMHeadModel.from_pretrained(folder).eval(), {}

    @torch.inference_mode()
    def read(tokens):
        result = model(torch.tensor([tokens]), use_cache=True, logits_to_keep=1, **state)
        state["cache"] = result.cache

    return state.clear, read


def our_step():
    losses = gpt.train(frameworks.ours(), SIZES, opticks.load()[0], 100_000, BATCH)
    return lambda: next(losses)


def torch_step():
    """The same model in eager PyTorch, with its own attention and its fused Adam."""
    torch = importlib.import_module("torch")
    nn, functional, width = torch.nn, torch.nn.functional, SIZES.width
    table, places = nn.Embedding(SIZES.vocabulary, width), nn.Embedding(SIZES.context, width)
    blocks = nn.ModuleList(
        nn.ModuleList(
            [
                nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
                nn.Linear(width, width),
                nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU("tanh")),
                nn.Linear(4 * width, width),
            ]
        )
        for _ in range(SIZES.blocks)
    )
    head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, SIZES.vocabulary))
    nn.init.normal_(table.weight, std=0.15)
    head[1].weight = table.weight
    parameters = nn.ModuleList([table, places, blocks, head]).parameters()
    adam = torch.optim.Adam(parameters, 1e-4, fused=True)
    windows = torch.tensor(opticks.load()[0]).long().unfold(0, SIZES.context + 1, 1)

    def step():
        batch = windows[torch.randint(len(windows), (BATCH,))]
        x = table(batch[:, :-1]) + places.weight
        for project, out, up, down in blocks:
            q, k, v = project(x).unflatten(2, (3, SIZES.heads, -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + out(mixed.transpose(1, 2).flatten(2))
            x = x + down(up(x))
        adam.zero_grad()
        functional.cross_entropy(head(x).flatten(0, 1), batch[:, 1:].flatten()).backward()
        adam.step()

    return step


def serve(system, work, folder, clock):
    """For each line that arrives, work for a moment. Print a step's seconds, and the peak kB."""
    if work == "step":
        step = our_step() if system == "minicaffe" else torch_step()
    else:
        forget, read = (our_reader if system == "minicaffe" else torch_reader)(folder)

        def step():
            if work == "prompt":
                forget()
            read(PROMPT if work == "prompt" else PROMPT[:1])

    if work in EARLIER:
        read(PROMPT[: EARLIER[work]])
    for _ in itertools.chain(["once to warm up"], sys.stdin):
        times = []
        for _ in range({"prompt": 1, "step": 25}.get(work, 8)):
            start = getattr(time, clock)()
            step()
            times.append(getattr(time, clock)() - start)
        with open("/proc/self/status", encoding="utf-8") as status:
            peak = next(line.split()[1] for line in status if line.startswith("VmHWM"))
        print(statistics.median(times), peak, flush=True)


def compare(work, pythons, rounds, *arguments):
    """Print one row of the table."""
    workers, seconds, megabytes = {}, {system: [] for system in pythons}, {}
    for turn, system in itertools.product(range(rounds + 1), pythons):
        if turn == 0:
            command = [pythons[system], "-m", __spec__.name, "--serve", system, work, *arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            quiet = {**os.environ, "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
            workers[system] = subprocess.Popen(command, text=True, env=quiet, **pipes)
        else:
            time.sleep(0.15)  # the other's threads spin for a while after their work
            print(file=workers[system].stdin, flush=True)
        answer = workers[system].stdout.readline().split()
        if not answer:
            sys.exit(f"{system} did not run with {pythons[system]}.")
        seconds[system] += [float(answer[0])] if turn else []
        megabytes[system] = int(answer[1]) / 1024
    for worker in workers.values():
        worker.communicate()
    (ours, theirs), (title, target) = seconds.values(), WORK[work]
    low, ratio, high = np.percentile(np.divide(ours, theirs), [25, 50, 75])
    cells = [title, *(f"{np.median(times) * 1e3:.1f} ms" for times in (ours, theirs))]
    cells += [f"{ratio:.2f} ({low:.2f} to {high:.2f})", f"{target:.1f}"]
    print("|", " | ".join(cells), "| {:.0f} / {:.0f} |".format(*megabytes.values()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("work", nargs="*", help=f"any of {', '.join(WORK)} (all)")
    add("--pytorch", default=sys.executable, help="a Python that has torch and transformers")
    add("--model", default=gpt2.MODEL, help="a folder that holds distilgpt2 (from the hub)")
    add("--rounds", type=int, default=7, help="turns for each system, from 1 to 12 (7)")
    add("--cpu-time", action="store_true", help="count processor time, for a busy machine")
    add("--serve", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve(*args.serve)
        return
    if set(args.work) - set(WORK):
        parser.error(f"the pieces of work are {', '.join(WORK)}")
    if not 1 <= args.rounds <= 12:  # more would take the late token past the model's context
        parser.error("--rounds must be from 1 to 12")
    folder = "" if args.work == ["step"] else str(gpt2.find(args.model))
    pythons = {"minicaffe": sys.executable, "PyTorch": args.pytorch}
    print("| Work | minicaffe | PyTorch | Ratio (spread) | Target | Peak MB, ours / PyTorch's |")
    print("|---|---|---|---|---|---|")
    for work in args.work or WORK:
        clock = "process_time" if args.cpu_time else "perf_counter"
        compare(work, pythons, args.rounds, folder, clock)
    threads = os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0)))
    print(f"\nThreads for each system: {threads}. OMP_NUM_THREADS sets them for both.")


if __name__ == "__main__":
    main()
