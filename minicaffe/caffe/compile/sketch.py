"""Translating a net whose data is absent, in order to look at it.

The engine knows no unknown size. So the net is translated several times, with a different guess
at the data each time. A size on which all the guesses that fit agree does not depend on the data.
The tops of a layer of an unknown type are guessed too. It stays in the plan, without operators.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import (
    LAYERS,
    LayerBuilder,
    LayerError,
    LayerType,
    is_built_in_layer,
    no_such_layer,
)
from minicaffe.caffe.compile.plan import Plan
from minicaffe.caffe.compile.translate import Translator, choose_layers
from minicaffe.caffe.layers.windows import NO_MASK
from minicaffe.errors import MinicaffeError
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, Phase

# Pairs of images have 2 or 6 channels, and HDF5 may hold plain rows.
GUESSES: list[Shape] = [
    *[(3, 224, 224), (1, 320, 320), (2, 224, 224), (2, 320, 320), (6, 320, 320)],
    *[(3, 32, 32), (1, 28, 28), (784,), (10,)],
]
SAME_SHAPE_LOSSES = ("EuclideanLoss", "SigmoidCrossEntropyLoss")
LABEL_READERS = ("SoftmaxWithLoss", "Accuracy", "ContrastiveLoss")


@dataclass(frozen=True)
class Sketch:
    """A net's plan under one guess."""

    plan: Plan
    # Each layer's, before a loss decided the shape of its target. None if they cannot be known.
    top_shapes: list[list[Shape] | None]
    absent_data: list[tuple[str, str]]  # each layer whose data could not be read, and why


def sketches(
    net: NetParameter, phase: Phase.ValueType, level: int, stages: Sequence[str]
) -> list[Sketch]:
    """Return one sketch if nothing had to be guessed, and else one for each guess that fits."""
    chosen = choose_layers(net, phase, level, stages)
    fitting: list[Sketch] = []
    failures: dict[int, list[str]] = {}  # by the number of layers that were translated
    for guess in GUESSES:
        translator = Translator(chosen, phase, guess, net.layer)
        absent = translator.scope.absent_data
        try:
            top_shapes = _add_layers(translator, chosen)
        except LayerError as error:
            if not absent:
                raise
            failures.setdefault(len(translator.layers), []).append(str(error))
            continue
        reasons = [(layer.name, reason) for layer, reason in absent.items()]
        fitting.append(Sketch(translator.plan(net), top_shapes, reasons))
        if not absent and None not in top_shapes:
            break
    if not fitting:
        problem, *others = dict.fromkeys(failures[max(failures)])
        if others or re.search(r"\(\d+,", problem):  # It changes with the guess, or holds a shape.
            problem += f"\nThe data's size was a guess. {next(iter(absent.values()))}"
        raise LayerError(problem)
    return fitting


def best_fits(versions: Sequence[Sketch], index: int) -> dict[LayerBuilder, list[Shape]]:
    """Return a layer and its tops' shapes under the guesses that fitted the most layers so far."""
    misfits = [version.top_shapes[:index].count(None) for version in versions]
    found = {
        version.plan.layers[index]: shapes
        for version, count in zip(versions, misfits, strict=True)
        if (shapes := version.top_shapes[index]) is not None and count <= sorted(misfits)[:3][-1]
    }
    return found if len(found) >= min(len(versions), 2) else {}  # One of many shows nothing.


def why_unknown(proto: LayerParameter) -> str:
    """Say why a layer cannot be looked into, or return "" if it can."""
    if is_built_in_layer(proto.type):
        if proto.type == "Python":
            return "Only its code could tell, and looking at a net runs no Python layer."
        if proto.type == "WindowData":
            return "minicaffe does not have this layer of stock Caffe."
        if proto.type == "Pooling" and len(proto.top) == 2:
            return NO_MASK
    # A type such as "Relu" is a mistake and not a fork's, so the translation may refuse it.
    return "" if proto.type.lower() in map(str.lower, LAYERS) else no_such_layer(proto.type)


def _add_or_pass_over(translator: Translator, proto: LayerParameter) -> list[Shape] | None:
    """Add a layer that is unknown, or follows such a one and so may not fit the guess."""
    fits = not why_unknown(proto)
    is_loss = len(proto.loss_weight) > len(proto.top)  # so it gets an automatic top
    anything = LayerType(lambda _: None, (0, None), (0, None), is_loss, differentiable=False)
    kind = LAYERS.Get(proto.type) if fits else anything

    def attempt(layer: LayerBuilder) -> None:
        nonlocal fits
        with suppress(MinicaffeError):
            if fits:
                return kind.function(layer)
        fits, guess = False, layer.scope.guess or ()
        del layer.proto.param[:], layer.proto.blobs[:], layer.proto.own_blocks[:]
        layer.emitted.clear()
        layer.parameters.clear()
        for top in layer.tops:
            layer.declare(top, (2 + GUESSES.index(guess), *guess))  # The batch is unknown too.

    layer = translator.add(proto, replace(kind, function=attempt))
    return layer.top_shapes if fits else None


def _add_layers(
    translator: Translator, chosen: Sequence[LayerParameter]
) -> list[list[Shape] | None]:
    """Translate each layer, and return the shapes of its tops."""
    guessed: list[str] = []  # the blobs whose shapes may depend on the guess, in order
    unknown: set[str] = set()  # the blobs whose shapes depend on an unknown layer
    top_shapes: list[list[Shape] | None] = []
    for proto in chosen:
        if why_unknown(proto) or unknown.intersection(proto.bottom):
            top_shapes.append(_add_or_pass_over(translator, proto))
            unknown.update(proto.top)
            continue
        bottoms = [name for name in guessed if name in proto.bottom]
        if bottoms and len(set(proto.bottom)) > 1:
            _fit_target(translator, proto, bottoms)
        layer = translator.add(proto)
        top_shapes.append(layer.top_shapes)
        if bottoms or layer in translator.scope.absent_data:
            guessed.extend(proto.top)
    return top_shapes


def _fit_target(translator: Translator, loss: LayerParameter, guessed: list[str]) -> None:
    """Give a loss's target the shape that the loss needs, which no guess is likely to have."""
    value, previous = translator.latest, translator.layers[-1]
    first, last = loss.bottom[0], loss.bottom[-1]
    if first not in value or last not in value:
        return  # The translator will report the missing bottom.
    if loss.type in SAME_SHAPE_LOSSES:
        prediction = first if guessed[0] == last else last
        previous.declare(value[guessed[0]], previous.shape(value[prediction]))
    elif loss.type in LABEL_READERS and last in guessed:
        scores = previous.shape(value[first])
        previous.declare(value[last], scores[:1] + scores[2:])
