"""Softmax, and the two operators that compare class scores with labels.

All three view their scores as (outer, classes, inner). Caffe2 lumps every axis from `axis` on into
the classes, so inner is 1. Caffe takes the classes from that axis alone, and so can give each pixel
of an image a label.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, operator, same_as_input
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import (
    Infos,
    around,
    as_matrix,
    axis_of,
    convention,
    expect_dims,
    expect_size,
    follows_caffe,
)
from minicaffe.typemeta import Array

ARGS = {
    "axis": Arg(1, "The axes from this one on make up the classes."),
    **convention("the classes are that axis alone, so that each pixel can have a label"),
}
IGNORE = {"ignore_label": Arg(int, "A label whose samples are left out.")}
LABEL = Port("label", "label")
# Caffe floors a probability at the smallest float32, so one sample's loss stops here.
CAFFE_LARGEST_LOSS = float(-np.log(np.finfo(np.float32).tiny))


def class_layout(args: Arguments, dims: Sequence[int]) -> tuple[int, int, int]:
    """Return (outer, classes, inner)."""
    axis = args.get_int("axis")
    return around(dims, axis) if follows_caffe(args) else (*as_matrix(dims, axis), 1)


def expect_labels(label: TensorInfo, scores: TensorInfo, count: int) -> None:
    """Refuse labels that are not one for each sample."""
    if label.size != count:
        one_hot = " If they are one-hot, feed labels.argmax(axis=1)."
        hint = one_hot if label.dims == scores.dims else ""
        raise OperatorError(f"{label} must hold {count} class numbers, to go with {scores}.{hint}")


def check_label_range(name: str, labels: Array, classes: int) -> None:
    """Refuse a label that is no class."""
    # For a small batch, argmin and argmax take a third of the time of min and max.
    if labels.size and (
        labels.item(labels.argmin()) < 0 or labels.item(labels.argmax()) >= classes
    ):
        wrong = labels[(labels < 0) | (labels >= classes)][0]
        raise OperatorError(
            f"{quote(name)} holds the label {wrong}, but there are {classes} classes, "
            f"numbered 0 to {classes - 1}."
        )


def softmax(x: Array, y: Array) -> Array:
    """Write the softmax over axis 1 of x to y, and return its logarithm.

    Subtracting the largest score changes nothing in the result, and keeps exp from overflowing.
    """
    shifted: Array = x - x.max(axis=1, keepdims=True)
    np.exp(shifted, out=y)
    total = y.sum(axis=1, keepdims=True)
    y /= total
    shifted -= np.log(total)
    return shifted


class Classifier(Operator):
    """An operator whose first input is class scores, and whose second may be labels."""

    def reshape(self) -> None:
        self.layout = outer, _, inner = class_layout(self.args, self.input(0).shape)
        # With the labels between them, these index each sample's score for its true class.
        self.outer, self.inner = np.arange(outer).reshape(outer, 1), np.arange(inner)

    def labels(self) -> tuple[Array, Array | None]:
        """Return the labels as (outer, inner), and which of them count, if not all do."""
        outer, classes, inner = self.layout
        labels, counted = self.input(1).reshape(outer, inner), None
        if self.args.has("ignore_label"):
            counted = labels != self.args.get_int("ignore_label")
            labels = labels * counted
        check_label_range(self.definition.input[1], labels, classes)
        return labels, counted


def softmax_shape(args: Arguments, inputs: Infos) -> Infos:
    axis_of(inputs[0], args.get_int("axis"))
    if class_layout(args, inputs[0].dims)[1] == 0:
        raise OperatorError(f"{inputs[0]} has no classes.")
    return same_as_input(args, inputs)


@operator("Softmax", inputs=["X"], outputs=["Y"], args=ARGS, shape=softmax_shape)
class Softmax(Classifier):
    """Y = exp(X) / the sum of exp(X) over the classes: scores become probabilities."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        softmax(self.input(0).reshape(self.layout), self.output(0).reshape(self.layout))


@backward_of("Softmax", "Y dY -> dX", softmax_shape)
class SoftmaxGradient(Classifier):
    """dX = Y·(dY - the sum of Y·dY over the classes)."""

    def run(self) -> None:
        y, dy = (array.reshape(self.layout) for array in self.inputs())
        dx = self.output(0).reshape(self.layout)
        np.subtract(dy, np.einsum("oci,oci->oi", y, dy)[:, np.newaxis], out=dx)
        dx *= y


NORMALIZATION = Arg(
    "valid",
    "What the sum is divided by: the weight of the labels that count, the number of labels, the "
    "number of rows, or nothing.",
    ("valid", "full", "batch_size", "none"),
)
LOSS_ARGS = {
    **ARGS,
    "scale": Arg(1.0, "What the loss is multiplied by."),
    **IGNORE,
    "normalization": replace(NORMALIZATION, unless=["average_by_batch_size"]),
    "average_by_batch_size": Arg(False, 'Caffe2\'s way to say normalization="batch_size".'),
}


def loss_shape(args: Arguments, inputs: Infos) -> Infos:
    x, label, *weights = inputs
    softmax_shape(args, [x])
    outer, _, inner = class_layout(args, x.dims)
    expect_labels(label, x, outer * inner)
    for weight in weights:
        expect_size(weight, label.size, ", one for each label")
    return [x, x.like(())]


class Loss(Classifier):
    """What SoftmaxWithLoss and its gradient share: how much each sample counts."""

    def weighted_labels(self, weighted: bool) -> tuple[Array, Array | None, float]:
        """Return the labels, each one's weight unless all are 1, and the factor on their sum."""
        labels, weights = self.labels()
        if weighted:
            given = self.input(2).reshape(labels.shape)
            weights = given if weights is None else given * weights
        valid = labels.size if weights is None else float(weights.sum())
        divisors = {"valid": valid, "full": labels.size, "batch_size": len(labels), "none": 1}
        by_batch = self.args.get_bool("average_by_batch_size")
        divisor = divisors["batch_size" if by_batch else self.args.get_str("normalization")]
        return labels, weights, self.args.get_float("scale") / divisor if divisor else 0.0


@operator(
    "SoftmaxWithLoss",
    inputs=["X", LABEL, Port("weight", optional=True)],
    outputs=["P", "loss"],
    args=LOSS_ARGS,
    fixed={"label_prob": 0},
    shape=loss_shape,
)
class SoftmaxWithLoss(Loss):
    """P = softmax(X), and loss = the mean of -log P at each sample's label.

    Doing both in one operator keeps the logarithm finite however wrong the scores are.
    """

    def run(self) -> None:
        labels, weights, factor = self.weighted_labels(len(self.input_blobs) == 3)
        log_p = softmax(self.input(0).reshape(self.layout), self.output(0).reshape(self.layout))
        losses = -log_p[self.outer, labels, self.inner]
        if follows_caffe(self.args):
            losses = np.minimum(losses, CAFFE_LARGEST_LOSS)
        self.output(1)[...] = factor * (losses if weights is None else losses * weights).sum()


def loss_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    *forward, p, dloss = inputs
    expect_dims(p, loss_shape(args, forward)[0].dims)
    expect_size(dloss, 1)
    return inputs[:1]


@backward_of("SoftmaxWithLoss", "X label [weight] P dloss -> dX", loss_gradient_shape)
class SoftmaxWithLossGradient(Loss):
    """dX = P with 1 taken off at each label, scaled as the loss was, and by dloss."""

    def run(self) -> None:
        labels, weights, factor = self.weighted_labels(len(self.input_blobs) == 5)
        factor *= self.input(-1).item()
        dx = self.output(0).reshape(self.layout)
        np.multiply(self.input(-2).reshape(self.layout), factor, out=dx)
        dx[self.outer, labels, self.inner] -= factor
        if weights is not None:
            dx *= weights[:, np.newaxis]


def accuracy_shape(args: Arguments, inputs: Infos) -> Infos:
    x, share = loss_shape(args, inputs)
    return [share, x.like([class_layout(args, x.dims)[1]])]


@operator(
    "Accuracy",
    inputs=["X", LABEL],
    outputs=["accuracy", Port("by_class", optional=True)],
    args={**ARGS, "top_k": Arg(1, "How many of the best scores count.", least=1), **IGNORE},
    shape=accuracy_shape,
)
class Accuracy(Classifier):
    """The share of samples whose label is among their `top_k` scores, overall and by class.

    In a tie, Caffe2 ranks the lower class number first, and Caffe ranks the label last.
    """

    def run(self) -> None:
        x, classes = self.input(0).reshape(self.layout), self.layout[1]
        labels, counted = self.labels()
        true_score = x[self.outer, labels, self.inner][:, np.newaxis]
        class_numbers, true_class = np.arange(classes)[:, np.newaxis], labels[:, np.newaxis]
        wins_tie = np.not_equal if follows_caffe(self.args) else np.less
        # Counting what is behind, not ahead, keeps a net that outputs NaN from scoring 100%.
        behind = (x < true_score) | ((x == true_score) & ~wins_tie(class_numbers, true_class))
        correct = classes - behind.sum(axis=1) < self.args.get_int("top_k")
        if counted is not None:
            labels, correct = labels[counted], correct[counted]
        self.output(0)[...] = correct.sum() / max(correct.size, 1)
        if len(self.output_blobs) > 1:
            hits = np.bincount(labels.ravel(), correct.ravel(), classes)
            self.output(1)[...] = hits / np.maximum(np.bincount(labels.ravel(), None, classes), 1)
