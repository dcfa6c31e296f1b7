"""Layers that compare a net's answers with the right ones."""

import math

import numpy as np

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.caffe.layers.shaping import reshaped
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.proto.caffe_pb2 import AccuracyParameter, LossParameter


def class_numbers(layer: LayerBuilder) -> str:
    """Every blob in Caffe is of floats, labels too, but the operators take integers."""
    labels = layer.temporary("labels")
    return layer.emit("Cast", layer.bottoms[1:], [labels], to=TensorProto.INT32, exact=True)


def ignored_label(settings: LossParameter | AccuracyParameter) -> int | None:
    """Return the label that does not count, if there is one."""
    return settings.ignore_label if settings.HasField("ignore_label") else None


def loss_arguments(layer: LayerBuilder, default: str) -> dict[str, object]:
    """Say which labels count, and what the sum is divided by. `normalize` is the older field."""
    settings, normalization = layer.proto.loss_param, default
    if settings.HasField("normalization"):
        normalization = LossParameter.NormalizationMode.Name(settings.normalization)
    elif settings.HasField("normalize"):
        normalization = "VALID" if settings.normalize else "BATCH_SIZE"
    return {"normalization": normalization.lower(), "ignore_label": ignored_label(settings)}


@layer_type("SoftmaxWithLoss", bottoms=2, tops=(1, 2), loss=True)
def softmax_with_loss(layer: LayerBuilder) -> None:
    """The mean of -log(probability of the label). A second top gets the probabilities."""
    scores, (loss, *probabilities) = layer.bottoms[0], layer.tops
    along = {"axis": layer.axis(layer.proto.softmax_param.axis), "convention": "caffe"}
    inputs, outputs = [scores, class_numbers(layer)], [layer.temporary("softmax"), loss]
    layer.emit("SoftmaxWithLoss", inputs, outputs, **along, **loss_arguments(layer, "VALID"))
    if probabilities:
        layer.emit("Softmax", [scores], probabilities, **along)


@layer_type("SigmoidCrossEntropyLoss", bottoms=2, loss=True)
def sigmoid_cross_entropy_loss(layer: LayerBuilder) -> None:
    """A yes-or-no question for each value, with the sigmoid built in.

    Default: `normalization: BATCH_SIZE`.
    """
    arguments = loss_arguments(layer, "BATCH_SIZE")
    layer.emit("SigmoidCrossEntropy", layer.bottoms, layer.tops, **arguments)


@layer_type("EuclideanLoss", bottoms=2, loss=True)
def euclidean_loss(layer: LayerBuilder) -> None:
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
def contrastive_loss(layer: LayerBuilder) -> None:
    """Pull the pairs that are alike together, and push the others a margin apart."""
    settings = layer.proto.contrastive_loss_param
    arguments = {"margin": settings.margin, "legacy": settings.legacy_version}
    layer.emit("ContrastiveLoss", layer.bottoms, layer.tops, epsilon=1e-4, **arguments)


@layer_type("HingeLoss", bottoms=2, loss=True)
def hinge_loss(layer: LayerBuilder) -> None:
    """An SVM's loss: the label's score should be above 1, and every other score below -1."""
    settings, (shape, label_shape) = layer.proto.hinge_loss_param, layer.bottom_shapes
    if shape[layer.axis(0)] != math.prod(label_shape):
        raise LayerError(f"Scores of shape {shape} need {shape[0]} labels, not {label_shape}.")
    classes, count = layer.temporary("classes"), math.prod(shape[1:])
    layer.declare(classes, [count])
    layer.emit_init("GivenTensorFill", [], [classes], shape=[count], values=np.arange(float(count)))
    # Looking the labels up among the classes checks that they are in range.
    labels = layer.compute("Gather", classes, class_numbers(layer), wrap_indices=False)
    apart = layer.compute("Abs", layer.compute("Sub", classes, reshaped(layer, labels, [-1, 1])))
    signs = layer.compute("Power", layer.compute("Threshold", apart), scale=2.0, shift=-1.0)
    scores = reshaped(layer, layer.bottoms[0], [0, -1])
    signed = layer.compute("Mul", scores, layer.compute("StopGradient", signs))  # -x at the label
    margins = layer.compute("Relu", layer.compute("Power", signed, shift=1.0))
    costs = layer.compute("Power", margins, power=2.0 if settings.norm == settings.L2 else 1.0)
    sums = layer.compute("ReduceSum", costs, axes=[1], keepdims=False)
    layer.emit("AveragedLoss", [sums], layer.tops)


@layer_type("Accuracy", bottoms=2, tops=(1, 2), differentiable=False)
def accuracy(layer: LayerBuilder) -> None:
    """The share of labels that are among the `top_k` highest scores. A second top is by class."""
    settings = layer.proto.accuracy_param
    arguments: dict[str, object] = {"axis": layer.axis(settings.axis), "top_k": settings.top_k}
    arguments |= {"convention": "caffe", "ignore_label": ignored_label(settings)}
    layer.emit("Accuracy", [layer.bottoms[0], class_numbers(layer)], layer.tops, **arguments)
