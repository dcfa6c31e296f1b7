"""Softmax, the losses over labels, and Accuracy on a GPU."""

import math

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.kernel import THREADS
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.operators.loss import SMALLEST_PROBABILITY
from minicaffe.operators.shapes import as_matrix, follows_caffe
from minicaffe.operators.softmax import CAFFE_LARGEST_LOSS, class_layout


class Classifier(CUDAOperator):
    """An operator whose first input is class scores, and whose second may be labels."""

    file = "softmax.cu"

    def layout(self, dims: tuple[int, ...]) -> tuple[int, int, int]:
        return class_layout(self.args, dims)

    def reshape(self) -> None:
        self.outer, classes, inner = self.layout(self.input(0).shape)
        self.samples = self.outer * inner
        ignores = "ignore_label" in self.schema.args and self.args.has("ignore_label")
        ignored = self.args.get_int("ignore_label") if ignores else 0
        self.scores = (self.outer, classes, inner, ignores, ignored)  # struct Scores

    def bad_label(self) -> int:
        """Return the address at which a kernel reports a label that is no class."""
        classes = f"there are {self.scores[1]} classes, numbered 0 to {self.scores[1] - 1}"
        return self.alarm(1, f"holds a label that is out of range: {classes}.")


@implements("Softmax", "CUDA")
class Softmax(Classifier):
    def run(self) -> None:
        self.kernel("softmax")(self.samples, self.scores, self.input(0), self.output(0))


@implements("SoftmaxGradient", "CUDA")
class SoftmaxGradient(Classifier):
    def run(self) -> None:
        self.kernel("softmax_gradient")(self.samples, self.scores, *self.inputs(), self.output(0))


class Loss(Classifier):
    def reshape(self) -> None:
        super().reshape()
        # Only the GPU knows how many samples are valid, and -1 asks it to count them.
        divisors = {"valid": -1, "full": self.samples, "batch_size": self.outer, "none": 1}
        by_batch = self.args.get_bool("average_by_batch_size")
        self.divisor = divisors["batch_size" if by_batch else self.args.get_str("normalization")]

    def shares(self, labels: DeviceArray, weights: list[DeviceArray]) -> DeviceArray:
        """Return what each sample's loss is multiplied by before they are all added up."""
        shares = self.scratch("shares", (self.samples,), self.input(0).dtype)
        numbers = (self.scores, self.args.get_float("scale"), self.divisor)
        arrays = (labels, weights[0] if weights else None, shares, self.bad_label())
        self.kernel("loss_shares").launch((1, 1), (THREADS, 1, 1), *numbers, *arrays)
        return shares


@implements("SoftmaxWithLoss", "CUDA")
class SoftmaxWithLoss(Loss):
    def run(self) -> None:
        (x, labels, *weights), (p, loss) = self.inputs(), self.outputs()
        largest = CAFFE_LARGEST_LOSS if follows_caffe(self.args) else math.inf
        losses = self.shares(labels, weights)
        self.kernel("softmax_with_loss")(self.samples, self.scores, largest, x, labels, p, losses)
        self.math.sum_channels(1, 1, self.samples, losses, loss)


@implements("SoftmaxWithLossGradient", "CUDA")
class SoftmaxWithLossGradient(Loss):
    def run(self) -> None:
        _, labels, *weights, p, dloss = self.inputs()
        arrays = (labels, self.shares(labels, weights), p, dloss, self.output(0))
        self.kernel("softmax_with_loss_gradient")(p.size, self.scores, *arrays)


@implements("LabelCrossEntropy", "CUDA")
class LabelCrossEntropy(Classifier):
    def layout(self, dims: tuple[int, ...]) -> tuple[int, int, int]:
        return (*as_matrix(dims, -1), 1)

    def run(self) -> None:
        arrays = (*self.inputs(), self.output(0), self.bad_label())
        self.kernel("cross_entropy")(self.samples, self.scores, SMALLEST_PROBABILITY, *arrays)


@implements("LabelCrossEntropyGradient", "CUDA")
class LabelCrossEntropyGradient(LabelCrossEntropy):
    def run(self) -> None:
        inputs, dx = self.inputs(), self.output(0)
        self.math.set(dx.size, 0, dx)
        launch = self.kernel("cross_entropy_gradient")
        launch(self.samples, self.scores, SMALLEST_PROBABILITY, *inputs, dx, self.bad_label())


@implements("Accuracy", "CUDA")
class Accuracy(Classifier):
    def run(self) -> None:
        x, labels = self.inputs()
        rules = (self.scores, self.args.get_int("top_k"), follows_caffe(self.args))
        launch = self.kernel("accuracy").one_block_each
        for by_class, y in enumerate(self.outputs()):
            launch(y.size, by_class, *rules, x, labels, y, self.bad_label())
