"""Layers that compare a net's answers with the right ones."""

import math

from minicaffe.caffe.compile.layer import Layer, LayerError, layer_type
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.proto.caffe_pb2 import AccuracyParameter, LossParameter

__all__: list[str] = []


def class_numbers(layer: Layer) -> str:
    """Every blob in Caffe is of floats, labels too, but the operators take integers."""
    labels = layer.temporary("labels")
    return layer.emit("Cast", layer.bottoms[1:], [labels], to=TensorProto.INT32)


def ignored_label(settings: LossParameter | AccuracyParameter) -> int | None:
    """Return the label that does not count, if there is one."""
    return settings.ignore_label if settings.HasField("ignore_label") else None


def loss_arguments(layer: Layer, default: str) -> dict[str, object]:
    """Say which labels count, and what the sum is divided by. `normalize` is the older field."""
    settings, normalization = layer.proto.loss_param, default
    if settings.HasField("normalization"):
        normalization = LossParameter.NormalizationMode.Name(settings.normalization)
    elif settings.HasField("normalize"):
        normalization = "VALID" if settings.normalize else "BATCH_SIZE"
    return {"normalization": normalization.lower(), "ignore_label": ignored_label(settings)}


@layer_type("SoftmaxWithLoss", bottoms=2, tops=(1, 2), loss=True)
def softmax_with_loss(layer: Layer) -> None:
    """The mean of -log(probability of the label). A second top gets the probabilities."""
    scores, (loss, *probabilities) = layer.bottoms[0], layer.tops
    along = {"axis": layer.axis(layer.proto.softmax_param.axis), "convention": "caffe"}
    inputs, outputs = [scores, class_numbers(layer)], [layer.temporary("softmax"), loss]
    layer.emit("SoftmaxWithLoss", inputs, outputs, **along, **loss_arguments(layer, "VALID"))
    if probabilities:
        layer.emit("Softmax", [scores], probabilities, **along)


@layer_type("SigmoidCrossEntropyLoss", bottoms=2, loss=True)
def sigmoid_cross_entropy_loss(layer: Layer) -> None:
    """A yes-or-no question for each value, with the sigmoid built in."""
    arguments = loss_arguments(layer, "BATCH_SIZE")
    layer.emit("SigmoidCrossEntropy", layer.bottoms, layer.tops, **arguments)


@layer_type("EuclideanLoss", bottoms=2, loss=True)
def euclidean_loss(layer: Layer) -> None:
    """The sum of squared differences, over twice the batch size."""
    first, second = layer.bottom_shapes
    if first[:1] != second[:1] or math.prod(first) != math.prod(second):
        raise LayerError(f"Its bottoms have the shapes {first} and {second}, which do not match.")
    a, b = layer.bottoms
    if first != second:  # such as (N, 1) scores and (N,) labels
        b = layer.emit("ResizeLike", [b, a], [layer.temporary("resized")])
    distances = layer.emit("SquaredL2Distance", [a, b], [layer.temporary("distances")])
    layer.emit("AveragedLoss", [distances], layer.tops)


@layer_type("ContrastiveLoss", bottoms=3, loss=True)
def contrastive_loss(layer: Layer) -> None:
    """Pull the pairs that are alike together, and push the others a margin apart."""
    settings = layer.proto.contrastive_loss_param
    arguments = {"margin": settings.margin, "legacy": settings.legacy_version}
    layer.emit("ContrastiveLoss", layer.bottoms, layer.tops, epsilon=1e-4, **arguments)


@layer_type("Accuracy", bottoms=2, tops=(1, 2), differentiable=False)
def accuracy(layer: Layer) -> None:
    """The share of labels that are among the `top_k` highest scores. A second top is by class."""
    settings = layer.proto.accuracy_param
    arguments = {"axis": layer.axis(settings.axis), "top_k": settings.top_k}
    inputs, ignored = [layer.bottoms[0], class_numbers(layer)], ignored_label(settings)
    layer.emit(
        "Accuracy", inputs, layer.tops, convention="caffe", ignore_label=ignored, **arguments
    )
