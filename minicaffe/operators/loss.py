"""Losses: how wrong a net is, as one number. (`softmax.py` has the commonest, SoftmaxWithLoss.)

Some give a number for each sample, which AveragedLoss then averages. The others average at once.
"""

from dataclasses import replace

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.op import Arg, Arguments, Operator, Port, PortableOperator, TensorInfo, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.elementwise import softplus
from minicaffe.operators.shapes import Infos, as_matrix, axis_of
from minicaffe.operators.softmax import (
    IGNORE,
    LABEL,
    NORMALIZATION,
    check_label_range,
    expect_labels,
)
from minicaffe.schema import same_as_input
from minicaffe.typemeta import Array

SMALLEST_PROBABILITY = 1e-20


def cross_entropy_shape(args: Arguments, inputs: Infos) -> Infos:
    x, label = inputs
    samples, _ = as_matrix(x.dims, axis_of(x, -1))
    expect_labels(label, x, samples)
    return [x.like([samples])]


@operator("LabelCrossEntropy", inputs=["X", LABEL], outputs=["Y"], shape=cross_entropy_shape)
class LabelCrossEntropy(Operator):
    """Y[i] = -log X[i, label[i]], where the rows of X are probabilities."""

    def chosen(self) -> tuple[tuple[Array, Array], Array]:
        """Return where each row's label points, and the probability there, kept above 0."""
        x, labels = self.input(0), self.input(1).ravel()
        check_label_range(self.definition.input[1], labels, x.shape[-1])
        places = (np.arange(labels.size), labels)
        return places, np.maximum(x.reshape(as_matrix(x.shape, -1))[places], SMALLEST_PROBABILITY)

    def run(self) -> None:
        _, probabilities = self.chosen()
        self.output(0)[...] = -np.log(probabilities)


@backward_of("LabelCrossEntropy", "X label dY -> dX", is_loss=True)
class LabelCrossEntropyGradient(LabelCrossEntropy):
    """dX = -dY / X at each row's label, and 0 elsewhere."""

    def run(self) -> None:
        (places, probabilities), dx = self.chosen(), self.output(0)
        dx.fill(0)
        dx.reshape(as_matrix(dx.shape, -1))[places] = -self.input(2).ravel() / probabilities


def distance_shape(args: Arguments, inputs: Infos) -> Infos:
    a = same_as_input(args, inputs)[0]
    rows, _ = as_matrix(a.dims, 1)
    return [a.like([rows])]


@operator("SquaredL2Distance", inputs=["A", "B"], outputs=["Y"], shape=distance_shape)
class SquaredL2Distance(PortableOperator):
    """Y[i] = ½·|A[i] - B[i]|², for each row i. The half cancels in the gradient."""

    def run(self) -> None:
        (a, b), y = self.inputs(), self.output(0)
        squares = self.scratch("squares", a.shape, a.dtype)
        self.math.sub(a.size, a, b, squares)
        self.math.sqr(a.size, squares, squares)
        self.math.sum_channels(1, *as_matrix(a.shape, 1), squares, y)
        self.math.scal(y.size, 0.5, y)


@backward_of("SquaredL2Distance", "A B dY -> dA dB", is_loss=True)
class SquaredL2DistanceGradient(PortableOperator):
    """dA[i] = dY[i]·(A[i] - B[i]), and dB = -dA."""

    def run(self) -> None:
        (a, b, dy), (da, db) = self.inputs(), self.outputs()
        self.math.set(da.size, 0, da)
        self.math.add_bias(1, *as_matrix(a.shape, 1), dy, da)  # each row's dY, along that row
        self.math.sub(a.size, a, b, db)
        self.math.mul(a.size, da, db, da)
        self.math.axpby(a.size, -1, da, 0, db)


@operator("AveragedLoss", inputs=["X"], outputs=["loss"], shape=lambda _, xs: [xs[0].like(())])
class AveragedLoss(PortableOperator):
    """The mean of all the elements of X, or 0 if there are none."""

    def run(self) -> None:
        x, loss = self.input(0), self.output(0)
        self.math.sum_channels(1, 1, x.size, x, loss)
        self.math.scal(1, 1 / max(x.size, 1), loss)


@backward_of("AveragedLoss", "X.shape dloss -> dX", is_loss=True)
class AveragedLossGradient(PortableOperator):
    """Every element of dX is dloss divided by their number."""

    def run(self) -> None:
        dloss, dx = self.input(1), self.output(0)
        self.math.set(dx.size, 1 / max(dx.size, 1), dx)
        self.math.scal(dx.size, dloss, dx)


def sigmoid_loss_shape(args: Arguments, inputs: Infos) -> Infos:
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
    shape=sigmoid_loss_shape,
)
class SigmoidCrossEntropy(Operator):
    """loss = -Σ t·log(p) + (1 - t)·log(1 - p), normalised, with p = sigmoid(X). t is constant."""

    def run(self) -> None:
        x = self.input(0)
        targets = self.input(1).reshape(x.shape)
        counted = shares(self.args, targets)
        used = targets[counted > 0] if self.args.has("ignore_label") else targets
        for end in (used.min(initial=0), used.max(initial=0)):
            if not -0.001 < end < 1.001:  # A byte times a rounded 1/255 may be just over 1.
                name = quote(self.definition.input[1])
                raise OperatorError(f"{name} holds {end:g}, but a target is from 0 to 1.")
        # The same sum, rearranged so that no exponential overflows.
        self.output(0)[...] = np.sum((softplus(x) - x * targets) * counted)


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
