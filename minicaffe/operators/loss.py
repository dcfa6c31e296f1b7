"""Losses in two steps: one number for each sample, and then their mean."""

import numpy as np

from minicaffe.op import Arguments, Operator, PortableOperator, operator, same_as_input
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import Infos, as_matrix, axis_of
from minicaffe.operators.softmax import LABEL, check_label_range, expect_labels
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
