"""Translating a net whose data is absent, in order to look at it.

The engine knows no unknown size. So the net is translated several times, with a different guess
at the data each time. A size on which all the guesses that fit agree does not depend on the data.
"""

from collections.abc import Sequence

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.data_layers import Guess, guess
from minicaffe.caffe.compile.layer import Layer, LayerError
from minicaffe.caffe.compile.translate import Translation, choose_layers
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, Phase

__all__: list[str] = []

# Pairs of images have 2 or 6 channels, and HDF5 may hold plain rows.
GUESSES: list[Shape] = [
    *[(3, 224, 224), (1, 320, 320), (2, 224, 224), (2, 320, 320), (6, 320, 320)],
    *[(3, 32, 32), (1, 28, 28), (784,), (10,)],
]
SAME_SHAPE_LOSSES = ("EuclideanLoss", "SigmoidCrossEntropyLoss")
LABEL_READERS = ("SoftmaxWithLoss", "Accuracy", "ContrastiveLoss")


class Sketch(Translation):
    """A translation under one guess. `seen` has each layer's top shapes as they first came out."""

    def __init__(
        self,
        net: NetParameter,
        phase: Phase.ValueType,
        chosen: Sequence[LayerParameter],
        assumed: Guess,
    ) -> None:
        self.assumed = assumed
        self.seen: dict[Layer, list[Shape]] = {}
        self._guessed: list[str] = []  # the blobs whose shapes may depend on the guess, in order
        token = guess.set(assumed)
        try:
            super().__init__(net, phase, chosen)
        finally:
            guess.reset(token)

    def _add(self, original: LayerParameter, phase: Phase.ValueType) -> None:
        guessed = [name for name in self._guessed if name in original.bottom]
        if guessed and len(set(original.bottom)) > 1:
            self._fit_target(original, earliest=guessed[0])
        super()._add(original, phase)
        layer = self.layers[-1]
        self.seen[layer] = layer.top_shapes
        if guessed or layer in self.assumed.excuses:
            self._guessed.extend(original.top)

    def _fit_target(self, loss: LayerParameter, earliest: str) -> None:
        """No guess would hit the shape that a loss wants of its target, so take that shape."""
        previous, first, last = self.layers[-1], loss.bottom[0], loss.bottom[-1]
        if loss.type in SAME_SHAPE_LOSSES:
            prediction = first if earliest == last else last
            previous.declare(self._bottom(earliest), previous.shape(self._bottom(prediction)))
        elif loss.type in LABEL_READERS and last in self._guessed:
            scores = previous.shape(self._bottom(first))
            previous.declare(self._bottom(last), scores[:1] + scores[2:])


def sketches(
    net: NetParameter, phase: Phase.ValueType, level: int, stages: Sequence[str]
) -> list[Sketch]:
    """Return one translation if the data is all there, and else one for each guess that fits."""
    chosen = choose_layers(net, phase, level, stages)
    fitting: list[Sketch] = []
    failures: list[str] = []
    for assumed in map(Guess, GUESSES):
        try:
            fitting.append(Sketch(net, phase, chosen, assumed))
        except LayerError as error:
            if not assumed.excuses:
                raise
            excuse = next(iter(assumed.excuses.values()))
            failures.append(f"{error}\nThe data's size was a guess. {excuse}")
        if not assumed.excuses:
            break
    if not fitting:
        raise LayerError(failures[0])
    return fitting
