"""Random sequences of pycaffe's calls and writes, with every blob noted after each.

    caffe-python spec_tests/recorded/record_caffe_sequences.py [FOLDER [COUNT]]

records real Caffe's answers. The tests run the same sequences on minicaffe.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).parent / "caffe_nets" / "sequences.npz"
SOLVERS = {
    "SGD": "momentum: 0.8",
    "Nesterov": "momentum: 0.7",
    "AdaGrad": "delta: 0.01",
    "RMSProp": "rms_decay: 0.9 delta: 0.01",
    "AdaDelta": "momentum: 0.9 delta: 0.01",
    "Adam": "momentum: 0.8 delta: 0.01",
}
SHAPE = "shape { dim: 2 dim: 3 }"


def layer(kind, bottoms, tops, settings=""):
    wiring = [f'bottom: "{x}"' for x in bottoms.split()] + [f'top: "{x}"' for x in tops.split()]
    name = kind + "_" + (tops or bottoms).split()[0]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wiring)} {settings} }}'


def random_net(pick):
    """Return a net's text, and its sources. It has a trunk, a side branch and perhaps a loss."""

    def dense(bottom, top, size=3):
        first = pick.choice(["", "", "lr_mult: 0", "lr_mult: 2 decay_mult: 0"])
        settings = f"param {{ {first} }} inner_product_param {{ num_output: {size} }}"
        return layer("InnerProduct", bottom, top, settings)

    forced, has_loss = pick.choice([(True, True), (True, False), (False, True), (False, True)])
    source = pick.choice(
        [
            ("Input", f"input_param {{ {SHAPE} }}"),
            ("DummyData", f"dummy_data_param {{ {SHAPE} data_filler {{ value: 0.5 }} }}"),
        ]
    )
    lines = ["force_backward: true"] * forced + [layer(source[0], "", "x y", source[1])]
    if pick.random() < 0.5:
        lines.append(layer("ReLU", "x", "x", "relu_param { negative_slope: 0.5 }"))
    lines.append(dense("x", "h"))
    kinds = pick.choice([["ReLU"], ["TanH"], ["Scale", "ReLU"], ["Bias", "Sigmoid"], []])
    lines += [layer(kind, "h", "h") for kind in kinds]
    side = pick.choice(["none", "output", "slice", "silence", "shared", "weighted", "norm", "skip"])
    if side == "output":
        lines += [dense("h", "side", 2), dense("h", "p")]
    elif side == "shared":
        same = 'param { name: "w" } inner_product_param { num_output: 3 }'
        lines += [layer("InnerProduct", "h", "q", same), layer("InnerProduct", "q", "p", same)]
    elif side == "weighted":
        lines += [layer("TanH", "h", "q", "loss_weight: 0.2"), dense("q", "p")]
    elif side == "norm":
        lines += [layer("BatchNorm", "h", "q", "batch_norm_param { eps: 0.5 }"), dense("q", "p")]
    elif side == "skip":
        lines += [dense("h", "q"), layer("Eltwise", "h q", "p")]
    elif side == "none":
        lines.append(dense("h", "p"))
    else:
        lines.append(dense("h", "wide", 5))
        lines.append(layer("Slice", "wide", "p side", "slice_param { slice_point: 3 }"))
        lines += [layer("Silence", "side", "")] * (side == "silence")
    if has_loss:
        weight = pick.choice(["", "loss_weight: 0.3"])
        lines.append(layer("EuclideanLoss", "p y", "loss", weight))
    return "\n".join(lines)


def run(caffe, seed, calls=14):
    """Yield what each call of one sequence was, and all the blobs after it, by name."""
    pick, numbers = random.Random(seed), np.random.RandomState(seed)
    kind = sorted(SOLVERS)[seed % len(SOLVERS)]
    extra = pick.choice(["", "iter_size: 2", "clip_gradients: 0.5", 'regularization_type: "L1"'])
    extra += pick.choice(["", "", " train_state { phase: TEST }"])
    Path("net.prototxt").write_text(random_net(pick))
    Path("solver.prototxt").write_text(
        f'net: "net.prototxt" type: "{kind}" {SOLVERS[kind]} {extra} base_lr: 0.05 '
        'weight_decay: 0.1 lr_policy: "fixed" solver_mode: CPU snapshot_prefix: "s"'
    )
    solver = caffe.get_solver("solver.prototxt")
    net = solver.net
    blobs = {name: blob for name, blob in net.blobs.items() if "_split_" not in name}
    params = {f"{k}/{i}": blob for k, some in net.params.items() for i, blob in enumerate(some)}
    every = sorted({**blobs, **params}.items())

    def state():
        return {
            f"{k}.{part}": getattr(b, part).copy() for k, b in every for part in ("data", "diff")
        }

    def write(name, part):
        array = getattr(dict(every)[name], part)
        array[...] = numbers.uniform(0.5 if "Norm" in name else -1, 1, array.shape)

    def resize():
        rows = pick.choice([2, 3, 4])
        for name in ("x", "y"):
            net.blobs[name].reshape(rows, 3)
            write(name, "data")
        net.reshape()

    middle = [name for name in net._layer_names if name.endswith("_h")][-1]
    yield "the start", state()
    for name in [*sorted(params), "x", "y"]:
        write(name, "data")
    actions = {
        "forward": net.forward,
        "backward": lambda: (net.forward(), net.backward()),
        "backward twice": lambda: (net.forward(), net.backward(), net.backward()),
        "step": lambda: solver.step(1),
        "two steps": lambda: solver.step(2),
        "clear": net.clear_param_diffs,
        "reshape": net.reshape,
        "new batch size": resize,
        "first layers": lambda: net.forward(end=middle),
        "last layers": lambda: net.forward(start=middle),
        "back to the middle": lambda: (net.forward(), net.backward(end=middle)),
        "back from the middle": lambda: (net.forward(), net.backward(start="InnerProduct_h")),
        "resume": lambda: (solver.snapshot(), solver.restore(f"s_iter_{solver.iter}.solverstate")),
    }
    if "Scale_h" in net.params:  # In place, Caffe's first backward pass destroys what it needs.
        del actions["backward twice"]
    if "TanH_q" in net._layer_names:  # Caffe forgets a loss weight when its blob grows.
        del actions["new batch size"]
    for _ in range(calls):
        name, part = pick.choice(every)[0], pick.choice(["data", "diff", "diff"])
        write(name, part)
        write(pick.choice(sorted(set(net.outputs) & set(blobs)) or ["y"]), "diff")
        action = pick.choice(sorted(actions))
        actions[action]()
        yield f"{action}, after writing {name}.{part}", state()


def flat(state):
    return np.concatenate([state[name].ravel() for name in sorted(state)])


if __name__ == "__main__":
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112 (glog's spelling)
    import caffe

    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    out = root.resolve() / "caffe_nets" / RECORDING.name
    out.parent.mkdir(parents=True, exist_ok=True)
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 48
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        answers = {
            str(i): np.concatenate([flat(x) for _, x in run(caffe, i)]) for i in range(count)
        }
        np.savez_compressed(str(out), **answers)
