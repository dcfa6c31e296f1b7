"""Recordings of the engine at work, which the widgets in docs/assets play back."""

from itertools import product

import numpy as np

from minicaffe import core, workspace
from minicaffe.gradient import Builder
from minicaffe.im2col import Piece, Window, im2col
from minicaffe.op import describe
from minicaffe.proto.caffe2_pb2 import OperatorDef

Trace = dict[str, object]

# Small whole numbers, so that a reader can check every step in their head.
FED = {
    "x": [[1, 2]],
    "w": [[1, 1], [1, -1]],
    "b": [-1, 0],
    "v": [[1, 3], [-1, 2]],
    "c": [0, 1],
    "target": [[2, 0]],
}
WHAT_IT_DOES = {
    "FC": "takes the dot product of its input with each row of the weights, and adds the bias",
    "Relu": "turns each negative value into 0",
    "Add": "adds its two inputs. It is the second operator to read h",
    "SquaredL2Distance": "gives half the sum of the squared differences: the loss",
    "ConstantFill": "writes 1, the gradient of the loss with respect to itself",
    "SquaredL2DistanceGradient": "gives y the gradient y − target",
    "AddGradient": "hands the gradient of the sum to both of its terms",
    "FCGradient": "gives gradients to the weights, the bias and the input",
    "Sum": "adds the gradients that h got from its two readers",
    "ReluGradient": "lets the gradient through only where the output was above 0",
}


def forward_net() -> core.Net:
    """Return a net in which "h" is read twice, so that its gradient has two parts."""
    net = core.Net("stepper")
    net.FC(["x", "w", "b"], "z")
    net.Relu("z", "h")
    net.FC(["h", "v", "c"], "u")
    net.Add(["h", "u"], "y")
    net.SquaredL2Distance(["y", "target"], "loss")
    return net


def frame(phase: str, note: str, ops: list[OperatorDef], at: int = -1, **more: object) -> Trace:
    """Record one moment: how long the net is, which operator is current, and every blob."""
    blobs = {
        name: str((workspace.FetchBlob(name) + 0).tolist()).replace(".0", "")  # + 0: no "-0"
        for name in [*FED, *(name for op in ops for name in op.output)]
        if workspace.HasBlob(name)
    }
    return {"phase": phase, "note": note, "length": len(ops), "at": at, "blobs": blobs, **more}


def run_frames(phase: str, ops: list[OperatorDef], first: int) -> list[Trace]:
    """Run some operators, and record the moment after each."""
    frames = []
    for index, op in list(enumerate(ops))[first:]:
        workspace.RunOperatorOnce(op)
        note = f"{op.type} {WHAT_IT_DOES[op.type]}."
        frames.append(frame(phase, note, ops, index, read=[*op.input], written=[*op.output]))
    return frames


def build_frames(ops: list[OperatorDef]) -> list[Trace]:
    """Walk as `backward_pass` does, adding to `ops`, and record the moment after each addition."""
    forward, frames = list(ops), []
    builder = Builder(forward)

    def record(note: str, at: int) -> None:
        added = builder.backward[len(ops) - len(forward) :]
        ops.extend(added)
        frames.append(frame("Building the backward pass", note, ops, at, added=len(added)))

    builder.seed("loss", None)
    record("The builder starts at the loss, whose own gradient is 1. It runs nothing.", -1)
    for index, op in reversed(list(enumerate(forward))):
        before = len(builder.backward)
        builder.step_back(index)
        made = ", ".join(new.type for new in builder.backward[before:])
        record(f"The gradient maker of {op.type} adds {made}.", index)
        builder.add_up(index)
        if len(forward) + len(builder.backward) > len(ops):
            record("Two operators read the same blob, so a Sum adds its two gradients.", index)
    return frames


def stepper() -> Trace:
    """Record a net's forward pass, the building of its backward pass, and that pass running."""
    ops = list(forward_net().Proto().op)
    forward = len(ops)
    for name, values in FED.items():
        workspace.FeedBlob(name, np.array(values, np.float32))
    frames = [frame("Start", "The inputs and the parameters are fed. No operator has run.", ops)]
    frames += run_frames("Forward", ops, 0)
    frames += build_frames(ops)
    frames += run_frames("Backward", ops, forward)
    return {"operators": [describe(op) for op in ops], "forward": forward, "frames": frames}


def columns() -> Trace:
    """Record what im2col makes of one image, whose pixels count from 1, under each setting."""
    height, width = 5, 6
    image = np.arange(1, height * width + 1).reshape(1, 1, height, width)
    cases = {}
    for kernel, stride, pad in product((1, 2, 3, 4), (1, 2, 3), (0, 1, 2)):
        window = Window((kernel, kernel), (stride, stride), pads=(pad, pad, pad, pad))
        down, across = window.room(0, height) // stride + 1, window.room(1, width) // stride + 1
        matrix = np.empty((kernel * kernel, down * across), int)
        im2col(image, window, Piece(range(1), range(down), range(across)), matrix)
        cases[f"{kernel},{stride},{pad}"] = {
            "down": down,
            "across": across,
            "matrix": matrix.tolist(),
        }
    return {"image": image[0, 0].tolist(), "cases": cases}


TRACES = {"stepper": stepper, "im2col": columns}
