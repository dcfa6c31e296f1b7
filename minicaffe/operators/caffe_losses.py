"""Losses that only Caffe has, and the total that its solvers report."""

from dataclasses import replace

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.op import Arg, Arguments, Operator, Port, PortableOperator, TensorInfo, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import Infos
from minicaffe.operators.softmax import IGNORE, NORMALIZATION
from minicaffe.typemeta import Array


def cross_entropy_shape(args: Arguments, inputs: Infos) -> Infos:
    logits, targets = inputs
    if not logits.dims or logits.dims[:1] != targets.dims[:1] or logits.size != targets.size:
        raise OperatorError(f"{logits} and {targets} must be batches of equally many values.")
    return [logits.like(())]


def shares(args: Arguments, targets: Array) -> Array:
    """Return how much each element counts towards the loss: 0 if ignored, else 1 / divisor."""
    counted = np.ones(targets.shape, targets.dtype)
    if args.has("ignore_label"):
        counted[np.trunc(targets) == args.get_int("ignore_label")] = 0
    divisors = {"batch_size": len(targets), "valid": counted.sum(), "full": targets.size, "none": 1}
    counted /= max(divisors[args.get_str("normalization")], 1)
    return counted


@operator(
    "SigmoidCrossEntropy",
    inputs=["X", "targets"],
    outputs=["loss"],
    args={"normalization": replace(NORMALIZATION, default="batch_size"), **IGNORE},
    shape=cross_entropy_shape,
)
class SigmoidCrossEntropy(Operator):
    """loss = -Σ t·log(p) + (1 - t)·log(1 - p), normalised, with p = sigmoid(X). t is constant."""

    def run(self) -> None:
        x = self.input(0)
        targets = self.input(1).reshape(x.shape)
        # The same sum, rearranged so that no exponential overflows.
        losses = np.logaddexp(0, x) - x * targets
        self.output(0)[...] = np.sum(losses * shares(self.args, targets))


@backward_of("SigmoidCrossEntropy", "X targets dloss -> dX", is_loss=True)
class SigmoidCrossEntropyGradient(Operator):
    """dX = (sigmoid(X) - targets)·dloss, over the same divisor."""

    def run(self) -> None:
        x, targets, dloss = self.inputs()
        targets = targets.reshape(x.shape)
        errors = 1 / (1 + np.exp(-x)) - targets
        self.output(0)[...] = errors * shares(self.args, targets) * dloss


def contrastive_shape(args: Arguments, inputs: Infos) -> Infos:
    a, b, alike = inputs
    if not a.dims or a.dims[:1] != b.dims[:1] or a.size != b.size or alike.size != a.dims[0]:
        raise OperatorError(f"{a} and {b} must have equal rows, and {alike} a flag for each row.")
    return [a.like(())]


def compare_rows(a: Array, b: Array, flags: Array) -> tuple[Array, Array, Array]:
    """Return the rows of A - B, their squared lengths, and whether each pair is alike."""
    differences = (a.ravel() - b.ravel()).reshape(len(a), -1)
    return differences, np.square(differences).sum(axis=1), np.trunc(flags.ravel()) != 0


@operator(
    "ContrastiveLoss",
    inputs=["A", "B", "alike"],
    outputs=["loss"],
    args={
        "margin": Arg(1.0, "How far apart two rows that are not alike should be."),
        "legacy": Arg(False, "Whether such a pair costs max(margin - d², 0), as in early Caffe."),
        "epsilon": Arg(1e-12, "Added to d where the gradient divides by it."),
    },
    shape=contrastive_shape,
)
class ContrastiveLoss(Operator):
    """Half the mean cost of the pairs of rows of A and B, which are a distance d apart.

    A pair that is alike costs d². Any other costs max(margin - d, 0)².
    """

    def run(self) -> None:
        _, squared, alike = compare_rows(*self.inputs())
        margin = self.args.get_float("margin")
        if self.args.get_bool("legacy"):
            too_close = np.maximum(margin - squared, 0)
        else:
            too_close = np.square(np.maximum(margin - np.sqrt(squared), 0))
        self.output(0)[...] = np.where(alike, squared, too_close).mean() / 2


@backward_of("ContrastiveLoss", "A B alike dloss -> dA dB", is_loss=True)
class ContrastiveLossGradient(Operator):
    """Each pair moves along the line between its rows: together if alike, else apart."""

    def run(self) -> None:
        a, b, flags, dloss = self.inputs()
        differences, squared, alike = compare_rows(a, b, flags)
        margin, distances = self.args.get_float("margin"), np.sqrt(squared)
        if self.args.get_bool("legacy"):
            push = (squared < margin).astype(a.dtype)
        else:
            push = np.maximum(margin - distances, 0) / (distances + self.args.get_float("epsilon"))
        pulls = differences * np.where(alike, 1, -push)[:, np.newaxis] * (dloss / len(a))
        self.output(0)[...] = pulls.reshape(a.shape)
        self.output(1)[...] = -pulls.reshape(b.shape)


def total_shape(args: Arguments, inputs: Infos) -> Infos:
    if len(args.get_floats("weights")) != len(inputs):
        raise OperatorError("It needs one of `weights` for each input.")
    return [inputs[0].like(()) if inputs else TensorInfo(())]


@operator(
    "TotalLoss",
    inputs=[Port("loss", optional=True, repeated=True)],
    outputs=["total"],
    args={"weights": Arg(list[float], "Required: one weight for each input.")},
    shape=total_shape,
)
class TotalLoss(PortableOperator):
    """total = the sum of all elements of each input, times its weight. It is for reports only."""

    def run(self) -> None:
        total = self.output(0)
        part = self.scratch("part", (1,), total.dtype)
        self.math.set(1, 0, total)
        for loss, weight in zip(self.inputs(), self.args.get_floats("weights"), strict=True):
            self.math.sum_channels(1, 1, loss.size, loss, part)
            self.math.axpy(1, weight, part, total)
