"""pycaffe's `Classifier`: a net together with the steps that prepare its pictures."""

from collections.abc import Sequence

import numpy as np

from minicaffe.caffe import io
from minicaffe.caffe.net import Net
from minicaffe.errors import NetError
from minicaffe.formats.files import FilePath
from minicaffe.proto.caffe_pb2 import TEST
from minicaffe.typemeta import Array


class Classifier(Net):
    """Resizes pictures to `image_dims`, and crops them to the net's size.

    The other options are those of `io.Transformer`.
    """

    def __init__(
        self,
        model_file: FilePath,
        pretrained_file: FilePath,
        image_dims: Sequence[int] | None = None,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, TEST)
        if not self.inputs or len(shape := self.blobs[self.inputs[0]].shape) != 4:
            raise NetError("A Classifier needs a deploy net, whose input is a batch of images.")
        self.transformer = io.Transformer({self.inputs[0]: shape})
        steps = {"mean": mean, "input_scale": input_scale, "raw_scale": raw_scale}
        for step, value in {**steps, "channel_swap": channel_swap, "transpose": (2, 0, 1)}.items():
            if value is not None:
                getattr(self.transformer, f"set_{step}")(self.inputs[0], value)
        self.crop_dims = np.array(shape[2:])
        self.image_dims = shape[2:] if image_dims is None or not len(image_dims) else image_dims

    def predict(self, inputs: Sequence[Array], oversample: bool = True) -> Array:
        """Return each picture's scores: the mean over ten crops, or else those of its centre."""
        images = [io.resize_image(image, self.image_dims) for image in inputs]
        crops = io.oversample(images, list(self.crop_dims))
        name, chosen = self.inputs[0], crops if oversample else crops[4::10]
        batch = np.array([self.transformer.preprocess(name, crop) for crop in chosen])
        last = [top for top in self.blobs if top in self.outputs][-1]
        scores = self.forward_all(None, **{name: batch})[last]
        return scores.reshape(len(images), 10, -1).mean(axis=1) if oversample else scores
