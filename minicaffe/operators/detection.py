"""The two operators that turn an image net into an SSD detector.

`PriorBox` lays fixed boxes over the image. The net predicts, for each of them, a score for each
class and four offsets. `DetectionOutput` moves the boxes by those offsets, and keeps the best.
A box is (left, top, right, bottom), as fractions of the image's width and height.
"""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Arguments, Operator, TensorInfo, operator
from minicaffe.operators.shapes import Infos, expect_images, expect_size
from minicaffe.typemeta import Array


def prior_box_shape(args: Arguments, inputs: Infos) -> Infos:
    for info in inputs:
        expect_images(info)
    counts = [len(args.get_floats(name)) for name in ("sizes", "variances", "image", "steps")]
    if counts[0] % 2 or counts[1:] != [4, 2, 2]:
        raise OperatorError("It needs pairs of sizes, 4 variances, and 2 each of image and steps.")
    return [inputs[0].like([1, 2, inputs[0].dims[2] * inputs[0].dims[3] * counts[0] * 2])]


@operator(
    "PriorBox",
    inputs=["features", "image"],
    outputs=["priors"],
    args={
        "sizes": Arg(list[float], "The width and the height of each box, in pixels.", least=0),
        "variances": Arg(list[float], "The four factors for a box's offsets."),
        "image": Arg(list[float], "The image's width and height. 0 means the input's.", least=0),
        "steps": Arg(list[float], "The pixels across and down to the next position, or 0 to fit."),
        "offset": Arg(0.5, "Where in its step a box's centre lies."),
        "clip": Arg(False, "Whether boxes are cut off at the image's edges."),
    },
    shape=prior_box_shape,
)
class PriorBox(Operator):
    """Boxes around each position of a feature map. The output's second row has their variances."""

    def run(self) -> None:
        grid, given = (np.array(x.shape[:1:-1]) for x in self.inputs())  # (width, height)
        image, steps, sizes = (
            np.array(self.args.get_floats(n)) for n in ("image", "steps", "sizes")
        )
        image = np.where(image > 0, image, given)
        steps = np.where(steps > 0, steps, image / grid)
        positions = np.stack(np.meshgrid(*map(np.arange, grid)), -1).reshape(-1, 1, 2)
        centres, half = (
            (positions + self.args.get_float("offset")) * steps,
            sizes.reshape(-1, 2) / 2,
        )
        boxes, variances = self.output(0).reshape(2, -1, 4)
        boxes[...] = np.dstack([(centres - half) / image, (centres + half) / image]).reshape(-1, 4)
        if self.args.get_bool("clip"):
            np.clip(boxes, 0, 1, out=boxes)
        variances[...] = self.args.get_floats("variances")


def move_boxes(priors: Array, offsets: Array, code: str) -> Array:
    """Apply offsets, of shape (..., boxes, 4), to the prior boxes."""
    size = priors[:, 2:] - priors[:, :2]
    if code != "CENTER_SIZE":
        return np.add(priors, offsets if code == "CORNER" else offsets * np.tile(size, 2))
    centre = priors[:, :2] + size / 2 + offsets[..., :2] * size
    half = np.exp(offsets[..., 2:]) * size / 2
    return np.concatenate([centre - half, centre + half], -1)


def suppress(boxes: Array, threshold: float, eta: float) -> list[int]:
    """Go through boxes from the best down, and keep each that overlaps no kept one too much."""
    areas = np.prod(np.maximum(boxes[:, 2:] - boxes[:, :2], 0), 1)
    worst = np.zeros(len(boxes))  # each box's largest overlap with one that is kept
    kept = []
    for index, box in enumerate(boxes):
        if worst[index] <= threshold:
            kept.append(index)
            sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
            common = np.prod(np.maximum(sides, 0), 1)
            worst = np.fmax(worst, common / (areas[index] + areas - common))
            threshold *= eta if threshold > 0.5 else 1
    return kept


def detection_shape(args: Arguments, inputs: Infos) -> Infos:
    offsets, scores, priors = inputs
    if len(priors.dims) != 3 or priors.dims[1] != 2 or priors.dims[2] % 4 or not scores.dims:
        raise OperatorError(f"{priors} must be (1, 2, 4 × boxes), as PriorBox writes it.")
    boxes, classes = scores.dims[0] * priors.dims[2] // 4, args.get_int("num_classes")
    expect_size(scores, boxes * classes, ", one for each image, box and class")
    sets = 1 if args.get_bool("share_location") else classes
    expect_size(offsets, boxes * sets * 4, ", four for each box")
    return [TensorInfo((1, 1, scores.dims[0], 7), scores.meta)]  # as when nothing is found


@operator(
    "DetectionOutput",
    inputs=["offsets", "scores", "priors"],
    outputs=["detections"],
    args={
        "num_classes": Arg(int, "How many classes there are, the background included.", least=1),
        "background": Arg(0, "The class that is never reported, or -1 for none."),
        "share_location": Arg(True, "Whether one set of offsets serves all classes."),
        "code": Arg("CORNER", "What the offsets move.", ("CORNER", "CENTER_SIZE", "CORNER_SIZE")),
        "use_variances": Arg(True, "Whether the offsets are multiplied by the variances."),
        "min_score": Arg(-np.inf, "The score that a box must exceed."),
        "top_k": Arg(-1, "How many of a class's best boxes are looked at, or -1 for all."),
        "max_overlap": Arg(0.3, "The most that two boxes of a class may overlap.", least=0),
        "eta": Arg(1.0, "What a max_overlap above 0.5 is multiplied by after each box."),
        "keep_top_k": Arg(-1, "How many boxes are kept for each image, or -1 for all."),
    },
    shape=detection_shape,
)
class DetectionOutput(Operator):
    """A row (image, class, score, left, top, right, bottom) for each object, in (1, 1, rows, 7).

    Rows go by image, and then from the best score down. If nothing at all is found, each
    image gets one row, with -1 for all but its number.
    """

    def run(self) -> None:
        (offsets, scores, priors), args = self.inputs(), self.args
        priors, variances = priors[0].reshape(2, -1, 4)
        offsets = offsets.reshape(len(scores), len(priors), -1, 4).swapaxes(1, 2)
        offsets = offsets * variances if args.get_bool("use_variances") else offsets
        boxes = move_boxes(priors, offsets, args.get_str("code"))  # (image, class or 1, box, 4)
        scores = scores.reshape(len(scores), len(priors), -1).swapaxes(1, 2)
        rows = [(n, *row) for n in range(len(scores)) for row in self.detect(boxes[n], scores[n])]
        rows = rows or [(n, *[-1] * 6) for n in range(len(scores))]
        self.output(0, (1, 1, len(rows), 7))[...] = rows

    def detect(self, boxes: Array, scores: Array) -> Array:
        """Return one image's rows of class, score and box."""
        args, rows = self.args, []
        for label in sorted(set(range(len(scores))) - {args.get_int("background")}):
            own, score = boxes[label % len(boxes)], scores[label]
            best = self.best(score, "top_k")
            best = best[score[best] > args.get_float("min_score")]
            kept = best[suppress(own[best], args.get_float("max_overlap"), args.get_float("eta"))]
            rows += [(label, score[index], *own[index]) for index in kept]
        found = np.reshape(rows, (-1, 6))
        return found.take(self.best(found[:, 1], "keep_top_k"), axis=0)

    def best(self, scores: Array, limit: str) -> Array:
        """Return the places of the highest scores, as many as an argument allows."""
        count = self.args.get_int(limit)
        return np.argsort(-scores, kind="stable")[: None if count < 0 else count]


stops_gradient("PriorBox")
